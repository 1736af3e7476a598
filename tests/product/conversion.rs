//! Safetensors to GGUF, against programs from outside the project.

use itertools::{Itertools, zip_eq};
use serde_json::{Value, json};

use crate::support::hub::Hub;
use crate::support::llama_server::LlamaServer;
use crate::support::tiny::Tiny;
use crate::support::{Sandbox, assert_near, cosine, json_lines, numbers, tool, wait_until};

#[test]
fn each_architecture_gives_transformers_tokens_vectors_and_probabilities() {
    let sandbox = Sandbox::for_own_models();
    sandbox
        .write("c.toml", "prompt = 'p'\n[prompts.p]\nchat = true\nwithout_passage = '{question}'");
    let cases = json_lines(include_str!("../references/decoders.jsonl"));
    assert_eq!(cases.len(), 6);
    for case in cases {
        let (name, layer) = (case["name"].as_str().unwrap(), &case["layer"]);
        Tiny::described_by(&case).save(&sandbox.path(name));
        let score = format!("score - -m ./{name} --config c.toml --vectors --layer {layer}");
        let found = sandbox.feed(&score, case["line"].to_string()).ok().json();
        let sample = &found["samples"][0];
        assert_eq!(found["prompt_tokens"], case["prompt_tokens"], "{name}");
        assert_eq!(sample["tokens"], case["tokens"], "{name}");
        let cosine = cosine(&sample["vector"], &case["vector"]);
        assert!(cosine >= 0.9995, "{name}: {cosine}");
        for (found, expected) in
            zip_eq(sample["logprobs"].as_array().unwrap(), numbers(&case["logprobs"]))
        {
            assert_near(found, expected, 0.05);
        }
    }
}

#[test]
fn another_build_of_llama_cpp_gives_the_same_prompt_and_greedy_tokens() {
    let sandbox = Sandbox::new();
    let question = "What is the capital of France?";
    sandbox
        .write("c.toml", "prompt = 'p'\n[prompts.p]\nchat = true\nwithout_passage = '{question}'");
    let ours = sandbox
        .run(&format!("ask '{question}' --config c.toml --json --vectors -n 7 -k 2"))
        .ok()
        .json();

    let model = sandbox.run("models path smollm2-135m:F16").ok().stdout;
    let Some(server) = LlamaServer::start(model.trim(), "-c 256") else { return };
    let post = |path, body| server.post(path, body);
    let prompt = &post(
        "apply-template",
        json!({"messages": [{"role": "user", "content": question}]}),
    )["prompt"];
    assert_eq!(
        post("tokenize", json!({"content": prompt, "add_special": true}))["tokens"],
        ours["prompt_tokens"]
    );
    let theirs = post(
        "completion",
        json!({"prompt": prompt, "n_predict": 7, "temperature": 0, "return_tokens": true}),
    );
    assert_eq!(numbers(&theirs["tokens"]).len(), 7);
    assert_eq!(theirs["tokens"], ours["answer"]["tokens"]);
}

#[test]
fn a_mistral_with_the_real_vocabulary_gives_sentencepieces_tokens() {
    let Some(python) = tool("vocabulary/bin/python") else { return };
    let sandbox = Sandbox::for_own_models();
    let mut tiny = Tiny::random(32_000);
    tiny.tokenizer_config["chat_template"] =
        "{{ bos_token }}[INST] {{ messages[-1].content }} [/INST]".into();
    tiny.save(&sandbox.path("mistral"));
    let questions =
        ["What is 12,345 × 6?", "Zürich  or 東京, 🦀 and\ttabs\nlines", "Is </s> or <s> text?"];
    sandbox.write("questions.json", json!(questions).to_string());
    sandbox.write(
        "reference.py",
        "import importlib.util, json, shutil, sentencepiece\n\
         package = importlib.util.find_spec('mistral_common').submodule_search_locations[0]\n\
         model = shutil.copy(f'{package}/data/tokenizer.model.v1', 'mistral/tokenizer.model')\n\
         encode = sentencepiece.SentencePieceProcessor(model).encode\n\
         for question in json.load(open('questions.json')):\n \
         print([[1] + encode(f'[INST] {question} [/INST]'), encode('Oslo, Norway')])",
    );
    let expected = sandbox.run_shell(&format!("{} reference.py", python.display())).ok().lines();

    let line =
        |question| format!("{}\n", json!({"question": question, "samples": ["Oslo, Norway"]}));
    // A question in another language would get an instruction of its own.
    sandbox.write("english.toml", "[languages]\nquestions = 'english'");
    let score = "score - -m ./mistral:Q8_0 --vectors --config english.toml";
    let found = sandbox.feed(score, questions.map(line).concat()).ok().lines();
    let found: Vec<Value> = found
        .iter()
        .map(|one| json!([one["prompt_tokens"], one["samples"][0]["tokens"]]))
        .collect();
    assert_eq!(found, expected);
}

#[test]
fn a_checkpoint_that_would_convert_wrongly_is_refused_before_its_weights_are_fetched() {
    let refuses = |tiny: Tiny, message: &str| {
        let hub = Hub::serving(tiny.files(), &[]);
        let sandbox = Sandbox::homeless().with("HF_ENDPOINT", hub.url());
        tiny.save(&sandbox.path("tiny"));
        for name in ["./tiny", "hf.co/owner/repo"] {
            sandbox
                .run(&format!("models pull {name}"))
                .exits(1)
                .says(message)
                .says("use a GGUF file");
        }
        assert_eq!((hub.weight_requests().len(), sandbox.files_in("home")), (0, vec![]));
    };
    for (changes, message) in [
        (json!({"model_type": "gpt2"}), "this one is gpt2"),
        (json!({"rope_scaling": {"type": "linear", "factor": 2}}), "scaling of the kind linear"),
        (json!({"rope_scaling": {"rope_type": "llama3"}}), "RoPE scaling only in part"),
        (json!({"quantization_config": {"bits": 4}}), "already quantized"),
        (json!({"architectures": ["MistralForSequenceClassification"]}), "no head for writing"),
        (json!({"hidden_act": "gelu"}), "the activation gelu"),
        (json!({"head_dim": 7}), "no usable head size"),
        (json!({"model_type": "qwen2", "use_sliding_window": true}), "sliding windows"),
        (json!({"model_type": "smollm3", "no_rope_layers": [1, 0]}), "blocks without RoPE"),
    ] {
        let mut tiny = Tiny::random(300);
        tiny.config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        refuses(tiny, message);
    }
    let mut tiny = Tiny::random(300);
    tiny.tokenizer["pre_tokenizer"] = json!({"type": "Whitespace"});
    refuses(tiny, "splits text");
}

#[test]
fn a_repository_with_both_kinds_gives_its_gguf_and_converts_only_for_a_type_that_it_lacks() {
    let mut files = Tiny::random(300).files();
    files.insert("m-Q4_K_M.gguf".into(), b"the publisher's own".into());
    let hub = Hub::serving(files.clone(), &[]);
    let sandbox = Sandbox::homeless().with("HF_ENDPOINT", hub.url());
    let pulled =
        |name| std::fs::read(sandbox.run(&format!("models pull {name}")).ok().stdout.trim());
    assert_eq!(pulled("hf.co/owner/repo").unwrap(), files["m-Q4_K_M.gguf"]);
    let fetched = hub.weight_requests().into_iter().map(|request| request.path).collect_vec();
    assert_eq!(fetched, ["/owner/repo/resolve/main/m-Q4_K_M.gguf"]);
    assert!(pulled("hf.co/owner/repo:Q8_0").unwrap().starts_with(b"GGUF"));

    files.insert("config.json".into(), br#"{"model_type": "gpt2"}"#.into());
    let hub = Hub::serving(files, &[]);
    let sandbox = sandbox.with("HF_ENDPOINT", hub.url());
    sandbox.run("models pull hf.co/owner/repo:Q5_0").exits(1).says("choose from Q4_K_M");
    assert_eq!(hub.weight_requests().len(), 0);
}

#[test]
fn a_full_disk_or_a_kill_during_conversion_leaves_one_good_file_or_none() {
    let sandbox = Sandbox::homeless();
    Tiny::random(200_000).save(&sandbox.path("tiny"));
    let pull = "models pull ./tiny:Q8_0";
    sandbox.run_with_room(1000, pull).exits(1).says("free some disk space");
    assert_eq!(sandbox.files_in("home"), [""; 0]);

    let shelf = sandbox
        .path("home/models")
        .read_dir()
        .unwrap()
        .flatten()
        .find(|entry| entry.path().is_dir())
        .unwrap();
    let mut child = sandbox.shell(&format!("exec cleanse {pull}")).spawn().unwrap();
    wait_until(|| shelf.path().join("unfinished/draft").exists());
    child.kill().and_then(|()| child.wait()).unwrap();
    sandbox.run("models path ./tiny:Q8_0").exits(1);

    let resumed = std::fs::read(sandbox.run(pull).ok().stdout.trim()).unwrap();
    assert_eq!(sandbox.files_in("home"), ["Q8_0.gguf"]);
    sandbox.run("models remove ./tiny").ok().says("Removed");
    assert!(resumed == std::fs::read(sandbox.run(pull).ok().stdout.trim()).unwrap());
}
