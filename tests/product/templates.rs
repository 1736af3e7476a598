//! The kinds of chat template that today's models have, against Python's Jinja.

use serde_json::{Value, json};

use crate::support::gguf::{Gguf, spelled};
use crate::support::{Sandbox, tool};

const TEMPLATES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/templates");
const PROMPT: &str = "prompt = 'p'
languages.questions = 'english'
[prompts.p]
chat = true
system = 'Be brief.'
without_passage = '{question}'
examples = [{ question = 'Sky?', answer = 'Blue' }]";

fn ask(sandbox: &Sandbox, template: &str) -> Value {
    let template = std::fs::read_to_string(format!("{TEMPLATES}/{template}.jinja")).unwrap();
    sandbox.write("model.gguf", Gguf::random("llama", 2).with_template(&template).bytes());
    sandbox.write("c.toml", PROMPT);
    sandbox
        .run("ask 'Zürich?' -m model.gguf --config c.toml --json --vectors -k 2 -n 2")
        .ok()
        .json()
}

#[test]
fn each_kind_gives_the_prompt_that_python_gives_with_one_bos_at_its_start() {
    let Some(python) = tool("checks/bin/python") else { return };
    let sandbox = Sandbox::for_own_models();
    let turn = |role, content| json!({"role": role, "content": content});
    let rest = [turn("assistant", "Blue"), turn("user", "Zürich?")];
    let with_system = [&[turn("system", "Be brief."), turn("user", "Sky?")][..], &rest].concat();
    let without = [&[turn("user", "Be brief.\n\nSky?")][..], &rest].concat();
    for (template, turns) in [
        ("system-in-first-turn", &with_system),
        ("headers-and-date", &with_system),
        ("thinking-switch", &with_system),
        ("always-thinking", &with_system),
        ("strict-order", &without),
        ("no-system-role", &without),
        ("drops-system", &without),
    ] {
        sandbox.write("turns.json", json!(turns).to_string());
        let render = format!("{python:?} '{TEMPLATES}/render.py' '{TEMPLATES}/{template}.jinja'");
        let theirs = sandbox.run_shell(&format!("{render} < turns.json")).ok().stdout;
        let expected = format!("<s>{}", theirs.strip_prefix("<s>").unwrap_or(&theirs));
        assert_eq!(spelled(&ask(&sandbox, template)["prompt_tokens"]), expected, "{template}");
    }
}

#[test]
fn what_follows_an_open_thought_is_no_answer_and_what_follows_a_closed_one_is() {
    let sandbox = Sandbox::for_own_models();
    assert_eq!(ask(&sandbox, "always-thinking")["answer"]["text"], "");
    assert_ne!(ask(&sandbox, "thinking-switch")["answer"]["text"], "");
}
