//! From settings to loaded models.

use std::path::PathBuf;

use anyhow::Result;

use super::Detector;
use super::calibrating::Calibrator;
use crate::backend::LanguageModel;
use crate::ggml;
use crate::llm::{self, Llama};
use crate::model_facts::ModelFacts;
use crate::models::{Store, WantedLlm, machine};
use crate::nli::Classifier;
use crate::settings::{Engine, Settings};

/// The files of both models, on disk.
#[derive(Clone)]
pub struct Files {
    pub model_name: String,
    pub model: PathBuf,
    pub nli: NliFiles,
    /// Whether the name is one of the registry's.
    pub(super) is_registered: bool,
    requantized_from: Option<String>,
}

#[derive(Clone)]
pub struct NliFiles {
    pub name: String,
    pub folder: PathBuf,
    graph: PathBuf,
    runtime: PathBuf,
}

impl Files {
    /// Both names are checked before anything is downloaded.
    pub fn fetch(store: &Store<'_>, settings: &Settings) -> Result<Self> {
        let model = store.language_model(&settings.model)?;
        store.entailment_model(&settings.nli)?;
        model.fetch()?;
        Ok(Self::of(&model, NliFiles::fetch(store, settings)?))
    }

    /// Of a model that has been fetched.
    pub fn of(model: &WantedLlm<'_>, nli: NliFiles) -> Self {
        let requantized_from = model.requantized_from.clone();
        Self {
            model_name: model.name(),
            model: model.path(),
            nli,
            is_registered: model.is_registered,
            requantized_from,
        }
    }

    pub fn facts(&self) -> Result<ModelFacts> {
        Ok(ModelFacts {
            requantized_from: self.requantized_from.clone(),
            ..ggml::facts(&self.model)?
        })
    }

    /// Loads the two models side by side.
    pub fn load(&self, settings: &Settings, keeps_vectors: bool) -> Result<Detector> {
        let calibrator = Calibrator::read(settings.calibration())?;
        if !llm::devices()?.iter().any(|device| device.is_gpu) {
            machine::check_memory(&self.model_name, ggml::file_bytes(&self.model))?;
        }
        let (llm, nli) = std::thread::scope(|scope| {
            let nli = scope.spawn(|| self.nli.load(&settings.engine));
            let llm = Llama::load(&self.model_name, &self.model, &settings.engine);
            (llm, nli.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let llm = llm?;
        let checked = |calibrator: Calibrator| calibrator.checked(self, settings, llm.layer());
        Ok(Detector {
            calibrator: calibrator.map(checked).transpose()?,
            llm: Box::new(llm),
            nli: Box::new(nli?),
            settings: settings.clone(),
            keeps_vectors,
        })
    }
}

impl NliFiles {
    pub fn fetch(store: &Store<'_>, settings: &Settings) -> Result<Self> {
        let wanted = store.entailment_model(&settings.nli)?;
        let (folder, graph) = wanted.fetch()?;
        Ok(Self { name: wanted.name(), folder, graph, runtime: store.fetch_runtime()? })
    }

    pub fn load(&self, engine: &Engine) -> Result<Classifier> {
        Classifier::load(&self.folder, &self.graph, &self.runtime, engine.thread_count())
    }
}
