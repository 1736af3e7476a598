//! Safetensors to GGUF, against programs from outside the project.

use serde_json::{Value, json};

use crate::support::llama_server::LlamaServer;
use crate::support::tiny::Tiny;
use crate::support::{Desk, numbers, tool, wait_until};

#[test]
fn another_build_of_llama_cpp_gives_the_same_prompt_and_greedy_tokens() {
    let desk = Desk::new();
    let question = "What is the capital of France?";
    desk.write("c.toml", "prompt = 'p'\n[prompts.p]\nchat = true\nwithout_passage = '{question}'");
    let ours = desk
        .run(&format!("ask '{question}' --config c.toml --json --vectors -n 7 -k 2"))
        .ok()
        .json();

    let model = desk.run("models path smollm2-135m:F16").ok().stdout;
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
    let desk = Desk::for_own_models();
    let mut tiny = Tiny::random(32_000);
    tiny.tokenizer_config["chat_template"] =
        "{{ bos_token }}[INST] {{ messages[-1].content }} [/INST]".into();
    tiny.save(&desk.path("mistral"));
    let questions =
        ["What is 12,345 × 6?", "Zürich  or 東京, 🦀 and\ttabs\nlines", "Is </s> or <s> text?"];
    desk.write("questions.json", json!(questions).to_string());
    desk.write(
        "reference.py",
        "import importlib.util, json, shutil, sentencepiece\n\
         package = importlib.util.find_spec('mistral_common').submodule_search_locations[0]\n\
         model = shutil.copy(f'{package}/data/tokenizer.model.v1', 'mistral/tokenizer.model')\n\
         encode = sentencepiece.SentencePieceProcessor(model).encode\n\
         for question in json.load(open('questions.json')):\n \
         print([[1] + encode(f'[INST] {question} [/INST]'), encode('Oslo, Norway')])",
    );
    let expected = desk.run_shell(&format!("{} reference.py", python.display())).ok().lines();

    let line =
        |question| format!("{}\n", json!({"question": question, "samples": ["Oslo, Norway"]}));
    let found =
        desk.feed("score - -m ./mistral:Q8_0 --vectors", questions.map(line).concat()).ok().lines();
    let found: Vec<Value> = found
        .iter()
        .map(|one| json!([one["prompt_tokens"], one["samples"][0]["tokens"]]))
        .collect();
    assert_eq!(found, expected);
}

#[test]
fn a_checkpoint_that_would_convert_wrongly_is_refused() {
    let desk = Desk::homeless();
    let refuses = |change: fn(&mut Tiny), message: &str| {
        let mut tiny = Tiny::random(300);
        change(&mut tiny);
        tiny.save(&desk.path("tiny"));
        desk.run("models pull ./tiny").exits(1).says(message).says("use a GGUF file");
    };
    refuses(|tiny| tiny.config["model_type"] = "gpt2".into(), "this one is gpt2");
    refuses(|tiny| tiny.config["rope_scaling"] = json!({"type": "linear"}), "RoPE scaling");
    refuses(|tiny| tiny.tokenizer["pre_tokenizer"] = json!({"type": "Whitespace"}), "splits text");
    assert_eq!(desk.files_in("home"), [""; 0]);
}

#[test]
fn a_full_disk_or_a_kill_during_conversion_leaves_one_good_file_or_none() {
    let desk = Desk::homeless();
    Tiny::random(200_000).save(&desk.path("tiny"));
    let pull = "models pull ./tiny:Q8_0";
    desk.run_with_room(1000, pull).exits(1).says("free some disk space");
    assert_eq!(desk.files_in("home"), [""; 0]);

    let shelf = desk
        .path("home/models")
        .read_dir()
        .unwrap()
        .flatten()
        .find(|entry| entry.path().is_dir())
        .unwrap();
    let mut child = desk.shell(&format!("exec cleanse {pull}")).spawn().unwrap();
    wait_until(|| shelf.path().join("unfinished/draft").exists());
    child.kill().and_then(|()| child.wait()).unwrap();
    desk.run("models path ./tiny:Q8_0").exits(1);

    let resumed = std::fs::read(desk.run(pull).ok().stdout.trim()).unwrap();
    assert_eq!(desk.files_in("home"), ["Q8_0.gguf"]);
    desk.run("models remove ./tiny").ok().says("Removed");
    assert!(resumed == std::fs::read(desk.run(pull).ok().stdout.trim()).unwrap());
}
