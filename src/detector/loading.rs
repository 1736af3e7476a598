//! From settings to loaded models.

use std::path::PathBuf;

use anyhow::Result;

use super::Detector;
use super::calibrating::Calibrator;
use crate::engine::llama::ggml;
use crate::engine::llama::{self, Llama};
use crate::engine::onnx::Classifier;
use crate::method::assessment::Devices;
use crate::method::model_facts::ModelFacts;
use crate::method::traits::LanguageModel;
use crate::models::{Store, WantedLlm, machine};
use crate::settings::{Engine, NliDevice, Settings};
use crate::threads::side_by_side;

/// The files of both models, on disk.
#[derive(Clone)]
pub struct Files {
    pub model_name: String,
    pub model: PathBuf,
    pub nli: NliFiles,
    /// Where the instructions' KV cells are kept, if anywhere.
    cell_folder: Option<PathBuf>,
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
        let files = Self::of(&model, NliFiles::fetch(store, settings)?);
        Ok(Self { cell_folder: Some(store.instructions()), ..files })
    }

    /// Of a model that has been fetched.
    pub fn of(model: &WantedLlm<'_>, nli: NliFiles) -> Self {
        let requantized_from = model.requantized_from.clone();
        Self {
            model_name: model.name(),
            model: model.path(),
            nli,
            cell_folder: None,
            is_registered: model.is_registered,
            requantized_from,
        }
    }

    pub fn without_cell_cache(self) -> Self {
        Self { cell_folder: None, ..self }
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
        let has_gpu = llama::has_gpu()? && settings.engine.gpu_layers != Some(0);
        if !has_gpu {
            machine::check_memory(&self.model_name, ggml::file_bytes(&self.model))?;
        }
        let load_llm = || Llama::load(&self.model_name, &self.model, &settings.engine);
        let load_nli = || self.nli.load(&settings.engine);
        let (llm, nli) = match has_gpu && settings.engine.wanted_nli_device() == NliDevice::Cuda {
            // The language model's layers are fitted to the memory that the other leaves.
            true => {
                let nli = load_nli();
                (load_llm(), nli)
            }
            false => side_by_side(load_llm, load_nli),
        };
        let llm = match &self.cell_folder {
            Some(folder) => llm?.keeping_instructions(folder, &self.model),
            None => llm?,
        };
        let checked = |calibrator: Calibrator| calibrator.checked(self, settings, llm.layer());
        let (calibrator, nli) = (calibrator.map(checked).transpose()?, nli?);
        Ok(Detector {
            calibrator,
            devices: Devices { llm: llm.placement.to_string(), nli: nli.place() },
            uses_gpu: llm.placement.uses_gpu() || nli.device != NliDevice::Cpu,
            fallback: nli.fallback.clone(),
            llm: Box::new(llm),
            nli: Box::new(nli),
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
        Classifier::load(&self.folder, &self.graph, &self.runtime, engine)
    }
}
