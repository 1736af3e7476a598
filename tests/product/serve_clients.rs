//! The server under real clients: OpenAI's package, LangChain, and its own page in Chromium.

use crate::support::server::{Server, sandbox};
use crate::support::tiny::Tiny;
use crate::support::{Sandbox, tool};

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
fn the_page_works_by_keyboard_on_a_phone_and_keeps_text_as_text() {
    let (Some(python), Some(chromium)) = (tool("clients/bin/python"), tool("chromium")) else {
        return;
    };
    let sandbox = Sandbox::for_own_models();
    let words =
        ["🐕 Dogs cost $15 a night.", " Cats cost $90 <img src=y onerror=alert(1)> a night."];
    Tiny::saying(&words).save(&sandbox.path("model"));
    sandbox.write("quick.toml", "reader = 'none'\ncalibration = 'built-in'");
    sandbox.write("keys.txt", "test-key");
    let server = Server::start(&sandbox, "-m ./model --config quick.toml --api-key-file keys.txt");
    let script = format!("'{ROOT}/tests/clients/page.py' http://{}/ {chromium:?}", server.address);
    sandbox.run_shell(&format!("{python:?} -B {script}")).ok().prints("all hold");
}
