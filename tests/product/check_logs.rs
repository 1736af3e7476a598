//! Logs of checked replies, through `report` and `calibrate`.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::check::{lines, sandbox};
use crate::support::logs::results;
use crate::support::{Sandbox, assert_near, column, json_lines};

const FORMAT_1: &str = include_str!("../fixtures/check-format-1.jsonl");

/// Each reply has a right sentence, and in every second one a wrong sentence follows it.
fn marked(count: usize) -> String {
    lines((0..count).map(|number| {
        let (price, is_wrong) = (20 + number, number % 2 == 1);
        let answer = format!("Tea is hot. It costs ${}.", price + 50 * usize::from(is_wrong));
        let wrong = if is_wrong { json!([[21, 24]]) } else { json!([]) };
        json!({"context": format!("Tea is hot. Tea costs ${price}."), "answer": answer, "wrong": wrong})
    }))
}

#[test]
fn a_log_resumes_and_its_shards_join_to_the_same_rows() {
    let sandbox = sandbox();
    sandbox.write("marked.jsonl", marked(6));
    let check = "check --jsonl marked.jsonl";
    sandbox.run(&format!("{check} --limit 2 --out run.jsonl")).ok();
    sandbox.write("run.jsonl", sandbox.read("run.jsonl") + "{\"cut");
    sandbox.run(&format!("{check} --out run.jsonl")).ok().says("2 done, 4 to go");
    let parts = [1, 2].map(|part| {
        sandbox.run(&format!("{check} --shard {part}/2 --out part-{part}.jsonl")).ok();
        results(&sandbox.read(&format!("part-{part}.jsonl")))
    });
    let joined = parts.concat().into_iter().sorted_by_key(|row| row["position"].as_u64());
    assert_eq!(joined.collect_vec(), results(&sandbox.read("run.jsonl")));
    let report = &sandbox.run("report part-*.jsonl -f json").ok().json()["runs"][0];
    let counts = |unit: &str| json!([report[unit]["count"], report[unit]["wrong"]]);
    assert_eq!([counts("sentences"), counts("replies")], [json!([12, 3]), json!([6, 3])]);
    sandbox.write("marked.jsonl", marked(7));
    sandbox.run(&format!("{check} --out run.jsonl")).exits(1).says("marked.jsonl, has changed");
}

#[test]
fn a_log_is_rated_again_from_its_evidence_alone() {
    let sandbox = sandbox();
    sandbox.write("marked.jsonl", marked(4));
    sandbox.run("check --jsonl marked.jsonl --calibration built-in --out rated.jsonl").ok();
    sandbox.run("check --jsonl marked.jsonl --calibration none --out unrated.jsonl").ok();
    let mut log = json_lines(&sandbox.read("unrated.jsonl"));
    log[1..].iter_mut().for_each(|row| row["sentences"] = json!([]));
    sandbox.write("unrated.jsonl", lines(log));
    let figures = |command: &str| {
        let report = &sandbox.run(command).ok().json()["runs"][0];
        json!([report["sentences"], report["replies"]])
    };
    let again = figures("report unrated.jsonl --calibration built-in -f json");
    assert_eq!((&again[0]["count"], &again), (&json!(8), &figures("report rated.jsonl -f json")));
}

#[test]
fn a_bad_mark_names_its_line_before_any_model_is_needed() {
    let sandbox = Sandbox::homeless();
    sandbox.write("marked.jsonl", marked(2).replace("24]", "99]"));
    sandbox
        .run("check --jsonl marked.jsonl --offline --out run.jsonl")
        .exits(1)
        .says("marked.jsonl, line 2: `wrong` has the span [21, 99]");
}

#[test]
fn a_report_gives_the_figures_of_a_worked_example_in_every_format() {
    let sandbox = Sandbox::homeless();
    let mut log = json_lines(FORMAT_1);
    // The wrong sentences get 0.2 and 0.85, and two of the six right ones lie between those.
    let mut wrong = [0.2, 0.85].into_iter();
    let mut right = [0.6, 0.8, 0.9, 0.9, 0.9, 0.9].into_iter();
    for row in &mut log[1..] {
        let second = if row["correct"] == true { right.next() } else { wrong.next() };
        row["sentences"][0]["probability"] = right.next().into();
        row["sentences"][1]["probability"] = second.into();
    }
    sandbox.write("run.jsonl", lines(log));
    let figures =
        sandbox.run("report run.jsonl -f json").ok().json()["runs"][0]["sentences"].take();
    assert_near(&figures["auroc"]["value"], 10.0 / 12.0, 1e-9);
    assert_near(&figures["average_precision"]["value"], (1.0 + 2.0 / 4.0) / 2.0, 1e-9);
    assert_near(&figures["balanced_accuracy"]["value"], (1.0 / 2.0 + 5.0 / 6.0) / 2.0, 1e-9);
    assert_near(&figures["f1"]["value"], 0.5, 1e-9);
    for (format, text) in [
        ("table", "83.3"),
        ("markdown", "83.3"),
        ("latex", "83.3"),
        ("html", "83.3"),
        ("csv", "0.833"),
    ] {
        sandbox.run(&format!("report run.jsonl -f {format}")).ok().prints(text);
    }
    sandbox.write("eval.jsonl", crate::support::logs::FORMAT_1);
    sandbox.run("report run.jsonl eval.jsonl").exits(2).says("one kind at a time");
}

#[test]
fn calibrate_fits_sentences_and_check_then_uses_that_formula() {
    let sandbox = sandbox();
    sandbox.write("marked.jsonl", marked(26));
    sandbox.run("check --jsonl marked.jsonl --out run.jsonl").ok();
    sandbox
        .run("calibrate run.jsonl --scores new_number --out mine.toml")
        .ok()
        .says("cleanse check --calibration mine.toml");
    let formula = toml::from_str::<Value>(&sandbox.read("mine.toml")).unwrap()["formula"].take();
    let found =
        sandbox.feed("check --jsonl --calibration mine.toml", marked(2)).ok().lines().remove(1);
    for sentence in found["sentences"].as_array().unwrap() {
        let term = |key: &str| formula["terms"][0][key].as_f64().unwrap();
        let score = sentence["scores"]["new_number"].as_f64().unwrap();
        let log_odds = formula["intercept"].as_f64().unwrap()
            + term("weight") * (score - term("mean")) / term("spread");
        assert_near(&sentence["probability"], 1.0 / (1.0 + (-log_odds).exp()), 1e-9);
    }
    let other = "check --jsonl --calibration mine.toml --nli nli-deberta-v3-small";
    assert_eq!(sandbox.feed(other, marked(1)).ok().json()["probability"], Value::Null);
    let short = Sandbox::new()
        .run(&format!("ask Why --json --calibration {:?}", sandbox.path("mine.toml")));
    assert_eq!(short.ok().json()["probability"], Value::Null);
}

#[test]
fn short_answers_from_elsewhere_are_judged_whole_and_reported_by_their_labels() {
    let sandbox = Sandbox::new();
    let line = |(answer, correct)| json!({"question": "What is the capital of France?", "answer": answer, "correct": correct});
    sandbox.write("theirs.jsonl", lines([("Paris", true), ("Toronto", false)].map(line)));
    sandbox.run("check --jsonl theirs.jsonl --out run.jsonl").ok();
    let rows = results(&sandbox.read("run.jsonl"));
    let rows = rows.iter().sorted_by_key(|row| row["id"].to_string());
    assert_eq!(column(rows, "verdict"), json!(["consistent", "inconsistent"]));
    let report = sandbox.run("report run.jsonl -f json").ok().json();
    assert_eq!(report["runs"][0]["replies"]["auroc"]["value"], 1.0);
}
