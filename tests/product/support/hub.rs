//! A mock of the Hugging Face hub on loopback, which can be told to misbehave.

use std::collections::{BTreeMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::json;
use sha2::{Digest, Sha256};

/// The mock answers 401 to any request that carries this token.
pub const EXPIRED_TOKEN: &str = "expired";

pub type Files = BTreeMap<String, Vec<u8>>;

/// What happens to one request for a file of weights.
#[derive(Clone)]
pub enum Fault {
    Status(u16),
    /// A 429 gives its wait, in seconds, only in the `RateLimit` header.
    RateLimited(u32),
    /// Half is sent, and the connection closes.
    Cut,
    /// Half is sent, and then nothing.
    Stall,
    Corrupt,
    IgnoreRange,
    /// A 206 brings the file from its start.
    WrongRange,
    /// A 404 or a 403 has this `X-Error-Code`.
    Coded(u16, &'static str),
    RedirectTo(String),
}

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub from_byte: usize,
    pub token: Option<String>,
}

pub struct Hub {
    pub port: u16,
    state: Arc<State>,
}

struct State {
    files: Files,
    faults: Mutex<VecDeque<Fault>>,
    requests: Mutex<Vec<Request>>,
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn is_weights(name: &str) -> bool {
    [".safetensors", ".gguf", ".onnx", ".parquet"].iter().any(|ending| name.ends_with(ending))
}

impl Hub {
    pub fn serving(files: Files, faults: &[Fault]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::new(State {
            files,
            faults: Mutex::new(faults.to_vec().into()),
            requests: Mutex::default(),
        });
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&shared);
                std::thread::spawn(move || state.answer(stream, port));
            }
        });
        Self { port, state }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().unwrap().clone()
    }

    pub fn weight_requests(&self) -> Vec<Request> {
        self.requests().into_iter().filter(|request| is_weights(&request.path)).collect()
    }
}

impl State {
    fn answer(&self, mut stream: TcpStream, port: u16) -> std::io::Result<()> {
        // As a SOCKS5 proxy, it accepts a target that is named, and then answers itself too.
        let mut greeting = [0; 1];
        if stream.peek(&mut greeting)? == 1 && greeting == [5] {
            let mut request = [0; 300];
            stream.read(&mut request).and_then(|_| stream.write_all(&[5, 0]))?;
            stream
                .read(&mut request)
                .and_then(|_| stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))?;
        }
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let header = |name: &str| {
            head.iter().find_map(|line| Some(line.to_lowercase().strip_prefix(name)?.to_owned()))
        };
        let path = head[0].split(' ').nth(1).unwrap().to_owned();
        // As a proxy, it opens the tunnel and then answers in it itself.
        if head[0].starts_with("CONNECT") {
            self.requests.lock().unwrap().push(Request { path, from_byte: 0, token: None });
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            return self.answer(stream, port);
        }
        let mut from_byte =
            header("range: bytes=").map_or(0, |range| range.trim_end_matches('-').parse().unwrap());
        let token = header("authorization: bearer ");
        let is_expired = token.as_deref() == Some(EXPIRED_TOKEN);
        self.requests.lock().unwrap().push(Request { path: path.clone(), from_byte, token });

        let mut send = |status: u16, extra: &str, body: &[u8], sent: usize| {
            let length = body.len();
            write!(
                stream,
                "HTTP/1.1 {status} Mock\r\nContent-Length: {length}\r\nConnection: close\r\n{extra}\r\n"
            )?;
            stream.write_all(&body[..sent.min(length)])
        };
        if is_expired {
            return send(401, "", b"", 0);
        }
        if path.contains("/tree/") {
            // Each page has one file, to make the client follow the links.
            let (start, cursor) = path.split_once("&cursor=").unwrap_or((&path, "0"));
            let cursor: usize = cursor.parse().unwrap();
            let (name, bytes) = self.files.iter().nth(cursor).unwrap();
            let lfs = is_weights(name).then(|| json!({"oid": sha256(bytes), "size": bytes.len()}));
            let page = json!([{"type": "file", "path": name, "size": bytes.len(), "lfs": lfs}]);
            let next = format!(
                "Link: <http://127.0.0.1:{port}{start}&cursor={}>; rel=\"next\"\r\n",
                cursor + 1
            );
            return send(
                200,
                if cursor + 1 < self.files.len() { &next } else { "" },
                page.to_string().as_bytes(),
                usize::MAX,
            );
        }
        let name = path.split_once("/resolve/").and_then(|(_, rest)| rest.split_once('/'));
        let Some(file) =
            name.and_then(|(_revision, name)| self.files.get(&name.replace("%23", "#")))
        else {
            return send(404, "", b"", 0);
        };
        let fault = is_weights(&path).then(|| self.faults.lock().unwrap().pop_front()).flatten();
        if matches!(fault, Some(Fault::IgnoreRange)) {
            from_byte = 0;
        }
        let (status, body) = (if from_byte > 0 { 206 } else { 200 }, &file[from_byte..]);
        let range =
            |from| format!("Content-Range: bytes {from}-{}/{}\r\n", file.len() - 1, file.len());
        let whole = &range(from_byte);
        match fault {
            None | Some(Fault::IgnoreRange) => send(status, whole, body, usize::MAX),
            Some(Fault::WrongRange) => send(206, &range(0), file, usize::MAX),
            Some(Fault::Coded(status, code)) => {
                send(status, &format!("X-Error-Code: {code}\r\n"), b"", 0)
            }
            Some(Fault::Status(status)) => {
                send(status, "Retry-After: 0\r\n", b"<html>no</html>", usize::MAX)
            }
            Some(Fault::RateLimited(seconds)) => {
                send(429, &format!("RateLimit: \"resolvers\";r=0;t={seconds}\r\n"), b"", 0)
            }
            Some(Fault::RedirectTo(host)) => {
                send(302, &format!("Location: {host}{path}\r\n"), b"", 0)
            }
            Some(Fault::Corrupt) => send(status, whole, &vec![7; body.len()], usize::MAX),
            Some(Fault::Cut) => send(status, whole, body, body.len() / 2),
            Some(Fault::Stall) => {
                send(status, whole, body, body.len() / 2)?;
                // This blocks until the client gives up.
                stream.read(&mut [0]).map(drop)
            }
        }
    }
}
