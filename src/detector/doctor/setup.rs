//! What a run would use on this machine, and what is missing. Nothing is downloaded.

use std::path::Path;

use anyhow::Result;
use cleanse_base::settings::{EMBEDDER, Settings, user_file};
use cleanse_llama as llama;
use cleanse_llama::ggml::{self, GgufHeader};
use cleanse_onnx as onnx;
use cleanse_store::graphics::{self, Card};
use cleanse_store::machine::{self, size};
use cleanse_store::{Store, WantedNli};
use itertools::Itertools;

use super::Finding;
use super::State::{self, Note, Ready};

pub fn findings(settings: &Settings) -> Result<Vec<Finding>> {
    let store = Store::new(None, settings)?;
    let for_sources = settings.nli_for_sentences(settings.languages.questions, true);
    let all = [
        ("settings", Ok((Ready, settings_file()))),
        ("home", home(store.home())),
        ("devices", devices(settings)),
        ("CPU features", cpu_features()),
        ("ONNX Runtime", runtime(&store, settings)),
        ("model", language_model(&store, settings)),
        (
            "NLI model",
            small_model(store.entailment_model(settings.first_nli()), settings.first_nli()),
        ),
        ("checking model", small_model(store.entailment_model(for_sources), for_sources)),
        ("embedder", small_model(store.embedder(), EMBEDDER)),
    ];
    Ok(all.map(|(subject, found)| Finding::about(subject, found)).into())
}

fn settings_file() -> String {
    match user_file() {
        Some(path) if path.exists() => path.display().to_string(),
        Some(path) => format!("built in; yours can go in {}", path.display()),
        None => "built in".to_owned(),
    }
}

fn home(home: &Path) -> Result<(State, String)> {
    let existing = home.ancestors().find(|folder| folder.exists()).unwrap_or(home);
    let (name, free) = (home.display(), size(fs4::available_space(existing)?));
    Ok(match tempfile::tempfile_in(existing) {
        Ok(_) => (Ready, format!("{name}, {free} free")),
        Err(error) => (Note, format!("{name} takes no new models: {error}\n  set CLEANSE_HOME")),
    })
}

fn devices(settings: &Settings) -> Result<(State, String)> {
    let memory = machine::memory().map(|bytes| format!(", {} of memory", size(bytes)));
    let (names, threads) = (llama::device_names()?.join(", "), settings.engine.thread_count());
    let found = format!("{names}; {threads} threads{}", memory.unwrap_or_default());
    let has_gpu_backend = cfg!(any(feature = "cuda", feature = "vulkan"));
    let advice = match (llama::has_gpu()?, has_gpu_backend, graphics::best_card()) {
        (true, _, _) | (false, false, None) => return Ok((Ready, found)),
        (false, true, _) => "this build is for a GPU and finds none; install your card's driver",
        (false, false, Some(Card { maker, backend })) => &format!(
            "there is an {maker} GPU, which this build cannot use; for one that can, run \
             `CLEANSE_BACKEND={backend} scripts/run doctor`, or give cargo `--features {backend}`"
        ),
    };
    Ok((Note, format!("{found}\n  {advice}")))
}

fn cpu_features() -> Result<(State, String)> {
    ggml::backend()?;
    let used = ggml::cpu_features();
    let offered = offered_features().into_iter().filter_map(|(name, has)| has.then_some(name));
    let unused = offered.filter(|name| !used.iter().any(|feature| feature == name)).join(" ");
    let used = used.join(" ");
    if unused.is_empty() {
        return Ok((Ready, used));
    }
    Ok((Note, format!("{used}\n  this CPU also has {unused}; build with scripts/run to use them")))
}

/// Lists the instructions that matter most for speed, by llama.cpp's names, and whether this CPU has them.
fn offered_features() -> Vec<(&'static str, bool)> {
    vec![
        #[cfg(target_arch = "x86_64")]
        ("AVX2", is_x86_feature_detected!("avx2")),
        #[cfg(target_arch = "x86_64")]
        ("AVX512", is_x86_feature_detected!("avx512f")),
        #[cfg(target_arch = "aarch64")]
        ("DOTPROD", std::arch::is_aarch64_feature_detected!("dotprod")),
    ]
}

fn runtime(store: &Store<'_>, settings: &Settings) -> Result<(State, String)> {
    let Some(library) = store.find_runtime() else {
        return Ok(missing("the library", settings.first_nli(), " (needs Python 3 with pip)"));
    };
    onnx::start_runtime(&library)?;
    Ok((Ready, library.display().to_string()))
}

fn language_model(store: &Store<'_>, settings: &Settings) -> Result<(State, String)> {
    let wanted = store.language_model(&settings.model)?;
    let (name, path) = (wanted.name(), wanted.path());
    if !path.exists() {
        return Ok(missing(&name, &settings.model, ""));
    }
    GgufHeader::of_decoder(&path)?;
    Ok((Ready, format!("{name}, {}", size(ggml::file_bytes(&path)))))
}

fn small_model(wanted: Result<WantedNli<'_>>, name: &str) -> Result<(State, String)> {
    let wanted = wanted?;
    if !wanted.path().exists() {
        return Ok(missing(&wanted.name(), name, ""));
    }
    let bytes = cleanse_store::size_of_folder(&wanted.fetch()?.0);
    Ok((Ready, format!("{}, {}", wanted.name(), size(bytes))))
}

fn missing(what: &str, name_to_pull: &str, condition: &str) -> (State, String) {
    let pull = format!("`cleanse models pull {name_to_pull}`");
    let advice = format!("its first use fetches it{condition}, and so does {pull}");
    (Note, format!("{what} is not on this machine yet\n  {advice}"))
}
