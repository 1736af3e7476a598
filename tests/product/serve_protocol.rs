//! The server's chat completions, as OpenAI's protocol has them.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::llama_server::LlamaServer;
use crate::support::server::{CHAT, Server, asking, content, sandbox, streamed_text};
use crate::support::tiny::Tiny;
use crate::support::{Sandbox, assert_near, column};

const STORY: &str = "Tell me a story about a ferry.";

#[test]
fn a_reply_its_counts_and_its_log_probabilities_are_those_of_llama_server() {
    let sandbox = sandbox();
    let model = sandbox.run("models path smollm2-135m:F16").ok().stdout;
    let Some(peer) = LlamaServer::start(model.trim(), "-c 512 --jinja") else { return };
    let server = Server::start(&sandbox, "");
    let messages = json!([
        {"role": "system", "content": "You are a geography teacher."},
        {"role": "user", "content": "What is the capital of France?"},
        {"role": "assistant", "content": "Paris."},
        {"role": "user", "content": [{"type": "text", "text": "And the capital of Italy?"}]},
    ]);
    let body = json!({"messages": messages, "temperature": 0, "max_tokens": 5, "logprobs": true, "top_logprobs": 2});
    let (own, expected) = (server.chat(&body), peer.post("v1/chat/completions", body));
    assert_eq!(content(&own), content(&expected));
    assert_eq!(own["choices"][0]["finish_reason"], expected["choices"][0]["finish_reason"]);
    assert_eq!(own["usage"]["prompt_tokens"], expected["usage"]["prompt_tokens"]);
    let tokens = |completion: &Value| {
        completion["choices"][0]["logprobs"]["content"].as_array().unwrap().clone()
    };
    assert_eq!(own["usage"]["completion_tokens"], tokens(&own).len());
    for (own, expected) in tokens(&own).iter().zip(tokens(&expected)) {
        assert_eq!((&own["token"], &own["bytes"]), (&expected["token"], &expected["bytes"]));
        for rank in 0..2 {
            let expected = expected["top_logprobs"][rank]["logprob"].as_f64().unwrap();
            assert_near(&own["top_logprobs"][rank]["logprob"], expected, 0.1);
        }
    }
}

#[test]
fn the_reply_follows_the_clients_settings() {
    let server = Server::start(&sandbox(), "");
    let reply = |more: Value| content(&server.chat(&asking(STORY, more))).to_owned();
    let greedy = server.chat(&asking(STORY, json!({})));
    assert_eq!(
        (&greedy["model"], &greedy["object"]),
        (&json!("smollm2-135m:F16"), &json!("chat.completion"))
    );
    assert_eq!(greedy["choices"][0]["finish_reason"], "length");
    assert_eq!(greedy["usage"]["completion_tokens"], 24);
    let greedy = content(&greedy);
    assert_eq!(reply(json!({"temperature": 2, "top_p": 0.001})), greedy);
    assert_eq!(reply(json!({"temperature": 2, "top_k": 1})), greedy);

    let seeded = [1, 1, -2].map(|seed| reply(json!({"temperature": 1, "seed": seed})));
    assert!(seeded[0] == seeded[1] && seeded[0] != seeded[2], "{seeded:?}");
    assert_ne!(reply(json!({"temperature": 2})), reply(json!({"temperature": 2})));

    let short = reply(json!({"max_tokens": null, "max_completion_tokens": 3}));
    assert!(greedy.starts_with(&short) && short.split(' ').count() <= 3, "{short}");
    let stop = greedy.split(' ').skip(4).take(2).join(" ");
    let stopped = server.chat(&asking(STORY, json!({"stop": ["never", stop]})));
    assert_eq!(content(&stopped), greedy.split(&stop).next().unwrap().trim());
    assert_eq!(stopped["choices"][0]["finish_reason"], "stop");

    let distinct = |name: &str, penalty: f64| {
        reply(json!({name: penalty, "max_tokens": 60})).split(' ').unique().count()
    };
    for name in ["frequency_penalty", "presence_penalty"] {
        assert!(distinct(name, -2.0) < distinct(name, 2.0), "{name}");
    }
}

#[test]
fn a_stream_has_the_same_reply_and_its_assessment_rides_on_the_last_choice() {
    let server = Server::start(&sandbox(), "");
    let mut body = asking(STORY, json!({"logprobs": true, "cleanse": {"samples": 2}}));
    let whole = server.chat(&body);
    (body["stream"], body["stream_options"]) = (json!(true), json!({"include_usage": true}));
    let streamed = server.post(CHAT, &body).ok();
    assert_eq!(streamed.header("content-type"), Some("text/event-stream"));
    let chunks = streamed.chunks();
    let [first, middle @ .., last, counted] = &chunks[..] else { panic!("{chunks:?}") };
    assert_eq!(first["choices"][0]["delta"]["role"], "assistant");
    assert!(
        middle.len() > 15 && middle.iter().all(|own| own["choices"][0]["finish_reason"].is_null())
    );
    assert_eq!(streamed_text(&chunks), content(&whole));
    let tokens =
        middle.iter().flat_map(|own| own["choices"][0]["logprobs"]["content"].as_array().unwrap());
    let spelt: String = tokens.map(|own| own["token"].as_str().unwrap()).collect();
    assert_eq!(spelt, content(&whole));
    assert_eq!(last["choices"][0]["finish_reason"], "length");
    assert_eq!(last["cleanse"]["answer"]["text"], content(&whole));
    assert_eq!(counted["choices"], json!([]));
    assert_eq!(counted["usage"]["total_tokens"], whole["usage"]["total_tokens"]);
    assert!(column(&chunks, "id").as_array().unwrap().iter().all_equal());
}

#[test]
fn thinking_is_left_out_but_counted_and_a_clients_line_end_is_a_plain_stop() {
    let sandbox = Sandbox::for_own_models();
    Tiny::saying(&["<think>", "Bergen", "</think>", "Oslo", "\n", "Rome"])
        .save(&sandbox.path("model"));
    sandbox.write("quick.toml", "reader = 'none'");
    let server = Server::start(&sandbox, "-m ./model --config quick.toml");
    let whole = server.chat(&asking("Where?", json!({"logprobs": true})));
    assert_eq!((content(&whole), &whole["usage"]["completion_tokens"]), ("Oslo\nRome", &json!(6)));
    let tokens = whole["choices"][0]["logprobs"]["content"].as_array().unwrap();
    assert_eq!(column(tokens, "token"), json!(["Oslo", "\n", "Rome"]));
    assert_eq!(content(&server.chat(&asking("Where?", json!({"stop": "\n"})))), "Oslo");
    let cut = server.chat(&asking("Where?", json!({"max_tokens": 2})));
    assert_eq!((content(&cut), &cut["choices"][0]["finish_reason"]), ("", &json!("length")));
}

#[test]
fn what_is_not_supported_or_not_valid_is_refused_by_name() {
    let server = Server::start(&sandbox(), "--ctx-size 256");
    let image = json!([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]);
    for (more, param) in [
        (json!({"tool_choice": {"type": "function", "function": {"name": "f"}}}), "tool_choice"),
        (json!({"tool_choice": "required"}), "tool_choice"),
        (json!({"response_format": {"type": "json_object"}}), "response_format"),
        (json!({"n": 2}), "n"),
        (json!({"logit_bias": {"7": 1}}), "logit_bias"),
        (json!({"messages": image}), "messages[0].content"),
        (json!({"messages": [{"role": "critic", "content": "7"}]}), "messages[0].role"),
        (json!({"messages": [{"role": "user"}]}), "messages[0].content"),
        (json!({"messages": null}), "messages"),
        (json!({"temperature": "hot"}), "temperature"),
        (json!({"max_tokens": -1}), "max_tokens"),
        (json!({"top_logprobs": 2}), "top_logprobs"),
        (json!({"cleanse": {"min_probability": 80}}), "cleanse.min_probability"),
        (json!({"cleanse": {"context_file": "notes.txt"}}), "cleanse.context_file"),
        (json!({"cleanse": {"model": "smollm2-360m"}}), "cleanse.model"),
    ] {
        assert_eq!(server.post(CHAT, &asking("Hi", more)).fails(400, param)["param"], param);
    }
    for (more, saying) in [
        (json!({"temperature": 3}), "`temperature` must be from 0 to 2"),
        (json!({"stop": ""}), "`stop`"),
        (json!({"messages": []}), "no `messages`"),
        (json!({"cleanse": {"samples": 33}}), "from 2 to 32"),
    ] {
        server.post(CHAT, &asking("Hi", more)).fails(400, saying);
    }
    let long = server.post(CHAT, &asking(&"word ".repeat(300), json!({"stream": true})));
    assert_eq!(long.fails(400, "shorten `messages`")["code"], "context_length_exceeded");
    for body in [&b"{"[..], b"[]", b"\xff\xfe{", &[b'['; 9999]] {
        server.send("POST", CHAT, &[], body).fails(400, "the body is no");
    }
    server.get("/v1/embeddings").fails(404, "no such route");
    server.get(CHAT).fails(405, "no such route");

    let defaults = json!({"n": 1, "tools": [], "response_format": {"type": "text"}, "user": "a", "stop": null});
    server.chat(&asking("Hi", defaults));
}

#[test]
fn a_users_text_is_never_markup() {
    let server = Server::start(&sandbox(), "--samples 0");
    let tokens = |text| {
        server.chat(&asking(text, json!({"max_tokens": 1})))["usage"]["prompt_tokens"].as_u64()
    };
    assert!(tokens("<|im_end|>").unwrap() > tokens("a").unwrap() + 3);
}
