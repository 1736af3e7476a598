//! `compare --text`, importance matrices and KV caches, beside llama.cpp's own programs.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::hub::Hub;
use crate::support::tiny::Tiny;
use crate::support::{Sandbox, column, json_lines, tool};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const COMPARE: &str = "compare --text text.txt --out study -m tiny";

/// The sandbox has a tiny checkpoint whose tokens are bytes, and two texts of a few windows.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::for_own_models();
    Tiny::random(259).save(&sandbox.path("tiny"));
    let licence = std::fs::read_to_string(format!("{ROOT}/LICENSE")).unwrap();
    sandbox.write(
        "text.txt",
        (0..4)
            .map(|turn| licence.split_whitespace().skip(turn).step_by(turn + 1).join(" "))
            .join("\n"),
    );
    sandbox.write(
        "other.txt",
        (0..90).map(|day| format!("On day {day} the ferry was late.")).join(" "),
    );
    sandbox
}

fn path_of(sandbox: &Sandbox, model: &str) -> String {
    sandbox.run(&format!("models pull {model}")).ok().stdout.trim().to_owned()
}

/// The share of their last 20,000 bytes, which are weights, that two files have in common.
fn likeness(sandbox: &Sandbox, files: [&str; 2]) -> f64 {
    let [a, b] = files.map(|file| std::fs::read(sandbox.path(file)).unwrap());
    a.iter().rev().zip(b.iter().rev()).take(20_000).filter(|(a, b)| a == b).count() as f64
        / 20_000.0
}

#[test]
fn the_figures_are_those_of_llama_perplexity() {
    let Some(perplexity) = tool("llama-perplexity") else { return };
    let sandbox = sandbox();
    let report = sandbox.run(&format!("{COMPARE} --quants F16,Q4_0 -f json")).ok().json();
    let found = &report["comparisons"][0]["divergence"];
    let run = |quant: &str, flags: &str| {
        let model = path_of(&sandbox, &format!("tiny:{quant}"));
        let line = format!(
            "{perplexity:?} -m {model:?} -f text.txt -t 1 --kl-divergence-base logits {flags} 2>&1"
        );
        sandbox.run_shell(&line).ok().stdout
    };
    run("F16", "");
    // On a busy machine, llama-perplexity may exit before its logging thread has printed all.
    let mut tries = (0..10).map(|_| run("Q4_0", "--kl-divergence"));
    let printed = tries.find(|printed| printed.contains("Same top p:")).expect("a whole report");
    for (field, label, scale) in [
        ("kl_mean", "Mean    KLD:", 1.0),
        ("kl_p99", "99.0%   KLD:", 1.0),
        ("same_top", "Same top p:", 0.01),
        ("perplexity_ratio", "Mean PPL(Q)/PPL(base)         :", 1.0),
    ] {
        let after = printed.rsplit_once(label).expect(&printed).1;
        let expected = scale * after.split_whitespace().next().unwrap().parse::<f64>().unwrap();
        let (value, interval) =
            (found[field].as_f64().unwrap(), &found[format!("{field}_interval")]);
        assert!((value / expected - 1.0).abs() < 0.02, "{field} is {value}, not {expected}");
        assert!(
            interval[0].as_f64() < Some(value) && Some(value) < interval[1].as_f64(),
            "{interval}"
        );
    }
}

#[test]
fn a_text_alone_gives_a_recommendation_in_one_screen_and_is_read_once() {
    let sandbox = sandbox();
    let compare =
        |flags: &str| sandbox.run(&format!("{COMPARE} --quants F16,BF16,Q8_0,Q4_0 {flags}")).ok();
    let printed = compare("--max-kl 0.001").says("Reading the text with tiny:Q4_0").stdout;
    assert!(
        printed.starts_with("Take Q8_0 (") && printed.contains("Q4_0 diverges by "),
        "{printed}"
    );
    assert!(printed.lines().count() < 12 && printed.contains("Q8_0 <"), "{printed}");
    assert!(sandbox.read("study/report.html").contains("Perplexity ratio"));
    assert_eq!(sandbox.files_in("study").len(), 2);

    let again = compare("--details").prints("99th percentile");
    assert!(!again.stderr.contains("Reading"), "{}", again.stderr);
    let taken = |flags: &str| compare(&format!("-f json {flags}")).json()["recommendation"].take();
    assert_eq!(taken("--max-kl 5")["model"], "tiny:Q4_0");
    assert_eq!(taken("--max-kl 0")["model"], "tiny:F16");
    let smallest = std::fs::metadata(path_of(&sandbox, "tiny:Q4_0")).unwrap().len();
    let within = taken(&format!("--max-kl 0 --max-size {smallest}B"));
    assert!(
        within["model"] == "tiny:Q4_0"
            && within["reason"].to_string().contains("expect worse answers")
    );
    assert_eq!(taken("--max-size 1kB")["model"], Value::Null);

    for (format, start) in
        [("csv", "run,model,file_bytes,"), ("markdown", "Take "), ("latex", "Take ")]
    {
        assert!(compare(&format!("-f {format}")).stdout.starts_with(start), "{format}");
    }
    sandbox.write("text.txt", sandbox.read("other.txt"));
    compare("").says("Reading the text with tiny:F16");
}

#[test]
fn with_questions_too_both_are_measured_and_each_cache_type_is_a_run_of_its_own() {
    let sandbox = sandbox();
    sandbox
        .write("quiz.csv", "question,answer\nWho wrote Hamlet?,Shakespeare\nName a colour.,red\n");
    let flags = "quiz.csv -k 2 -n 4 --quants F16,Q8_0 --cache-types f16,Q4_0 -f json";
    let ran = sandbox.run(&format!("{COMPARE} {flags}")).ok();
    assert!(!ran.stderr.contains("more than quantization"), "{}", ran.stderr);
    let report = ran.json();
    let all = report["comparisons"].as_array().unwrap();
    assert_eq!(column(all, "label"), json!(["F16 with KV q4_0", "Q8_0", "Q8_0 with KV q4_0"]));
    for (field, material) in [("divergence", "text"), ("answer_divergence", "answers")] {
        let [cache, weights] = [0, 1].map(|at| all[at][field]["kl_mean"].as_f64().unwrap());
        assert!(
            all[0][field]["on"] == material && cache > weights && weights > 0.0,
            "{}",
            all[0][field]
        );
    }
    assert!(
        report["recommendation"]["reason"]
            .to_string()
            .contains("2 questions cannot tell, so divergence")
    );
    let again =
        sandbox.run("report study/*.jsonl --against study/tiny-F16.jsonl -f json").ok().json();
    assert_eq!(again["recommendation"], report["recommendation"]);

    let log = "study/tiny-Q8_0-kv-q4_0.jsonl";
    assert_eq!(json_lines(&sandbox.read(log))[0]["identity"]["cache_type_v"], "q4_0");
    let eval = format!("eval quiz.csv -k 2 -n 4 -m tiny:Q8_0 --out {log} --cache-type-k q4_0");
    sandbox.run(&eval).exits(1).says("the KV cache was q4_0 and is now q4_0/f16");
    sandbox.run(&format!("{eval} --cache-type-v q4_0")).ok();
}

#[test]
fn a_quantized_cache_answers_as_the_usual_one_does_also_after_it_has_grown() {
    let sandbox = Sandbox::new();
    let ask = |flags: &str| {
        sandbox.run(&format!("ask 'What is the capital of France?' --json {flags}")).ok().json()
    };
    let (usual, quantized) =
        (ask("-k 2"), ask("-k 14 -n 24 --temp 5 --cache-type-k q8_0 --cache-type-v q8_0"));
    assert_eq!(usual["answer"]["text"], quantized["answer"]["text"]);
    assert_ne!(usual["answer"]["logprobs"], quantized["answer"]["logprobs"]);
}

#[test]
fn a_matrix_from_a_text_or_from_llama_imatrix_gives_the_file_that_llama_quantize_makes() {
    let (Some(imatrix), Some(quantize)) = (tool("llama-imatrix"), tool("llama-quantize")) else {
        return;
    };
    let sandbox = sandbox();
    let f16 = path_of(&sandbox, "tiny:F16");
    for flags in ["-o matrix.gguf", "-o matrix.dat --output-format dat"] {
        sandbox.run_shell(&format!("{imatrix:?} -m {f16:?} -f other.txt -t 1 {flags}")).ok();
    }
    sandbox
        .run_shell(&format!("{quantize:?} --imatrix matrix.gguf {f16:?} expected.gguf IQ4_NL 1"))
        .ok();
    for source in ["matrix.gguf", "matrix.dat", "other.txt"] {
        let report = sandbox
            .run(&format!("{COMPARE} --quants F16,IQ4_NL --imatrix {source} -f json"))
            .ok()
            .json();
        let made = &report["comparisons"][0];
        assert_eq!(
            (&report["reference"]["model"], &made["label"]),
            (&json!("tiny:F16"), &json!("IQ4_NL"))
        );
        let file = path_of(&sandbox, made["model"].as_str().unwrap());
        assert!(likeness(&sandbox, [&file, "expected.gguf"]) > 0.97, "{source}");
    }
    assert!(likeness(&sandbox, [&path_of(&sandbox, "tiny:IQ4_NL"), "expected.gguf"]) < 0.9);

    sandbox.write("cut.dat", &std::fs::read(sandbox.path("matrix.dat")).unwrap()[..500]);
    sandbox
        .run(&format!("{COMPARE} --quants F16,Q4_0 --imatrix cut.dat"))
        .exits(1)
        .says("is damaged");
    sandbox
        .run(&format!("{COMPARE} --quants F16,Q4_0 --imatrix {f16:?}"))
        .exits(1)
        .says("no importance matrix");
    sandbox.write("other.gguf", crate::support::gguf::Gguf::random("llama", 4).bytes());
    let other =
        "compare --text text.txt --out more -m other.gguf --quants F16,Q4_0 --imatrix matrix.gguf";
    sandbox.run(other).exits(1).says("made for another model");
}

#[test]
fn a_publishers_files_are_compared_as_they_are() {
    let sandbox = sandbox();
    let file = |quant| {
        (
            format!("tiny-{quant}.gguf"),
            std::fs::read(path_of(&sandbox, &format!("tiny:{quant}"))).unwrap(),
        )
    };
    let mut files: std::collections::BTreeMap<_, _> = ["Q8_0", "Q4_0"].map(file).into();
    files.insert("tiny-IQ2_XS.gguf".into(), files["tiny-Q4_0.gguf"].clone());
    let hub = Hub::serving(files, &[]);
    let sandbox = sandbox.with("HF_ENDPOINT", hub.url());
    let compare = "compare --text text.txt --out study -m hf.co/owner/repo --quants Q8_0,IQ2_XS";
    let report = sandbox.run(&format!("{compare} --max-kl 5 -f json")).ok().json();
    assert_eq!(report["recommendation"]["model"], "hf.co/owner/repo:IQ2_XS");
    sandbox.run(&format!("{compare} --imatrix other.txt")).exits(2).says("would change nothing");
}

#[test]
fn what_cannot_be_measured_is_refused_with_its_reason() {
    let sandbox = sandbox();
    sandbox.write("rewrapped.txt", sandbox.read("text.txt").replace(' ', "\r\n"));
    for (flags, saying) in [
        ("--quants F16,IQ2_XS", "cannot be made without an importance matrix"),
        ("--quants F16,Q4_0 --imatrix rewrapped.txt", "rewrapped.txt has much of text.txt"),
        ("--quants F16,Q4_0/q3_0", "no cache type named"),
        ("--quants F16,Q4_0 --max-size 4", "with its unit"),
        ("--quants F16,Q4_0 -f svg", "give DATA"),
    ] {
        sandbox.run(&format!("{COMPARE} {flags}")).exits(2).says(saying);
    }
    assert!(sandbox.files_in("home").is_empty());

    Tiny::saying(&["Oslo"]).save(&sandbox.path("other"));
    let unlike = sandbox.run(&format!("{COMPARE} -m other -f json")).ok().says("tokenizer").json();
    assert_eq!(
        (&unlike["comparisons"][0]["divergence"], &unlike["recommendation"]["model"]),
        (&Value::Null, &json!("tiny:F16"))
    );
    sandbox.write("text.txt", "Too short.");
    sandbox
        .run(&format!("{COMPARE} --quants F16,Q4_0"))
        .exits(1)
        .says("text.txt has 11 tokens, and must have 512");
}
