//! `calibrate` and `report --calibration`, on logs with a known truth. No model is on the machine.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use crate::support::logs::{log, of_model, row, simulated};
use crate::support::{Sandbox, assert_near};

fn sandbox_with(log: String) -> Sandbox {
    let sandbox = Sandbox::homeless();
    sandbox.write("run.jsonl", log);
    sandbox
}

#[test]
fn the_fit_recovers_the_true_odds_and_holds_on_new_questions() {
    let sandbox = sandbox_with(simulated(2000, 0));
    let found = sandbox.run("calibrate run.jsonl --out c.toml --format json").ok().json();
    // These come from integrating the simulation numerically.
    assert_near(&found["cross_validated"]["auroc"]["value"], 0.9085, 0.02);
    assert_near(&found["cross_validated"]["brier"], 0.1205, 0.012);
    assert_near(&found["scores"]["cosine"]["brier"], 0.25, 0.005);
    let file: Value = toml::from_str(&sandbox.read("c.toml")).unwrap();
    let term = &file["formula"]["terms"][0];
    assert_eq!(term["score"], "cleanse");
    let slope = term["weight"].as_f64().unwrap() / term["spread"].as_f64().unwrap();
    assert!((slope - 8.0).abs() < 0.8, "{slope}");

    sandbox.write("new.jsonl", simulated(1000, 1));
    let report = sandbox.run("report new.jsonl --calibration c.toml --format json").ok().json();
    assert_near(&report["runs"][0]["probability"]["calibration_error"], 0.0, 0.04);
    sandbox.run("report new.jsonl --calibration c.toml").ok().prints("Reliability");
    sandbox.run("report new.jsonl --calibration c.toml -f html").ok().prints("Share that is right");
    sandbox.run("calibrate run.jsonl --out c.toml --limit 60 -f svg").ok().prints("<circle");
}

#[test]
fn the_log_probability_enters_as_log_odds() {
    // The answer is right exactly as often as the model thinks.
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let sandbox = sandbox_with(log((0..2000).map(|_| {
        let chance: f64 = random.random();
        let mut row = row(if random.random_bool(chance) { "right" } else { "wrong" }, 0.5);
        row["scores"]["sequence_logprob"] = chance.ln().into();
        row
    })));
    sandbox.run("calibrate run.jsonl --scores sequence_logprob --out c.toml").ok();
    let listing =
        sandbox.run("report run.jsonl --calibration c.toml --questions -f json").ok().json();
    for case in listing["runs"][0]["cases"].as_array().unwrap() {
        let chance = case["scores"]["sequence_logprob"].as_f64().unwrap().exp();
        assert_near(&case["probability"], chance, 0.04);
    }
}

#[test]
fn scores_that_know_only_the_passage_gain_nothing_in_cross_validation() {
    // Ten passages, each with its own score and one grade. Only a leak could predict a grade.
    let rows = (0..100).map(|index| {
        let passage = index / 10;
        let mut row = row(["right", "wrong"][passage % 2], 0.5);
        row["passage"] = passage.to_string().into();
        for (other, name) in NAMES.iter().enumerate() {
            row["scores"][name] = f64::from(other == passage).into();
        }
        row
    });
    const NAMES: [&str; 10] = [
        "cleanse",
        "cosine",
        "lexical",
        "ln_entropy",
        "cocoa",
        "eigenscore",
        "token_entropy",
        "pair_agreement",
        "answer_length",
        "semantic_entropy",
    ];
    let command = format!("calibrate run.jsonl --out c.toml -f json --scores {}", NAMES.join(","));
    let found = sandbox_with(log(rows)).run(&command).ok().json();
    assert!(found["cross_validated"]["brier"].as_f64().unwrap() > 0.25, "{found}");
}

#[test]
fn a_budget_holds_on_new_questions_or_is_said_to_be_out_of_reach() {
    let sandbox = sandbox_with(simulated(2000, 0));
    let found = sandbox.run("calibrate run.jsonl --out c.toml --max-error 0.1 -f json").ok().json();
    assert_eq!(found["budget"]["held_out"], 1000);
    // The true error is 10% at a coverage of 0.38.
    assert_near(&found["budget"]["coverage"], 0.30, 0.08);
    sandbox.write("new.jsonl", simulated(1000, 1));
    let report = sandbox.run("report new.jsonl --calibration c.toml --format json").ok().json();
    // Two standard errors of the 350 or so that are accepted; without the budget it is 0.5.
    assert_near(&report["runs"][0]["probability"]["error"], 0.1, 0.032);

    sandbox
        .run("calibrate run.jsonl --out c.toml --max-error 0.001")
        .ok()
        .prints("No threshold can");
    let report = sandbox.run("report new.jsonl --calibration c.toml --format json").ok().json();
    assert_eq!(report["runs"][0]["probability"]["coverage"], 0.0);
}

#[test]
fn logs_that_cannot_give_a_calibration_are_refused_with_the_reason() {
    let sandbox = sandbox_with(simulated(80, 0));
    let refused = |flags: &str| sandbox.run(&format!("calibrate --out c.toml {flags}")).exits(1);
    refused("run.jsonl --limit 30").says("needs 50 graded answers").says("there are 30");
    refused("run.jsonl --max-error 0.1").says("needs 100");
    refused("run.jsonl --scores p_true").says("--all-scores");
    refused("run.jsonl run.jsonl").says("same data");
    sandbox.write("other.jsonl", of_model(&simulated(80, 1), "other", 1));
    refused("run.jsonl other.jsonl").says("not other");
    let settled = simulated(80, 0).replacen("\"top_k\"", "\"until_settled\":true,\"top_k\"", 1);
    sandbox.write("settled.jsonl", settled);
    refused("settled.jsonl").says("without --until-settled");
    for answer in ["right", "wrong"] {
        sandbox.write("alike.jsonl", log(vec![row(answer, 0.5); 60]));
        refused("alike.jsonl").says(&format!("every answer is {answer}"));
    }
    sandbox.run("calibrate run.jsonl --out c.toml --max-error 10").exits(2).says("0.1 for 10%");
    assert!(!sandbox.path("c.toml").exists());
}

#[test]
fn only_a_calibration_is_overwritten() {
    let sandbox = sandbox_with(simulated(80, 0));
    sandbox.write("models.toml", "prompt = 'paper'");
    for (name, code, message) in
        [("run.jsonl", 2, "names the input"), ("models.toml", 1, "left alone")]
    {
        let before = sandbox.read(name);
        sandbox.run(&format!("calibrate run.jsonl --out {name}")).exits(code).says(message);
        assert_eq!(sandbox.read(name), before);
    }
    sandbox.run("calibrate run.jsonl --out c.toml").ok();
    let before = sandbox.read("c.toml");
    sandbox.run_with_room(1, "calibrate run.jsonl --out c.toml --limit 60").exits(1);
    sandbox.run("report run.jsonl --calibration c.toml --out c.toml").exits(2);
    assert_eq!(sandbox.read("c.toml"), before);
}

#[test]
fn a_calibration_saved_on_windows_still_fits_its_prompt() {
    let sandbox = sandbox_with(simulated(80, 0));
    sandbox.run("calibrate run.jsonl --out c.toml").ok();
    sandbox
        .write("saved.toml", format!("\u{FEFF}{}", sandbox.read("c.toml").replace('\n', "\r\n")));
    let report = |name| sandbox.run(&format!("report run.jsonl --calibration {name}")).ok().stdout;
    assert_eq!(report("saved.toml"), report("c.toml"));
}

#[test]
fn a_damaged_or_newer_calibration_is_refused() {
    let sandbox = sandbox_with(simulated(80, 0));
    sandbox.run("calibrate run.jsonl --out c.toml").ok();
    let whole = sandbox.read("c.toml");
    for (text, cause) in [
        (whole.replace("format = 1", "format = 3"), "update cleanse"),
        (whole.replacen("\nweight =", "\nwieght =", 1), "unknown field `wieght`"),
        (whole.replacen("spread = ", "spread = -", 1), "spread > 0"),
        (whole[..whole.find("[fitted_on]").unwrap()].to_owned(), "missing field"),
        ("prompt = 'paper'".to_owned(), "is no calibration"),
    ] {
        sandbox.write("c.toml", text);
        sandbox.run("report run.jsonl --calibration c.toml").exits(1).says(cause);
    }
}
