//! Labels on their way out to a spreadsheet and back.

use serde_json::{Value, json};

use crate::support::logs::{log, of_model, row, with_ids};
use crate::support::{Sandbox, column};

/// The rule marks all these answers wrong.
fn wrong_answers<const N: usize>(answers: [&str; N]) -> String {
    log(answers.map(|answer| row(answer, 0.5)))
}

/// Gives each run's grades, in the order of its log.
fn grades(sandbox: &Sandbox, logs: &str) -> Value {
    let listing =
        sandbox.run(&format!("report {logs} --labels labels.csv --questions -f json")).ok();
    let of_run = |run: &Value| column(run["cases"].as_array().unwrap(), "correct");
    listing.json()["runs"].as_array().unwrap().iter().map(of_run).collect()
}

#[test]
fn a_listing_comes_back_with_or_without_its_apostrophes() {
    let sandbox = Sandbox::homeless();
    let answers = ["-40", "=1+1", "two\nlines", "\x1b[2J", "", "a\tb", "'tis"];
    sandbox.write(
        "run.jsonl",
        with_ids(&wrong_answers(answers), ["-1", "+2", "@3", "=4", "'-1", "a\tb", "'7"]),
    );
    let listing =
        sandbox.run("report run.jsonl --questions -f csv").ok().prints(",'-1,").prints(",''-1,");
    let edited = listing.stdout.replace(",false,", ",TRUE,");
    let bare = ["-", "+", "@", "="]
        .iter()
        .fold(edited.clone(), |text, sign| text.replace(&format!(",'{sign}"), &format!(",{sign}")));
    for labels in [edited.replace('\n', "\r\n"), bare] {
        sandbox.write("labels.csv", labels);
        assert_eq!(grades(&sandbox, "run.jsonl"), json!([vec![true; 7]]));
    }
}

#[test]
fn ids_and_answers_that_became_numbers_are_found() {
    let sandbox = Sandbox::homeless();
    let ids = ["1", "007", "100000", "2.10", "3.10", "12345678901234567891"];
    sandbox.write("run.jsonl", with_ids(&wrong_answers(["1989", "true", "c", "d", "e", "f"]), ids));
    sandbox.write("labels.csv", "id,answer,correct\n1.0,1989.0,1\n7,TRUE,1\n1E+05,c,1\n2.1,d,1\n");
    assert_eq!(grades(&sandbox, "run.jsonl"), json!([[true, true, true, true, false, false]]));
    sandbox.write("labels.csv", "id,correct\n1.0,1\n3.1,1\n12345678901234567890,1\n");
    assert_eq!(grades(&sandbox, "run.jsonl"), json!([[true, false, false, false, false, false]]));
    sandbox.run("report run.jsonl --labels labels.csv").ok().says("not in the run: 2");

    sandbox.write("run.jsonl", with_ids(&wrong_answers(["a", "b"]), ["01", "001"]));
    sandbox
        .run("report run.jsonl --labels labels.csv")
        .exits(1)
        .says("row 2: the id 1.0 may be 01 or 001");
}

#[test]
fn a_label_never_passes_to_another_text() {
    let sandbox = Sandbox::homeless();
    sandbox.write("a.jsonl", wrong_answers(["Oslo", "3.1", "yes"]));
    sandbox.write("b.jsonl", of_model(&wrong_answers(["Oslo", "3.10", "no"]), "b", 1));
    let listed = |logs| sandbox.run(&format!("report {logs} --questions -f csv")).ok().stdout;
    sandbox.write("labels.csv", listed("a.jsonl").replace(",false,", ",true,"));
    assert_eq!(grades(&sandbox, "b.jsonl"), json!([[true, false, false]]));
    sandbox
        .run("report b.jsonl --labels labels.csv")
        .ok()
        .says("about another answer: 2")
        .says("row 3");

    sandbox
        .write("elsewhere.jsonl", sandbox.read("a.jsonl").replace("Second World", "First World"));
    assert_eq!(grades(&sandbox, "elsewhere.jsonl"), json!([[false, false, false]]));

    sandbox.write("labels.csv", "id,correct\nq0,yes\nq2,yes\n");
    assert_eq!(
        grades(&sandbox, "a.jsonl b.jsonl"),
        json!([[true, false, true], [true, false, false]])
    );

    // In a listing of both runs, one id has a label for each answer.
    sandbox.write(
        "labels.csv",
        listed("a.jsonl b.jsonl").replace(",no,right,false,", ",no,right,true,"),
    );
    assert_eq!(
        grades(&sandbox, "a.jsonl b.jsonl"),
        json!([[false, false, false], [false, false, true]])
    );
    assert_eq!(sandbox.run("report a.jsonl b.jsonl --labels labels.csv").ok().stderr, "");

    sandbox.write("labels.csv", "id,correct\nq0,yes\nq0,no\n");
    sandbox
        .run("report a.jsonl --labels labels.csv")
        .exits(1)
        .says("row 3")
        .says("both right and wrong");
}
