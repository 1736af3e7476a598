//! The shapes of references, passages and histories, and the names of their columns.

use super::*;

fn references_in(cell: &str) -> Vec<String> {
    let table = format!("question,answer\nQ,\"{}\"\nR,text", cell.replace('"', "\"\""));
    read("a.csv", table).remove(0).references
}

fn one(record: serde_json::Value) -> Item {
    read("a.jsonl", record.to_string()).remove(0)
}

#[test]
fn what_python_and_numpy_print_is_a_list_of_references() {
    for (cell, expected) in [
        ("['rye', \"Ida's oats\"]", &["rye", "Ida's oats"][..]),
        ("['rye' 'oats'\n 'a, b']", &["rye", "oats", "a, b"]),
        (r#"['it\'s "so"', 'a\xa0b\u200bc\\']"#, &["it's \"so\"", "a\u{a0}b\u{200b}c\\"]),
        ("[np.str_('rye'), np.int64(4), None, nan]", &["rye", "4"]),
        ("[1931. 1932.   nan]", &["1931", "1932"]),
        ("('rye',)", &["rye"]),
        ("{'rye', 'oats'}", &["rye", "oats"]),
        ("array(['rye'], shape=(1,), dtype='<U3')", &["rye"]),
        ("{'aliases': array(['b'], dtype=object), 'value': 'a'}", &["a", "b"]),
        ("[]", &[]),
    ] {
        assert_eq!(references_in(cell), expected, "{cell}");
    }
}

#[test]
fn brackets_that_spell_no_list_stay_text() {
    let deep = "[".repeat(50_000);
    for cell in
        ["[sic]", "(1, 2)", "{1, 2}", "[0, 1)", "[1, 2, ...]", "{'a': 1}", "[Ca] 'x'", &deep]
    {
        assert_eq!(references_in(cell), [cell]);
    }
}

#[test]
fn a_whole_number_loses_the_point_that_pandas_gave_it_and_a_version_does_not() {
    let column = |cells: &str| {
        let rows = cells.split(' ').map(|cell| format!("Q,{cell}\n")).join("");
        read("a.csv", format!("question,answer\n{rows}"))
            .iter()
            .flat_map(|item| &item.references)
            .join(" ")
    };
    assert_eq!(column("1931.0  7.0 2.5"), "1931 7 2.5");
    assert_eq!(column("1931.0 rye 2.0"), "1931 rye 2.0");
    assert_eq!(column("2.0 3.10"), "2.0 3.10");
    assert_eq!(one(json!({"question": "Q", "answer": "2.0"})).references, ["2.0"]);
}

#[test]
fn booleans_worked_solutions_and_withheld_answers_mean_what_their_data_sets_mean() {
    for (question, answer, expected) in [
        ("Is it true that it grinds rye?", json!(true), &["yes", "true"][..]),
        ("is it open", json!("FALSE"), &["no", "false"]),
        ("True or false: it is open.", json!("True"), &["True"]),
        ("Which song came first?", json!("True"), &["True"]),
        ("How many?", json!("5*250=<<5*250=1250>>1250 sacks\n#### 1,250"), &["1,250", "1250"]),
        ("How?", json!("So.\n#### Notes"), &["So.\n#### Notes"]),
        ("Who?", json!({"value": "<unk>", "aliases": []}), &[]),
    ] {
        assert_eq!(one(json!({"question": question, "answer": answer})).references, expected);
    }
}

#[test]
fn passages_come_in_the_shapes_of_retrieval_tools_and_data_sets() {
    let (plain, titled) =
        ("It is old. It is red.\n\nIt is new.", "Mill\nIt is old. It is red.\n\nFerry\nIt is new.");
    let (first, sentences) = ("It is old. It is red.", json!(["It is old.", " It is red."]));
    for (name, cell, expected) in [
        ("context", json!([first, "It is new."]), plain),
        ("retrieved_contexts", json!("['It is old. It is red.' 'It is new.']"), plain),
        ("documents", json!([{"page_content": first}, {"page_content": "It is new."}]), plain),
        ("context", json!([["Mill", sentences], ["Ferry", ["It is new."]]]), titled),
        (
            "context",
            json!({"title": ["Mill", "Ferry"], "sentences": [sentences, ["It is new."]]}),
            titled,
        ),
        (
            "paragraphs",
            json!([{"title": "Mill", "paragraph_text": first}, {"title": "Ferry", "text": "It is new."}]),
            titled,
        ),
        ("context", json!(r#"{"text": "Open", "hours": 9}"#), r#"{"text": "Open", "hours": 9}"#),
        ("context", json!("[1] It is new."), "[1] It is new."),
    ] {
        assert_eq!(passages(&[one(json!({"question": "Q", name: cell}))]), [expected], "{cell}");
    }
    assert_eq!(passages(&read("a.csv", "question,passage 1,passage 2\nQ,a,b")), ["a\n\nb"]);
    assert!(
        error("a.json", r#"{"question": "Q", "context": [{"url": "x"}]}"#).contains("not text")
    );
}

#[test]
fn a_ground_truth_wins_over_a_systems_answer() {
    for record in [
        json!({"question": "Q", "contexts": ["P"], "answer": "wrong", "ground_truths": ["right"]}),
        json!({"user_input": "Q", "retrieved_contexts": ["P"], "response": "wrong", "reference": "right"}),
        json!({"input": "Q", "context": null, "retrieval_context": ["P"], "actual_output": "wrong", "expected_output": "right"}),
        json!({"question": "Q", "knowledge": "P", "answer": "wrong", "correct_answer": "right"}),
    ] {
        let items = [one(record)];
        assert_eq!((summary(&items), passages(&items)), (vec!["Q = right".into()], vec!["P"]));
    }
}

#[test]
fn a_history_is_a_list_of_turns_or_of_pairs_and_a_school_subject_is_neither() {
    let turns =
        json!([{"role": "user", "content": "Who?"}, {"role": "assistant", "content": "Ida"}]);
    for history in [turns.clone(), turns.to_string().into(), json!([["Who?", "Ida"]])] {
        let found = one(json!({"question": "When?", "history": history})).question.history;
        assert_eq!(found, [Turn::User("Who?".into()), Turn::Assistant("Ida".into())]);
    }
    assert_eq!(one(json!({"question": "When?", "history": "medieval"})).question.history, []);
    let unanswered = json!({"question": "When?", "history": [turns[0]]}).to_string();
    assert!(error("a.jsonl", unanswered).contains("line 1: the history's turns do not alternate"));
}

#[test]
fn a_usual_name_on_something_else_takes_nothing_from_the_questions() {
    for text in [
        "Input,quiz.doc\nquestion,answer\nWho?,Ida",
        r#"{"instruction": "Be brief.", "data": [{"question": "Who?", "answer": "Ida"}]}"#,
        r#"{"question": "Who?", "answer": "Ida", "options": {"seed": 1}, "history": ["edited"]}"#,
    ] {
        assert_eq!(summary(&read("a.txt", text)), ["Who? = Ida"]);
    }
}

#[test]
fn a_table_of_twenty_thousand_columns_is_read_and_described_briefly() {
    let names = (0..10_000).map(|n| format!("answer {n},note {n}")).join(",");
    let cells = (0..10_000).map(|n| format!("{n},x")).join(",");
    let found =
        read_with("a.csv", format!("question,{names}\nQ,{cells}"), &Options::default()).unwrap();
    assert_eq!(found.items[0].references.len(), 10_000);
    assert!(found.reading.unwrap().contains("\"note 29\" and 9970 more"));
}
