//! What `eval` reads from files, pipes and the hub, and what it says about it. No model loads.

use serde_json::json;

use crate::support::hub::Hub;
use crate::support::{Sandbox, column};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/data");

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{FIXTURES}/{name}")).unwrap()
}

#[test]
fn a_dash_reads_any_format_from_stdin() {
    for name in ["squad.csv", "squad.jsonl.gz", "squad-snappy.parquet", "squad.xlsx"] {
        let ran = Sandbox::homeless().feed("eval - --dry-run", fixture(name)).ok();
        let ran = ran.says("stdin: 2 questions, 1 unanswerable left out");
        assert_eq!(column(&ran.lines(), "id"), json!(["m1", "m2"]));
    }
}

#[test]
fn eval_names_the_columns_that_it_used_and_those_that_it_left() {
    let sandbox = Sandbox::homeless();
    sandbox.write("a.csv", "Query,Source,Gold,Answer,Empty\nWho?,Ida built it.,Ida,Bo,\n");
    sandbox
        .run("eval a.csv --dry-run")
        .ok()
        .says("questions from \"Query\", references from \"Gold\"\n")
        .says("not used: \"Source\", \"Answer\" (--context-column names a passage)");
    sandbox
        .run("eval a.csv --dry-run --context-column source")
        .ok()
        .says("passages from \"Source\"")
        .says("not used: \"Answer\"\n")
        .prints("\"context\":\"Ida built it.\"");
}

#[test]
fn a_dry_run_prints_the_history_as_a_data_file_gives_it() {
    let sandbox = Sandbox::homeless();
    sandbox.write("coqa.parquet", fixture("coqa.parquet"));
    let ran = sandbox.run("eval coqa.parquet --dry-run --history").ok();
    let turns = json!([{"role": "user", "content": "Who built the mill?"}, {"role": "assistant", "content": "Ida"}]);
    assert_eq!((ran.lines()[0].get("history"), &ran.lines()[1]["history"]), (None, &turns));
    assert_eq!(sandbox.feed("eval - --dry-run", &ran.stdout).ok().stdout, ran.stdout);
}

#[test]
fn a_data_set_is_fetched_by_name_once_and_a_file_of_that_name_wins() {
    let file = "plain_text/validation-00000-of-00001.parquet";
    let files =
        [("README.md".to_owned(), vec![1]), (file.to_owned(), fixture("squad-snappy.parquet"))];
    let hub = Hub::serving(files.into(), &[]);
    let sandbox = Sandbox::homeless().with("HF_ENDPOINT", hub.url());
    sandbox.run("eval squad --dry-run --offline").exits(1).says("downloads are off");
    sandbox.run("eval sqad --dry-run").exits(1).says("did you mean squad?");
    assert_eq!(hub.requests().len(), 0);

    let ran = sandbox
        .run("eval squad --dry-run")
        .ok()
        .says("from rajpurkar/squad; this entry is untested");
    assert_eq!(column(&ran.lines(), "id"), json!(["m1", "m2"]));
    let requests = hub.requests();
    assert!(requests[0].path.starts_with("/api/datasets/rajpurkar/squad/tree/"));
    assert!(requests[2].path.starts_with("/datasets/rajpurkar/squad/resolve/"));
    assert_eq!(sandbox.files_in("home"), ["validation-00000-of-00001.parquet"]);

    std::fs::create_dir(sandbox.path("SQuAD")).unwrap();
    assert_eq!(sandbox.run("eval SQuAD --dry-run").ok().stdout, ran.stdout);
    sandbox.write("coqa", "question\nWhy?");
    sandbox.run("eval coqa --dry-run").ok().prints("Why?");
    assert_eq!(hub.requests().len(), 3);
    sandbox.run("eval popqa --dry-run").exits(1).says("akariasai/PopQA has no file test.tsv");
}
