//! `report --against`, on logs with chosen answers and scores.

use serde_json::{Value, json};

use crate::support::logs::{FORMAT_1, log, of_model, row};
use crate::support::{Sandbox, assert_near, column};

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
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::homeless();
    let f16 = rows(&[(100, true, 0.9), (20, false, 0.9), (80, false, 0.3)]);
    let q4 = rows(&[
        (9, false, 0.9),
        (91, true, 0.9),
        (20, false, 0.9),
        (78, false, 0.3),
        (2, true, 0.3),
    ]);
    let q2 = rows(&[(100, true, 0.9), (70, false, 0.9), (30, false, 0.3)]);
    sandbox.write("f16.jsonl", of_model(&f16, "m:F16", 4));
    sandbox.write("q8.jsonl", of_model(&f16, "m:Q8_0", 3));
    sandbox.write("q4.jsonl", of_model(&q4, "m:Q4_0", 2));
    sandbox.write("q2.jsonl", of_model(&q2, "m:Q2_K", 1));
    sandbox.write("seed.jsonl", sandbox.read("f16.jsonl").replacen("\"seed\":0", "\"seed\":1", 1));
    sandbox
}

fn differences(value: &Value) -> Vec<&Value> {
    let own = value.get("difference").filter(|difference| !difference.is_null());
    let inner =
        value.as_object().into_iter().flat_map(|object| object.values()).flat_map(differences);
    own.into_iter().chain(inner).collect()
}

#[test]
fn a_run_compared_with_itself_shows_no_difference() {
    let sandbox = Sandbox::homeless();
    sandbox.write("run.jsonl", FORMAT_1);
    let report = sandbox.run("report run.jsonl --against run.jsonl -f json").ok().json();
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
    let report = sandbox().run("report q4.jsonl --against f16.jsonl -f json").ok().json();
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
fn the_conclusion_names_the_smallest_file_that_is_no_worse() {
    let sandbox = sandbox();
    let report = |flags: &str| {
        sandbox.run(&format!("report *.jsonl --against f16.jsonl -f json {flags}")).ok().json()
    };
    assert_eq!(
        column(report("")["comparisons"].as_array().unwrap(), "label"),
        json!(["Q2_K", "Q4_0", "Q8_0"])
    );
    let text = report("")["conclusion"]["text"].as_str().unwrap().to_owned();
    let start = "Q8_0 (3.0 GB) is the smallest file that is no worse than F16 in undetected errors, \
                 with a margin of 3 points. 200 questions cannot tell whether Q4_0 is no worse; about ";
    assert!(text.starts_with(start) && text.ends_with("would. Q2_K is worse."), "{text}");
    assert_eq!(report("")["noise_floor"]["model"], "m:F16");
    assert_eq!(report("--margin 0.1")["conclusion"]["choice"], "m:Q4_0");
    assert_eq!(report("--metric accuracy")["conclusion"]["choice"], "m:Q2_K");
    assert_eq!(report("--limit 30")["conclusion"]["choice"], Value::Null);
}

#[test]
fn the_terminal_has_the_recommendation_and_one_table_unless_details_are_asked_for() {
    let sandbox = sandbox();
    let brief = sandbox.run("report *.jsonl --against f16.jsonl").ok().stdout;
    let reason = "Take Q8_0 (3.0 GB). It is the smallest file that 200 questions show to be no worse than \
                  F16 in accuracy and undetected errors. Of the smaller ones, nothing here shows whether \
                  Q4_0 holds up; Q2_K is worse in undetected errors.";
    assert_eq!(brief.lines().next(), Some(reason));
    assert!(
        brief.contains(
            "Q2_K is more often sure and wrong than F16: 35.0% of answers against 10.0%."
        ) && brief.contains("Q8_0 is no more often")
    );
    assert!(brief.lines().count() < 14 && brief.contains("Q8_0 <"), "{brief}");
    sandbox
        .run("report *.jsonl --against f16.jsonl --details")
        .ok()
        .prints(&brief)
        .prints("McNemar");
}

#[test]
fn a_less_accurate_file_is_never_recommended_or_named_first_whatever_the_margin() {
    let sandbox = sandbox();
    sandbox.write("lost.jsonl", of_model(&rows(&[(200, false, 0.1)]), "m:Q2_K", 1));
    let report = |flags: &str| {
        sandbox.run(&format!("report lost.jsonl {flags} --against f16.jsonl -f json")).ok().json()
    };
    for (flags, taken, advice) in [
        ("", json!("m:F16"), "--metric accuracy judges by accuracy."),
        ("q8.jsonl", json!("m:Q8_0"), "Q8_0 is the smallest that is no worse in both."),
        ("q8.jsonl --margin 0.7", json!("m:Q8_0"), "its loss in accuracy is within the margin."),
        ("--margin 1 --metric accuracy --max-size 1GB", Value::Null, "within the margin."),
    ] {
        let Value::Object(found) = report(flags) else { panic!() };
        assert_eq!(
            (&found["conclusion"]["choice"], &found["recommendation"]["model"]),
            (&json!("m:Q2_K"), &taken)
        );
        let [text, reason] = [&found["conclusion"]["text"], &found["recommendation"]["reason"]]
            .map(|own| own.as_str().unwrap());
        assert!(
            text.starts_with("F16 is 50.0 points more accurate than Q2_K.")
                && text.ends_with(advice),
            "{text}"
        );
        assert!(reason.ends_with("Q2_K is clearly less accurate, by 50.0 points."), "{reason}");
        assert!(reason.find("F16") < reason.find("Q2_K"), "{reason}");
    }
    // On so few questions, ten points are not clearly a loss, but nothing has cleared the file either.
    sandbox.write("f16.jsonl", of_model(&rows(&[(12, true, 0.9), (18, false, 0.3)]), "m:F16", 4));
    sandbox.write("lost.jsonl", of_model(&rows(&[(9, true, 0.9), (21, false, 0.3)]), "m:Q2_K", 1));
    let wide = report("--margin 0.5");
    assert_eq!(
        [&wide["conclusion"]["choice"], &wide["recommendation"]["model"]],
        ["m:Q2_K", "m:F16"]
    );
}

#[test]
fn a_loss_that_is_clear_alone_may_be_chance_among_several_files() {
    // Six answers turn wrong and none right, for a p of 2 / 64.
    let sandbox = sandbox();
    sandbox.write(
        "six.jsonl",
        of_model(
            &rows(&[(6, false, 0.3), (94, true, 0.9), (20, false, 0.9), (80, false, 0.3)]),
            "m:Q3_K_M",
            1,
        ),
    );
    let is_clear = |others: &str| {
        sandbox
            .run(&format!("report six.jsonl {others} --against f16.jsonl"))
            .ok()
            .stdout
            .contains("clearly less accurate")
    };
    assert!(is_clear("") && !is_clear("q8.jsonl"));
}

#[test]
fn each_files_probability_is_set_against_its_grades() {
    let sandbox = Sandbox::homeless();
    let rated = |runs: &[(usize, &str, f64)]| {
        log(runs.iter().flat_map(|&(count, answer, probability)| {
            let mut row = row(answer, 0.5);
            row["probability"] = probability.into();
            vec![row; count]
        }))
    };
    sandbox
        .write("a.jsonl", of_model(&rated(&[(30, "wrong", 0.0), (20, "right", 1.0)]), "m:F16", 2));
    sandbox.write(
        "b.jsonl",
        of_model(&rated(&[(30, "wrong", 0.0), (5, "wrong", 1.0), (15, "right", 1.0)]), "m:Q4_0", 1),
    );
    let report = sandbox.run("report b.jsonl --against a.jsonl -f json").ok().json();
    let expected = |error: f64, wrong: f64| json!({"calibration_error": error, "accepted": 0.4, "error_among_accepted": wrong});
    assert_eq!(report["reference"]["probability"], expected(0.0, 0.0));
    assert_eq!(report["comparisons"][0]["probability"], expected(0.1, 0.25));
}

#[test]
fn logs_of_different_questions_are_refused() {
    let sandbox = sandbox();
    let q8 = sandbox.read("q8.jsonl");
    let short: String = q8.split_inclusive('\n').take(51).collect();
    for (other, advice) in [
        (q8.replacen("\"data_sha256\":\"", "\"data_sha256\":\"0", 1), "one file"),
        (q8.replacen("\"id\":\"q7\"", "\"id\":\"other\"", 1), "199 in common"),
        (q8.replacen("Second World War", "First World War", 1), "199 in common"),
        (short, "--limit 50"),
    ] {
        sandbox.write("other.jsonl", other);
        sandbox
            .run("report other.jsonl --against f16.jsonl")
            .exits(1)
            .says("different questions")
            .says(advice);
    }
    sandbox.run("report other.jsonl --against f16.jsonl --limit 50").ok();
}

#[test]
fn other_settings_bring_a_warning_and_labels_stay_with_the_answers_that_they_judged() {
    let sandbox = sandbox();
    sandbox
        .write("hot.jsonl", sandbox.read("q4.jsonl").replacen("\"temp\":1.0", "\"temp\":2.0", 1));
    sandbox.write("labels.csv", "id,correct\nq0,true\nq100,true\n");
    let ran = sandbox.run("report hot.jsonl --against f16.jsonl --labels labels.csv -f json").ok();
    let accuracy = &ran.says("more than quantization: temp").json()["comparisons"][0]["accuracy"];
    assert_eq!([&accuracy["reference"], &accuracy["value"]], [101.0 / 200.0, 94.0 / 200.0]);
}

#[test]
fn every_format_leads_with_the_recommendation_and_keeps_names_as_text() {
    let sandbox = sandbox();
    sandbox.write("odd.jsonl", sandbox.read("q8.jsonl").replacen("m:Q8_0", "=<b>$5_x", 1));
    let run = |format: &str| {
        sandbox.run(&format!("report odd.jsonl --against f16.jsonl -f {format}")).ok()
    };
    assert!(run("markdown").stdout.starts_with("Take =&lt;b>\\$5\\_x (3.0 GB)."));
    assert!(run("latex").stdout.starts_with("Take =\\textless{}b\\textgreater{}\\$5\\_x (3.0 GB)"));
    run("svg").prints("=&lt;b&gt;$5_x");
    let csv = run("csv").stdout;
    let records: Vec<_> =
        csv::Reader::from_reader(csv.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!([&records[0][0], &records[1][0]], ["m:F16", "'=<b>$5_x"]);
    assert!(records[0][2].contains("is the smallest file"));
}

#[test]
fn logs_of_format_1_open_with_their_drift_log() {
    let sandbox = Sandbox::homeless();
    let fixtures = format!("{}/tests/fixtures/compare-format-1", env!("CARGO_MANIFEST_DIR"));
    sandbox.run_shell(&format!("cp '{fixtures}'/* .")).ok();
    let command = "report *.jsonl --against smollm2-135m-F16.jsonl -f json";
    let q4 = sandbox.run(command).ok().json()["comparisons"][0].take();
    let name = "smollm2-135m-F16.drift.jsonl";
    let replayed = crate::support::json_lines(&sandbox.read(name)).split_off(1);
    let last_layer = replayed.iter().map(|row| row["cosines"][29].as_f64().unwrap());
    assert_near(&q4["drift"]["cosine_by_layer"][29], last_layer.sum::<f64>() / 2.0, 1e-12);
    assert_near(&q4["bits_per_weight"], 5.35, 0.005);
    assert!(q4["divergence"].is_null());

    sandbox
        .run_shell(&format!("cp '{fixtures}/../text-format-1.ndjson' smollm2-135m-F16.text.ndjson"))
        .ok();
    let read = crate::support::json_lines(&sandbox.read("smollm2-135m-F16.text.ndjson")).remove(1);
    let kl = read["windows"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|own| crate::support::numbers(&own["kl"]));
    let found = &sandbox.run(command).ok().json()["comparisons"][0]["divergence"];
    assert_near(&found["kl_mean"], kl.clone().sum::<f64>() / kl.count() as f64, 1e-6);

    sandbox.write(name, sandbox.read(name).replacen("\"format\":1", "\"format\":2", 1));
    sandbox.run(command).exits(1).says("update cleanse");
}
