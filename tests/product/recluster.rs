//! `recluster`, and entailment models that are exported rather than built here.

use serde_json::{Value, json};

use crate::support::hub::Hub;
use crate::support::logs::{FORMAT_1, results};
use crate::support::{Sandbox, assert_near, column, json_lines, tool};

#[test]
fn a_users_own_scores_are_kept() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "run.jsonl",
        include_str!("../fixtures/run-format-1.jsonl")
            .replace("\"scores\":{", "\"scores\":{\"mine\":0.25,"),
    );
    for (command, out) in [("recluster", "again.jsonl"), ("grade", "graded.jsonl")] {
        sandbox.run(&format!("{command} run.jsonl --nli nli-deberta-v3-small --out {out}")).ok();
        let rows = results(&sandbox.read(out));
        assert!(
            !rows.is_empty() && rows.iter().all(|row| row["scores"]["mine"] == 0.25),
            "{command}"
        );
    }
}

#[test]
fn reclustering_gives_what_a_run_with_that_model_gives_and_resumes() {
    let sandbox = Sandbox::new();
    sandbox.write("quiz.csv", include_str!("../fixtures/quiz.csv"));
    let eval = "eval quiz.csv -k 4 -n 6 --temp 1 --limit 4 --calibration none";
    sandbox.run(&format!("{eval} --out small.jsonl")).ok();
    sandbox.run(&format!("{eval} --nli nli-deberta-v3-base --out base.jsonl")).ok();
    let (expected, recluster) = (
        sandbox.read("base.jsonl"),
        "recluster small.jsonl --nli nli-deberta-v3-base --out again.jsonl",
    );
    assert_ne!(results(&sandbox.read("small.jsonl")), results(&expected));

    sandbox.run(&format!("{recluster} --offline")).ok();
    let again = sandbox.read("again.jsonl");
    sandbox.write("again.jsonl", &again[..again.len() - 50]);
    sandbox.run(recluster).ok().says("3 done, 1 to go");
    assert_eq!(json_lines(&sandbox.read("again.jsonl"))[0], json_lines(&expected)[0]);
    assert_eq!(results(&sandbox.read("again.jsonl")), results(&expected));
    sandbox
        .run("report small.jsonl again.jsonl")
        .ok()
        .prints("Clustering models")
        .prints("nli-deberta-v3-base");
    sandbox.run("recluster small.jsonl --nli nli-deberta-v3-base --out small.jsonl").exits(2);
}

#[test]
fn a_reclustered_row_says_why_it_has_no_probability() {
    let sandbox = Sandbox::new();
    sandbox.write("quiz.csv", include_str!("../fixtures/quiz.csv"));
    sandbox.run("eval quiz.csv -k 4 -n 6 --limit 1 --out run.jsonl").ok();
    sandbox.run("recluster run.jsonl --nli nli-deberta-v3-small --out again.jsonl").ok();
    let row = &results(&sandbox.read("again.jsonl"))[0];
    assert_eq!(row["probability"], Value::Null);
    assert!(row["warnings"].to_string().contains("clustered again"), "{}", row["warnings"]);
}

#[test]
fn a_log_of_format_1_reclusters_to_its_own_scores() {
    let sandbox = Sandbox::new();
    sandbox.write("released.jsonl", FORMAT_1);
    sandbox.run("recluster released.jsonl --nli nli-deberta-v3-small --out again.jsonl").ok();
    let (found, released) = (results(&sandbox.read("again.jsonl")), results(FORMAT_1));
    for field in
        ["id", "answer", "samples", "clusters", "verdict", "references", "correct", "error"]
    {
        assert_eq!(column(&found, field), column(&released, field), "{field}");
    }
    for (found, released) in found.iter().zip(&released).filter(|(_, row)| row["status"] == "ok") {
        assert_near(
            &found["scores"]["cleanse"],
            released["scores"]["cleanse"].as_f64().unwrap(),
            1e-12,
        );
    }
}

#[test]
#[ignore = "needs PyTorch; scripts/test --all runs it"]
fn an_exported_bart_gives_transformers_probabilities_from_a_folder_and_from_the_hub() {
    let Some(python) = tool("export/bin/python") else { return };
    let sandbox = Sandbox::new().with_usual_hub_cache();
    // The paper's prompt takes no shortcuts, so each pair is judged with its question.
    let log = FORMAT_1.replace(r#""prompt":"short""#, r#""prompt":"paper""#);
    sandbox.write("released.jsonl", &log);
    let folder = sandbox.run("models path bart-large-mnli").ok().stdout.trim().to_owned();
    sandbox.run(&format!("recluster released.jsonl --nli '{folder}' --out bart.jsonl")).ok();

    let rows = results(&sandbox.read("bart.jsonl"));
    let (mut pairs, mut found) = (Vec::new(), Vec::new());
    for row in rows.iter().filter(|row| row["status"] == "ok") {
        let text = |index: &Value| {
            let answer = index
                .as_u64()
                .unwrap()
                .checked_sub(1)
                .map_or(&row["answer"], |i| &row["samples"][i as usize]);
            format!("{} {}", row["question"].as_str().unwrap(), answer["text"].as_str().unwrap())
        };
        for judged in row["evidence"]["entailments"].as_array().unwrap() {
            pairs.push([text(&judged["premise"]), text(&judged["hypothesis"])]);
            found.push(judged["probability"].clone());
        }
    }
    assert!(pairs.len() >= 5);
    sandbox.write("pairs.json", json!(pairs).to_string());
    sandbox.write(
        "reference.py",
        "import json, transformers\n\
         revision = 'd7645e127eaf1aefc7862fd59a17a5aa8558b8ce'\n\
         judge = transformers.pipeline('text-classification', 'facebook/bart-large-mnli', revision=revision, top_k=None)\n\
         for a, b in json.load(open('pairs.json')):\n \
         print(*(x['score'] for x in judge({'text': a, 'text_pair': b}) if x['label'] == 'entailment'))",
    );
    let expected = sandbox
        .run_shell(&format!("OMP_NUM_THREADS=1 {} reference.py", python.display()))
        .ok()
        .lines();
    for (found, expected) in itertools::zip_eq(found, expected) {
        assert_near(&found, expected.as_f64().unwrap(), 0.001);
    }

    let file = |name: &str, published: &str| {
        (published.to_owned(), std::fs::read(format!("{folder}/{name}")).unwrap())
    };
    let files = [
        file("model.onnx", "onnx/model.onnx"),
        file("config.json", "config.json"),
        file("tokenizer.json", "tokenizer.json"),
    ];
    let hub = Hub::serving(files.into(), &[]);
    let elsewhere = Sandbox::for_own_models().with("HF_ENDPOINT", hub.url());
    elsewhere.write("released.jsonl", log);
    elsewhere.run("recluster released.jsonl --nli hf.co/owner/repo --out bart.jsonl").ok();
    assert_eq!(results(&elsewhere.read("bart.jsonl")), rows);
}
