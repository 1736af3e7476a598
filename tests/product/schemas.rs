//! Real output against the published JSON Schemas.

use crate::support::logs::FORMAT_1;
use crate::support::{Desk, Ran, tool};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// `None` where the validator is missing.
fn validate(desk: &Desk, schema: &str, lines: &str) -> Option<Ran> {
    let python = tool("checks/bin/python")?;
    desk.write("lines.jsonl", lines);
    let script = format!("'{ROOT}/tests/fixtures/validate.py' '{ROOT}/docs/schemas/{schema}.json'");
    Some(desk.run_shell(&format!("{python:?} {script} < lines.jsonl")))
}

#[test]
fn assessments_fit_their_schema_and_damaged_ones_do_not() {
    let desk = Desk::new();
    let requests =
        "{\"id\": 1, \"question\": \"Where?\", \"context\": \"We met in Oslo.\"}\nnot json\n";
    let asked = desk.feed("ask --jsonl --vectors --all-scores --min-score 0 -k 3", requests).stdout;
    let scored = desk.feed("score -", r#"{"question": "Why?", "samples": ["", "So"]}"#).ok().stdout;
    let Some(ran) = validate(&desk, "assessment", &format!("{asked}{scored}")) else { return };
    ran.ok().prints("3 lines fit");
    for (old, new) in [
        ("\"size\":1", "\"size\":\"1\""),
        ("\"status\"", "\"state\""),
        ("\"format\"", "\"extra\":0,\"format\""),
    ] {
        validate(&desk, "assessment", &scored.replace(old, new)).unwrap().exits(1);
    }
}

#[test]
fn checked_replies_and_their_log_fit_their_schemas() {
    let desk = crate::check::desk();
    let replies = r#"{"context": "We met in Oslo.", "answer": "Hi! We met in Rome.", "wrong": [[14, 18]]}
        {"answer": "We met in Rome.", "samples": ["We met in Oslo."]}"#;
    desk.write("replies.jsonl", replies);
    let checked = desk.run("check --jsonl replies.jsonl").ok().stdout;
    desk.run("check --jsonl replies.jsonl --out run.jsonl").ok();
    let Some(ran) = validate(&desk, "assessment", &checked) else { return };
    ran.ok().prints("2 lines fit");
    validate(&desk, "run-log", &desk.read("run.jsonl")).unwrap().ok().prints("3 lines fit");
}

#[test]
fn a_new_log_and_one_of_the_first_release_fit_their_schema() {
    let desk = Desk::new();
    let long = "word ".repeat(300);
    desk.write(
        "q.csv",
        format!("question,context,answer\nWhere?,In Oslo.,Oslo\nWho?,,\nWhy?,{long},So\n"),
    );
    desk.run("eval q.csv -k 3 --all-scores --ctx-size 256 --out run.jsonl").ok().says("1 failed");
    let Some(ran) = validate(&desk, "run-log", &desk.read("run.jsonl")) else { return };
    ran.ok().prints("4 lines fit");
    validate(&desk, "run-log", FORMAT_1).unwrap().ok();
    validate(&desk, "run-log", &FORMAT_1.replace("\"position\"", "\"size\"")).unwrap().exits(1);
}
