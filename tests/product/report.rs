//! `report`, on logs whose figures can be worked out by hand. No model is on the machine.

use serde_json::{Value, json};

use crate::support::logs::{FORMAT_1, log, row};
use crate::support::{Sandbox, assert_near, column};

fn sandbox_with(rows: impl IntoIterator<Item = Value>) -> Sandbox {
    let sandbox = Sandbox::homeless();
    sandbox.write("run.jsonl", log(rows));
    sandbox
}

fn figures(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.run(&format!("report run.jsonl --format json {flags}")).ok().json()["runs"][0].take()
}

fn worked_example() -> Vec<Value> {
    let rows = [("right", 0.9, 1), ("right", 0.5, 2), ("wrong", 0.5, 3), ("wrong", 0.1, 5)];
    let full = |(rank, (answer, cleanse, clusters)): (i32, (&str, f64, usize))| {
        let mut row = row(answer, cleanse);
        row["scores"]["perplexity"] = f64::from(rank).exp().into();
        row["clusters"] = vec![json!({"text": answer, "size": 1}); clusters].into();
        row
    };
    (0..).zip(rows).map(full).collect()
}

#[test]
fn the_worked_example_gives_its_figures() {
    let run = figures(&sandbox_with(worked_example()), "");
    assert_eq!(
        (&run["questions"], &run["accuracy"], &run["cluster_gap"]),
        (&json!(4), &json!(0.5), &json!(2.5))
    );
    let (cleanse, perplexity) = (&run["scores"]["cleanse"], &run["scores"]["perplexity"]);
    assert_eq!(cleanse["auroc"]["value"], 0.875);
    assert_near(&cleanse["pcc"]["value"], 0.5_f64.sqrt(), 1e-12);
    // Low perplexity is confident, and its logarithm, 0 1 2 3, is correlated with 1 1 0 0.
    assert_eq!(perplexity["auroc"]["value"], 1.0);
    assert_near(&perplexity["pcc"]["value"], 0.8_f64.sqrt(), 1e-12);
    assert_eq!(perplexity["minus_cleanse"]["auroc"]["value"], 0.125);
}

#[test]
fn all_right_or_all_wrong_gives_no_auroc_and_says_why() {
    for answer in ["right", "wrong"] {
        let sandbox = sandbox_with([row(answer, 0.9), row(answer, 0.1)]);
        assert_eq!(figures(&sandbox, "")["scores"]["cleanse"]["auroc"], Value::Null);
        sandbox.run("report run.jsonl").ok().prints(&format!("Every answer is {answer}"));
        sandbox.run("report run.jsonl --format html").ok();
    }
}

#[test]
fn a_null_score_is_left_out_counted_and_never_most_certain() {
    let sandbox = sandbox_with(worked_example().into_iter().chain([row("wrong", Value::Null)]));
    let cleanse = &figures(&sandbox, "")["scores"]["cleanse"];
    assert_eq!((&cleanse["auroc"]["value"], &cleanse["left_out"]), (&json!(0.875), &json!(1)));
    let ids = column(figures(&sandbox, "--questions")["cases"].as_array().unwrap(), "id");
    assert_eq!(ids, json!(["q4", "q3", "q2", "q1", "q0"]));
}

#[test]
fn intervals_resample_passages_so_that_copies_do_not_narrow_them() {
    let interval = |copies: usize, shares_passage: bool| {
        let rows = (0..30_u32).flat_map(|n| {
            let mut row =
                row(if n % 3 == 0 { "wrong" } else { "right" }, f64::from(n * 7 % 30) / 30.0);
            row["passage"] = shares_passage.then(|| n.to_string()).into();
            vec![row; copies]
        });
        let auroc = figures(&sandbox_with(rows), "")["scores"]["cleanse"]["auroc"].take();
        auroc["high"].as_f64().unwrap() - auroc["low"].as_f64().unwrap()
    };
    assert!((interval(9, true) - interval(1, true)).abs() < 1e-9);
    assert!(interval(9, false) < interval(1, true) / 2.0);
}

#[test]
fn answers_are_graded_again_by_rule_or_by_labels() {
    let sandbox = sandbox_with([
        row("The right", 0.9),
        row("I think it is right", 0.8),
        row("wrong", 0.1),
        row("right", 1.0),
    ]);
    // Their ROUGE-L values are 2/3, 1/3, 0 and 1.
    for (flags, accuracy) in
        [("", 0.25), ("--rouge 0.5", 0.5), ("--correct exact", 0.5), ("--correct contains", 0.75)]
    {
        assert_eq!(figures(&sandbox, flags)["accuracy"], accuracy, "{flags}");
    }
    let listed = sandbox.run("report run.jsonl --questions --format csv").ok().stdout;
    sandbox.write("labels.csv", listed.replace(",false,", ",TRUE,"));
    assert_eq!(figures(&sandbox, "--labels labels.csv")["accuracy"], 1.0);
    sandbox.write("labels.jsonl", r#"{"id": "q3", "correct": false}"#);
    assert_eq!(figures(&sandbox, "--labels labels.jsonl")["accuracy"], 0.0);
    sandbox.write("labels.csv", "id,correct\nq0,maybe");
    sandbox
        .run("report run.jsonl --labels labels.csv")
        .exits(1)
        .says("labels.csv, row 2: \"maybe\" is no verdict");
    sandbox.write("labels.csv", "id,correct\nother,yes");
    sandbox.run("report run.jsonl --labels labels.csv").exits(1).says("no id in the labels");
}

#[test]
fn questions_with_no_reference_are_listed_least_certain_first() {
    let sandbox =
        sandbox_with([("sure", 0.9), ("lost", 0.1), ("torn", 0.5)].map(|(answer, cleanse)| {
            let mut row = row(answer, cleanse);
            row["references"] = json!([]);
            row
        }));
    let table = sandbox.run("report run.jsonl").ok().stdout;
    assert!(
        ["lost", "torn", "sure"].map(|answer| table.find(answer).unwrap()).is_sorted(),
        "{table}"
    );
    assert_eq!(
        column(figures(&sandbox, "")["ungraded"].as_array().unwrap(), "answer"),
        json!(["lost", "torn", "sure"])
    );
}

#[test]
fn answers_stay_text_in_every_format() {
    const CONTROLS: [char; 3] = ['\x1b', '\u{9b}', '\u{202e}'];
    let sandbox = sandbox_with(
        ["=1+1", "<script>", "50% & $5_x", "\x1b[2J\u{9b}\u{202e}", "![a](b)|"]
            .map(|answer| row(answer, 0.5)),
    );
    let listed =
        |format: &str| sandbox.run(&format!("report run.jsonl --questions --format {format}")).ok();
    listed("csv").prints(",'=1+1,").prints(",50% & $5_x,");
    listed("markdown")
        .prints("| &lt;script> |")
        .prints(r"| 50% &amp; \$5\_x |")
        .prints(r"| ![a]\(b)\| |");
    listed("latex").prints(r"& 50\% \& \$5\_x &").prints(r"\textless{}script\textgreater{}");
    for format in ["table", "csv", "markdown", "latex", "json"] {
        assert!(!listed(format).stdout.contains(CONTROLS), "{format}");
    }
    assert!(!sandbox.run("report run.jsonl --format html").ok().stdout.contains(CONTROLS));
}

#[test]
fn runs_stand_side_by_side_and_latex_captions_stand_alone() {
    let sandbox = sandbox_with(worked_example());
    sandbox
        .write("other.jsonl", sandbox.read("run.jsonl").replace("smollm2-135m:F16", "other_model"));
    let markdown = sandbox.run("report run.jsonl other.jsonl --format markdown").ok();
    markdown
        .prints(r"| Score | smollm2-135m:F16 | other\_model |")
        .prints("| Cleanse | 87.5 / 70.7 | 87.5 / 70.7 |");
    sandbox.run("report run.jsonl --out table.tex").ok();
    let caption = "smollm2-135m:F16 with nli-deberta-v3-small on 4 questions of quiz.csv (prompt short, 4 samples, \
                   seed 0). Graded by ROUGE-L \\textgreater{} 0.7.";
    let latex = sandbox.read("table.tex");
    assert_eq!(latex.matches(caption).count(), latex.matches("\\caption").count(), "{latex}");
    let csv =
        sandbox.run("report run.jsonl other.jsonl --format csv").ok().prints(",cleanse,0,0.875,");
    assert_eq!(csv.stdout.lines().count(), 1 + 2 * 33);
    assert_eq!(
        sandbox
            .run("report run.jsonl other.jsonl --format svg")
            .ok()
            .stdout
            .matches("Cleanse")
            .count(),
        2
    );
}

#[test]
fn a_log_of_format_1_opens_whole() {
    let sandbox = Sandbox::homeless();
    sandbox.write("run.jsonl", FORMAT_1);
    let rows = crate::support::logs::results(FORMAT_1);
    let count = |grade: bool| rows.iter().filter(|row| row["correct"] == grade).count();
    let run = figures(&sandbox, "");
    assert_eq!(
        (&run["questions"], &run["failed"], &run["warnings"]),
        (&json!(rows.len()), &json!(1), &json!([]))
    );
    assert_eq!(run["accuracy"], count(true) as f64 / (count(true) + count(false)) as f64);
}

#[test]
fn other_files_newer_formats_and_damage_are_refused_by_name() {
    let sandbox = sandbox_with(worked_example());
    let good = sandbox.read("run.jsonl");
    for (text, message) in [
        ("question,answer\n".to_owned(), "bad.jsonl is no run log"),
        (good.replacen("\"format\":1", "\"format\":2", 1), "update cleanse"),
        (good.replacen("\"id\":\"q1\"", "oops", 1), "bad.jsonl, line 3"),
        (good.repeat(2), "a second header"),
    ] {
        sandbox.write("bad.jsonl", text);
        sandbox.run("report bad.jsonl").exits(1).says(message);
    }
    sandbox.write("copy.jsonl", &good);
    sandbox.run("report run.jsonl --out run.jsonl").exits(2);
    sandbox.run("report run.jsonl --out copy.jsonl").exits(1).says("left alone");
    assert_eq!([sandbox.read("run.jsonl"), sandbox.read("copy.jsonl")], [good.clone(), good]);
}
