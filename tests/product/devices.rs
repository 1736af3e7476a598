//! Where the models compute, and `doctor --check`.

use serde_json::{Value, json};

use crate::support::gguf::Gguf;
use crate::support::{Sandbox, column, cosine};

#[test]
fn the_check_compares_and_gives_both_speeds() {
    let checked =
        Sandbox::new().run("doctor --check --gpu-layers 0").ok().prints("no GPU is in use");
    assert_eq!(checked.stdout.matches("s a question on").count(), 2);
    checked.prints("faster arithmetic").prints("must reach 0.999").prints("the same for 12 of 12");
}

#[test]
fn the_output_names_the_devices() {
    let (sandbox, ask) = (Sandbox::new(), "ask Why -k 2 --gpu-layers 0");
    let devices = sandbox.run(&format!("{ask} --json")).ok().json()["devices"].take();
    assert!(devices["llm"].as_str().unwrap().ends_with("(CPU)"), "{devices}");
    assert_eq!(devices["nli"], "CPU");
    sandbox.run(&format!("{ask} --explain")).ok().prints("entailment on CPU");
}

#[test]
fn a_device_that_is_asked_for_and_missing_is_an_error() {
    let missing = if cfg!(target_os = "macos") { "cuda" } else { "coreml" };
    let sandbox = Sandbox::with_random_model("llama", 2);
    let ran = sandbox.run(&format!("ask Why --nli-device {missing} -m model.gguf"));
    ran.exits(1).says("the entailment model cannot use").says("--nli-device cpu");
}

#[test]
fn the_kernels_types_give_llama_cpps_vectors_on_any_number_of_threads() {
    let sandbox = Sandbox::for_own_models();
    sandbox.write("model.gguf", Gguf::of_width("llama", 2, 256).bytes());
    sandbox.write("plain.toml", "[engine]\nown_kernel = false");
    let samples = ["red", "reed", "green", "grey", "blue"];
    // A byte is a token here, so the last prompt is in the range of the kernel's attention.
    for (quant, words) in
        [("Q4_K_M", 20), ("Q5_K_M", 20), ("Q4_0", 20), ("Q8_0", 20), ("Q8_0", 150)]
    {
        let line = json!({"context": "far,".repeat(words), "question": "Why?", "samples": samples});
        let vectors = |flags: &str| -> Value {
            let score = format!("score - -m model.gguf:{quant} --prompt paper --vectors {flags}");
            let found =
                sandbox.feed(&format!("{score} --gpu-layers 0"), line.to_string()).ok().json();
            column(found["samples"].as_array().unwrap(), "vector")
        };
        let (own, plain) = (vectors(""), vectors("--config plain.toml"));
        for sample in 0..samples.len() {
            let similarity = cosine(&own[sample], &plain[sample]);
            assert!(similarity > 0.99, "{quant}: {similarity}");
        }
        assert!(vectors("-t 3") == own, "{quant}, {words} words");
        #[cfg(target_arch = "x86_64")]
        assert!(own != plain || sandbox.run("doctor").stdout.contains("AMX"));
    }
}
