//! The binary fixtures come from pandas, pyarrow and openpyxl, through `make.py` beside them.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;

const MILL: &str = "The mill on the Aske was built by Ida O'Hara.\nIt grinds rye.";

fn fixture(name: &str) -> Vec<u8> {
    super::fixture(&format!("data/{name}"))
}

#[test]
fn every_format_that_pandas_and_datasets_write_gives_the_same_questions() {
    let parquet = ["snappy", "zstd", "gzip", "lz4"].map(|codec| format!("squad-{codec}.parquet"));
    let json = ["columns", "index", "split", "table"].map(|layout| format!("squad-{layout}.json"));
    let others =
        ["feather", "arrow", "csv", "xlsx", "jsonl.gz"].map(|ending| format!("squad.{ending}"));
    let expected =
        ["Who built the mill? = Ida O'Hara | the \"miller\" Ida", "What does it grind? = rye"];
    for name in parquet.iter().chain(&json).chain(&others) {
        // A pipe gives no name to go by.
        for saved_as in [name, "no-ending"] {
            let found = read_with(saved_as, fixture(name), &Options::default()).unwrap();
            assert_eq!(summary(&found.items), expected, "{name}");
            let Item { id, question, .. } = &found.items[1];
            assert_eq!(
                (&**id, question.context.as_deref(), found.unanswerable),
                ("m2", Some(MILL), 1)
            );
        }
    }
    let by_column = r#"{"question": ["Who?", "When?"], "answer": [["Ida"], 1931]}"#;
    assert_eq!(summary(&read("a.json", by_column)), ["Who? = Ida", "When? = 1931"]);
}

#[test]
fn typed_values_are_spelled_as_people_write_them() {
    for name in ["types.parquet", "types.feather"] {
        assert_eq!(
            read(name, fixture(name))[0].references.join(" | "),
            "1931 | 0.1 | -7 | 9223372036854775809 | 3.10 | 1931-05-02 | 1932-06-03 | \
             1933-07-04 10:20:30 | rye | oats",
            "{name}"
        );
    }
}

#[test]
fn a_workbook_gives_its_first_table_and_names_the_others() {
    let read_sheet = |sheet: Option<&str>| {
        let options = Options { sheet: sheet.map(str::to_owned), ..Options::default() };
        read_with("a.xlsx", fixture("workbook.xlsx"), &options)
    };
    let first = read_sheet(None).unwrap();
    assert_eq!(
        summary(&first.items),
        ["When? = 1931-05-02", "How much? = 0.3", "Is it open? = yes | true", "Why? = "]
    );
    assert_eq!(passages(&first.items), [MILL, MILL, "", ""]);
    assert!(first.warnings[0].contains("\"Mill\" was read, and not \"Ferry\""));
    let second = read_sheet(Some("ferry")).unwrap();
    assert_eq!(summary(&second.items), ["In which year? = 1902"]);
    assert!(second.warnings.is_empty());
    let misspelled = read_sheet(Some("Fery")).err().unwrap();
    assert!(format!("{misspelled:#}").contains("did you mean Ferry?"));
}

#[test]
fn the_hubs_coqa_has_its_earlier_turns_only_when_they_are_asked_for() {
    let read = |earlier_turns| {
        let options = Options { earlier_turns, ..Options::default() };
        read_with("a.parquet", fixture("coqa.parquet"), &options).unwrap()
    };
    let (alone, in_turn) = (read(false), read(true));
    for items in [&alone.items, &in_turn.items] {
        assert_eq!(items.iter().map(|item| &item.id).collect_vec(), ["1-1", "1-2", "1-3"]);
        assert_eq!(summary(items)[2], "Who owns it? = unknown");
    }
    let history =
        |dataset: &Dataset| dataset.items[2].question.history.iter().map(Turn::text).join("|");
    assert_eq!(history(&alone), "");
    assert_eq!(history(&in_turn), "Who built the mill?|Ida|What does it grind?|rye");
    assert_ne!(alone.sha256(), in_turn.sha256());
}

#[test]
fn a_cut_or_damaged_file_gives_an_error_and_no_panic() {
    for name in
        ["squad-snappy.parquet", "squad.feather", "squad.arrow", "squad.xlsx", "squad.jsonl.gz"]
    {
        let whole = fixture(name);
        let found = error(name, &whole[..whole.len() - 20]);
        assert!(found.contains("this is no whole"), "{found}");
    }
    let whole = fixture("coqa.parquet");
    let is_refused = |&place: &usize| {
        let mut bytes = whole.clone();
        bytes[place] ^= 0x55;
        read_with("a.parquet", bytes, &Options::default()).is_err()
    };
    assert!((0..whole.len()).step_by(7).filter(is_refused).count() > 20);
}

#[test]
fn what_a_file_unpacks_to_has_the_same_limit() {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(&vec![b'a'; 1 << 20]).unwrap();
    assert!(error("a.csv.gz", packer.finish().unwrap().repeat(513)).contains("limit of 512.0 MiB"));
}

#[test]
fn a_json_number_keeps_its_digits_and_nan_is_a_gap() {
    let lines = r#"{"id": 12345678901234567890123, "question": "NaN \" 2.50?", "answer": [3.10, 0.00001, 1931.0, 1e3, NaN]}
        {"id": NaN, "question": "Q", "context": NaN, "answer": NaN, "weight": -Infinity}"#;
    let items = read("a.jsonl", lines);
    assert_eq!(summary(&items), ["NaN \" 2.50? = 3.10 | 0.00001 | 1931 | 1000", "Q = "]);
    assert_eq!([&items[0].id, &items[1].id], ["12345678901234567890123", "2"]);
}

#[test]
fn a_tsv_cell_may_open_with_a_quote_but_swallows_no_row() {
    // These are the cells that pandas reads.
    let table = "question\tanswer\n\"Rye\" is by whom?\t\"Ida\" O'Hara\nWhen?\t1931\n";
    assert_eq!(summary(&read("a.tsv", table)), ["Rye is by whom? = Ida O'Hara", "When? = 1931"]);
    let unclosed = "question\tanswer\nWho?\t\"Ida\nWhat?\t\"Rye\" bread\n";
    assert!(error("a.tsv", unclosed).contains("row 2: a cell opens with a quote"));
}

#[test]
fn text_copied_with_its_code_fence_is_read() {
    for text in [
        "```csv\nquestion,answer\nWho?,Ida\n```\n",
        "```\n{\"question\": \"Who?\", \"answer\": \"Ida\"}\n```",
    ] {
        assert_eq!(summary(&read("a.txt", text)), ["Who? = Ida"]);
    }
}
