//! The further scores, probabilities and abstention, on a real model that is not the default.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::logs::results;
use crate::support::{Sandbox, assert_near, column, json_lines};

const FORMAT_1: &str = include_str!("../fixtures/calibration-format-1.toml");
const FRANCE: &str = "'What is the capital of France?'";
/// Those that the fixture was fitted for.
const SETTINGS: &str = "-k 4 --temp 1 -n 6";

fn warning_codes(assessment: &Value) -> Vec<Value> {
    column(assessment["warnings"].as_array().unwrap(), "code").as_array().unwrap().clone()
}

/// Half of the questions are about a thing that the passage does not mention.
fn colour_questions() -> String {
    let things = ["box", "car", "door", "hat", "boat", "chair"];
    let colours = ["red", "green", "yellow", "purple", "orange"];
    let rows = things.iter().cartesian_product(colours).flat_map(|(thing, colour)| {
        let context = format!("The {thing} is {colour}.");
        [(*thing, colour), ("kite", "silver")].map(|(asked, answer)| {
            let question = format!("What colour is the {asked}?");
            json!({"context": context, "question": question, "answer": answer})
        })
    });
    rows.map(|row| format!("{row}\n")).collect()
}

#[test]
fn eval_calibrate_and_ask_tell_known_answers_from_guesses() {
    let sandbox = Sandbox::new();
    sandbox.write("colours.jsonl", colour_questions());
    sandbox.run(&format!("eval colours.jsonl {SETTINGS} --out run.jsonl")).ok();
    sandbox
        .run("calibrate run.jsonl --correct contains --out own/c.toml")
        .exits(1)
        .says("cannot write");
    sandbox.write("own/settings.toml", "calibration = 'c.toml'");
    sandbox.run("calibrate run.jsonl --correct contains --out own/c.toml").ok().prints("Combined");

    // What `ask` says of a question is what a report says of its row.
    let listing = "report run.jsonl --calibration own/c.toml --questions -f json";
    let cases = sandbox.run(listing).ok().json()["runs"][0]["cases"].take();
    let first = cases.as_array().unwrap().iter().find(|case| case["id"] == "1").unwrap();
    let ask = format!("ask {SETTINGS} --config own/settings.toml --context 'The box is red.'");
    let asked = sandbox.run(&format!("{ask} 'What colour is the box?' --json")).ok().json();
    assert_near(&asked["probability"], first["probability"].as_f64().unwrap(), 1e-9);
    sandbox.run(&format!("{ask} 'What colour is the box?'")).ok().prints("% likely to be right");
    let off = sandbox.run(&format!("{ask} Why --json --calibration none")).ok().json();
    assert_eq!(off["probability"], Value::Null);
    let bare =
        sandbox.run(&format!("ask {FRANCE} {SETTINGS} --calibration own/c.toml --json")).json();
    assert_eq!(bare["probability"], Value::Null);
    assert!(bare["warnings"].to_string().contains("needs quoted, relevance"), "{bare}");
    sandbox.run("calibrate run.jsonl --correct contains --scores cleanse --out own/c.toml").ok();
    let bare =
        sandbox.run(&format!("ask {FRANCE} {SETTINGS} --calibration own/c.toml --json")).json();
    assert!(warning_codes(&bare).contains(&json!("unlike_calibration")));
}

fn sandbox_with_fixture() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("c.toml", FORMAT_1);
    sandbox
}

#[test]
fn a_calibration_of_the_first_release_gives_its_formulas_probability_and_abstains() {
    let sandbox = sandbox_with_fixture();
    let ask = format!("ask {SETTINGS} --calibration c.toml");
    let questions = "What is the capital of France?\nWho won the Velmora Cup?\n";
    let found = sandbox.feed(&format!("{ask} --json --seed 3"), questions).exits(3).lines();
    for assessment in &found {
        let score = |name: &str| assessment["scores"][name].as_f64().unwrap();
        let log_odds = 0.5
            + 1.5 * (score("sequence_logprob").clamp(-6.0, 0.0) + 3.0) / 2.0
            + 0.25 * (score("p_true") - 0.5) / 0.25;
        assert_near(&assessment["probability"], 1.0 / (1.0 + (-log_odds).exp()), 1e-9);
        assert_eq!(assessment["scores"]["degree"], Value::Null);
    }
    assert_eq!(column(&found, "abstained"), json!([false, true]));
    assert_eq!(column(&found, "passed"), json!([true, false]));
    let unsure = sandbox.run(&format!("{ask} 'Who won the Velmora Cup?'")).exits(3);
    assert!(unsure.says("error budget").stdout.starts_with("not sure\n\nbest guess: "));
    sandbox.run(&format!("{ask} {FRANCE} --min-probability 0.6")).ok();
    sandbox
        .run(&format!("{ask} {FRANCE} --min-probability 0.99"))
        .exits(3)
        .says("--min-probability");
}

#[test]
fn under_other_conditions_there_is_no_probability_and_gates_fail_closed() {
    let sandbox = sandbox_with_fixture();
    for (flags, reason) in [
        ("-k 5 --temp 1 -n 6", "--samples 4, not 5"),
        ("-k 4 --temp 0.7 -n 6 --layer 3", "--temp 1, not 0.7; --layer 15, not 3"),
        (&format!("{SETTINGS} -m smollm2-135m:Q8_0"), "smollm2-135m:F16, not smollm2-135m:Q8_0"),
        (&format!("{SETTINGS} --nli nli-deberta-v3-base"), "not nli-deberta-v3-base"),
        (&format!("{SETTINGS} --prompt paper"), "the prompt short, not paper"),
        (&format!("{SETTINGS} --answer Paris"), "supplied answer"),
    ] {
        let ran = sandbox.run(&format!("ask {FRANCE} --calibration c.toml --json {flags}"));
        assert_eq!(ran.exits(3).prints(reason).json()["probability"], Value::Null);
    }
    let line = r#"{"question": "Capital of France?", "samples": ["Paris", "Paris"]}"#;
    sandbox
        .feed(&format!("score - {SETTINGS} --calibration c.toml"), line)
        .prints("supplied samples");
    let gated = format!("ask {FRANCE} --min-probability 0");
    sandbox.run(&format!("{gated} --calibration none")).exits(3).says("--calibration is none");
}

#[test]
fn another_model_gets_the_general_probability_and_is_told_once_that_it_is_approximate() {
    let (sandbox, reason) = (Sandbox::new(), "smollm2-1.7b:Q4_K_M, not smollm2-135m:F16");
    let questions = "What is the capital of France?\nWho won the Velmora Cup?\n";
    let found = sandbox.feed("ask --json --min-probability 0.5", questions).exits(3).lines();
    assert_eq!(column(&found, "passed"), json!([true, false]));
    assert_eq!(
        json!([found[0]["probability_basis"], found[0]["probability_grader"]]),
        json!(["general", "meaning"])
    );
    let shown = sandbox.feed("ask", questions).ok().prints("likely to be right (approximate)");
    assert_eq!(shown.says("cleanse calibrate").stderr.matches(reason).count(), 1);
}

#[test]
fn p_true_matches_transformers() {
    for (answer, expected) in [("Paris", 0.5615), ("a small dog", 0.5551)] {
        let ran =
            Sandbox::new().run(&format!("ask {FRANCE} --answer '{answer}' --all-scores --json"));
        assert_near(&ran.ok().json()["scores"]["p_true"], expected, 0.003);
    }
}

#[test]
fn all_scores_adds_scores_and_changes_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox.write("quiz.csv", include_str!("../fixtures/quiz.csv"));
    let eval = format!("eval quiz.csv {SETTINGS} --limit 6");
    sandbox.run(&format!("{eval} --out plain.jsonl")).ok();
    sandbox.run(&format!("{eval} --out all.jsonl --all-scores")).ok();
    sandbox.run("recluster all.jsonl --nli nli-deberta-v3-base --out base.jsonl").ok();
    let [plain, all, base] =
        ["plain", "all", "base"].map(|log| results(&sandbox.read(&format!("{log}.jsonl"))));
    assert_eq!(column(&plain, "samples"), column(&all, "samples"));
    for name in ["p_true", "degree", "eigenvalue_sum", "eccentricity"] {
        assert!(all.iter().chain(&base).all(|row| row["scores"][name].is_number()), "{name}");
        assert!(plain.iter().all(|row| row["scores"][name].is_null()), "{name}");
    }
    sandbox.run(&format!("{eval} --out plain.jsonl --all-scores")).exits(1).says("--all-scores");
    sandbox.run(&format!("{eval} --out all.jsonl")).exits(1).says("--all-scores");
}

#[test]
fn eval_logs_probabilities_and_does_not_mix_calibrations() {
    let sandbox = sandbox_with_fixture();
    sandbox.write("quiz.csv", include_str!("../fixtures/quiz.csv"));
    let eval = format!("eval quiz.csv {SETTINGS} --limit 3 --out run.jsonl");
    sandbox.run(&format!("{eval} --calibration c.toml")).ok();
    assert!(json_lines(&sandbox.read("run.jsonl"))[1]["probability"].is_number());
    sandbox.run("report run.jsonl").ok().prints("The error budget accepts");
    sandbox.run(&eval).exits(1).says("the calibration has changed");
}
