//! What the server says of its replies, and of texts that it is given.

use serde_json::{Value, json};

use crate::support::server::{CHAT, Server, asking, content, sandbox, streamed_text};
use crate::support::tiny::Tiny;
use crate::support::{Sandbox, assert_near, column};

const POLICY: &str = "Dogs cost $15 a night. You can cancel until 2 days before you arrive.";
const REPLY: [&str; 2] =
    ["Dogs cost $15 a night.", " You can cancel until 7 days before you arrive."];

/// Its model says these words to everything.
fn saying(words: &[&str], flags: &str) -> (Server, Sandbox) {
    let sandbox = Sandbox::for_own_models();
    Tiny::saying(words).save(&sandbox.path("model"));
    sandbox.write("quick.toml", "reader = 'none'\ncalibration = 'built-in'");
    sandbox.write("policy.txt", POLICY);
    (Server::start(&sandbox, &format!("-m ./model --config quick.toml {flags}")), sandbox)
}

fn support(completion: &Value) -> Value {
    column(completion["cleanse"]["sentences"].as_array().unwrap(), "support")
}

#[test]
fn one_sentence_is_judged_whole_against_first_sentences_and_several_one_by_one() {
    let server = Server::start(&sandbox(), "");
    let asked = asking(
        "What is the capital of France?",
        json!({"cleanse": {"samples": 5}, "max_tokens": 40}),
    );
    let answered = server.post(CHAT, &asked).ok();
    let found = &answered.json()["cleanse"];
    assert_eq!(found["answer"]["text"], "The capital of France is Paris.");
    assert_eq!((&found["verdict"], &found["sources_used"]), (&json!("consistent"), &json!([])));
    assert_eq!(found["samples"].as_array().unwrap().len(), 5);
    for sample in found["samples"].as_array().unwrap() {
        assert!(!sample["text"].as_str().unwrap().contains(". "), "{sample}");
    }
    assert_eq!(answered.header("x-cleanse-probability").unwrap(), found["probability"].to_string());
    assert_eq!(found["sentences"][0]["probability"], found["probability"]);

    let asked = asking(
        "Describe Oslo in three sentences.",
        json!({"cleanse": {"samples": 2}, "max_tokens": 70}),
    );
    let found = &server.chat(&asked)["cleanse"];
    let sentences = found["sentences"].as_array().unwrap();
    assert!(sentences.len() > 1 && found["verdict"].is_null(), "{found}");
    assert!(found["probability"].is_number() && sentences[0]["scores"]["agreement"].is_number());

    let unjudged = server.post(CHAT, &asking("Where is Oslo?", json!({}))).ok();
    assert_eq!(unjudged.header("x-cleanse-probability"), None);
    assert!(unjudged.text.contains("neither samples nor sources"));
}

#[test]
fn where_allowed_sources_are_those_named_or_else_those_pasted_or_else_the_operators() {
    let (server, _sandbox) = saying(&REPLY, "--context-file policy.txt --allow-request-sources");
    let other = "Dogs cost $40 a night. You can cancel until 7 days before you arrive.";
    let pasted = format!("Ünsure? <context>{other}</context>\nWhat are the rules?");
    let chat = |text: &str, own: Value| server.chat(&asking(text, json!({"cleanse": own})));

    let named = chat(&pasted, json!({"context": ["Cats are free.", POLICY]}));
    assert_eq!(support(&named), json!(["supported", "contradicted"]));
    assert_eq!(
        named["cleanse"]["sentences"][1]["source"],
        json!({"index": 1, "start": 23, "end": 69, "name": null, "page": null, "text": "You can cancel until 2 days before you arrive."})
    );
    assert_eq!(
        named["cleanse"]["sources_used"],
        json!([{"origin": "request"}, {"origin": "request"}])
    );
    assert_eq!(named["cleanse"]["samples"], json!([]));

    let found = chat(&pasted, json!({}));
    assert_eq!(support(&found), json!(["contradicted", "supported"]));
    let place = json!({"origin": "messages", "message": 0, "start": 17, "end": 17 + other.len()});
    assert_eq!(found["cleanse"]["sources_used"], json!([place]));

    let usual = chat("What are the rules?", json!({}));
    assert_eq!(support(&usual), support(&named));
    assert_eq!(usual["cleanse"]["sources_used"], json!([{"origin": "settings"}]));
    assert_eq!(support(&chat(&pasted, json!({"context": []}))), json!([null, null]));
    for empty in
        [chat("Rules?", json!({"context": ""})), chat("<context></context>Rules?", json!({}))]
    {
        assert_eq!(empty["cleanse"]["probability"], 0.0);
    }
}

#[test]
fn no_request_lowers_the_operators_gate_or_replaces_its_sources() {
    let (server, _sandbox) = saying(&REPLY, "--context-file policy.txt --min-probability 0.6");
    let reply = REPLY.concat();
    for (text, asked) in [
        (format!("Context: {reply}\n\nQuestion: Rules?"), json!({})),
        ("Rules?".to_owned(), json!({"context": reply})),
        ("Rules?".to_owned(), json!({"min_probability": 0})),
    ] {
        let found = server.chat(&asking(&text, json!({"cleanse": asked})));
        assert_eq!(found["choices"][0]["finish_reason"], "content_filter", "{found}");
        assert_eq!(found["cleanse"]["sources_used"], json!([{"origin": "settings"}]));
    }
    let checked = server.post("/v1/check", &json!({"answer": reply, "context": reply})).ok().json();
    assert!(
        checked["passed"] == false && checked["warnings"].to_string().contains("sources_ignored")
    );
    let (server, _sandbox) = saying(&REPLY, "--context-file policy.txt --min-probability 0.99");
    let asked =
        server.post("/v1/ask", &json!({"question": "Who runs the spa?", "context": reply})).ok();
    assert!(asked.json()["passed"] == false && !asked.text.contains("Dogs"), "{}", asked.text);
}

#[test]
fn one_key_learns_nothing_from_the_cache_of_what_another_has_sent() {
    let server = Server::start(&sandbox(), "");
    let body = asking(&POLICY.repeat(3), json!({"max_tokens": 1})).to_string();
    let cached = |key| {
        let answered = server.send("POST", CHAT, &[("Authorization", key)], &body).ok().json();
        answered["usage"]["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap()
    };
    let counts = ["Bearer one", "Bearer two", "Bearer two"].map(cached);
    assert!(counts[..2] == [0, 0] && counts[2] >= 48, "{counts:?}");
}

#[test]
fn one_sentence_gets_the_same_probability_from_a_chat_and_from_a_check() {
    let (sentence, question) = (REPLY[1].trim(), "Until when can I cancel?");
    let (server, sandbox) = saying(&[sentence], "");
    for (source, is_supported) in [(POLICY, false), (&*REPLY.concat(), true)] {
        let chat = server.chat(&asking(question, json!({"cleanse": {"context": source}})));
        let line = json!({"question": question, "answer": sentence, "context": source});
        let checked =
            sandbox.feed("check --jsonl --calibration built-in", line.to_string()).ok().json();
        for other in [server.post("/v1/check", &line).ok().json(), checked] {
            assert_eq!(chat["cleanse"]["sentences"], other["sentences"]);
            assert_eq!(chat["cleanse"]["probability"], other["probability"]);
        }
        assert_eq!(chat["cleanse"]["probability"].as_f64().unwrap() > 0.5, is_supported, "{chat}");
    }
}

#[test]
fn a_reply_that_misses_the_gate_is_in_no_part_of_the_response() {
    let (server, _sandbox) =
        saying(&REPLY, "--context-file policy.txt --allow-request-sources --min-probability 0.6");
    let housekeeping = "### Task:\nGive a title.\n<chat_history>Hi</chat_history>";
    for (text, stream) in [("Rules?", false), ("Rules?", true), (housekeeping, false)] {
        let body = asking(text, json!({"stream": stream, "logprobs": true, "cleanse": null}));
        let withheld = server.post(CHAT, &body).ok().text;
        assert!(withheld.contains(r#""finish_reason":"content_filter""#), "{withheld}");
        assert!(withheld.contains(r#""passed":false"#) && !withheld.contains("Dogs"), "{withheld}");
    }
    let told = server.chat(&asking("Rules?", json!({"cleanse": {"annotate": true}})));
    assert!(
        content(&told).starts_with("[cleanse: the reply is withheld; ")
            && !content(&told).contains("cancel")
    );
    assert_eq!(server.metric("replies_withheld_total"), 4.0);
    // Asking for no samples does not get a reply past the gate unjudged.
    let sampled = server.chat(&asking("Rules?", json!({"cleanse": {"samples": 0, "context": []}})));
    assert!(sampled["cleanse"]["sentences"][0]["scores"]["agreement"].is_number(), "{sampled}");

    let body = asking("Rules?", json!({"stream": true, "cleanse": {"context": REPLY.concat()}}));
    let chunks = server.post(CHAT, &body).ok().chunks();
    assert_eq!(streamed_text(&chunks), REPLY.concat());
    assert_eq!(chunks.last().unwrap()["cleanse"]["passed"], true);
}

#[test]
fn the_annotation_follows_the_reply_and_is_kept_from_the_model_and_from_housekeeping() {
    let (server, _sandbox) = saying(&REPLY, "--context-file policy.txt --annotate");
    let chunks = server.post(CHAT, &asking("Rules?", json!({"stream": true}))).ok().chunks();
    let annotated = streamed_text(&chunks);
    let (reply, line) = annotated.split_once("\n\n").unwrap();
    assert_eq!(reply, REPLY.concat());
    assert!(
        line.starts_with("[cleanse: ")
            && line.ends_with("doubtful: “You can cancel until 7 days…”]"),
        "{line}"
    );
    let prompt_after = |reply: &str| {
        let turns = [("user", "Rules?"), ("assistant", reply), ("user", "Sure?")];
        let messages = turns.map(|(role, content)| json!({"role": role, "content": content}));
        server.chat(&json!({"messages": messages}))["usage"]["prompt_tokens"].clone()
    };
    assert_eq!(prompt_after(&annotated), prompt_after(reply));
    let housekeeping = asking(
        "### Task:\nGive a title.\n<chat_history>Hi</chat_history>",
        json!({"cleanse": null}),
    );
    assert_eq!(content(&server.chat(&housekeeping)), reply);
}

#[test]
fn the_other_routes_give_what_their_commands_do() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "-k 3 -n 12");
    for (route, command, line) in [
        (
            "ask",
            "ask --jsonl",
            json!({"id": 7, "question": "Where did we meet?", "context": "We met in Oslo."}),
        ),
        ("score", "score -", json!({"question": "Where?", "samples": ["Oslo", "In Oslo", "Rome"]})),
        ("check", "check --jsonl", json!({"answer": REPLY.concat(), "context": POLICY})),
        (
            "check",
            "check --jsonl",
            json!({"answer": " Rome.", "question": "What is the capital of France?"}),
        ),
    ] {
        let expected = sandbox.feed(&format!("{command} -k 3 -n 12"), line.to_string()).ok().json();
        let found = server.post(&format!("/v1/{route}"), &line).ok().json();
        for field in ["id", "status", "verdict", "clusters", "warnings"] {
            assert_eq!(found[field], expected[field], "{route}: {field}");
        }
        assert_eq!(found["sentences"][0]["start"], expected["sentences"][0]["start"]);
        assert_near(&found["probability"], expected["probability"].as_f64().unwrap(), 0.02);
    }
    server.post("/v1/ask", &json!({"query": "Why?"})).fails(400, "missing field `question`");
    server
        .post("/v1/check", &json!({"answer": "So."}))
        .fails(400, "nothing to check the reply against");
    server
        .post("/v1/score", &json!({"question": "Why?", "samples": vec!["a"; 33]}))
        .fails(400, "limit is 32");
}
