//! Another build of llama.cpp, serving one model on loopback.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::{tool, wait_until};

pub struct LlamaServer {
    process: Child,
    pub url: String,
}

impl LlamaServer {
    /// `None` where the program is missing.
    pub fn start(model: impl AsRef<Path>, flags: &str) -> Option<Self> {
        let mut command = Command::new(tool("llama-server")?);
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        command.arg("-m").arg(model.as_ref());
        command.args(format!("-t 1 --host 127.0.0.1 --port {port} {flags}").split(' '));
        let process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut server = Self { process, url: format!("http://127.0.0.1:{port}") };
        wait_until(|| {
            assert_eq!(server.process.try_wait().unwrap(), None, "llama-server has ended");
            ureq::get(format!("{}/health", server.url)).call().is_ok()
        });
        Some(server)
    }

    pub fn post(&self, path: &str, body: Value) -> Value {
        let response = ureq::post(format!("{}/{path}", self.url)).send(body.to_string());
        serde_json::from_reader(response.unwrap().into_body().into_reader()).unwrap()
    }
}

impl Drop for LlamaServer {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}
