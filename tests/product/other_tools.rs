//! Models that Ollama, LM Studio, llama.cpp and Hugging Face's library have put on the machine.

use serde_json::{Value, json};

use crate::support::hub::{Files, Hub, sha256};
use crate::support::tiny::Tiny;
use crate::support::{Sandbox, column, tool};

const COMMIT: &str = "0123456789012345678901234567890123456789";

/// All that the other tools keep lies under `user`. The hub has nothing, and counts requests.
fn sandbox_and_hub() -> (Sandbox, Hub) {
    let (sandbox, hub) = (Sandbox::for_own_models(), Hub::serving(Files::new(), &[]));
    (user_of(sandbox).with("HF_ENDPOINT", hub.url()), hub)
}

fn user_of(sandbox: Sandbox) -> Sandbox {
    let user = sandbox.path("user");
    sandbox.write(
        "user/Library/Application Support/cleanse/models.toml",
        sandbox.read("config/cleanse/models.toml"),
    );
    let unset = ["HF_HOME", "XDG_CACHE_HOME", "OLLAMA_MODELS", "LLAMA_CACHE"];
    unset
        .into_iter()
        .fold(sandbox.with("HOME", user.display()), |sandbox, name| sandbox.with(name, ""))
}

/// An F16 model that says this word.
fn gguf(word: &str) -> Vec<u8> {
    let sandbox = Sandbox::homeless();
    Tiny::saying(&[word]).save(&sandbox.path("tiny"));
    std::fs::read(sandbox.run("models pull ./tiny").ok().stdout.trim()).unwrap()
}

fn put_in_ollama(sandbox: &Sandbox, store: &str, place: &str, weights: &[u8]) {
    let layer = |kind: &str, bytes: &[u8]| {
        sandbox.write(&format!("{store}/blobs/sha256-{}", sha256(bytes)), bytes);
        let (kind, digest) =
            (format!("application/vnd.{kind}"), format!("sha256:{}", sha256(bytes)));
        json!({"mediaType": kind, "digest": digest, "size": bytes.len()})
    };
    let manifest = json!({
        "schemaVersion": 2,
        "config": layer("docker.container.image.v1+json", br#"{"file_type": "F16"}"#),
        "layers": [layer("ollama.image.template", b"{{ .Prompt }}"), layer("ollama.image.model", weights)],
    });
    sandbox.write(&format!("{store}/manifests/{place}"), manifest.to_string());
}

fn put_in_hub_cache(sandbox: &Sandbox, cache: &str, files: &Files) {
    let repo = format!("{cache}/models--owner--repo");
    sandbox.write(&format!("{repo}/refs/main"), COMMIT);
    std::fs::create_dir_all(sandbox.path(&format!("{repo}/snapshots/{COMMIT}"))).unwrap();
    for (name, bytes) in files {
        sandbox.write(&format!("{repo}/blobs/{}", sha256(bytes)), bytes);
        let link = sandbox.path(&format!("{repo}/snapshots/{COMMIT}/{name}"));
        std::os::unix::fs::symlink(format!("../../blobs/{}", sha256(bytes)), link).unwrap();
    }
}

fn listed(sandbox: &Sandbox) -> Vec<Value> {
    let all = sandbox.run("models list --json").ok().lines();
    all.into_iter().filter(|model| model["source"] != "registry").collect()
}

fn state_of_the_stores(sandbox: &Sandbox) -> String {
    sandbox.run_shell("find user -type f -exec cksum {} + | sort; find user | sort").stdout
}

#[test]
fn each_tools_models_are_listed_answer_under_their_names_and_are_left_alone() {
    let (sandbox, hub) = sandbox_and_hub();
    let words = ["Hub", "Ollama", "Studio", "Cache"];
    let [in_hub, in_ollama, in_studio, in_cache] = words.map(gguf);
    let files = [("m-F16.gguf".into(), in_hub.clone()), ("mmproj-F16.gguf".into(), vec![1])];
    put_in_hub_cache(&sandbox, "user/.cache/huggingface/hub", &files.into());
    put_in_ollama(
        &sandbox,
        "user/.ollama/models",
        "registry.ollama.ai/library/tiny/1b",
        &in_ollama,
    );
    sandbox.write("user/.ollama/models/manifests/registry.ollama.ai/library/broken/1b", "{");
    sandbox.write("user/.lmstudio/models/maker/tiny-GGUF/tiny.f16.gguf", in_studio);
    sandbox.write("user/.lmstudio/models/maker/tiny-GGUF/half-Q8_0-00001-of-00002.gguf", "GGUF");
    let cache = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    sandbox.write(&format!("user/{cache}/llama.cpp/tiny.gguf"), in_cache);
    let before = state_of_the_stores(&sandbox);

    let names = [
        "hf.co/owner/repo:F16",
        "ollama:tiny:1b",
        "lmstudio:maker/tiny-GGUF:F16",
        "llama.cpp:tiny",
    ];
    let found = listed(&sandbox);
    assert_eq!(column(&found, "name"), json!(names));
    assert_eq!(
        column(&found, "source"),
        json!(["Hugging Face", "Ollama", "LM Studio", "llama.cpp"])
    );
    assert_eq!(column(&found, "present"), json!(vec![["F16"]; 4]));
    assert_eq!(found[0]["bytes"], in_hub.len());
    sandbox.run("models list").ok().prints("ollama:tiny:1b");
    for (name, word) in names.iter().zip(words) {
        sandbox.run(&format!("ask Why -m {name}")).ok().prints(word);
        sandbox.run(&format!("models remove {name}")).exits(2).says("left alone");
    }
    sandbox.run("ask Why -m ollama:tiny:1b:q8_0").ok().prints("Ollama");
    assert_eq!(sandbox.files_in("home"), ["Q8_0.gguf"]);
    assert_eq!((state_of_the_stores(&sandbox), hub.requests().len()), (before, 0));
}

#[test]
fn each_tools_own_settings_move_its_store() {
    let (sandbox, _hub) = sandbox_and_hub();
    let files: Files = [("m-Q8_0.gguf".into(), vec![1])].into();
    put_in_hub_cache(&sandbox, "user/moved/hub", &files);
    put_in_ollama(&sandbox, "ollama", "example.org/team/tiny/latest", &[2]);
    sandbox.write("llama/m-Q4_0.gguf", [3]);
    sandbox.write("user/.lmstudio-home-pointer", format!("{}\n", sandbox.path("studio").display()));
    sandbox.write(
        "studio/settings.json",
        json!({"downloadsFolder": sandbox.path("disk")}).to_string(),
    );
    sandbox.write("disk/a/b/m-Q6_K.gguf", [4]);
    let sandbox = sandbox.with("OLLAMA_MODELS", "ollama").with("LLAMA_CACHE", "llama");
    let others = ["ollama:example.org/team/tiny:latest", "lmstudio:a/b:Q6_K", "llama.cpp:m-Q4_0"];
    assert_eq!(column(&listed(&sandbox), "name"), json!(others));
    let mut sandbox = sandbox;
    for (variable, folder) in
        [("HF_HOME", "~/moved"), ("HF_HUB_CACHE", "user/moved/hub"), ("LLAMA_CACHE", "~/moved/hub")]
    {
        sandbox = sandbox.with(variable, folder);
        assert_eq!(listed(&sandbox)[0]["name"], "hf.co/owner/repo:Q8_0", "{variable}");
        sandbox = sandbox.with(variable, "");
    }
}

#[test]
fn a_mistyped_name_suggests_the_nearest() {
    let (sandbox, _hub) = sandbox_and_hub();
    sandbox.run("ask Why -m lmstudio:a/b").exits(2).says("LM Studio has no models in");
    put_in_ollama(&sandbox, "user/.ollama/models", "registry.ollama.ai/library/llama3.2/3b", &[1]);
    for name in ["ollama:lama3.2:3b", "llama3.2:3b", "llama3.2"] {
        sandbox
            .run(&format!("ask Why -m {name}"))
            .exits(2)
            .says("did you mean ollama:llama3.2:3b?");
    }
    sandbox.run("ask Why -m ollama:llama3.2").exits(2).says("ollama:llama3.2:3b");
    sandbox.run("ask Why -m smolm2-135m").exits(2).says("did you mean smollm2-135m?");
}

#[test]
fn compare_takes_their_names_and_quantizes_their_files() {
    let (sandbox, _hub) = sandbox_and_hub();
    let place = "registry.ollama.ai/library/tiny/latest";
    put_in_ollama(&sandbox, "user/.ollama/models", place, &gguf("Oslo"));
    sandbox.write("user/.lmstudio/models/a/b/m-F16.gguf", gguf("Bergen"));
    sandbox.write("q.csv", "question,answer\nWhere?,Oslo\nWhence?,Oslo\n");
    for (flags, names) in [
        ("-m ollama:tiny --quants F16,Q8_0", ["ollama:tiny:latest", "ollama:tiny:latest:Q8_0"]),
        ("-m lmstudio:a/b -m ollama:tiny", ["lmstudio:a/b:F16", "ollama:tiny:latest"]),
    ] {
        let found = sandbox.run(&format!("compare q.csv {flags} --out study -f json")).ok().json();
        assert_eq!(column(&found["runs"].as_array().unwrap()[..2], "model"), json!(names));
    }
}

#[test]
fn safetensors_in_the_hub_cache_are_converted_from_there_unless_they_are_damaged() {
    let files = Tiny::saying(&["Oslo"]).files();
    let hub = Hub::serving(files.clone(), &[]);
    let sandbox = user_of(Sandbox::for_own_models()).with("HF_ENDPOINT", hub.url());
    put_in_hub_cache(&sandbox, "user/.cache/huggingface/hub", &files);
    let before = state_of_the_stores(&sandbox);
    sandbox.run("ask Why -m hf.co/owner/repo:Q8_0 --offline").ok().prints("Oslo");
    assert_eq!(hub.requests().len(), 0);
    sandbox.run("ask Why -m hf.co/owner/repo:Q4_0").ok().prints("Oslo");
    assert_eq!((hub.weight_requests().len(), state_of_the_stores(&sandbox)), (0, before));

    let shard = &files["model-00001-of-00002.safetensors"];
    let blob = format!("user/.cache/huggingface/hub/models--owner--repo/blobs/{}", sha256(shard));
    sandbox.write(&blob, vec![0; shard.len()]);
    sandbox.run("ask Why -m hf.co/owner/repo:Q5_0").ok().prints("Oslo");
    assert_eq!(hub.weight_requests().len(), 1);
}

#[test]
fn a_file_that_another_tool_holds_under_any_name_is_not_downloaded_until_it_is_gone() {
    let weights = gguf("Oslo");
    let hub = Hub::serving([("m.Q4_K_M.gguf".into(), weights.clone())].into(), &[]);
    let sandbox = user_of(Sandbox::for_own_models()).with("HF_ENDPOINT", hub.url());
    put_in_ollama(
        &sandbox,
        "user/.ollama/models",
        "registry.ollama.ai/library/mine/latest",
        &weights,
    );
    sandbox.run("ask Why -m hf.co/owner/repo").ok().prints("Oslo");
    assert_eq!(hub.weight_requests().len(), 0);
    sandbox.run_shell("rm -r user/.ollama").ok();
    sandbox.run("ask Why -m hf.co/owner/repo").ok().prints("Oslo");
    assert_eq!(hub.weight_requests().len(), 1);
}

#[test]
fn a_split_model_loads_from_the_hub_and_through_the_hub_caches_links() {
    let Some(split) = tool("llama-gguf-split") else { return };
    let sandbox = user_of(Sandbox::for_own_models());
    sandbox.write("whole.gguf", gguf("Oslo"));
    sandbox.run_shell(&format!("{split:?} --split-max-tensors 8 whole.gguf m-F16")).ok();
    let part = |number| format!("m-F16-0000{number}-of-00003.gguf");
    let parts =
        (1..=3).map(|number| (part(number), std::fs::read(sandbox.path(&part(number))).unwrap()));
    let parts: Files = parts.collect();
    let in_folder = parts.iter().map(|(name, bytes)| (format!("F16/{name}"), bytes.clone()));
    let hub = Hub::serving(in_folder.collect(), &[]);
    let sandbox = sandbox.with("HF_ENDPOINT", hub.url());

    let ask = "ask Why -m hf.co/owner/repo:f16";
    sandbox.run(ask).ok().prints("Oslo");
    assert_eq!(hub.weight_requests().len(), 3);
    sandbox.run("models remove hf.co/owner/repo:F16").ok();
    assert_eq!(sandbox.files_in("home"), [""; 0]);

    put_in_hub_cache(&sandbox, "user/.cache/huggingface/hub", &parts);
    sandbox.run(&format!("{ask} --offline")).ok().prints("Oslo");
    assert_eq!(listed(&sandbox)[0]["bytes"], parts.values().map(Vec::len).sum::<usize>());
}

#[test]
fn a_split_model_is_another_model_once_a_later_part_changes() {
    let Some(split) = tool("llama-gguf-split") else { return };
    let sandbox = Sandbox::for_own_models();
    sandbox.write("whole.gguf", gguf("Oslo"));
    sandbox.run_shell(&format!("{split:?} --split-max-tensors 16 whole.gguf m")).ok();
    sandbox.write("q.csv", "question,answer\nWhere?,Oslo\n");
    let eval = "eval q.csv -m m-00001-of-00002.gguf --out run.jsonl";
    let pull = "models pull m-00001-of-00002.gguf:Q8_0";
    sandbox.run(eval).ok();
    let quantized = sandbox.run(pull).ok().stdout;

    let mut second = std::fs::read(sandbox.path("m-00002-of-00002.gguf")).unwrap();
    *second.iter_mut().nth_back(3).unwrap() ^= 1;
    sandbox.write("m-00002-of-00002.gguf", second);
    let refused = sandbox.run(eval).says("model");
    assert_ne!(refused.code, Some(0));
    assert_ne!(sandbox.run(pull).ok().stdout, quantized);
}
