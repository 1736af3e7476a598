//! `report --against`, on logs with chosen answers and scores.

use serde_json::{Value, json};

use crate::support::logs::{FORMAT_1, log, of_model, row};
use crate::support::{Desk, assert_near, column};

/// Runs of `(count, is right, Cleanse score)`.
fn rows(runs: &[(usize, bool, f64)]) -> String {
    let each = |&(count, is_right, score): &(usize, bool, f64)| {
        let mut row = row(if is_right { "right" } else { "wrong" }, score);
        row["answer"]["cluster"] = 0.into();
        row["clusters"] = json!([{"text": "any", "size": 4}]);
        vec![row; count]
    };
    log(runs.iter().flat_map(each))
}

/// Of 200 answers, F16 has 100 right and 20 undetected errors.
fn desk() -> Desk {
    let desk = Desk::homeless();
    let f16 = rows(&[(100, true, 0.9), (20, false, 0.9), (80, false, 0.3)]);
    let q4 = rows(&[
        (9, false, 0.9),
        (91, true, 0.9),
        (20, false, 0.9),
        (78, false, 0.3),
        (2, true, 0.3),
    ]);
    let q2 = rows(&[(100, true, 0.9), (70, false, 0.9), (30, false, 0.3)]);
    desk.write("f16.jsonl", of_model(&f16, "m:F16", 4));
    desk.write("q8.jsonl", of_model(&f16, "m:Q8_0", 3));
    desk.write("q4.jsonl", of_model(&q4, "m:Q4_0", 2));
    desk.write("q2.jsonl", of_model(&q2, "m:Q2_K", 1));
    desk.write("seed.jsonl", desk.read("f16.jsonl").replacen("\"seed\":0", "\"seed\":1", 1));
    desk
}

fn differences(value: &Value) -> Vec<&Value> {
    let own = value.get("difference").filter(|difference| !difference.is_null());
    let inner =
        value.as_object().into_iter().flat_map(|object| object.values()).flat_map(differences);
    own.into_iter().chain(inner).collect()
}

#[test]
fn a_run_compared_with_itself_shows_no_difference() {
    let desk = Desk::homeless();
    desk.write("run.jsonl", FORMAT_1);
    let report = desk.run("report run.jsonl --against run.jsonl -f json").ok().json();
    let comparison = &report["comparisons"][0];
    // AUROC and PRR for every score that needs neither --all-scores nor the question.
    assert_eq!(differences(comparison).len(), 5 + 2 * 18);
    for difference in differences(comparison) {
        assert_eq!(*difference, json!({"value": 0.0, "low": 0.0, "high": 0.0}));
    }
    assert_eq!(comparison["mcnemar_p"], 1.0);
    assert_near(&comparison["scores"]["cleanse"]["spearman"], 1.0, 1e-12);
}

#[test]
fn the_figures_are_those_of_a_worked_example() {
    let report = desk().run("report q4.jsonl --against f16.jsonl -f json").ok().json();
    let q4 = &report["comparisons"][0];
    assert_eq!([&q4["turned_wrong"], &q4["turned_right"]], [9, 2]);
    assert_eq!(report["threshold"], 0.9);
    for (found, expected) in [
        (&q4["mcnemar_p"], 2.0 * (1.0 + 11.0 + 55.0) / 2048.0),
        (&q4["accuracy"]["difference"]["value"], -7.0 / 200.0),
        (&q4["undetected_errors"]["reference"], 20.0 / 200.0),
        (&q4["undetected_errors"]["value"], 29.0 / 200.0),
        (&q4["coverage_at_threshold"]["value"], 120.0 / 200.0),
        (&q4["error_at_threshold"]["value"], 29.0 / 120.0),
        (&q4["scores"]["cleanse"]["auroc"]["reference"], 0.9),
        (
            &q4["scores"]["cleanse"]["auroc"]["value"],
            (91.0 * (78.0 + 14.5) + 78.0) / (93.0 * 107.0),
        ),
    ] {
        assert_near(found, expected, 1e-12);
    }
    assert!(q4["drift"].is_null() && q4["drift_reason"].is_string());
}

#[test]
fn the_conclusion_comes_first_and_names_the_smallest_file_that_is_no_worse() {
    let desk = desk();
    let printed = desk.run("report *.jsonl --against f16.jsonl").ok().stdout;
    let first = printed.lines().next().unwrap();
    let start = "Q8_0 (3.0 GB) is the smallest file that is no worse than F16 in undetected errors, \
                 with a margin of 3 points. 200 questions cannot tell whether Q4_0 is no worse; about ";
    assert!(first.starts_with(start) && first.ends_with("would. Q2_K is worse."), "{first}");

    let report = |flags: &str| {
        desk.run(&format!("report *.jsonl --against f16.jsonl -f json {flags}")).ok().json()
    };
    assert_eq!(
        column(report("")["comparisons"].as_array().unwrap(), "label"),
        json!(["Q2_K", "Q4_0", "Q8_0"])
    );
    assert_eq!(report("")["noise_floor"]["model"], "m:F16");
    assert_eq!(report("--margin 0.1")["conclusion"]["choice"], "m:Q4_0");
    assert_eq!(report("--metric accuracy")["conclusion"]["choice"], "m:Q2_K");
    assert_eq!(report("--limit 30")["conclusion"]["choice"], Value::Null);
}

#[test]
fn a_model_that_is_unsure_of_everything_is_not_recommended_without_a_caution() {
    let desk = desk();
    desk.write("lost.jsonl", of_model(&rows(&[(200, false, 0.1)]), "m:Q2_K", 1));
    desk.run("report lost.jsonl --against f16.jsonl")
        .ok()
        .prints("But its accuracy is 50.0 points lower; --metric accuracy judges by that.");
    let all = |flags| desk.run(&format!("report lost.jsonl q8.jsonl --against f16.jsonl {flags}"));
    all("").ok().prints("50.0 points lower; Q8_0 is the smallest that is no worse in both.");
    all("--margin 0.7").ok().prints("50.0 points lower; that too is within the margin.");
}

#[test]
fn logs_of_different_questions_are_refused() {
    let desk = desk();
    let q8 = desk.read("q8.jsonl");
    let short: String = q8.split_inclusive('\n').take(51).collect();
    for (other, advice) in [
        (q8.replacen("\"data_sha256\":\"", "\"data_sha256\":\"0", 1), "one file"),
        (q8.replacen("\"id\":\"q7\"", "\"id\":\"other\"", 1), "199 in common"),
        (q8.replacen("Second World War", "First World War", 1), "199 in common"),
        (short, "--limit 50"),
    ] {
        desk.write("other.jsonl", other);
        desk.run("report other.jsonl --against f16.jsonl")
            .exits(1)
            .says("different questions")
            .says(advice);
    }
    desk.run("report other.jsonl --against f16.jsonl --limit 50").ok();
}

#[test]
fn other_settings_bring_a_warning_and_labels_stay_with_the_answers_that_they_judged() {
    let desk = desk();
    desk.write("hot.jsonl", desk.read("q4.jsonl").replacen("\"temp\":1.0", "\"temp\":2.0", 1));
    desk.write("labels.csv", "id,correct\nq0,true\nq100,true\n");
    let ran = desk.run("report hot.jsonl --against f16.jsonl --labels labels.csv -f json").ok();
    let accuracy = &ran.says("more than quantization: temp").json()["comparisons"][0]["accuracy"];
    assert_eq!([&accuracy["reference"], &accuracy["value"]], [101.0 / 200.0, 94.0 / 200.0]);
}

#[test]
fn every_format_leads_with_the_conclusion_and_keeps_names_as_text() {
    let desk = desk();
    desk.write("odd.jsonl", desk.read("q8.jsonl").replacen("m:Q8_0", "=<b>$5_x", 1));
    let run =
        |format: &str| desk.run(&format!("report odd.jsonl --against f16.jsonl -f {format}")).ok();
    assert!(run("markdown").stdout.starts_with("=&lt;b>\\$5\\_x (3.0 GB) is the smallest"));
    assert!(run("latex").stdout.starts_with("=\\textless{}b\\textgreater{}\\$5\\_x (3.0 GB)"));
    run("svg").prints("=&lt;b&gt;$5_x");
    let csv = run("csv").stdout;
    let records: Vec<_> =
        csv::Reader::from_reader(csv.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!([&records[0][0], &records[1][0]], ["m:F16", "'=<b>$5_x"]);
    assert!(records[0][2].contains("is the smallest file"));
}

#[test]
fn logs_of_format_1_open_with_their_drift_log() {
    let desk = Desk::homeless();
    let fixtures = format!("{}/tests/fixtures/compare-format-1", env!("CARGO_MANIFEST_DIR"));
    desk.run_shell(&format!("cp '{fixtures}'/* .")).ok();
    let command = "report *.jsonl --against smollm2-135m-F16.jsonl -f json";
    let q4 = desk.run(command).ok().json()["comparisons"][0].take();
    let name = "smollm2-135m-F16.drift.jsonl";
    let replayed = crate::support::json_lines(&desk.read(name)).split_off(1);
    let last_layer = replayed.iter().map(|row| row["cosines"][29].as_f64().unwrap());
    assert_near(&q4["drift"]["cosine_by_layer"][29], last_layer.sum::<f64>() / 2.0, 1e-12);
    assert_near(&q4["bits_per_weight"], 5.35, 0.005);

    desk.write(name, desk.read(name).replacen("\"format\":1", "\"format\":2", 1));
    desk.run(command).exits(1).says("update cleanse");
}
