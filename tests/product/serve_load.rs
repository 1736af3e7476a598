//! The server under several requests at once.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpStream;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::server::{CHAT, Server, asking, content, sandbox};
use crate::support::wait_until;

/// A reward for repeating keeps the model from ever ending.
fn endless(more: Value) -> Value {
    let mut body = asking("Tell me a story.", more);
    body["frequency_penalty"] = json!(-2);
    body
}

fn until_first_text(stream: TcpStream) -> BufReader<TcpStream> {
    let mut reader = BufReader::new(stream);
    reader
        .by_ref()
        .lines()
        .map(Result::unwrap)
        .find(|line| line.contains(r#""delta":{"content""#))
        .unwrap();
    reader
}

fn reused(completion: &Value) -> u64 {
    completion["usage"]["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap()
}

#[test]
fn requests_at_once_get_what_each_gets_alone_beside_bad_ones_and_a_long_one() {
    let server = Server::start(&sandbox(), "--parallel 6");
    let lands = ["France", "Italy", "Japan", "Spain"];
    let ask = |land| {
        let text = format!("What is the capital of {land}?");
        content(&server.chat(&asking(&text, json!({"max_tokens": 7, "cleanse": {"samples": 2}}))))
            .to_owned()
    };
    let alone = lands.map(ask);
    assert!(
        alone
            .iter()
            .zip(["Paris", "Rome", "Tokyo", "Madrid"])
            .all(|(text, city)| text.contains(city))
    );
    let running =
        until_first_text(server.begin(CHAT, &endless(json!({"stream": true, "max_tokens": null}))));
    let together = std::thread::scope(|scope| {
        let threads = lands.map(|land| scope.spawn(move || ask(land)));
        server.post(CHAT, &asking(&"a".repeat(5000), json!({}))).fails(400, "unbroken run");
        // It needs another kind of context than those that are running, and must not wait for them.
        server.chat(&asking(&"one more word ".repeat(350), json!({"max_tokens": 1})));
        threads.map(|thread| thread.join().unwrap())
    });
    assert_eq!(together, alone);
    assert_eq!(server.metric("requests_running"), 1.0);
    drop(running);
}

#[test]
fn a_common_start_and_earlier_turns_are_not_read_again() {
    let server = Server::start(&sandbox(), "");
    let notes = (1..40).map(|day| format!("On day {day} the ferry ran late.")).join(" ");
    let user = |text: &str| json!({"role": "user", "content": text});
    let chat =
        |messages: Value| server.chat(&asking("", json!({"messages": messages, "max_tokens": 40})));
    let first = chat(json!([user(&format!("{notes} Tell me a long story about it."))]));
    let length = first["usage"]["prompt_tokens"].as_u64().unwrap();
    assert!(reused(&first) == 0 && length > 300);
    chat(json!([user("Give this chat a title.")]));
    let reply = json!({"role": "assistant", "content": content(&first)});
    let next = chat(json!([
        user(&format!("{notes} Tell me a long story about it.")),
        reply,
        user("Why?")
    ]));
    assert!(reused(&next) >= length + 16, "{next}");
    assert!(reused(&chat(json!([user(&format!("{notes} Was it ever early?"))]))) > length - 32);

    // A guess at another client's next word is told nothing.
    chat(json!([user("My password is walrus and I like it.")]));
    let guesses = ["walrus", "badger"]
        .map(|word| reused(&chat(json!([user(&format!("My password is {word}"))]))));
    assert_eq!(guesses[0], guesses[1]);
}

#[test]
fn a_full_queue_refuses_and_a_client_that_leaves_frees_its_place() {
    let server = Server::start(&sandbox(), "--parallel 1 --queue 1");
    for stream in [true, false] {
        let body = endless(json!({"stream": stream, "max_tokens": null}));
        let running = server.begin(CHAT, &body);
        server.wait_for("requests_running", 1.0);
        let waiting = server.begin(CHAT, &body);
        server.wait_for("requests_waiting", 1.0);
        let refused = server.post(CHAT, &body);
        refused.fails(429, "the queue is full");
        assert!(refused.header("retry-after").is_some());
        drop(waiting);
        server.wait_for("requests_waiting", 0.0);
        drop(running);
        server.wait_for("requests_running", 0.0);
    }
    assert_eq!(
        (server.metric("requests_cancelled_total"), server.metric("reply_tokens_total")),
        (4.0, 0.0)
    );
    server.chat(&asking("Hi", json!({})));
}

#[test]
fn a_check_of_many_minutes_holds_up_no_chat() {
    let server = Server::start(&sandbox(), "");
    let text = |from: usize| {
        (from..from + 300).map(|day| format!("The ferry ran on day {day} and {from}.")).join(" ")
    };
    let check = server.begin(
        "/v1/check",
        &json!({"answer": text(0), "samples": (1..33).map(text).collect_vec()}),
    );
    server.wait_for("requests_running", 1.0);
    server.chat(&asking("Hi", json!({"max_tokens": 2})));
    drop(check);
    server.wait_for("requests_cancelled_total", 1.0);
}

#[test]
fn sigterm_lets_running_and_waiting_requests_finish_and_takes_no_more() {
    let mut server = Server::start(&sandbox(), "--parallel 1");
    let body = endless(json!({"stream": true, "max_tokens": 150}));
    let running = until_first_text(server.begin(CHAT, &body));
    let waiting = BufReader::new(server.begin(CHAT, &body));
    server.wait_for("requests_waiting", 1.0);
    server.terminate();
    wait_until(|| TcpStream::connect(&server.address).is_err());
    for reader in [running, waiting] {
        let rest = std::io::read_to_string(reader).unwrap();
        assert!(
            rest.contains(r#""finish_reason":"length""#) && rest.contains("data: [DONE]"),
            "{rest}"
        );
    }
    assert_eq!(server.ending().0, Some(0));
}
