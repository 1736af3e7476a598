//! The server under real clients: OpenAI's package, LangChain, and its own page in Chromium.

use crate::support::server::{Server, desk};
use crate::support::tiny::Tiny;
use crate::support::{Desk, tool};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn openais_package_langchain_and_the_example_gate_work() {
    let Some(python) = tool("clients/bin/python") else { return };
    let desk = desk();
    desk.write("keys.txt", "test-key");
    let server = Server::start(&desk, "--api-key-file keys.txt -n 40");
    let url = format!("http://{}/v1", server.address);
    let desk = desk
        .with("OPENAI_BASE_URL", url)
        .with("OPENAI_API_KEY", "test-key")
        .with("NO_PROXY", "127.0.0.1");
    desk.run_shell(&format!("{python:?} -B '{ROOT}/tests/clients/libraries.py'"))
        .ok()
        .prints("all hold");
    desk.run_shell(&format!("{python:?} '{ROOT}/examples/gate.py' 'Who founded Zzyxville?'"))
        .ok()
        .prints("Not sure");
}

#[test]
fn the_page_works_by_keyboard_on_a_phone_and_keeps_text_as_text() {
    let (Some(python), Some(chromium)) = (tool("clients/bin/python"), tool("chromium")) else {
        return;
    };
    let desk = Desk::for_own_models();
    let words =
        ["🐕 Dogs cost $15 a night.", " Cats cost $90 <img src=y onerror=alert(1)> a night."];
    Tiny::saying(&words).save(&desk.path("model"));
    desk.write("quick.toml", "reader = 'none'\ncalibration = 'built-in'");
    desk.write("keys.txt", "test-key");
    let server = Server::start(&desk, "-m ./model --config quick.toml --api-key-file keys.txt");
    let script = format!("'{ROOT}/tests/clients/page.py' http://{}/ {chromium:?}", server.address);
    desk.run_shell(&format!("{python:?} -B {script}")).ok().prints("all hold");
}
