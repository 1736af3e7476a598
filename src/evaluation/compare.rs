//! The runs of a comparison: each model on the same questions, then the reference with another seed.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::detector::loading::{Files, NliFiles};
use crate::method::model_facts::ModelFacts;
use crate::models::{Store, WantedLlm};
use crate::settings::Settings;

/// One run.
#[derive(Clone)]
pub struct ModelRun {
    pub settings: Settings,
    pub files: Files,
    pub facts: ModelFacts,
    pub log: PathBuf,
}

/// The seed of the noise floor.
pub fn other_seed(settings: &Settings) -> u32 {
    settings.sampling.seed.wrapping_add(1)
}

/// A log for each model, and a last one for the noise floor. They are named for their models, so
/// that a later comparison in the same folder can add, drop or reorder them.
pub fn logs(models: &[WantedLlm<'_>], settings: &Settings, folder: &Path) -> Vec<PathBuf> {
    let is_unsafe = |c: char| !c.is_alphanumeric() && !"._-".contains(c);
    let stem = |model: &WantedLlm<'_>| model.name().replace(".gguf", "").replace(is_unsafe, "-");
    let floor =
        models.first().map(|first| format!("{}-seed-{}", stem(first), other_seed(settings)));
    let mut stems: Vec<String> = Vec::new();
    for mut stem in models.iter().map(stem).chain(floor) {
        while stems.iter().any(|taken| taken.eq_ignore_ascii_case(&stem)) {
            stem.push_str("-2");
        }
        stems.push(stem);
    }
    stems.iter().map(|stem| folder.join(format!("{stem}.jsonl"))).collect()
}

/// Fetches or makes every model, and gives a run for each of `logs`.
pub fn prepare(
    store: &Store<'_>,
    models: &[WantedLlm<'_>],
    settings: &Settings,
    logs: &[PathBuf],
) -> Result<Vec<ModelRun>> {
    WantedLlm::fetch_together(models)?;
    let nli = NliFiles::fetch(store, settings)?;
    let run = |(index, log): (usize, &PathBuf)| {
        let mut settings = settings.clone();
        if index == models.len() {
            settings.sampling.seed = other_seed(&settings);
        }
        let files = Files::of(&models[index % models.len()], nli.clone());
        Ok(ModelRun { settings, facts: files.facts()?, files, log: log.clone() })
    };
    logs.iter().enumerate().map(run).collect()
}
