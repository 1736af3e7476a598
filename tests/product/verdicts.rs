//! Verdicts and probabilities that a person would give, for texts that come from elsewhere.

use serde_json::{Value, json};

use crate::check::lines;
use crate::reference_files;
use crate::support::{Sandbox, column, json_lines};

const SCORE: &str = "score - --nli nli-deberta-v3-base";

#[test]
fn a_sentence_that_says_what_the_samples_say_is_consistent_and_its_opposite_is_not() {
    let (returns, first) =
        ("How long do I have to return it?", "Which opened first, the mill or the ferry?");
    let cases = [
        (returns, "30 days", "You can return items within 30 days.", "consistent"),
        (returns, "30 days", "You can return items within 60 days.", "inconsistent"),
        (returns, "30 days", "You cannot return items within 30 days.", "inconsistent"),
        (first, "the mill", "The mill opened before the ferry.", "consistent"),
        (first, "the mill", "The ferry opened before the mill.", "inconsistent"),
        ("How many came?", "1,250", "1250", "consistent"),
    ];
    let input = cases.map(|(question, sample, answer, _)| {
        json!({"question": question, "samples": [sample, sample, sample], "answer": answer})
    });
    let found = Sandbox::new().feed(SCORE, lines(input)).ok().lines();
    assert_eq!(column(&found, "verdict"), json!(cases.map(|case| case.3)));
    let probability = |at: usize| found[at]["probability"].as_f64().unwrap();
    assert!(probability(0) > 2.0 * probability(1));
}

#[test]
fn the_refusals_that_a_list_of_phrases_missed_are_known() {
    let Some(path) = reference_files::find("faults/refusals.jsonl") else { return };
    let text = std::fs::read_to_string(path).unwrap();
    let found = Sandbox::new().feed(SCORE, &text).ok().lines();
    assert_eq!(column(&found, "status"), column(&json_lines(&text), "expected_status"));
}

#[test]
fn a_passage_that_does_not_answer_is_told_from_one_that_does() {
    let sandbox = Sandbox::new();
    let passage = "The museum moved to Tartu in 1963. It shows maps, clocks and old boats.";
    let ask = format!("ask --nli nli-deberta-v3-base -k 3 --context '{passage}'");
    let questions = "When did the museum move?\nHow much does a ticket cost?\n";
    let found = sandbox.feed(&format!("{ask} --json"), questions).ok().lines();
    let [told, untold] = [0, 1].map(|at| found[at]["answerable"].as_f64().unwrap());
    assert!(told > 0.8 && untold < 0.3, "{told} and {untold}");
    assert!(found[1]["probability"].as_f64().is_none_or(|probability| probability < 0.3));
    let shown = sandbox.feed(&ask, questions).ok().stdout;
    assert_eq!(shown.matches("the passage may not answer this").count(), 1);
    assert_eq!(sandbox.run("ask Why -k 2 --json").ok().json()["answerable"], Value::Null);
}

#[test]
fn a_reader_that_cannot_be_had_costs_only_its_scores() {
    let sandbox = Sandbox::new();
    sandbox.write("c.toml", "reader = './no-such-folder'");
    let ask = "ask 'Where did we meet?' --context 'We met in Oslo.' -k 2 --json --config c.toml";
    let found = sandbox.run(ask).ok().prints("no_reader").json();
    assert!(found["scores"]["reader_odds"].is_null() && found["probability"].is_number());
}
