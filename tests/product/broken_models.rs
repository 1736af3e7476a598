//! Model files that are not what they seem. Each gives an error that says which, and no abort.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::outline::Outline;
use crate::support::tiny::Tiny;

fn sandbox_and_gguf() -> (Sandbox, Vec<u8>) {
    let sandbox = Sandbox::for_own_models();
    Tiny::saying(&["Oslo", " town"]).save(&sandbox.path("tiny"));
    let gguf = std::fs::read(sandbox.run("models pull ./tiny").ok().stdout.trim()).unwrap();
    (sandbox, gguf)
}

fn replaced(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
    [&bytes[..at], new, &bytes[at + old.len()..]].concat()
}

#[test]
fn each_kind_of_bad_file_is_named() {
    let (sandbox, good) = sandbox_and_gguf();
    for (bytes, message) in [
        (good[..good.len() - 1000].to_vec(), "is cut off: it has"),
        (good[..300].to_vec(), "cut off or damaged in its header"),
        (b"\n<!DOCTYPE html><html>".to_vec(), "an HTML page"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n".to_vec(),
            "a Git LFS pointer",
        ),
        (Vec::new(), "is empty"),
        (Outline::of("bert").bytes(), "an encoder-only model"),
        (Outline::of("gemma-embedding").bytes(), "an encoder-only model"),
        (Outline::of("llama-embed").bytes(), "an encoder-only model"),
        (Outline::of("t5encoder").bytes(), "an encoder-only model"),
        // This one is a decoder, so it gets as far as llama.cpp.
        (Outline::of("pangu-embedded").bytes(), "key not found in model"),
        (Outline::of("no-such-architecture").bytes(), "unknown model architecture"),
        (replaced(&good, b"[PAD298]", b"[PAD299]"), "holds a token twice"),
        (replaced(&good, b"blk.1.ffn_up", b"blk.1.ffn_no"), "blk.1.ffn_up"),
    ] {
        sandbox.write("model.gguf", bytes);
        sandbox.run("ask Why -m model.gguf").exits(1).says("model.gguf").says(message);
    }
}

#[test]
fn a_gguf_with_no_extension_loads_as_it_is_and_is_never_removed() {
    let (sandbox, good) = sandbox_and_gguf();
    sandbox.write("sha256-0123", good);
    sandbox.run("ask Why -m sha256-0123").ok().prints("Oslo town");
    sandbox.run("models remove ./sha256-0123").exits(2).says("your own file");
    assert!(sandbox.path("sha256-0123").exists());
}

#[test]
fn labels_may_come_in_any_order_and_case_but_entailment_must_be_one() {
    let sandbox = Sandbox::new();
    let original = sandbox.run("models pull nli-deberta-v3-small").ok().stdout;
    sandbox.run_shell(&format!("cp -R '{}' nli", original.trim())).ok();
    let score_with = |labels: [&str; 3]| {
        let mut config: serde_json::Value =
            serde_json::from_str(&sandbox.read("nli/config.json")).unwrap();
        config["id2label"] = json!({"2": labels[2], "1": labels[1], "0": labels[0]});
        sandbox.write("nli/config.json", config.to_string());
        let line =
            json!({"question": "Capital of Norway?", "samples": ["Oslo", "It is Oslo", "Bergen"]});
        sandbox.feed("score - --nli ./nli", line.to_string())
    };
    let clusters = |labels| {
        crate::support::column(
            score_with(labels).ok().json()["samples"].as_array().unwrap(),
            "cluster",
        )
    };
    assert_eq!(clusters(["CONTRADICTION", "ENTAILMENT", "NEUTRAL"]), json!([0, 0, 1]));
    // The contradiction logit now counts as entailment, which shows that the order is read.
    assert_eq!(clusters(["Entailment", "Contradiction", "Neutral"]), json!([0, 1, 0]));
    score_with(["LABEL_0", "LABEL_1", "LABEL_2"]).exits(1).says("no label is \"entailment\"");
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_memory_says_so_and_advises_no_download() {
    let sandbox = Sandbox::new();
    sandbox.write("reply.txt", "It rains.");
    for command in ["ask Why", "check reply.txt --context Dry."] {
        sandbox.run(command).ok();
        let ran = sandbox.run_shell(&format!("ulimit -v 600000; exec cleanse {command}"));
        let ran = ran.exits(1).says("out of memory");
        assert!(!ran.stderr.contains("again"), "{}", ran.stderr);
    }
}
