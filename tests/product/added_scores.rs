//! A user's own scores, in a log's rows or in a file, in `report` and `calibrate`.

use serde_json::{Value, json};

use crate::support::logs::{log, of_model, row};
use crate::support::{Sandbox, assert_near};

/// Two answers are right and two wrong, and Cleanse tells nothing.
fn rows() -> [Value; 4] {
    ["right", "right", "wrong", "wrong"].map(|answer| row(answer, 0.5))
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::homeless();
    sandbox.write("run.jsonl", log(rows()));
    sandbox
}

fn scores(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.run(&format!("report run.jsonl -f json {flags}")).ok().json()["runs"][0]["scores"]
        .take()
}

#[test]
fn a_score_in_the_rows_appears_in_every_format() {
    let sandbox = sandbox();
    let scored = rows().into_iter().zip([0.9, 0.5, 0.5, 0.1]).map(|(mut row, value)| {
        row["scores"]["=mine"] = value.into();
        row["scores"]["probability"] = Value::Null;
        row["seconds"] = 3.into();
        row
    });
    sandbox
        .write("run.jsonl", log(scored).replace("\"probability\":null}", "\"probability\":NaN}"));
    assert!(sandbox.read("run.jsonl").contains("NaN"));
    let found = scores(&sandbox, "");
    assert_eq!(found["=mine"]["auroc"]["value"], 0.875);
    assert_eq!(found["=mine"]["minus_cleanse"]["auroc"]["value"], 0.375);
    assert_eq!(found["added_probability"]["left_out"], 4);
    assert_eq!(scores(&sandbox, "--low-is-confident =mine")["=mine"]["auroc"]["value"], 0.125);
    sandbox.run("report run.jsonl --low-is-confident mine").exits(2).says("did you mean =mine?");

    let printed = |flags: &str| sandbox.run(&format!("report run.jsonl {flags}")).ok();
    printed("-f markdown").prints("| =mine | 87.5 ").says("not read: seconds");
    printed("-f latex").prints(r"=mine & \textbf{87.5}");
    printed("-f html").prints(">=mine</td>");
    printed("-f csv").prints(",'=mine,0,0.875,");
    printed("--questions -f csv").prints(",probability,'=mine,");
    printed("--questions -f json").prints("\"=mine\":0.9");

    sandbox.write(
        "run.jsonl",
        sandbox.read("run.jsonl").replacen("\"=mine\":0.5", "\"=mine\":\"high\"", 1),
    );
    sandbox.run("report run.jsonl").exits(1).says("line 3: the score \"=mine\" is no number");
}

#[test]
fn a_file_gives_scores_by_id_however_it_was_saved() {
    let sandbox = sandbox();
    let listing = sandbox.run("report run.jsonl --questions -f csv").ok().stdout;
    let extended = listing.lines().zip(["mine", "9", "5", "5", "1"]);
    for (name, text) in [
        ("s.csv", ",id,mine\n0,q3,1e-1\n1,q2,.5\n2,q1,50%\n3,q0,0.9\n".to_owned()),
        ("s.csv", "ID;mine\r\nq0;1,250\r\nq1;0,5\r\nq2;0,5\r\nq3;−2\r\n".to_owned()),
        ("s.csv", extended.map(|(line, cell)| format!("{line},{cell}\n")).collect()),
        (
            "s.jsonl",
            (0..)
                .zip([9, 5, 5, 1])
                .map(|(n, x)| {
                    format!("{}\n", json!({"id": format!("q{n}"), "scores": {"mine": x}}))
                })
                .collect(),
        ),
    ] {
        sandbox.write(name, &text);
        let found = scores(&sandbox, &format!("--scores-file {name}"));
        assert_eq!(found["mine"]["auroc"]["value"], 0.875, "{text}");
        assert_eq!(
            found.as_object().unwrap().len(),
            scores(&sandbox, "").as_object().unwrap().len() + 1
        );
    }
    sandbox.write(
        "s.csv",
        "id,answer,cosine,note\nq0,right,1,hm\nq1,right,NA,\nq2,wrong,0,\nq3,other,7,\nq9,x,1,\n",
    );
    let ran = sandbox.run("report run.jsonl --scores-file s.csv -f json").ok();
    let ran = ran.says("left out: note").says("not in the run: 1").says("another answer: 1");
    let own = &ran.json()["runs"][0]["scores"]["added_cosine"];
    assert_eq!((&own["auroc"]["value"], &own["left_out"]), (&json!(1.0), &json!(2)));
    sandbox.run("report run.jsonl --scores-file s.csv --out s.csv --force").exits(2);
}

#[test]
fn a_file_that_cannot_be_read_rightly_is_refused_with_the_row() {
    let sandbox = sandbox();
    for (text, cause) in [
        ("id,mine\nq0,1\nq1,high\n", "row 3: mine: \"high\" is no number"),
        ("id;mine\nq0;1,250\n", "thousands or decimals"),
        ("id;mine\nq0;0,5\nq1;1.250\n", "decimal comma"),
        ("id,mine,logp\nq0,1,(3.5)\n", "\"(3.5)\" is no number"),
        ("id,mine\nq0,inf\n", "limit of 1e100"),
        ("id,mine\nq0,1\nq0,2\n", "row 3: \"q0\" has a second value"),
        ("id,mine\n,1\n", "the id is empty"),
        ("id,note\nq0,fine\n", "holds no scores"),
        ("id,mine\nz,1\n", "no id in the scores of s.csv"),
    ] {
        sandbox.write("s.csv", text);
        sandbox.run("report run.jsonl --scores-file s.csv").exits(1).says(cause);
    }
}

#[test]
fn an_added_score_enters_a_calibration_and_a_comparison() {
    // Four in five answers are right where the doubt is 0, and one in five where it is 1.
    let rows = (0..200).map(|n| {
        let mut row = row(if (n % 5 == 0) == (n < 100) { "right" } else { "wrong" }, 0.5);
        row["scores"]["doubt"] = f64::from(n < 100).into();
        row
    });
    let sandbox = Sandbox::homeless();
    sandbox.write("run.jsonl", log(rows));
    sandbox.run("report run.jsonl").ok().prints("add --low-is-confident doubt");
    let usual =
        sandbox.run("calibrate run.jsonl --out c.toml --low-is-confident doubt -f json").ok();
    let usual = usual.prints("only if --scores names them: doubt").json();
    assert_near(&usual["scores"]["doubt"]["auroc"]["value"], 0.8, 1e-12);

    sandbox
        .run("calibrate run.jsonl --out c.toml --scores duobt")
        .exits(2)
        .says("did you mean doubt?");
    sandbox.run("calibrate run.jsonl --out c.toml --scores cleanse,doubt").ok().says("ask cannot");
    let listing =
        sandbox.run("report run.jsonl --calibration c.toml --questions -f json").ok().json();
    for (index, expected) in [(0, 0.2), (199, 0.8)] {
        assert_near(&listing["runs"][0]["cases"][index]["probability"], expected, 0.015);
    }
    sandbox.write("c.toml", sandbox.read("c.toml").replace("\"cleanse\"", "\"clense\""));
    sandbox
        .run("report run.jsonl --calibration c.toml")
        .exits(1)
        .says("no built-in score is named clense");

    sandbox.write("other.jsonl", of_model(&sandbox.read("run.jsonl"), "other", 1));
    let study = sandbox
        .run("report other.jsonl --against run.jsonl --low-is-confident doubt --limit 200 -f json");
    assert_near(
        &study.ok().json()["comparisons"][0]["scores"]["doubt"]["auroc"]["value"],
        0.8,
        1e-12,
    );
}
