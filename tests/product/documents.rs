//! A folder of documents and a day of logged chats, as a help desk has them.

use serde_json::{Value, json};

use crate::check::{lines, sandbox};
use crate::support::{Sandbox, column, json_lines};

pub const DOCUMENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/documents");
const POLICY: &str = "Returns policy. You may return any item within 30 days of delivery. Shipping is free above $50.";

fn with_documents() -> Sandbox {
    let sandbox = sandbox();
    sandbox.run_shell(&format!("cp -r '{DOCUMENTS}' docs")).ok();
    sandbox
}

fn chat(reply: &str) -> Value {
    let search =
        json!([{"id": "1", "type": "function", "function": {"name": "search", "arguments": "{}"}}]);
    json!({"model": "theirs", "messages": [
        {"role": "user", "content": "How long do I have to return a kettle?"},
        {"role": "assistant", "content": null, "tool_calls": search},
        {"role": "tool", "tool_call_id": "1", "content": POLICY},
        {"role": "assistant", "content": reply},
    ]})
}

#[test]
fn each_mark_names_its_file_and_page_and_a_folder_says_what_it_skips() {
    let (sandbox, check) = (with_documents(), "check - --context-file docs");
    let reply = "The warranty on a kettle lasts five years. Shipping is free above $50. The York branch opens at 10 am. The phone line opens at noon.";
    let ran = sandbox.feed(&format!("{check} --json --out page.html"), reply).ok();
    let found = ran
        .says("scan.pdf, which has no text")
        .says("locked.pdf, which is locked")
        .says("files of other kinds: docs/make.py")
        .json();
    let sentences = found["sentences"].as_array().unwrap();
    let sources = || sentences.iter().map(|sentence| &sentence["source"]);
    assert_eq!(column(sentences, "doubtful"), json!([true, false, false, true]));
    assert_eq!(
        column(sources(), "name"),
        json!(["docs/returns.pdf", "docs/shipping.docx", "docs/hours.xlsx", "docs/help.html"])
    );
    assert_eq!(column(sources(), "page"), json!([3, null, null, null]));
    assert!(sandbox.read("page.html").contains("returns.pdf, page 3"));
    sandbox
        .feed("check - --context-file docs/help.html docs/scan.pdf", reply)
        .exits(1)
        .says("docs/scan.pdf has no text");
}

#[test]
fn a_fact_is_found_among_megabytes_and_too_much_is_refused() {
    let sandbox = sandbox();
    let filler = (0..60_000)
        .map(|number| format!("Crate {number} stands on shelf {}.\n\n", number % 97))
        .collect::<Vec<_>>();
    sandbox.write(
        "docs/stock.txt",
        [&filler[..40_000], &[format!("{POLICY}\n\n")], &filler[40_000..]].concat().concat(),
    );
    let check = "check - --context-file docs --min-probability 0.6 --out page.html";
    sandbox.feed(check, "Items may be returned within 30 days.").ok();
    sandbox
        .feed(check, "Items may be returned within 60 days.")
        .exits(3)
        .prints("docs/stock.txt: You may return");
    assert!(sandbox.read("page.html").len() < 30_000);
    std::fs::File::create(sandbox.path("docs/huge.txt")).unwrap().set_len(100_000_001).unwrap();
    sandbox.feed(check, "It rains.").exits(1).says("limit of 100");
}

#[test]
fn logged_chats_are_gated_into_a_log_whose_report_is_a_review() {
    let sandbox = sandbox();
    let replies = [
        "You have 30 days to return it.",
        "I'm sorry, I don't know.",
        "You have 60 days to return it.",
    ];
    sandbox.write("day.jsonl", lines(replies.map(chat)));
    sandbox.write("honest.jsonl", lines(replies[..2].iter().map(|reply| chat(reply))));
    sandbox
        .run("check --jsonl day.jsonl --out run.jsonl --min-probability 0.6")
        .exits(3)
        .says("2 of 3 replies miss the gate")
        .says("--allow-refusals");
    sandbox
        .run("check --jsonl honest.jsonl --out other.jsonl --min-probability 0.6 --allow-refusals")
        .ok();
    let first = &json_lines(&sandbox.read("run.jsonl"))[1];
    assert_eq!(
        (&first["judged_against"], &first["sources_used"][0]["message"]),
        (&json!("sources"), &json!(2))
    );

    sandbox
        .run("report run.jsonl")
        .ok()
        .prints("1 of 3 replies has a claim in doubt")
        .prints(replies[2]);
    assert_eq!(
        sandbox.run("report run.jsonl -f json").ok().json()["runs"][0]["outcomes"],
        json!({"contradicted": 1, "declines": 1, "clear": 1})
    );
    let page = sandbox.run("report run.jsonl -f html").ok().stdout;
    let listed: Value = serde_json::from_str(
        page.split_once("application/json\">").unwrap().1.split_once("</script>").unwrap().0,
    )
    .unwrap();
    assert_eq!(column(listed[0].as_array().unwrap(), "id"), json!(["3", "2", "1"]));
    assert!(
        listed[0][0]["html"]
            .as_str()
            .unwrap()
            .contains("<q>You may return any item within 30 days of delivery.</q>")
    );
}
