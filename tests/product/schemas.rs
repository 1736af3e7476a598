//! Real output against the published JSON Schemas.

use crate::support::logs::FORMAT_1;
use crate::support::{Ran, Sandbox, tool};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// `None` where the validator is missing.
fn validate(sandbox: &Sandbox, schema: &str, lines: &str) -> Option<Ran> {
    let python = tool("checks/bin/python")?;
    sandbox.write("lines.jsonl", lines);
    let script = format!("'{ROOT}/tests/fixtures/validate.py' '{ROOT}/docs/schemas/{schema}.json'");
    Some(sandbox.run_shell(&format!("{python:?} {script} < lines.jsonl")))
}

#[test]
fn assessments_fit_their_schema_and_damaged_ones_do_not() {
    let sandbox = Sandbox::new();
    let requests =
        "{\"id\": 1, \"question\": \"Where?\", \"context\": \"We met in Oslo.\"}\nnot json\n";
    let asked =
        sandbox.feed("ask --jsonl --vectors --all-scores --min-score 0 -k 3", requests).stdout;
    let scored =
        sandbox.feed("score -", r#"{"question": "Why?", "samples": ["", "So"]}"#).ok().stdout;
    let Some(ran) = validate(&sandbox, "assessment", &format!("{asked}{scored}")) else { return };
    ran.ok().prints("3 lines fit");
    for (old, new) in [
        ("\"size\":1", "\"size\":\"1\""),
        ("\"status\"", "\"state\""),
        ("\"format\"", "\"extra\":0,\"format\""),
    ] {
        validate(&sandbox, "assessment", &scored.replace(old, new)).unwrap().exits(1);
    }
}

#[test]
fn checked_replies_and_their_log_fit_their_schemas() {
    let sandbox = crate::check::sandbox();
    let replies = r#"{"context": "We met in Oslo.", "answer": "Hi! We met in Rome.", "wrong": [[14, 18]]}
        {"answer": "We met in Rome.", "samples": ["We met in Oslo."]}"#;
    sandbox.write("replies.jsonl", replies);
    let checked = sandbox.run("check --jsonl replies.jsonl").ok().stdout;
    sandbox.run("check --jsonl replies.jsonl --out run.jsonl").ok();
    let Some(ran) = validate(&sandbox, "assessment", &checked) else { return };
    ran.ok().prints("2 lines fit");
    validate(&sandbox, "run-log", &sandbox.read("run.jsonl")).unwrap().ok().prints("3 lines fit");
}

#[test]
fn a_new_log_and_one_of_the_first_release_fit_their_schema() {
    let sandbox = Sandbox::new();
    let long = "word ".repeat(300);
    sandbox.write(
        "q.csv",
        format!("question,context,answer\nWhere?,In Oslo.,Oslo\nWho?,,\nWhy?,{long},So\n"),
    );
    sandbox
        .run("eval q.csv -k 3 --all-scores --ctx-size 256 --out run.jsonl")
        .ok()
        .says("1 failed");
    let Some(ran) = validate(&sandbox, "run-log", &sandbox.read("run.jsonl")) else { return };
    ran.ok().prints("4 lines fit");
    validate(&sandbox, "run-log", FORMAT_1).unwrap().ok();
    validate(&sandbox, "run-log", &FORMAT_1.replace("\"position\"", "\"size\"")).unwrap().exits(1);
}
