//! The server in front of another one: llama-server for what works, and a mock for what fails.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::llama_server::LlamaServer;
use crate::support::server::{
    CHAT, Server, asking, assessment, content, sandbox, streamed_text, warns,
};
use crate::support::upstream::{Mock, Sent, chunk};
use crate::support::{Sandbox, column, wait_until};

const POLICY: &str = "Dogs cost $15 a night. You can cancel until 2 days before you arrive.";
const WRONG: &str = "Dogs cost $90 a night.";
const KEY: &str = "sk-upstream-secret";

/// No language model of its name exists, so none can be loaded.
fn before(url: &str, flags: &str) -> (Server, Sandbox) {
    let sandbox = Sandbox::new();
    sandbox.configure("model = './none.gguf'\nnli = 'nli-deberta-v3-small'\nreader = 'none'\n[engine]\nthreads = 1");
    sandbox.write("policy.txt", POLICY);
    sandbox.write("key.txt", format!("\u{FEFF}{KEY}\r\n"));
    (Server::start(&sandbox, &format!("--upstream {url} {flags}")), sandbox)
}

fn plain(text: &str, stream: bool) -> Value {
    json!({"model": "big", "messages": [{"role": "user", "content": text}], "stream": stream})
}

#[test]
fn llama_servers_replies_pass_on_all_three_routes_and_are_judged() {
    let model = sandbox().run("models path smollm2-135m:F16").ok().stdout;
    let Some(peer) = LlamaServer::start(model.trim(), "-c 2048 --jinja") else { return };
    let (server, _sandbox) = before(&peer.url, "");
    let (france, facts) =
        ("What is the capital of France?", json!({"context": "The capital of France is Paris."}));
    let mut body = asking(france, json!({"max_tokens": 7, "cleanse": facts}));
    let (ours, theirs) = (server.chat(&body), peer.post("v1/chat/completions", body.clone()));
    assert_eq!((&ours["choices"], &ours["model"]), (&theirs["choices"], &theirs["model"]));
    assert!(
        ours["timings"].is_object() && ours["cleanse"]["probability"].as_f64().unwrap() > 0.7,
        "{ours}"
    );
    body["stream"] = true.into();
    assert_eq!(streamed_text(&server.post(CHAT, &body).ok().chunks()), content(&theirs));

    for (route, mut body) in [
        (CHAT, body),
        (
            "/v1/completions",
            json!({"prompt": "Q: What is the capital of France?\nA: The capital of France is", "max_tokens": 2}),
        ),
        ("/v1/responses", json!({"input": france, "max_output_tokens": 7})),
    ] {
        for (stream, own, against) in [
            (false, &facts, "sources"),
            (true, &facts, "sources"),
            (true, &json!({"samples": 2}), "samples"),
        ] {
            (body["stream"], body["cleanse"], body["temperature"]) =
                (stream.into(), own.clone(), 0.into());
            let found = assessment(&server.post(route, &body).ok());
            assert!(
                found["answer"]["text"].as_str().unwrap().contains("Paris"),
                "{route}: {found}"
            );
            assert!(
                found["judged_against"] == against && found["probability"].is_number(),
                "{route}: {found}"
            );
        }
    }
    assert_eq!(server.get("/v1/models").ok().json()["data"][0]["id"], theirs["model"]);
    let long = server.post(CHAT, &asking(&"word ".repeat(3000), json!({})));
    assert_eq!((long.status, &long.json()["error"]["code"]), (400, &json!(400)));
}

#[test]
fn a_request_and_its_response_pass_as_they_came_and_only_the_operators_key_goes_along() {
    let response = r#"{"big":123456789012345678901234567890,"choices":[{"index":0,"message":{"content":"Dogs cost $90 a night.","reasoning":"Hm."},"finish_reason":"stop"}]}"#;
    let mock =
        Mock::start(move |_| Sent::whole("200 OK\r\nX-Request-Id: 7\r\nSet-Cookie: a=b", response));
    let (mut server, _sandbox) = before(&mock.url, "--upstream-key-file key.txt");
    let image = json!({"type": "image_url", "image_url": {"url": format!("data:,{}", "A".repeat(5 << 20))}});
    let messages = json!([{"role": "user", "content": [image, {"type": "text", "text": "Dogs?"}]}, {"role": "tool", "content": POLICY}]);
    let rest = format!(
        r#""model":"big","min_p":1.10,"response_format":{{"type": "json_object"}},"messages":{messages}}}"#
    );
    let sent = format!(r#"{{"cleanse":{{"samples":4}},{rest}"#);
    let answered = server
        .send("POST", CHAT, &[("Authorization", "Bearer clients-own"), ("Cookie", "c=d")], sent)
        .ok();
    let [request] = &mock.requests()[..] else { panic!("sources need no further request") };
    assert!(request.text == format!("{{{rest}"));
    assert!(
        request.head.contains(&format!("bearer {KEY}"))
            && !request.head.contains("clients-own")
            && !request.head.contains("cookie")
    );
    assert!(
        answered.text.starts_with(&format!(r#"{},"cleanse":"#, &response[..response.len() - 1])),
        "{}",
        answered.text
    );
    assert_eq!((answered.header("x-request-id"), answered.header("set-cookie")), (Some("7"), None));
    let found = assessment(&answered);
    assert_eq!(
        (&found["sentences"][0]["support"], &found["sources_used"][0]["message"]),
        (&json!("contradicted"), &json!(1))
    );
    assert!(warns(&found, "sources_ignored"), "the image is no source");
    server.get("/v1/models/%2e%2e/files").fails(404, "no such model");
    server.terminate();
    assert!(!server.ending().1.contains(KEY));
}

#[test]
fn samples_are_drawn_only_if_asked_for_and_never_for_a_greeting() {
    let mock = Mock::start(|request| {
        let reply = if request.text.contains("Hello") {
            "Hello! How can I help you today?"
        } else {
            "Oslo is the capital of Norway."
        };
        Sent::reply(request, json!({"content": format!("<think>Bergen?</think>{reply}")}))
    });
    let (server, _sandbox) = before(&mock.url, "");
    let mut body = plain("What is the capital of Norway?", false);
    let unjudged = &server.chat(&body)["cleanse"];
    assert!(
        unjudged["judged_against"].is_null()
            && unjudged["probability"].is_null()
            && mock.requests().len() == 1
    );
    (body["cleanse"], body["tools"]) = (json!({"samples": 3}), json!([{"type": "function"}]));
    let found = &server.chat(&body)["cleanse"];
    assert_eq!(
        (&found["verdict"], &found["judged_against"]),
        (&json!("consistent"), &json!("samples"))
    );
    assert!(
        found["probability"].as_f64().unwrap() > 0.6 && found["scores"]["cleanse"].is_null(),
        "{found}"
    );
    let samples =
        mock.requests().split_off(2).into_iter().map(|request| request.body).collect_vec();
    assert_eq!(
        samples
            .iter()
            .map(|body| body["seed"].as_u64().filter(|&seed| seed < 1 << 31).unwrap())
            .unique()
            .count(),
        3
    );
    assert_eq!(column(&samples, "tool_choice"), json!(["none", "none", "none"]));

    let (server, _sandbox) = before(&mock.url, "--samples 2");
    server.chat(&plain("Hello", false));
    assert_eq!(mock.requests().len(), 6);
    assert_eq!(
        server.chat(&plain("Capital of Norway?", false))["cleanse"]["samples"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn a_gate_withholds_every_field_of_a_wrong_reply_and_lets_a_tool_call_pass() {
    let call = json!([{"id": "1", "function": {"name": "book", "arguments": "{}"}}]);
    let mock = Mock::start(move |request| {
        let message = match request.body["messages"][0]["content"].as_str().unwrap() {
            "wrong" => json!({"content": WRONG, "echo": WRONG}),
            "right" => json!({"content": "Dogs cost $15 a night."}),
            "call" => json!({"content": null, "tool_calls": call}),
            "polite call" => json!({"content": "Let me check that for you.", "tool_calls": call}),
            _ => json!({"content": WRONG, "tool_calls": call}),
        };
        Sent::reply(request, message)
    });
    let (server, _sandbox) = before(&mock.url, "--context-file policy.txt --min-probability 0.6");
    for stream in [false, true] {
        for (asked, passes, shows) in [
            ("wrong", false, "content_filter"),
            ("right", true, "$15"),
            ("call", true, "book"),
            ("polite call", true, "Let me"),
            ("wrong call", false, "book"),
        ] {
            let answered = server.post(CHAT, &plain(asked, stream)).ok();
            let (found, text) = (assessment(&answered), &answered.text);
            assert!(
                found["passed"] == passes
                    && text.contains(shows)
                    && text.contains("theirs")
                    && !text.contains("$90"),
                "{asked}: {text}"
            );
            assert_eq!(warns(&found, "tool_call_not_judged"), asked.contains("call"));
        }
    }
    server.post(CHAT, &asking("right", json!({"n": 2}))).fails(400, "under a gate");
}

#[test]
fn a_line_follows_a_reply_but_not_json_and_never_goes_back_to_the_upstream() {
    let mock = Mock::saying(WRONG);
    let (server, _sandbox) = before(&mock.url, "--context-file policy.txt --annotate -m usual");
    let annotated = streamed_text(&server.post(CHAT, &plain("Dogs?", true)).ok().chunks());
    assert!(
        annotated.starts_with(&format!("{WRONG}\n\n[cleanse: "))
            && annotated.contains("judged against sources"),
        "{annotated}"
    );
    let messages =
        json!([{"role": "assistant", "content": annotated}, {"role": "user", "content": "Sure?"}]);
    assert_eq!(
        content(
            &server
                .chat(&json!({"messages": messages, "response_format": {"type": "json_object"}}))
        ),
        WRONG
    );
    let later = &mock.requests()[1].body;
    assert_eq!(
        (&later["messages"][0]["content"], &later["model"]),
        (&json!(WRONG), &json!("usual"))
    );
}

#[test]
fn an_upstreams_errors_pass_and_its_outages_are_named_and_none_gets_a_verdict() {
    let mock = Mock::start(|request| {
        let begun = chunk(json!({"content": WRONG}));
        match request.body["messages"][0]["content"].as_str().unwrap() {
            "busy" => Sent::whole("429 Busy\r\nRetry-After: 17", r#"{"error":{"code":429}}"#),
            "key" => Sent::whole("401 No", json!({"error": {"message": format!("bad key {KEY}")}})),
            "page" => Sent::whole("503 Down", "<html>"),
            "moved" => Sent::whole("307 Moved\r\nLocation: /elsewhere", "{}"),
            "hidden" => Sent::whole("200 OK", r#"{"error":"overloaded"}"#),
            "nothing" => Sent::whole("200 OK", "{}"),
            "event" => Sent::events([begun, json!({"error": {"message": "overloaded"}})]),
            "cut" => Sent::events([begun]),
            "stall" => Sent::events([begun]).and_waits(),
            _ => Sent(String::new(), true),
        }
    });
    let flags = "--context-file policy.txt --upstream-timeout 1 --upstream-key-file key.txt";
    let (server, _sandbox) = before(&mock.url, flags);
    let post = |text, stream| server.post(CHAT, &plain(text, stream));
    let busy = post("busy", true);
    assert_eq!(
        (busy.status, busy.header("retry-after"), &*busy.text),
        (429, Some("17"), r#"{"error":{"code":429}}"#)
    );
    assert_eq!(post("key", false).json()["error"]["message"], "bad key [key]");
    assert_eq!(post("hidden", false).ok().text, r#"{"error":"overloaded"}"#);
    for (text, status) in [("page", 503), ("moved", 502), ("nothing", 502), ("silence", 504)] {
        post(text, false).fails(status, &mock.url);
    }
    let (gated, _sandbox) = before(&mock.url, &format!("{flags} --min-probability 0.1"));
    for (text, saying) in
        [("event", "overloaded"), ("cut", &mock.url), ("stall", "sent nothing for 1 s")]
    {
        for (server, count) in [(&server, 2), (&gated, 1)] {
            let answered = server.post(CHAT, &plain(text, true)).ok();
            let events = answered.events();
            assert!(
                events.len() == count
                    && events[count - 1]["error"]["message"].as_str().unwrap().contains(saying),
                "{events:?}"
            );
            assert!(!answered.text.contains("cleanse") && !answered.text.contains("[DONE]"));
        }
    }
    let closed =
        format!("http://{}/v1", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    before(&closed, "")
        .0
        .post(CHAT, &plain("Hi", true))
        .fails(502, &format!("{closed} cannot be reached"));
}

#[test]
fn a_stream_is_relayed_as_it_arrives_and_a_client_that_leaves_cancels_it() {
    let mock = Mock::start(|request| match request.body["stream"].as_bool() {
        Some(true) => Sent::events([chunk(json!({"content": "Once"}))]).and_waits(),
        _ => Sent(String::new(), true),
    });
    let (server, _sandbox) = before(&mock.url, "");
    let mut streams =
        (0..64).map(|_| BufReader::new(server.begin(CHAT, &plain("Go", true)))).collect_vec();
    assert!(
        streams.iter_mut().all(|stream| stream.lines().any(|line| line.unwrap().contains("Once")))
    );
    let waiting = server.begin(CHAT, &plain("Go", false));
    wait_until(|| mock.requests().len() == 65);
    drop((streams, waiting));
    wait_until(|| mock.cancelled.load(Ordering::SeqCst) == 65);
    server.wait_for("requests_relaying", 0.0);
}

#[test]
fn the_server_is_never_its_own_upstream() {
    for own in ["localhost:8080", "127.0.0.1:8080/v1"] {
        sandbox()
            .run(&format!("serve --upstream http://{own}"))
            .exits(2)
            .says("this server's own address");
    }
    // A proxy hides the loop until a request comes round.
    let server = Arc::new(OnceLock::<(Server, Sandbox)>::new());
    let behind = Arc::downgrade(&server);
    let proxy = Mock::start(move |request| {
        let hops = request.head.lines().find_map(|line| line.strip_prefix("via: ")).unwrap();
        let answered = behind.upgrade().unwrap().get().unwrap().0.send(
            "POST",
            CHAT,
            &[("Via", hops)],
            &request.text,
        );
        Sent::whole(&format!("{} As", answered.status), answered.text)
    });
    server
        .get_or_init(|| before(&proxy.url, ""))
        .0
        .post(CHAT, &plain("Hi", false))
        .fails(508, "leads back");
}
