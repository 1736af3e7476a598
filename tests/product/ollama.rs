//! Ollama's layouts, and files that llama.cpp cannot load or loads with something missing.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::gguf::Gguf;
use crate::support::hub::sha256;
use crate::support::outline::Outline;

const TURNS: &str = "{{ range .Messages }}<{{ .Role }}>{{ .Content }}{{ end }}";

fn sandbox() -> Sandbox {
    Sandbox::homeless().with("OLLAMA_MODELS", "store")
}

/// Stores these bytes, and gives their digest.
fn blob(sandbox: &Sandbox, bytes: &[u8]) -> String {
    sandbox.write(&format!("store/blobs/sha256-{}", sha256(bytes)), bytes);
    format!("sha256:{}", sha256(bytes))
}

fn manifest(sandbox: &Sandbox, weights: &[u8], template: &str, config: Value) -> String {
    let layer = |kind: &str, bytes: &[u8]| {
        let kind = format!("application/vnd.ollama.image.{kind}");
        json!({"mediaType": kind, "digest": blob(sandbox, bytes)})
    };
    let layers = [layer("model", weights), layer("template", template.as_bytes())];
    json!({"config": {"digest": blob(sandbox, config.to_string().as_bytes())}, "layers": layers})
        .to_string()
}

fn put(sandbox: &Sandbox, name: &str, weights: &[u8], template: &str, config: Value) {
    let place = format!("store/manifests/registry.ollama.ai/library/{name}/latest");
    sandbox.write(&place, manifest(sandbox, weights, template, config));
}

fn problem_of(sandbox: &Sandbox, name: &str) -> Value {
    let listed = sandbox.run("models list --json").ok().lines();
    listed.into_iter().find(|model| model["name"] == name).unwrap()["problem"].take()
}

#[test]
fn a_file_in_ollamas_own_format_is_marked_and_its_error_names_one_to_take() {
    let sandbox = sandbox();
    let with = |architecture, tensor| Outline::of(architecture).with_tensor(tensor, 2);
    let gemma_3n = with("gemma3n", "token_embd.weight");
    for (file, replacement) in [
        (Outline::of("gptoss"), "ggml-org/gpt-oss-20b-GGUF:MXFP4"),
        (Outline::of("gemma3"), "ggml-org/gemma-3-4b-it-GGUF"),
        (gemma_3n.with_tensor("per_layer_token_embd.weight", 1), "unsloth/gemma-3n"),
        (Outline::of("gemma4").with_text("tokenizer.ggml.model", "llama"), "unsloth/gemma-4"),
        (with("mistral3", "v.patch_conv.weight"), "mistralai/Ministral-3"),
        (with("qwen35moe", "blk.0.ssm_dt"), "unsloth/Qwen3.5"),
        (with("lfm2", "output_norm.weight"), "LiquidAI/LFM2"),
        (with("llama", "mm.0.weight"), "OWNER/REPO"),
    ] {
        put(&sandbox, "own", &file.bytes(), TURNS, json!({}));
        let advice = format!("hf.co/{replacement}");
        assert!(problem_of(&sandbox, "ollama:own:latest").as_str().unwrap().contains(&advice));
        sandbox.run("ask Why -m ollama:own").exits(1).says("Ollama's own format").says(&advice);
    }
    sandbox.run("models pull ollama:own:latest:Q4_0").exits(1).says("Ollama's own format");
    sandbox.run("models list").ok().prints("cannot be loaded").prints("hf.co/OWNER/REPO");

    put(
        &sandbox,
        "own",
        b"GGUF of a kind that ggml cannot read",
        TURNS,
        json!({"model_family": "gptoss"}),
    );
    sandbox.run("ask Why -m ollama:own").exits(1).says("ggml-org/gpt-oss-20b-GGUF");
}

#[test]
fn llama_cpps_own_files_of_those_architectures_are_not_marked() {
    let sandbox = sandbox();
    let gemma_3n = Outline::of("gemma3n").with_tensor("token_embd.weight", 2);
    for file in [
        Outline::of("gpt-oss"),
        Outline::of("gemma3").with_float("gemma3.attention.layer_norm_rms_epsilon", 1e-6),
        gemma_3n.with_tensor("per_layer_token_embd.weight", 2),
        Outline::of("gemma4").with_text("tokenizer.ggml.model", "gemma4"),
        Outline::of("qwen35").with_tensor("blk.0.ssm_dt.bias", 1),
        Outline::of("lfm2").with_tensor("token_embd_norm.weight", 1),
    ] {
        put(&sandbox, "stock", &file.bytes(), TURNS, json!({}));
        assert_eq!(problem_of(&sandbox, "ollama:stock:latest"), Value::Null);
    }
    put(&sandbox, "vectors", &Outline::of("nomic-bert").bytes(), "", json!({}));
    let problem = problem_of(&sandbox, "ollama:vectors:latest");
    assert!(problem.as_str().unwrap().starts_with("ollama:vectors:latest is an encoder-only"));
}

#[test]
fn the_newer_layout_wins_and_of_a_list_the_build_for_llama_cpp() {
    let sandbox = sandbox();
    let stored =
        |weights: &[u8]| blob(&sandbox, manifest(&sandbox, weights, "", json!({})).as_bytes());
    let list = json!({"manifests": [
        {"runner": "mlx", "digest": format!("sha256:{}", "0".repeat(64))},
        {"runner": "ggml", "digest": stored(b"for Ollama")},
        {"runner": "llamacpp", "digest": stored(b"for llama.cpp")},
    ]});
    let link = |place: &str, digest: String| {
        let folder = sandbox.path(&format!("store/manifests-v2/{place}"));
        std::fs::create_dir_all(&folder).unwrap();
        let target = format!("../../../../blobs/{}", digest.replace(':', "-"));
        std::os::unix::fs::symlink(target, folder.join("latest")).unwrap();
    };
    link("ollama.com/library/both", blob(&sandbox, list.to_string().as_bytes()));
    link("example.org%3A5000/team/new", stored(b"new"));
    link("ollama.com/library/old", "sha256:gone".into());
    put(&sandbox, "both", b"older", "", json!({}));
    put(&sandbox, "old", b"old", "", json!({}));
    for (name, weights) in
        [("both", "for llama.cpp"), ("example.org:5000/team/new", "new"), ("old", "old")]
    {
        assert_eq!(
            sandbox.read(sandbox.run(&format!("models path ollama:{name}")).ok().stdout.trim()),
            weights
        );
    }
}

#[test]
fn a_chat_model_without_its_template_or_its_pre_tokenizer_brings_a_warning() {
    let sandbox = sandbox();
    let warnings = |file: Outline, template: &str, config: Value| {
        put(&sandbox, "mine", &file.bytes(), template, config);
        let said = sandbox.run("models pull ollama:mine").ok().stderr;
        ["no_chat_template", "no_pre_tokenizer"].map(|code| said.contains(code))
    };
    let llama = || Outline::of("llama");
    let alone = |file| warnings(file, "{{ .Prompt }}", json!({}));
    assert_eq!(warnings(llama(), TURNS, json!({})), [true, false]);
    assert_eq!(warnings(llama(), "{{ .Prompt }}", json!({"renderer": "qwen"})), [true, false]);
    assert_eq!(alone(llama().with_text("general.name", "my_model-instruct-v1")), [true, false]);
    assert_eq!(alone(llama().with_end_token("<|im_end|>")), [true, false]);
    assert_eq!(
        alone(llama().with_text("general.name", "Granite").with_end_token("</s>")),
        [false; 2]
    );
    let whole = llama().with_text("tokenizer.chat_template", "{{ messages }}");
    assert_eq!(warnings(whole, TURNS, json!({})), [false; 2]);

    let bpe = || llama().with_text("tokenizer.ggml.model", "gpt2");
    let split_as = |name| bpe().with_text("tokenizer.ggml.pre", name);
    assert_eq!(alone(bpe()), [false, true]);
    assert_eq!(alone(split_as("default").with_end_token("<|start_header_id|>")), [false, true]);
    assert_eq!(alone(split_as("llama-bpe").with_end_token("<|start_header_id|>")), [false; 2]);

    sandbox.configure("prompt = 'paper'");
    assert_eq!(warnings(llama(), TURNS, json!({})), [false; 2]);
}

#[test]
fn the_warning_stands_in_an_answer_and_in_a_log() {
    let sandbox = Sandbox::for_own_models().with("OLLAMA_MODELS", "store");
    put(&sandbox, "mine", &Gguf::random("llama", 2).bytes(), TURNS, json!({}));
    sandbox.run("ask Why -m ollama:mine -k 2 -n 3").ok().says("holds no chat template");
    sandbox.write("q.csv", "question,answer\nWhere?,Oslo\n");
    sandbox.run("eval q.csv -m ollama:mine -k 2 -n 3 --out run.jsonl").ok();
    assert!(sandbox.read("run.jsonl").contains(r#""code":"no_chat_template""#));
}

#[test]
fn a_model_with_an_adapter_is_refused_and_not_taken_for_its_base() {
    let sandbox = sandbox();
    let mut tuned: Value =
        serde_json::from_str(&manifest(&sandbox, &Outline::of("llama").bytes(), TURNS, json!({})))
            .unwrap();
    let adapter = json!({"mediaType": "application/vnd.ollama.image.adapter", "digest": blob(&sandbox, b"GGUF")});
    tuned["layers"].as_array_mut().unwrap().push(adapter);
    sandbox.write("store/manifests/registry.ollama.ai/library/tuned/latest", tuned.to_string());
    assert!(
        problem_of(&sandbox, "ollama:tuned:latest").as_str().unwrap().contains("has an adapter")
    );
    for command in ["ask Why -m ollama:tuned", "models pull ollama:tuned:latest:Q4_0"] {
        sandbox.run(command).exits(1).says("ollama:tuned:latest has an adapter");
    }
}
