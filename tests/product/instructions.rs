//! The KV cells of a prompt's instructions, kept on disk between processes.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::Sandbox;
use crate::support::gguf::Gguf;
use crate::support::tiny::Tiny;

const ASK: &str = "ask Why -m model.gguf --json --vectors -k 4 -n 6 --temp 1";

fn samples(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.run(&format!("{ASK} {flags}")).ok().json()["samples"].take()
}

fn kept(sandbox: &Sandbox) -> Vec<PathBuf> {
    let entries = fs::read_dir(sandbox.path("home/instructions")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn kept_cells_are_used_and_change_no_bit() {
    for architecture in ["llama", "qwen3", "gemma3"] {
        let sandbox = Sandbox::with_random_model(architecture, 2);
        let fresh = samples(&sandbox, "");
        assert!(samples(&sandbox, "") == fresh, "{architecture}");
        // Gemma's window here is shorter than the instructions.
        assert_eq!(kept(&sandbox).len(), usize::from(architecture != "gemma3"), "{architecture}");
        for file in kept(&sandbox) {
            let mut bytes = fs::read(&file).unwrap();
            let end = bytes.len() - 4;
            bytes[end - 16..end].fill(0);
            let checksum = crc32fast::hash(&bytes[..end]);
            bytes[end..].copy_from_slice(&checksum.to_le_bytes());
            fs::write(&file, bytes).unwrap();
            assert!(samples(&sandbox, "") != fresh, "{architecture} did not use the file");
        }
    }
}

#[test]
fn a_damaged_file_is_made_again_and_a_blocked_folder_does_no_harm() {
    let sandbox = Sandbox::with_random_model("llama", 2);
    let fresh = samples(&sandbox, "");
    let file = kept(&sandbox).remove(0);
    let whole = fs::read(&file).unwrap();
    let mut zeroed = whole.clone();
    zeroed[whole.len() / 2..whole.len() - 4].fill(0);
    // The last is no state at all, under its true checksum.
    for damaged in [&zeroed[..], &whole[..whole.len() / 2], &[], &[0; 4]] {
        fs::write(&file, damaged).unwrap();
        assert!(samples(&sandbox, "") == fresh);
        assert!(fs::read(&file).unwrap() == whole);
    }
    fs::remove_dir_all(sandbox.path("home/instructions")).unwrap();
    sandbox.write("home/instructions", "a file in the folder's place");
    assert!(samples(&sandbox, "") == fresh);
}

#[test]
fn a_model_that_is_replaced_does_not_get_the_old_ones_cells() {
    let sandbox = Sandbox::with_random_model("llama", 2);
    samples(&sandbox, "");
    sandbox.write("model.gguf", Gguf::random("qwen3", 2).bytes());
    assert!(samples(&sandbox, "") == samples(&Sandbox::with_random_model("qwen3", 2), ""));
    assert_eq!(kept(&sandbox).len(), 2);
}

#[test]
fn a_passage_at_the_start_of_the_prompt_is_not_kept() {
    let sandbox = Sandbox::with_random_model("llama", 2);
    samples(&sandbox, &format!("--prompt paper --context {}", "private,".repeat(8)));
    assert_eq!(kept(&sandbox), [] as [PathBuf; 0]);
}

#[test]
fn removing_a_model_removes_its_kept_cells_and_no_others() {
    let sandbox = Sandbox::with_random_model("llama", 2);
    samples(&sandbox, "");
    let others = kept(&sandbox);
    Tiny::saying(&["Oslo"]).save(&sandbox.path("tiny"));
    for quant in ["F16", "Q8_0", "Q4_0"] {
        sandbox.run(&format!("ask Why -m ./tiny:{quant}")).ok();
    }
    assert_eq!(kept(&sandbox).len(), 4);
    sandbox.run("models remove ./tiny:Q4_0").ok();
    assert_eq!(kept(&sandbox).len(), 3);
    sandbox.run("models remove ./tiny").ok();
    assert_eq!(kept(&sandbox), others);
}
