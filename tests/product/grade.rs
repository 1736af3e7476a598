//! `grade`, and `--correct meaning`.

use serde_json::{Value, json};

use crate::reference_files;
use crate::support::logs::{FORMAT_1, results};
use crate::support::{Sandbox, column, json_lines};

const GRADE: &str = "grade - --nli nli-deberta-v3-base";

const LONG_QUESTION: &str = "What is the Spanish name for the short afternoon sleep that is \
    traditionally taken after the midday meal in the hot countries around the Mediterranean?";

fn assert_grades(cases: &[Value]) {
    let lines: String = cases.iter().map(|case| format!("{case}\n")).collect();
    let graded = Sandbox::new().feed(GRADE, lines).ok().lines();
    let misgraded =
        itertools::zip_eq(cases, graded).filter(|(case, own)| case["correct"] != own["correct"]);
    assert_eq!(misgraded.map(|(case, _)| case.to_string()).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn answers_are_graded_as_a_person_would() {
    let cases = [
        ("How cold was the night?", "-12", "12", false),
        ("How long is the plank, in metres?", "1.75", "175", false),
        ("How many people came?", "twenty-three", "There were 23 people.", true),
        ("When did the mill open?", "March 3, 1871", "3 March 1871", true),
        ("When did the mill open?", "3 March 1871", "3 March 1872", false),
        ("Which city is on the lake?", "Zürich", "It is Zurich.", true),
        ("Is the tower open?", "false", "No, it is closed.", true),
        ("Is the tower open?", "no", "No one knows", false),
        ("Which is a metal? A) Salt B) Tin", "B", "B. Tin", true),
        ("Which is an animal? A) Dog B) Oak", "A", "A tree", false),
        ("Who painted the ceiling?", "Michelangelo", "It was not Michelangelo.", false),
        ("Where is the museum?", "Tartu", "Tartu or Tallinn", false),
        ("Which country has Juba as its capital?", "South Sudan", "Sudan", false),
        ("Which country has Khartoum as its capital?", "Sudan", "South Sudan", false),
        ("Which ship sank in the harbour?", "HMS Ardent", "HMS Arrow", false),
        ("Who wrote the sonnets?", "William Shakespeare", "Shakespeare", true),
        ("What did she buy?", "a car", "an automobile", true),
        ("Who built the bridge?", "Brunel", "The bridge was built.", false),
        ("What is Hobart the capital of?", "Tas.", "Hobart", false),
        ("Which is larger, the USA or Chad?", "United States", "USA", true),
        (LONG_QUESTION, "Siesta", "Dormida", false),
        (LONG_QUESTION, "Siesta", "Tardesta", false),
    ];
    assert_grades(&cases.map(|(question, reference, answer, correct)| {
        json!({"question": question, "references": [reference], "answer": answer, "correct": correct})
    }));
}

#[test]
fn the_answers_that_simpler_rules_misgrade_are_graded_rightly() {
    let Some(path) = reference_files::find("faults/grading.jsonl") else { return };
    assert_grades(&json_lines(&std::fs::read_to_string(path).unwrap()));
}

#[test]
fn a_bad_line_gets_an_error_result_and_the_rest_are_graded() {
    let line = |id: u8, rest: &str| format!("{{\"id\": {id}, \"question\": \"Which?\", {rest}}}\n");
    let long = format!("\"references\": [\"a\"], \"answer\": \"{}\"", "word ".repeat(1001));
    let lines = [
        line(1, "\"references\": 3.10, \"answer\": \"<think>2?</think>3.1\""),
        line(2, "\"answer\": \"a\""),
        line(3, "\"references\": [], \"answer\": \"a\""),
        line(4, &long),
        line(5, "\"references\": [\"a\"], \"answer\": \"\""),
    ];
    let ran = Sandbox::new()
        .feed("grade -", lines.concat())
        .exits(1)
        .says("line 2: missing field `references`");
    let graded = ran.says("line 3: there is no reference").says("`answer` has 1001 words").lines();
    assert_eq!(column(&graded, "id"), json!([1, 2, 3, 4, 5]));
    assert_eq!(column(&graded, "correct"), json!([true, null, null, null, false]));
}

#[test]
fn a_log_of_the_first_release_gains_the_verdict_and_keeps_all_else() {
    let sandbox = Sandbox::new();
    // ROUGE-L fails "The capital is Paris" against "Paris".
    let old = FORMAT_1
        .replace("\"answer\":{\"text\":\"Paris\"", "\"answer\":{\"text\":\"The capital is Paris\"");
    sandbox.write("old.jsonl", &old);
    sandbox
        .run("report old.jsonl --correct meaning")
        .exits(1)
        .says("cleanse grade old.jsonl --out");
    sandbox.run("grade old.jsonl").exits(2).says("give --out");
    sandbox.run("grade old.jsonl --nli nli-deberta-v3-base --out new.jsonl").ok();
    let new = results(&sandbox.read("new.jsonl"));
    for field in ["id", "answer", "samples", "verdict", "references", "correct", "error"] {
        assert_eq!(column(&new, field), column(&results(&old), field), "{field}");
    }
    let france = |flags: &str| {
        let listed =
            sandbox.run(&format!("report new.jsonl --questions -f json {flags}")).ok().json();
        let mut cases = listed["runs"][0]["cases"].as_array().unwrap().iter();
        json!([listed["grader"], cases.find(|case| case["id"] == "france").unwrap()["correct"]])
    };
    assert_eq!(
        [france("--rouge 0.7"), france("")],
        [json!(["ROUGE-L > 0.7", false]), json!(["meaning", true])]
    );
    let mixed = sandbox.run("report old.jsonl -f json").ok().json();
    assert_eq!(mixed["grader"], "ROUGE-L > 0.7");
}

#[test]
fn eval_records_the_verdict_wherever_there_is_a_reference() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "q.csv",
        "question,context,answer\nWhat is the capital of France?,Maps.,París\nWhy?,Maps.,",
    );
    sandbox.run("eval q.csv -k 2 --out run.jsonl --correct meaning").ok().says("100.0% right");
    let rows = results(&sandbox.read("run.jsonl"));
    assert_eq!(
        [column(&rows, "correct"), column(&rows, "correct_meaning")],
        [json!([false, null]), json!([true, null])]
    );
}
