//! A mock of a server that speaks OpenAI's protocol, on loopback. It sends what a test scripts.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Received>>>,
    /// How many of its waiting responses have been hung up on.
    pub cancelled: Arc<AtomicUsize>,
}

#[derive(Clone)]
pub struct Received {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub text: String,
    pub body: Value,
}

/// The whole of a response, and whether the mock then waits for its client to leave.
pub struct Sent(pub String, pub bool);

impl Mock {
    pub fn start(script: impl Fn(&Received) -> Sent + Send + Sync + 'static) -> Self {
        let (socket, script) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(script));
        let url = format!("http://{}/v1", socket.local_addr().unwrap());
        let mock = Self { url, requests: Arc::default(), cancelled: Arc::default() };
        let shared = (script, Arc::clone(&mock.requests), Arc::clone(&mock.cancelled));
        std::thread::spawn(move || {
            for mut stream in socket.incoming().flatten() {
                let (script, requests, cancelled) = shared.clone();
                std::thread::spawn(move || {
                    let received = Received::from(&stream)?;
                    requests.lock().unwrap().push(received.clone());
                    let Sent(text, waits) = script(&received);
                    stream.write_all(text.as_bytes()).ok();
                    if waits {
                        stream.read_to_end(&mut Vec::new()).ok();
                        cancelled.fetch_add(1, Ordering::SeqCst);
                    }
                    Some(())
                });
            }
        });
        mock
    }

    /// It gives this reply to every chat, streamed if that is asked for.
    pub fn saying(reply: &'static str) -> Self {
        Self::start(move |request| Sent::reply(request, json!({"content": reply})))
    }

    pub fn requests(&self) -> Vec<Received> {
        self.requests.lock().unwrap().clone()
    }
}

impl Received {
    fn from(stream: &TcpStream) -> Option<Self> {
        let (mut reader, mut head) = (BufReader::new(stream), String::new());
        while reader.read_line(&mut head).ok()? > 2 {}
        let head = head.to_lowercase();
        let length =
            head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let text = std::io::read_to_string(reader.take(length.unwrap_or(0))).ok()?;
        Some(Self { head, body: serde_json::from_str(&text).unwrap_or_default(), text })
    }
}

impl Sent {
    /// `status` may have headers after it, on further lines.
    pub fn whole(status: &str, body: impl ToString) -> Self {
        Self(format!("HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{}", body.to_string()), false)
    }

    pub fn events(data: impl IntoIterator<Item = impl ToString>) -> Self {
        let events =
            data.into_iter().map(|data| format!(": comment\r\ndata: {}\r\n\r\n", data.to_string()));
        Self::whole("200 OK\r\nContent-Type: text/event-stream", events.collect::<String>())
    }

    pub fn reply(request: &Received, message: Value) -> Self {
        let reason = if message["tool_calls"].is_null() { "stop" } else { "tool_calls" };
        if request.body["stream"] == true {
            let last = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]});
            return Self::events([
                chunk(message).to_string(),
                last.to_string(),
                "[DONE]".to_owned(),
            ]);
        }
        Self::whole(
            "200 OK",
            json!({"id": "theirs", "model": "big", "choices": [{"index": 0, "message": message, "finish_reason": reason}]}),
        )
    }

    pub fn and_waits(self) -> Self {
        Self(self.0, true)
    }
}

pub fn chunk(delta: Value) -> Value {
    json!({"id": "theirs", "model": "big", "choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}
