//! The KV cells of a prompt's instructions, kept on disk between processes.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::Desk;
use crate::support::gguf::Gguf;
use crate::support::tiny::Tiny;

const ASK: &str = "ask Why -m model.gguf --json --vectors -k 4 -n 6 --temp 1";

fn samples(desk: &Desk, flags: &str) -> Value {
    desk.run(&format!("{ASK} {flags}")).ok().json()["samples"].take()
}

fn kept(desk: &Desk) -> Vec<PathBuf> {
    let entries = fs::read_dir(desk.path("home/instructions")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn kept_cells_are_used_and_change_no_bit() {
    for architecture in ["llama", "qwen3", "gemma3"] {
        let desk = Desk::with_random_model(architecture, 2);
        let fresh = samples(&desk, "");
        assert!(samples(&desk, "") == fresh, "{architecture}");
        // Gemma's window here is shorter than the instructions.
        assert_eq!(kept(&desk).len(), usize::from(architecture != "gemma3"), "{architecture}");
        for file in kept(&desk) {
            let mut bytes = fs::read(&file).unwrap();
            let end = bytes.len() - 4;
            bytes[end - 16..end].fill(0);
            let checksum = crc32fast::hash(&bytes[..end]);
            bytes[end..].copy_from_slice(&checksum.to_le_bytes());
            fs::write(&file, bytes).unwrap();
            assert!(samples(&desk, "") != fresh, "{architecture} did not use the file");
        }
    }
}

#[test]
fn a_damaged_file_is_made_again_and_a_blocked_folder_does_no_harm() {
    let desk = Desk::with_random_model("llama", 2);
    let fresh = samples(&desk, "");
    let file = kept(&desk).remove(0);
    let whole = fs::read(&file).unwrap();
    let mut zeroed = whole.clone();
    zeroed[whole.len() / 2..whole.len() - 4].fill(0);
    // The last is no state at all, under its true checksum.
    for damaged in [&zeroed[..], &whole[..whole.len() / 2], &[], &[0; 4]] {
        fs::write(&file, damaged).unwrap();
        assert!(samples(&desk, "") == fresh);
        assert!(fs::read(&file).unwrap() == whole);
    }
    fs::remove_dir_all(desk.path("home/instructions")).unwrap();
    desk.write("home/instructions", "a file in the folder's place");
    assert!(samples(&desk, "") == fresh);
}

#[test]
fn a_model_that_is_replaced_does_not_get_the_old_ones_cells() {
    let desk = Desk::with_random_model("llama", 2);
    samples(&desk, "");
    desk.write("model.gguf", Gguf::random("qwen3", 2).bytes());
    assert!(samples(&desk, "") == samples(&Desk::with_random_model("qwen3", 2), ""));
    assert_eq!(kept(&desk).len(), 2);
}

#[test]
fn a_passage_at_the_start_of_the_prompt_is_not_kept() {
    let desk = Desk::with_random_model("llama", 2);
    samples(&desk, &format!("--prompt paper --context {}", "private,".repeat(8)));
    assert_eq!(kept(&desk), [] as [PathBuf; 0]);
}

#[test]
fn removing_a_model_removes_its_kept_cells_and_no_others() {
    let desk = Desk::with_random_model("llama", 2);
    samples(&desk, "");
    let others = kept(&desk);
    Tiny::saying(&["Oslo"]).save(&desk.path("tiny"));
    for quant in ["F16", "Q8_0", "Q4_0"] {
        desk.run(&format!("ask Why -m ./tiny:{quant}")).ok();
    }
    assert_eq!(kept(&desk).len(), 4);
    desk.run("models remove ./tiny:Q4_0").ok();
    assert_eq!(kept(&desk).len(), 3);
    desk.run("models remove ./tiny").ok();
    assert_eq!(kept(&desk), others);
}
