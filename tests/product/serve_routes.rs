//! What real clients send to a local model: three routes, tools, unknown fields, and sources in any layout.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::reference_files;
use crate::support::server::{Server, asking, assessment, sandbox, warns};
use crate::support::tiny::Tiny;
use crate::support::{Sandbox, column, json_lines};

const REPLY: &str = "Late returns cost 4 euros an hour.";

fn saying_the_fee(flags: &str) -> (Server, Sandbox) {
    let sandbox = Sandbox::for_own_models();
    Tiny::saying(&[REPLY]).save(&sandbox.path("model"));
    sandbox.write("quick.toml", "reader = 'none'\ncalibration = 'built-in'");
    (Server::start(&sandbox, &format!("-m ./model --config quick.toml -k 2 {flags}")), sandbox)
}

#[test]
fn every_clients_request_is_answered_and_keeps_its_sources() {
    let Some(path) = reference_files::find("faults/client-requests.jsonl") else { return };
    let (server, _sandbox) = saying_the_fee("");
    for request in json_lines(&std::fs::read_to_string(path).unwrap()) {
        let (client, body) = (&request["client"], &request["body"]);
        let found = assessment(&server.post(request["path"].as_str().unwrap(), body).ok());
        assert_eq!(
            found["judged_against"] == "sources",
            request["has_sources"] == true,
            "{client}: {found}"
        );
        assert_eq!(warns(&found, "tools_not_offered"), body["tools"].is_array(), "{client}");
        if request["has_sources"] == true {
            assert_eq!(found["sentences"][0]["support"], "supported", "{client}: {found}");
            assert!(
                found["question"].as_str().unwrap().ends_with("What does a late return cost?"),
                "{client}: {found}"
            );
        }
    }
}

#[test]
fn documents_are_told_from_a_persona_and_a_plea_with_no_mark() {
    let (server, _sandbox) = saying_the_fee("");
    let is_misread = |line: &&str| {
        let line = line.replace("\\n", "\n");
        let (wanted, system, user) = line.splitn(3, '|').collect_tuple().unwrap();
        let said =
            [("system", system), ("user", user)].into_iter().filter(|(_, text)| !text.is_empty());
        let messages =
            said.map(|(role, content)| json!({"role": role, "content": content})).collect_vec();
        (server.chat(&asking("", json!({"messages": messages})))["cleanse"]["judged_against"]
            == "sources")
            != (wanted == "yes")
    };
    let lines =
        include_str!("../accuracy/messages.txt").lines().filter(|line| !line.starts_with('#'));
    assert_eq!(lines.filter(is_misread).collect_vec(), [""; 0]);
}

#[test]
fn a_system_message_supports_a_reply_beside_a_tools_result_which_the_model_reads() {
    let (server, _sandbox) = saying_the_fee("");
    let chat = |result: &str| {
        let call = json!({"role": "assistant", "content": null, "tool_calls": [{"id": "1"}]});
        let messages = json!([{"role": "system", "content": REPLY}, {"role": "user", "content": "Hi"}, call, {"role": "tool", "content": result}]);
        server.chat(&asking("", json!({"messages": messages})))
    };
    let (short, long) =
        (chat("Shut."), chat("The shop is shut on Mondays, and on all public holidays."));
    assert!(long["usage"]["prompt_tokens"].as_u64() > short["usage"]["prompt_tokens"].as_u64());
    assert_eq!(
        column(long["cleanse"]["sources_used"].as_array().unwrap(), "message"),
        json!([3, 0])
    );
    assert_eq!(long["cleanse"]["sentences"][0]["source"]["index"], 1);
}

#[test]
fn the_other_two_routes_give_the_same_reply_and_obey_the_gate() {
    let (server, _sandbox) = saying_the_fee("--min-probability 0.6");
    for (route, key, text) in [
        ("/v1/completions", "prompt", "/choices/0/text"),
        ("/v1/responses", "input", "/output/0/content/0/text"),
    ] {
        let post = |source: &str, stream| {
            server.post(route, &json!({key: "Fee?", "stream": stream, "min_p": 0.1, "cleanse": {"context": source}})).ok()
        };
        let whole = post(REPLY, false).json();
        assert_eq!(whole.pointer(text).unwrap(), REPLY);
        assert!(whole["cleanse"]["warnings"].to_string().contains("not read: `min_p`"), "{whole}");
        let piece = |event: Value| {
            event["delta"].as_str().or(event["choices"][0]["text"].as_str()).map(str::to_owned)
        };
        assert_eq!(post(REPLY, true).events().into_iter().filter_map(piece).join(""), REPLY);
        for withheld in
            [false, true].map(|stream| post("Late returns cost 9 euros an hour.", stream))
        {
            assert!(
                withheld.text.contains("content_filter") && !withheld.text.contains("4 euros"),
                "{}",
                withheld.text
            );
        }
    }
    server
        .post("/v1/responses", &json!({"input": "Hi", "previous_response_id": "resp_1"}))
        .fails(400, "stored responses");
    server.post("/v1/completions", &json!({"prompt": ["a", "b"]})).fails(400, "several prompts");
}

#[test]
fn the_language_model_is_loaded_by_the_first_request_that_needs_it() {
    for (route, loads) in [("/v1/check", false), ("/v1/ask", true)] {
        let mut server = Server::start(&sandbox(), "-k 2 -n 4");
        server.post(route, &json!({"question": "Fee?", "answer": REPLY, "context": REPLY})).ok();
        server.terminate();
        assert_eq!(server.ending().1.contains("Loaded smollm2-135m"), loads);
    }
}
