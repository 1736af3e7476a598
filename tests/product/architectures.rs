//! Decoders other than LLaMA give the right vectors, or are refused by name.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::gguf::Gguf;
use crate::support::llama_server::LlamaServer;
use crate::support::{Sandbox, column, cosine, numbers};

const ASK: &str = "ask -m model.gguf --jsonl --vectors --prompt paper -k 6 --temp 1";

fn request(context: &str, question: &str) -> String {
    format!("{}\n", json!({"context": context, "question": question}))
}

/// The reference uses no callback and no fork. It reads each sample alone, in a model that ends
/// at the middle layer, whose last normalisation changes no direction.
fn assert_vectors_match_each_sample_alone(architecture: &'static str) {
    // Seven answers of 48 tokens outgrow the first context, which has 256 cells.
    assert_vectors_match(architecture, 48, 256);
}

fn assert_vectors_match(architecture: &'static str, max_tokens: usize, reference_cells: usize) {
    let sandbox = Sandbox::with_random_model(architecture, 4);
    sandbox.write("half.gguf", Gguf::random(architecture, 2).bytes());
    let flags = format!("-c {reference_cells} -np 1 --embeddings --pooling last");
    let Some(server) = LlamaServer::start(sandbox.path("half.gguf"), &flags) else { return };
    // The second question goes back to the end of the passage, far past Gemma's window.
    let requests = ["Who_was_there_first?", "Why?"].map(|text| request("A_short_story.", text));
    for found in sandbox.feed(&format!("{ASK} -n {max_tokens}"), requests.concat()).ok().lines() {
        let samples = found["samples"].as_array().unwrap();
        assert!(samples.iter().map(|sample| sample["text"].as_str()).unique().count() > 2);
        for sample in samples {
            let tokens = [&found["prompt_tokens"], &sample["tokens"]].map(numbers).concat();
            let tokens = tokens.into_iter().map(|token| token as u32).collect_vec();
            let alone: Value = server.post("embedding", json!({"content": tokens}));
            let similarity = cosine(&sample["vector"], &alone[0]["embedding"][0]);
            assert!(similarity > 0.9999, "{similarity} for {}", sample["text"]);
        }
    }
}

#[test]
fn qwen_gives_the_vectors_of_each_sample_decoded_alone() {
    assert_vectors_match_each_sample_alone("qwen3");
}

#[test]
fn phi_gives_the_vectors_of_each_sample_decoded_alone() {
    assert_vectors_match_each_sample_alone("phi3");
}

#[test]
fn gemma_with_its_sliding_window_gives_the_vectors_of_each_sample_decoded_alone() {
    assert_vectors_match_each_sample_alone("gemma3");
}

#[test]
fn a_long_question_leaves_phis_short_ones_as_they_are_alone() {
    let sandbox = Sandbox::with_random_model("phi3", 4);
    let (long, short) = (request(&"far,".repeat(200), "Why?"), request("Near.", "Why?"));
    let ask = &format!("{ASK} -n 12");
    let alone = sandbox.feed(ask, &short).ok().json();
    let after = sandbox.feed(ask, long + &short).ok().lines().remove(1);
    let vectors = |found: &Value| column(found["samples"].as_array().unwrap(), "vector");
    assert!(vectors(&after) == vectors(&alone));
}

#[test]
fn phis_answers_that_outgrow_its_short_context_go_on_as_in_a_long_one() {
    assert_vectors_match("phi3", 90, 1024);
}

#[test]
fn mamba_gives_the_vectors_of_each_sample_decoded_alone() {
    assert_vectors_match_each_sample_alone("mamba");
}

#[test]
fn hybrid_models_give_the_vectors_of_each_sample_decoded_alone() {
    ["lfm2", "granitehybrid", "qwen35"]
        .into_iter()
        .for_each(assert_vectors_match_each_sample_alone);
}

/// Its last normalisation mixes the streams, so here the reference is a batch of one.
#[test]
fn gemma_3n_gives_each_sample_its_own_first_stream() {
    let sandbox = Sandbox::with_random_model("gemma3n", 22);
    let line = |samples: &[&str]| format!("{}\n", json!({"question": "Why?", "samples": samples}));
    let samples = ["red", "reed", "green", "blue", "grey"];
    let lines = line(&samples) + &samples.map(|one| line(&[one])).concat();
    let found = sandbox
        .feed("score - -m model.gguf --vectors --prompt paper --layer 3", lines)
        .ok()
        .lines();
    let vector = |line: usize, sample: usize| &found[line]["samples"][sample]["vector"];
    assert!((0..5).all(|index| cosine(vector(0, index), vector(index + 1, 0)) > 0.9999));
    assert!(cosine(vector(0, 0), vector(0, 2)) < 0.99);
}

#[test]
fn diffusion_models_and_encoders_are_refused_by_name() {
    for (architecture, kind) in [
        ("dream", "a diffusion model (dream)"),
        ("gemma-embedding", "an encoder-only model (gemma-embedding)"),
    ] {
        Sandbox::with_random_model(architecture, 4)
            .run("ask Why -m model.gguf")
            .exits(1)
            .says(kind);
    }
}
