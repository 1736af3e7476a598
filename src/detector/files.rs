//! The files of both models, on disk.

use std::path::PathBuf;

use anyhow::Result;
use cleanse_base::settings::Settings;
use cleanse_llama::ggml;
use cleanse_method::assessment::Warning;
use cleanse_method::conditions::Conditions;
use cleanse_method::model_facts::ModelFacts;
use cleanse_store::{Store, WantedLlm};

#[derive(Clone)]
pub struct Files {
    pub model_name: String,
    pub model: PathBuf,
    pub nli: NliFiles,
    pub(super) home: PathBuf,
    /// Where the instructions' KV cells are kept, if anywhere.
    pub(super) cell_folder: Option<PathBuf>,
    /// What is wrong with the language model's file.
    pub(super) warnings: Vec<Warning>,
    /// Whether the name is one of the registry's.
    pub(super) is_registered: bool,
    requantized_from: Option<String>,
}

#[derive(Clone)]
pub struct NliFiles {
    pub name: String,
    pub(super) folder: PathBuf,
    pub(super) graph: PathBuf,
    pub(super) runtime: PathBuf,
}

impl Files {
    /// Both names are checked before anything is downloaded.
    pub fn fetch(store: &Store<'_>, settings: &Settings) -> Result<Self> {
        let model = store.language_model(&settings.model)?;
        store.entailment_model(settings.first_nli())?;
        model.fetch()?;
        let nli = NliFiles::fetch(store, settings.first_nli())?;
        Ok(Self { cell_folder: Some(store.instructions()), ..Self::of(store, &model, nli) })
    }

    pub fn fetch_unless_upstream(store: &Store<'_>, settings: &Settings) -> Result<Option<Self>> {
        settings.upstream.url.is_none().then(|| Self::fetch(store, settings)).transpose()
    }

    /// The model must have been fetched.
    pub fn of(store: &Store<'_>, model: &WantedLlm<'_>, nli: NliFiles) -> Self {
        Self {
            model_name: model.name(),
            model: model.path(),
            nli,
            home: store.home().to_owned(),
            cell_folder: None,
            warnings: model.caveats(),
            is_registered: model.is_registered,
            requantized_from: model.requantized_from.clone(),
        }
    }

    pub fn facts(&self) -> Result<ModelFacts> {
        let requantized_from = self.requantized_from.clone();
        Ok(ModelFacts { requantized_from, ..ggml::facts(&self.model)? })
    }

    /// `earlier` is what a log or a calibration has recorded, which may name a split model by its
    /// first part alone.
    pub fn model_sha256(&self, earlier: Option<&Conditions>) -> Result<String> {
        ggml::sha256(&self.model, earlier.map(|earlier| &*earlier.model_sha256))
    }
}

impl NliFiles {
    pub fn fetch(store: &Store<'_>, name: &str) -> Result<Self> {
        let wanted = store.entailment_model(name)?;
        let (folder, graph) = wanted.fetch()?;
        Ok(Self { name: wanted.name(), folder, graph, runtime: store.fetch_runtime()? })
    }
}
