//! The vectors beside a run log, and the probes that `calibrate` fits to them.

use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::logs::{log, of_model, row};
use crate::support::{Sandbox, assert_near, json_lines, numbers};

const QUIZ: &str =
    "question,answer\nWhat is the capital of France?,Paris\nWho wrote Emma?,Jane Austen\n";

/// The records of a file, read as `docs/formats.md` describes it.
fn records(sandbox: &Sandbox, name: &str) -> Vec<Vec<f64>> {
    let bytes = std::fs::read(sandbox.path(name)).unwrap();
    assert_eq!(&bytes[..20], b"cleanse-vectors-0001");
    let count = u32::from_le_bytes(bytes[20..24].try_into().unwrap()) as usize;
    let value = |pair: &[u8]| f32::from_le_bytes([0, 0, pair[0], pair[1]]).into();
    bytes[24..]
        .chunks(8 + 2 * count)
        .map(|record| record[8..].chunks(2).map(value).collect())
        .collect()
}

/// Writes a log whose scores know nothing. Of each answer's 12 values, the first is higher by
/// `signal` if the answer is right.
fn write_run(sandbox: &Sandbox, model: &str, signal: f32, seed: u64) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let rows = (0..300).map(|at| row(["wrong", "right"][at % 2], random.random::<f64>()));
    let log = of_model(&log(rows), model, 1);
    let mut bytes = [&b"cleanse-vectors-0001"[..], &12_u32.to_le_bytes()].concat();
    for row in &json_lines(&log)[1..] {
        let mut hash = Sha256::new();
        for part in [&json!(model), &row["id"], &row["question"], &row["answer"]["text"]] {
            let part = part.as_str().unwrap();
            hash.update([&(part.len() as u64).to_le_bytes(), part.as_bytes()].concat());
        }
        bytes.extend(&hash.finalize()[..8]);
        let shift = |at| if at == 0 && row["answer"]["text"] == "right" { signal } else { 0.0 };
        (0..12)
            .for_each(|at| bytes.extend(&(random.random::<f32>() + shift(at)).to_le_bytes()[2..]));
    }
    sandbox.write(&format!("{model}.jsonl"), log);
    sandbox.write(&format!("{model}.jsonl.vectors"), bytes);
}

#[test]
fn a_log_keeps_each_answers_states_through_a_resume_and_a_copy() {
    let sandbox = Sandbox::new();
    sandbox.write("quiz.csv", QUIZ);
    sandbox.run("eval quiz.csv --out run.jsonl --limit 1").ok();
    sandbox.run_shell("printf 'half a record' >>run.jsonl.vectors").ok();
    sandbox.run("eval quiz.csv --out run.jsonl").ok();
    sandbox.run("grade run.jsonl --out graded.jsonl").ok();
    let kept = records(&sandbox, "run.jsonl.vectors");
    assert_eq!(kept, records(&sandbox, "graded.jsonl.vectors"));
    for (row, kept) in json_lines(&sandbox.read("run.jsonl"))[1..].iter().zip_eq(kept) {
        let found = sandbox
            .run(&format!("ask {} --layer 20 --json --vectors", row["question"]))
            .ok()
            .json();
        assert_eq!(
            numbers(&found["readout"]).iter().map(|&x| f64::from(x as f32)).collect_vec(),
            kept
        );
        for (exact, rounded) in numbers(&found["answer"]["vector"]).iter().zip_eq(&kept[2 * 576..])
        {
            assert!((exact - rounded).abs() <= exact.abs() / 255.0);
        }
    }
    sandbox.write("other.jsonl.vectors", "notes of my own, which only have such a name");
    sandbox.run("eval quiz.csv --out other.jsonl").exits(1).says("left alone");
}

#[test]
fn questions_that_are_asked_together_keep_their_order_and_their_answers() {
    let sandbox = Sandbox::new();
    sandbox.write("quiz.csv", QUIZ);
    let [alone, together] = [1, 8].map(|count| {
        sandbox.run(&format!("eval quiz.csv --out {count}.jsonl --parallel {count}")).ok();
        let rows = json_lines(&sandbox.read(&format!("{count}.jsonl"))).split_off(1);
        rows.iter().map(|row| [row["id"].clone(), row["answer"]["text"].clone()]).collect_vec()
    });
    assert_eq!((alone.len(), &alone), (2, &together));
}

#[test]
fn a_probe_is_kept_only_if_it_helps_and_then_holds_on_new_answers() {
    let sandbox = Sandbox::homeless();
    write_run(&sandbox, "noise", 0.0, 0);
    sandbox.run("calibrate noise.jsonl --out c.toml").ok().prints("left out");
    assert!(sandbox.read("c.toml").contains("format = 1"));

    // Uniform values that lie half their range apart are ranked right seven times in eight.
    write_run(&sandbox, "model", 0.5, 1);
    let found = sandbox.run("calibrate model.jsonl --out c.toml -f json").ok().json();
    assert_near(&found["cross_validated"]["auroc"]["value"], 0.875, 0.05);
    write_run(&sandbox, "model", 0.5, 2);
    let report = sandbox.run("report model.jsonl --calibration c.toml -f json").ok().json();
    assert_near(&report["runs"][0]["probability"]["auroc"]["value"], 0.875, 0.05);
    assert_near(&report["runs"][0]["probability"]["calibration_error"], 0.0, 0.12);

    // Another model's vectors are not taken for these.
    sandbox.run_shell("mv noise.jsonl.vectors model.jsonl.vectors").ok();
    sandbox.run("calibrate model.jsonl --scores probe --out d.toml").exits(1).says("its vectors");
    sandbox.run("report model.jsonl --calibration c.toml").ok().says("needs probe");
}

#[test]
fn a_comparison_says_at_which_quantization_the_probe_holds() {
    let sandbox = Sandbox::homeless();
    for (model, signal) in [("F16", 1.0), ("Q8_0", 1.0), ("Q2_K", 0.1)] {
        write_run(&sandbox, model, signal, 0);
    }
    sandbox.run("calibrate F16.jsonl --out c.toml").ok();
    let command = "report Q8_0.jsonl Q2_K.jsonl --against F16.jsonl --calibration c.toml";
    let found = sandbox.run(&format!("{command} -f json")).ok().json();
    let outcome = |at: usize| found["comparisons"][at]["probe"]["outcome"].clone();
    assert_eq!([outcome(0), outcome(1)], ["no_worse", "worse"]);
    sandbox.run(&format!("{command} --table probe")).ok().prints("holds").prints("is worse");
}

#[test]
fn ask_applies_the_probe_of_a_calibration_as_a_report_does() {
    let sandbox = Sandbox::new();
    let line = |n: u32| json!({"question": format!("What is {n} + {}?", n % 2 * 487), "answers": [(n + n % 2 * 487).to_string()]});
    sandbox.write("sums.jsonl", (10..70).map(line).join("\n"));
    sandbox.run("eval sums.jsonl --out run.jsonl -k 2 -n 4 --parallel 8").ok();
    let labels = json_lines(&sandbox.read("run.jsonl")).split_off(1).into_iter();
    let label = |row: Value| {
        format!("{},{}\n", row["id"], row["question"].as_str().unwrap().contains("+ 0"))
    };
    sandbox.write("labels.csv", format!("id,correct\n{}", labels.map(label).join("")));
    sandbox.run("calibrate run.jsonl --labels labels.csv --scores probe --out c.toml").ok();
    let listed =
        sandbox.run("report run.jsonl --calibration c.toml --questions -f json").ok().json();
    let case = &listed["runs"][0]["cases"][0];
    let ask = |question: &str| {
        sandbox.run(&format!("ask {question} -k 2 -n 4 --calibration c.toml --json")).ok().json()
    };
    assert_near(
        &ask(&case["question"].to_string())["scores"]["probe"],
        case["scores"]["probe"].as_f64().unwrap(),
        0.05,
    );
    assert!(ask("'What is 83 + 0?'")["probability"].as_f64() > Some(0.7));
    assert!(ask("'What is 83 + 487?'")["probability"].as_f64().is_some_and(|found| found < 0.3));
}

#[test]
fn the_first_files_with_a_probe_still_open() {
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
    let command = format!(
        "report '{fixtures}/vectors-format-1/run.jsonl' --calibration '{fixtures}/calibration-format-2.toml' --questions -f json"
    );
    let found = Sandbox::homeless().run(&command).ok().json();
    // The bias is 0.5, and the weights are 1, 2 and -1 for the values 3, 0.25 and 1.5.
    assert_near(&found["runs"][0]["cases"][0]["scores"]["probe"], 2.5, 1e-9);
}
