//! Multiple choice, from the file to the grade.

use cleanse_method::grade::{Match, Rule};
use serde_json::Value;

use super::*;

const ASKED: &str = "What is ground?\nA. Salt\nB. Rye\nC. Chalk";

fn lines(choices: &Value, answers: &[Value]) -> String {
    let line =
        |answer| json!({"question": "What is ground?", "choices": choices, "answer": answer});
    answers.iter().map(line).join("\n")
}

fn right_texts(dataset: &Dataset) -> String {
    dataset.items.iter().map(|item| item.references.first().map_or("-", String::as_str)).join(" ")
}

fn grades(answer: &str, item: &Item) -> [bool; 3] {
    let found = Match::of(answer, &item.references, false).unwrap();
    [Rule::Rouge(0.7), Rule::Exact, Rule::Contains].map(|rule| rule.accepts(found))
}

#[test]
fn every_shape_of_choices_and_of_answer_gives_the_same_question() {
    let texts = json!(["Salt", "Rye", "Chalk"]);
    let json = [
        lines(&texts, &[json!(1)]),
        lines(&texts, &[json!("b")]),
        lines(&texts, &[json!("(B)")]),
        lines(&texts, &[json!("B. Rye")]),
        lines(&texts, &[json!("rye")]),
        lines(&json!(["A) Salt", "B) Rye", "C) Chalk"]), &[json!("B")]),
        lines(&json!({"A": "Salt", "B": "Rye", "C": "Chalk"}), &[json!("B")]),
        lines(&json!({"text": texts, "label": ["1", "2", "3"]}), &[json!("2")])
            .replace("answer", "answerKey"),
    ];
    let tables = [
        "question,choices,answer\nWhat is ground?,['Salt' 'Rye' 'Chalk'],1.0",
        "question,A,B,C,D,answer\nWhat is ground?,Salt,Rye,Chalk,,B",
        "question,Option 1,Option 2,Option 3,Correct\nWhat is ground?,Salt,Rye,Chalk,Rye",
    ];
    for text in json.iter().map(String::as_str).chain(tables) {
        assert_eq!(
            summary(&read("a.txt", text)),
            [format!("{ASKED} = Rye | B. Rye | B")],
            "{text}"
        );
    }
}

#[test]
fn the_right_choice_passes_under_every_rule_and_no_wrong_one_under_any() {
    let texts = ["Salt", "Rye", "A lump of chalk", "Oats"];
    let items = read("a.jsonl", lines(&json!(texts), &[0, 1, 2, 3].map(Value::from)));
    for (right, item) in items.iter().enumerate() {
        for (index, (text, letter)) in texts.iter().zip('A'..).enumerate() {
            for answer in
                [text.to_string(), letter.into(), format!("{letter}."), format!("{letter}. {text}")]
            {
                assert_eq!(grades(&answer, item), [index == right; 3], "{answer} for {right}");
            }
            assert_eq!(grades(&index.to_string(), item), [false; 3]);
        }
    }
    let item = &read("a.jsonl", lines(&json!(["Vitamin B", "Iron"]), &[json!("B")]))[0];
    assert_eq!((grades("A. Vitamin B", item), grades("B. Iron", item)), ([false; 3], [true; 3]));
}

#[test]
fn the_whole_file_decides_how_indexes_count_and_a_doubt_is_said() {
    let read = |choices: Value, answers: &[Value], answer_form| {
        let options = Options { answer_form, ..Options::default() };
        let found = read_with("a.jsonl", lines(&choices, answers), &options).unwrap();
        (right_texts(&found), found.warnings.len())
    };
    let texts = || json!(["x", "y", "z"]);
    assert_eq!(read(texts(), &[json!(1), json!(0), json!(-1)], None), ("y x -".into(), 0));
    assert_eq!(read(texts(), &[json!(1), json!(3)], None), ("x z".into(), 0));
    assert_eq!(read(texts(), &[json!(1), json!(2)], None), ("y z".into(), 1));
    assert_eq!(read(texts(), &[json!(1), json!(2)], Some(AnswerForm::FromOne)), ("x y".into(), 0));
    assert_eq!(read(json!(["2", "4", "8"]), &[json!(2), json!(0)], None), ("8 2".into(), 0));
    assert_eq!(read(json!(["2", "4", "8"]), &[json!(2), json!(8)], None), ("2 8".into(), 0));
}

#[test]
fn an_answer_that_is_no_choice_is_refused_unless_the_choices_are_ignored() {
    let text = lines(&json!(["Salt", "Rye"]), &[json!("Rye"), json!("Oats")]);
    assert!(error("a.jsonl", &text).contains("line 2: the answer \"Oats\" is none of the choices"));
    let options = Options { ignored: vec!["choices".into()], ..Options::default() };
    assert_eq!(
        summary(&read_with("a.jsonl", text, &options).unwrap().items)[1],
        "What is ground? = Oats"
    );
}
