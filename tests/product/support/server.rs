//! `cleanse serve` on a free port of loopback, and a client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Command};

use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

use super::{Sandbox, wait_until};

pub const CHAT: &str = "/v1/chat/completions";

pub struct Server {
    process: Child,
    stderr: BufReader<ChildStderr>,
    pub address: String,
}

pub struct Answered {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

/// A sandbox whose server loads no reader, and cuts replies late.
pub fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.configure("model = 'smollm2-135m:F16'\nnli = 'nli-deberta-v3-small'\nreader = 'none'\n[engine]\nthreads = 1");
    sandbox
}

/// A greedy request of one message, with no samples unless `more` says otherwise.
pub fn asking(text: &str, more: Value) -> Value {
    let mut body = json!({
        "model": "gpt-4o", "messages": [{"role": "user", "content": text}],
        "temperature": 0, "max_tokens": 24, "cleanse": {"samples": 0},
    });
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

impl Server {
    pub fn start(sandbox: &Sandbox, flags: &str) -> Self {
        let mut server = Self::loading(sandbox, flags);
        wait_until(|| {
            assert_eq!(server.process.try_wait().unwrap(), None, "the server has ended");
            server.get("/health").status == 200
        });
        server
    }

    /// It listens, but may not have its models yet.
    pub fn loading(sandbox: &Sandbox, flags: &str) -> Self {
        let mut process =
            sandbox.shell(&format!("exec cleanse serve --port 0 {flags}")).spawn().unwrap();
        let (mut stderr, mut line) =
            (BufReader::new(process.stderr.take().unwrap()), String::new());
        stderr.read_line(&mut line).unwrap();
        let address = line.trim().strip_prefix("Listening on http://").expect(&line).to_owned();
        Self { process, stderr, address }
    }

    pub fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> Answered {
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .build()
            .new_agent();
        let request =
            Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = match body.as_ref() {
            [] => agent.run(request.body(()).unwrap()),
            body => agent.run(request.body(body).unwrap()),
        };
        let (head, mut body) = response.unwrap().into_parts();
        Answered {
            status: head.status.as_u16(),
            headers: head.headers,
            text: body.read_to_string().unwrap(),
        }
    }

    pub fn get(&self, path: &str) -> Answered {
        self.send("GET", path, &[], "")
    }

    pub fn post(&self, path: &str, body: &Value) -> Answered {
        self.send("POST", path, &[], body.to_string())
    }

    #[track_caller]
    pub fn chat(&self, body: &Value) -> Value {
        self.post(CHAT, body).ok().json()
    }

    /// Sends a request, and leaves its reply unread.
    pub fn begin(&self, path: &str, body: &Value) -> TcpStream {
        let (host, body) = (&self.address, body.to_string());
        let head =
            format!("POST {path} HTTP/1.1\r\nHost: {host}\r\nContent-Length: {}", body.len());
        self.write(&format!("{head}\r\nConnection: close\r\n\r\n{body}"))
    }

    pub fn write(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    pub fn metric(&self, name: &str) -> f64 {
        let (text, start) = (self.get("/metrics").text, format!("cleanse_{name} "));
        text.lines()
            .find_map(|line| line.strip_prefix(&start))
            .map_or(0.0, |value| value.parse().unwrap())
    }

    pub fn wait_for(&self, metric: &str, value: f64) {
        wait_until(|| self.metric(metric) == value);
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn terminate(&self) {
        assert!(
            Command::new("kill").arg(self.process.id().to_string()).status().unwrap().success()
        );
    }

    /// Gives its exit code, and all that it has printed since it began to listen.
    pub fn ending(&mut self) -> (Option<i32>, String) {
        let mut printed = String::new();
        self.stderr.read_to_string(&mut printed).unwrap();
        self.process.stdout.take().unwrap().read_to_string(&mut printed).unwrap();
        (self.process.wait().unwrap().code(), printed)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

impl Answered {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, 200, "{}", self.text);
        self
    }

    /// Checks for OpenAI's shape too, and gives the error.
    #[track_caller]
    pub fn fails(&self, status: u16, saying: &str) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        let error = self.json()["error"].take();
        assert!(error["message"].as_str().unwrap().contains(saying), "no {saying:?} in {error}");
        assert!(
            error["type"].is_string() && error["code"].is_string() && error.get("param").is_some()
        );
        error
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn chunks(&self) -> Vec<Value> {
        assert!(self.text.ends_with("data: [DONE]\n\n"), "{}", self.text);
        self.events()
    }

    pub fn events(&self) -> Vec<Value> {
        self.text
            .lines()
            .filter_map(|line| line.strip_prefix("data: ").filter(|&data| data != "[DONE]"))
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

pub fn content(completion: &Value) -> &str {
    completion["choices"][0]["message"]["content"].as_str().unwrap()
}

pub fn streamed_text(chunks: &[Value]) -> String {
    chunks.iter().filter_map(|chunk| chunk["choices"][0]["delta"]["content"].as_str()).collect()
}

/// The assessment in a response of any route, whole or streamed.
#[track_caller]
pub fn assessment(answered: &Answered) -> Value {
    let frames =
        if answered.text.starts_with('{') { vec![answered.json()] } else { answered.events() };
    let found =
        frames.iter().filter_map(|frame| frame.get("cleanse").or(frame["response"].get("cleanse")));
    let [only] = found.collect::<Vec<_>>()[..] else { panic!("{}", answered.text) };
    only.clone()
}

pub fn warns(assessment: &Value, code: &str) -> bool {
    assessment["warnings"].as_array().unwrap().iter().any(|warning| warning["code"] == code)
}
