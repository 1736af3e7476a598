//! What a run would use on this machine, and what is missing. Nothing is downloaded.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::{Finding, State};
use crate::engine::llama::ggml::{self, GgufHeader};
use crate::engine::{llama, onnx};
use crate::models::Store;
use crate::models::graphics::{self, Card};
use crate::models::machine::{self, size};
use crate::progress::Silent;
use crate::settings::{Settings, user_file};

pub fn findings(settings: &Settings) -> Result<Vec<Finding>> {
    let store = Store::new(None, settings, &Silent)?;
    let all = [
        ("settings", Ok(settings_file())),
        ("home", home(store.home())),
        ("devices", devices(settings)),
        ("CPU features", cpu_features()),
        ("ONNX Runtime", runtime(&store, settings)),
        ("model", language_model(&store, settings)),
        ("NLI model", entailment_model(&store, settings)),
    ];
    Ok(all.map(|(subject, found)| Finding::about(subject, found)).into())
}

fn settings_file() -> (State, String) {
    (
        State::Ready,
        match user_file() {
            Some(path) if path.exists() => path.display().to_string(),
            Some(path) => format!("built in; yours can go in {}", path.display()),
            None => "built in".to_owned(),
        },
    )
}

fn home(home: &Path) -> Result<(State, String)> {
    let existing = home.ancestors().find(|folder| folder.exists()).unwrap_or(home);
    let (name, free) = (home.display(), size(fs4::available_space(existing)?));
    Ok(match tempfile::tempfile_in(existing) {
        Ok(_) => (State::Ready, format!("{name}, {free} free")),
        Err(error) => {
            (State::Note, format!("{name} takes no new models: {error}\n  set CLEANSE_HOME"))
        }
    })
}

fn devices(settings: &Settings) -> Result<(State, String)> {
    let memory = machine::memory().map(|bytes| format!(", {} of memory", size(bytes)));
    let (names, threads) = (llama::device_names()?.join(", "), settings.engine.thread_count());
    let found = format!("{names}; {threads} threads{}", memory.unwrap_or_default());
    let has_gpu_backend = cfg!(any(feature = "cuda", feature = "vulkan"));
    Ok(match (llama::has_gpu()?, has_gpu_backend, graphics::best_card()) {
        (true, _, _) | (false, false, None) => (State::Ready, found),
        (false, true, _) => (
            State::Note,
            format!(
                "{found}\n  this build is for a GPU and finds none; install your card's driver"
            ),
        ),
        (false, false, Some(Card { maker, backend })) => (
            State::Note,
            format!(
                "{found}\n  there is an {maker} GPU, which this build cannot use; for one that can, run \
             `CLEANSE_BACKEND={backend} scripts/run doctor`, or give cargo `--features {backend}`"
            ),
        ),
    })
}

fn cpu_features() -> Result<(State, String)> {
    ggml::backend()?;
    let used = ggml::cpu_features();
    let unused = offered_features()
        .into_iter()
        .filter(|(name, has)| *has && !used.iter().any(|f| f == name));
    Ok(match unused.map(|(name, _)| name).join(" ") {
        unused if unused.is_empty() => (State::Ready, used.join(" ")),
        unused => (
            State::Note,
            format!(
                "{}\n  this CPU also has {unused}; build with scripts/run to use them",
                used.join(" ")
            ),
        ),
    })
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
    Ok((State::Ready, library.display().to_string()))
}

fn language_model(store: &Store<'_>, settings: &Settings) -> Result<(State, String)> {
    let wanted = store.language_model(&settings.model)?;
    let (name, path) = (wanted.name(), wanted.path());
    if !path.exists() {
        return Ok(missing(&name, &settings.model, ""));
    }
    GgufHeader::of_decoder(&path)?;
    Ok((State::Ready, format!("{name}, {}", size(ggml::file_bytes(&path)))))
}

fn entailment_model(store: &Store<'_>, settings: &Settings) -> Result<(State, String)> {
    let wanted = store.entailment_model(settings.first_nli())?;
    if !wanted.path().exists() {
        return Ok(missing(&wanted.name(), settings.first_nli(), ""));
    }
    let (folder, _) = wanted.fetch()?;
    Ok((
        State::Ready,
        format!("{}, {}", wanted.name(), size(crate::models::size_of_folder(&folder))),
    ))
}

fn missing(what: &str, name_to_pull: &str, condition: &str) -> (State, String) {
    (
        State::Note,
        format!(
            "{what} is not on this machine yet\n  \
         the first question fetches it{condition}, and so does `cleanse models pull {name_to_pull}`"
        ),
    )
}
