//! The server under real clients: OpenAI's package, LangChain, and its own page in Chromium.

use serde_json::json;

use crate::documents::DOCUMENTS;
use crate::support::server::{Server, sandbox};
use crate::support::tool;
use crate::support::upstream::{Mock, Received, Sent, chunk};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn openais_package_langchain_and_the_example_gate_work() {
    let Some(python) = tool("clients/bin/python") else { return };
    let sandbox = sandbox();
    sandbox.write("keys.txt", "test-key");
    let server = Server::start(&sandbox, "--api-key-file keys.txt -n 40");
    let url = format!("http://{}/v1", server.address);
    let sandbox = sandbox
        .with("OPENAI_BASE_URL", url)
        .with("OPENAI_API_KEY", "test-key")
        .with("NO_PROXY", "127.0.0.1");
    sandbox
        .run_shell(&format!("{python:?} -B '{ROOT}/tests/clients/libraries.py'"))
        .ok()
        .prints("all hold");
    sandbox
        .run_shell(&format!("{python:?} '{ROOT}/examples/gate.py' 'Who founded Zzyxville?'"))
        .ok()
        .prints("Not sure");
}

#[test]
fn the_page_works_by_keyboard_on_a_phone_through_a_reload_and_a_lost_server() {
    let (Some(python), Some(chromium)) = (tool("clients/bin/python"), tool("chromium")) else {
        return;
    };
    let upstream = Mock::start(|request| {
        match request.body["messages"].as_array().and_then(|all| all.last()) {
            None => Sent::whole("200 OK", json!({"data": [{"id": "big"}, {"id": "small"}]})),
            Some(last) if last["content"] == "Slowly" => {
                Sent::events([chunk(json!({"content": "Once upon"}))]).and_waits()
            }
            Some(_) => Sent::reply(
                request,
                json!({"content": "- 🐕 Dogs cost **$15** a night.\n- Cats cost $90 <img src=y onerror=alert(1)> a night."}),
            ),
        }
    });
    let sandbox = crate::check::sandbox();
    sandbox.write("keys.txt", "test-key");
    let server = Server::start(
        &sandbox,
        &format!("--upstream {} --samples 2 --api-key-file keys.txt", upstream.url),
    );
    let script = format!(
        "'{ROOT}/tests/clients/page.py' http://{}/ {chromium:?} {} '{DOCUMENTS}'",
        server.address,
        server.id()
    );
    sandbox.run_shell(&format!("{python:?} -B {script}")).ok().prints("all hold");
    let has_seen_stopped_turn = |request: &Received| {
        request.body["messages"]
            .as_array()
            .is_some_and(|all| all.contains(&json!({"role": "assistant", "content": "Once upon"})))
    };
    assert!(upstream.requests().iter().any(has_seen_stopped_turn));
}
