//! `compare`, on real models.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::hub::Hub;
use crate::support::logs::results;
use crate::support::tiny::Tiny;
use crate::support::{Sandbox, assert_near, column, cosine, json_lines, numbers};

const QUESTIONS: &str =
    "question,answer\nWho wrote Hamlet?,Shakespeare\nName a colour.,red\nWhat is 2+2?,4\n";
const COMPARE: &str = "compare quiz.csv -k 3 -n 4 --temp 1 --out study --format json";
/// A larger vocabulary has padding tokens, which make empty answers.
const SPOKEN_TOKENS: usize = 259;

/// The sandbox has a tiny checkpoint in the folder `tiny`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::for_own_models();
    sandbox.write("quiz.csv", QUESTIONS);
    Tiny::random(SPOKEN_TOKENS).save(&sandbox.path("tiny"));
    sandbox
}

#[test]
fn each_run_is_what_eval_gives_and_drift_is_what_score_gives_at_that_layer() {
    let sandbox = Sandbox::new();
    sandbox.write("quiz.csv", QUESTIONS);
    let ran = sandbox.run(&format!("{COMPARE} --quants F16,Q4_0 --limit 2")).ok();
    let report = ran
        .says("time: roughly")
        .says("memory: about 1.5 GB")
        .says("disk: about")
        .says("2 questions can show")
        .json();
    let (f16, q4) = (
        sandbox.read("study/smollm2-135m-F16.jsonl"),
        sandbox.read("study/smollm2-135m-Q4_0.jsonl"),
    );
    sandbox.write("plain.toml", "[engine]\nown_kernel = false");
    sandbox.run("eval quiz.csv -k 3 -n 4 --temp 1 --limit 2 --config plain.toml -m smollm2-135m:Q4_0 --out alone.jsonl")
        .ok();
    for field in ["answer", "samples", "scores"] {
        assert_eq!(
            column(&results(&q4), field),
            column(&results(&sandbox.read("alone.jsonl")), field)
        );
    }
    assert_eq!(
        report,
        sandbox
            .run("report study/*.jsonl --against study/smollm2-135m-F16.jsonl -f json")
            .ok()
            .json()
    );

    let file = sandbox.run("models path smollm2-135m:Q4_0").ok().stdout;
    assert_eq!(
        report["comparisons"][0]["file_bytes"],
        std::fs::metadata(file.trim()).unwrap().len()
    );
    assert_near(&report["reference"]["bits_per_weight"], 16.0, 0.01);
    assert!(
        report["reference"]["peak_memory_bytes"].as_u64()
            > report["reference"]["file_bytes"].as_u64()
    );
    assert_eq!(
        json_lines(&sandbox.read("study/smollm2-135m-F16-seed-1.jsonl"))[0]["identity"]["sampling"]
            ["seed"],
        1
    );

    let (first, drift) =
        (&results(&f16)[0], &json_lines(&sandbox.read("study/smollm2-135m-F16.drift.jsonl"))[1]);
    let text = &first["answer"]["text"];
    let request = json!({"question": first["question"], "answer": text, "samples": [text, text]});
    for layer in [1, 30] {
        let [before, after] = ["F16", "Q4_0"].map(|quant| {
            let score = format!("score - --vectors --layer {layer} -m smollm2-135m:{quant}");
            sandbox.feed(&score, request.to_string()).ok().json()["answer"].take()
        });
        // Tokens read together are summed in another order than those read one by one.
        assert_near(
            &drift["cosines"][layer - 1],
            cosine(&before["vector"], &after["vector"]),
            0.01,
        );
        for (field, answer) in [("reference_logprobs", &before), ("logprobs", &after)] {
            for (found, expected) in
                drift[field].as_array().unwrap().iter().zip_eq(numbers(&answer["logprobs"]))
            {
                assert_near(found, expected, 0.15);
            }
        }
    }
}

#[test]
fn it_resumes_and_extends_and_refuses_other_settings() {
    let sandbox = sandbox();
    let compare = format!("{COMPARE} -m tiny --quants F16,Q8_0");
    sandbox.run(&format!("{compare} --dry-run")).ok().says("precision:");
    assert!(!sandbox.path("study").exists() && sandbox.files_in("home").is_empty());

    sandbox.run(&format!("{compare} --limit 2")).ok();
    let begun = sandbox.read("study/tiny-Q8_0.jsonl");
    sandbox.write("study/tiny-Q8_0.jsonl", &begun[..begun.len() - 40]);
    let report = sandbox.run(&compare).ok().says("1 done, 2 to go").json();
    assert_eq!(results(&sandbox.read("study/tiny-Q8_0.jsonl"))[..2], results(&begun));
    assert_eq!(report["comparisons"][0]["paired"], 3);
    assert_eq!(report["comparisons"][0]["drift"]["questions"], 3);

    let again = sandbox.run(&compare).ok();
    assert!(!again.stderr.contains("Replaying") && again.json() == report);
    sandbox.run(&format!("{compare} --top-k 3")).exits(1).says("top_k was 5 and is now 3");
    let held = std::fs::File::open(sandbox.path("study/tiny-Q8_0.jsonl")).unwrap();
    held.lock().unwrap();
    sandbox.run(&compare).exits(1).says("another process");
}

#[test]
fn a_file_with_enough_answers_gets_a_calibration_that_holds_for_it_alone() {
    let sandbox = sandbox();
    let (mut quiz, mut labels) = ("id,question,answer\n".to_owned(), "id,correct\n".to_owned());
    for number in 0..50 {
        quiz += &format!("q{number},What is {number}?,any\n");
        labels += &format!("q{number},{}\n", number % 2 == 0);
    }
    sandbox.write("quiz.csv", quiz);
    sandbox.write("labels.csv", labels);
    Tiny::saying(&["Oslo"]).save(&sandbox.path("tiny"));
    sandbox.write("study/tiny-F16.calibration.toml", "my notes");
    let ran = sandbox.run(&format!("{COMPARE} -m tiny --quants F16,Q8_0 --labels labels.csv")).ok();
    let report = ran.says("as cleanse last wrote it, so it is left alone").json();
    assert!(
        report["reference"]["calibration"].is_null()
            && sandbox.read("study/tiny-F16.calibration.toml") == "my notes"
    );
    let file = report["comparisons"][0]["calibration"]["file"].as_str().unwrap();
    let ask = |flags: &str| {
        let ask = format!("ask Why? --json -k 3 -n 4 --temp 1 --calibration {file} {flags}");
        sandbox.run(&ask).ok().json()["probability"].take()
    };
    assert_near(&ask("-m tiny:Q8_0"), 0.5, 0.01);
    assert!(ask("-m tiny:F16").is_null() && ask("-m tiny:Q8_0 --cache-type-k q8_0").is_null());
}

#[test]
fn a_judgement_in_an_earlier_runs_log_is_not_asked_for_again() {
    let sandbox = sandbox();
    let compare = format!("{COMPARE} -m tiny -m tiny --limit 1");
    sandbox.run(&compare).ok();
    let mut lines = json_lines(&sandbox.read("study/tiny-F16.jsonl"));
    lines[1]["evidence"]["entailments"][0]["probability"] = 0.125.into();
    sandbox.write("study/tiny-F16.jsonl", lines.iter().map(Value::to_string).join("\n"));
    std::fs::remove_file(sandbox.path("study/tiny-F16-2.jsonl")).unwrap();
    sandbox.run(&compare).ok();
    assert_eq!(
        results(&sandbox.read("study/tiny-F16-2.jsonl"))[0]["evidence"],
        lines[1]["evidence"]
    );
}

#[test]
fn a_quantized_file_is_quantized_again_with_a_warning_but_never_upwards() {
    let sandbox = sandbox();
    sandbox.run_shell("cp \"$(cleanse models pull tiny:Q8_0)\" mine.gguf").ok();
    sandbox
        .run(&format!("{COMPARE} -m mine.gguf --quants F16,Q4_0"))
        .exits(2)
        .says("F16 cannot be made from mine.gguf (Q8_0)");
    assert!(!sandbox.path("study").exists());

    let ran = sandbox.run(&format!("{COMPARE} -m mine.gguf --quants Q8_0,Q4_0 --limit 1")).ok();
    assert!(!ran.stderr.contains("more than quantization"), "{}", ran.stderr);
    let report = ran.says("already quantized").json();
    assert_eq!(
        [&report["reference"]["model"], &report["comparisons"][0]["model"]],
        ["mine.gguf", "mine.gguf:Q4_0"]
    );
    assert!(report["runs"][1]["notes"].to_string().contains("already quantized mine.gguf (Q8_0)"));
}

#[test]
fn models_that_differ_in_more_than_quantization_bring_a_warning_and_other_tokens_no_drift() {
    let sandbox = sandbox();
    let mut tuned = Tiny::random(SPOKEN_TOKENS);
    tuned.row("model.norm", 0)[0] = 2.0;
    tuned.save(&sandbox.path("tuned"));
    Tiny::saying(&["Oslo"]).save(&sandbox.path("other"));
    let ran = sandbox.run(&format!("{COMPARE} -m tiny -m tuned -m other --limit 1")).ok();
    let report = ran
        .says("tuned:F16 differs from tiny:F16 in more than quantization: trained weights")
        .says(
            "other:F16 differs from tiny:F16 in more than quantization: parameter count, tokenizer",
        )
        .json();
    // Only the final norm differs, and it comes after every layer.
    assert_near(&report["comparisons"][0]["drift"]["cosine_by_layer"][1], 1.0, 1e-9);
    assert!(report["comparisons"][0]["drift"]["absolute_logprob_change"].as_f64() > Some(0.0));
    assert!(report["comparisons"][1]["drift"].is_null());
    assert!(report["comparisons"][1]["drift_reason"].to_string().contains("tokenizers differ"));
}

#[test]
fn a_reference_that_says_nothing_has_no_drift_and_the_report_says_why() {
    let sandbox = sandbox();
    Tiny::saying(&[]).save(&sandbox.path("mute"));
    let report = sandbox.run(&format!("{COMPARE} -m mute --quants F16,Q8_0 --limit 1")).ok().json();
    assert!(report["comparisons"][0]["drift_reason"].to_string().contains("gave no answer"));
}

#[test]
fn several_quantizations_come_from_one_download() {
    let hub = Hub::serving(Tiny::random(300).files(), &[]);
    let sandbox = sandbox().with("HF_ENDPOINT", hub.url());
    sandbox.run(&format!("{COMPARE} -m hf.co/owner/repo --quants Q8_0,Q4_0 --limit 1")).ok();
    let weights =
        hub.requests().into_iter().filter(|request| request.path.ends_with(".safetensors"));
    assert_eq!(weights.count(), 2, "one for each shard");
    assert_eq!(
        sandbox
            .files_in("home")
            .into_iter()
            .filter(|name| name.contains('.'))
            .sorted()
            .collect_vec(),
        ["Q4_0.gguf", "Q8_0.gguf"]
    );
}

#[test]
fn a_models_name_is_enough() {
    let sandbox = sandbox();
    let ran = sandbox
        .run("compare -m tiny --limit 2")
        .ok()
        .says("Comparing tiny:Q8_0, tiny:Q4_K_M, tiny:Q3_K_M with tiny:F16");
    let words = ran.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        words.contains("tokens of the built-in text")
            && words.contains("Q4_K_M is sure and wrong in"),
        "{words}"
    );
    let header = &json_lines(&sandbox.read("cleanse-comparison/tiny-Q8_0.jsonl"))[0];
    assert_eq!(header["arithmetic"]["own_kernel"], false);
}

#[test]
fn wrong_usage_is_refused_before_any_work() {
    let sandbox = sandbox();
    for (flags, message) in [
        ("-m tiny --quants F16", "two models or more"),
        ("-m tiny --quants F16,Q4_KM", "did you mean Q4_K_M?"),
        ("-m tiny -m tiny --quants F16,Q8_0", "one model"),
        ("-m tiny --quants F16,Q8_0 --margin 3", "from 0 to 1"),
    ] {
        sandbox.run(&format!("{COMPARE} {flags}")).exits(2).says(message);
    }
    sandbox
        .run("compare quiz.csv -m tiny --quants F16,Q8_0 --out quiz.csv")
        .exits(1)
        .says("left alone");
    assert_eq!((sandbox.read("quiz.csv").as_str(), sandbox.files_in("home").len()), (QUESTIONS, 0));
}
