//! Run logs with chosen scores, made from the released fixture.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::json_lines;

pub const FORMAT_1: &str = include_str!("../../fixtures/run-format-1.jsonl");

/// A row whose reference is "right", with this answer and Cleanse score.
pub fn row(answer: &str, cleanse: impl Into<Value>) -> Value {
    let mut row = json_lines(FORMAT_1).swap_remove(1);
    row["answer"]["text"] = answer.into();
    row["references"] = json!(["right"]);
    row["passage"] = Value::Null;
    row["scores"]["cleanse"] = cleanse.into();
    row
}

/// The rows get the ids q0, q1 and so on.
pub fn log(rows: impl IntoIterator<Item = Value>) -> String {
    let mut lines = vec![json_lines(FORMAT_1).swap_remove(0)];
    for (position, mut row) in rows.into_iter().enumerate() {
        row["id"] = format!("q{position}").into();
        row["position"] = position.into();
        lines.push(row);
    }
    lines[0]["planned"] = (lines.len() - 1).into();
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// Cleanse is uniform, and the log-odds of a right answer are 8 (Cleanse − 0.5).
pub fn simulated(count: usize, seed: u64) -> String {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    log((0..count).map(|_| {
        let cleanse: f64 = random.random();
        let is_right = random.random_bool(1.0 / (1.0 + (4.0 - 8.0 * cleanse).exp()));
        row(if is_right { "right" } else { "wrong" }, cleanse)
    }))
}

pub fn with_ids<const N: usize>(log: &str, ids: [&str; N]) -> String {
    let mut lines = json_lines(log);
    lines[1..].iter_mut().zip(ids).for_each(|(row, id)| row["id"] = id.into());
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// The log as if this model, of this size, had written it.
pub fn of_model(log: &str, name: &str, gigabytes: u64) -> String {
    let (header, rows) = log.split_once('\n').unwrap();
    let mut header: Value = serde_json::from_str(header).unwrap();
    header["names"]["model"] = name.into();
    header["identity"]["model_sha256"] = name.into();
    header["model_facts"] = json!({
        "file_bytes": gigabytes * 1_000_000_000, "parameters": 2_000_000_000,
        "bits_per_weight": 4 * gigabytes, "architecture": "llama",
        "vocabulary_hash": "", "template_hash": "", "norms_hash": "",
    });
    format!("{header}\n{rows}")
}

/// The rows of a log without their timings, which no two runs share.
pub fn results(log: &str) -> Vec<Value> {
    let mut rows = json_lines(log).split_off(1);
    rows.iter_mut().for_each(|row| row["timings"] = Value::Null);
    rows
}
