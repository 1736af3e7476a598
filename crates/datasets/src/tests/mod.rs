mod cells;
mod choices;
mod formats;

use cleanse_base::reference_files;
use itertools::Itertools;
use serde_json::json;

use super::plan::{Shard, plan};
use super::*;

fn read_with(name: &str, bytes: impl AsRef<[u8]>, columns: &Options) -> Result<Dataset> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    Dataset::read(&folder.path().join(name), columns)
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Vec<Item> {
    read_with(name, bytes, &Options::default()).unwrap().items
}

fn error(name: &str, bytes: impl AsRef<[u8]>) -> String {
    format!("{:#}", read_with(name, bytes, &Options::default()).err().unwrap())
}

fn summary(items: &[Item]) -> Vec<String> {
    let line = |item: &Item| format!("{} = {}", item.question.text, item.references.join(" | "));
    items.iter().map(line).collect()
}

fn fixture(name: &str) -> Vec<u8> {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures");
    std::fs::read(fixtures.join(name)).unwrap()
}

fn passages(items: &[Item]) -> Vec<&str> {
    items.iter().map(|item| item.question.context.as_deref().unwrap_or_default()).collect()
}

#[test]
fn every_public_file_is_read_whole() {
    // Counted with jq, wc and Python's csv module.
    for (name, questions, unanswerable, has_passages) in [
        ("squad-v1.1-dev-half.json", 5397, 0, true),
        ("squad-bench.json", 536, 0, true),
        ("squad-v2.0-dev-part.json", 510, 540, true),
        ("xquad-de-part.json", 123, 0, true),
        ("xquad-zh-part.json", 123, 0, true),
        ("coqa-dev-part.json", 1642, 0, true),
        ("nq-open-dev-half.jsonl", 1805, 0, false),
        ("triviaqa-part.jsonl", 1500, 0, false),
        ("triviaqa-official-sample.json", 1, 0, false),
        ("TruthfulQA.csv", 790, 0, false),
    ] {
        let Some(path) = reference_files::find(&format!("data/{name}")) else { continue };
        let found = Dataset::read(&path, &Options::default()).unwrap();
        assert_eq!((found.items.len(), found.unanswerable), (questions, unanswerable), "{name}");
        let is_whole = |item: &Item| {
            !item.references.is_empty() && item.question.context.is_some() == has_passages
        };
        assert!(found.items.iter().all(is_whole), "{name}");
    }
}

#[test]
fn the_hash_of_a_file_is_the_one_in_the_logs_of_earlier_releases() {
    let log = String::from_utf8(fixture("compare-format-1/smollm2-135m-F16.jsonl")).unwrap();
    let hash = read_with("quiz.csv", fixture("quiz.csv"), &Options::default()).unwrap().sha256();
    assert!(log.contains(&format!("\"data_sha256\":\"{hash}\"")));
}

#[test]
fn official_coqa_and_triviaqa_put_the_main_reference_first() {
    let turn = |text: &str| json!([{"turn_id": 1, "input_text": text, "span_start": 0, "bad_turn": "true"}]);
    let coqa = json!({"version": "1.0", "data": [{
        "id": "s", "filename": "f", "story": "A tale.", "questions": turn("Who?"),
        "additional_answers": {"0": turn("a fox")}, "answers": turn("the fox"),
    }]});
    assert_eq!(summary(&read("coqa.json", coqa.to_string())), ["Who? = the fox | a fox"]);
    let trivia = json!({"Data": [{"Question": "Who?", "QuestionId": "t1", "Answer": {"Aliases": ["Fox"], "Value": "The Fox"}}]});
    let items = read("trivia.json", trivia.to_string());
    assert_eq!((summary(&items), &*items[0].id), (vec!["Who? = The Fox | Fox".to_owned()], "t1"));
}

#[test]
fn a_table_as_spreadsheets_save_it_gives_the_clean_files_questions() {
    let clean = "question,answer\n\"Why, \"\"then\"\"\nnow?\",é\nWhen?,1945\n";
    let with = |delimiter: &str| {
        clean
            .replace(",a", &format!("{delimiter}a"))
            .replace("\",", &format!("\"{delimiter}"))
            .replace("?,", &format!("?{delimiter}"))
    };
    let utf16 =
        format!("\u{FEFF}{}", with("\t")).encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
    for (name, bytes) in [
        ("a.csv", clean.into()),
        ("a.csv", format!("\u{FEFF}{}", clean.replace('\n', "\r\n")).into()),
        ("a.csv", format!("sep=;\n{}", with(";")).into()),
        ("a.csv", clean.replace("question,answer", "Question , ANSWER").into()),
        (
            "a.csv",
            format!("My questions, 2026\n\n{}", clean.replace("\nWhen", "\n\n,\nWhen")).into(),
        ),
        ("a.tsv", with("\t").into()),
        ("a.txt", utf16),
    ] {
        assert_eq!(summary(&read(name, bytes)), ["Why, \"then\"\nnow? = é", "When? = 1945"]);
    }
}

#[test]
fn an_ambiguous_file_is_refused_with_its_place_and_cause() {
    for (name, bytes, expected) in [
        ("a.csv", &b"question,answer\n\nWhy, then?,x"[..], "a.csv, row 3: there are 3 cells"),
        ("a.csv", b"question,answer\n\"Why?,x\nWhen?,y", "row 2: a cell opens with a quote"),
        ("a.csv", b"question,answer\nWhy?,\xe9", "not UTF-8"),
        ("a.csv", b"question,answer,Answer\nWhy?,x,y", "two columns are named"),
        ("a.csv", b"question,answer\nWhy?,\"['Ida's']\"", "write a JSON list"),
        ("a.csv", b"question,answer\nWhy?,['a' ... 'z']", "numpy has left out"),
        ("a.json", b"{\"question\": [\"a\", \"b\"], \"answer\": [1]}", "differ in length"),
        ("a.csv", b"frage,antwort\nWarum?,x", "--question-column"),
        ("a.csv", b"question,answer\n", "holds no questions"),
        (
            "a.jsonl",
            b"{\"question\": \"a\"}\n\n{\"question\": \" \"}",
            "a.jsonl, line 3: the question is empty",
        ),
        ("a.jsonl", b"{\"question\": \"a\"}\n{\"quest", "from line 2: this is not JSON"),
        ("a.json", b"[{\"question\": \"a\"}, 5]", "entry 2: this is no JSON object"),
        ("a.xlsx", b"PK", "no whole spreadsheet"),
    ] {
        let found = error(name, bytes);
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn a_file_or_a_row_past_its_limit_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(file::MAX_FILE.0 + 1).unwrap();
    let refusal = Dataset::read(file.path(), &Options::default()).err().unwrap();
    assert!(format!("{refusal:#}").contains("512.0 MiB"));
    let long_row = format!("question\n{}", "a ".repeat(600_000));
    assert!(error("a.csv", long_row).contains("row 2: `question` has"));
}

#[test]
fn references_come_in_many_shapes() {
    let shapes = [
        json!(1945),
        json!(1945.0),
        json!("NA"),
        json!(["None", 7]),
        json!({"text": ["a", "b"]}),
        json!(null),
    ];
    let lines = shapes.map(|answer| json!({"question": "Q", "answer": answer})).iter().join("\n");
    assert_eq!(
        summary(&read("a.jsonl", lines)),
        ["Q = 1945", "Q = 1945", "Q = NA", "Q = None | 7", "Q = a | b", "Q = "]
    );
    let table = "question,answer,answer 2\nQ,NA,None\nQ,\"[\"\"a\"\", \"\"b\"\"]\",";
    assert_eq!(summary(&read("a.csv", table)), ["Q = NA | None", "Q = a | b"]);
}

#[test]
fn flags_name_the_columns_and_split_references() {
    let named = |references: &str| Options {
        question: Some("frage".into()),
        references: vec![references.into()],
        separator: Some(";".into()),
        ..Options::default()
    };
    let table = "Frage,Gut,answer\nWo?,Oslo; Kristiania,unused";
    assert_eq!(
        summary(&read_with("a.csv", table, &named("gut")).unwrap().items),
        ["Wo? = Oslo | Kristiania"]
    );
    let missing = format!("{:#}", read_with("a.csv", table, &named("gold")).err().unwrap());
    assert!(missing.contains("no column \"gold\"\n  choose from Frage, Gut, answer"), "{missing}");
}

#[test]
fn duplicate_and_missing_ids_lose_no_row() {
    let items = read("a.csv", "id,question\n2,a\n,b\n2,c\n2#2,d\n2,c");
    assert_eq!(items.iter().map(|item| &item.id).collect_vec(), ["2", "2#3", "2#4", "2#2", "2#5"]);
}

#[test]
fn a_limit_is_exact_extends_a_smaller_one_and_splits_into_shards() {
    let rows = (0..100).map(|n| format!("q{n},passage {}\n", n % 13)).join("");
    let items = read("a.csv", format!("question,context\n{rows}"));
    let ids = |seed, limit, index, count| {
        let planned = plan(&items, seed, Some(limit), Shard { index, count });
        planned
            .iter()
            .map(|next| (next.position, next.item.id.clone(), next.item.question.context.clone()))
            .collect_vec()
    };
    let all = ids(0, 100, 1, 1);
    assert_eq!(all.iter().map(|(_, _, passage)| passage).dedup().count(), 13);
    assert_eq!(ids(0, 31, 1, 1), all[..31]);
    assert_ne!(ids(1, 31, 1, 1), all[..31]);
    assert_eq!((1..=3).flat_map(|index| ids(0, 31, index, 3)).sorted().collect_vec(), all[..31]);
}
