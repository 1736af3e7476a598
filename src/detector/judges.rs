//! The small models that judge text. Each is loaded when it is first needed.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::Result;

use cleanse_base::settings::{Engine, Language, NliDevice, Settings};
use cleanse_method::assessment::{Assessment, Code};
use cleanse_method::traits::{EmbeddingModel, EntailmentModel, Reader};
use cleanse_onnx::{Classifier, SentenceEncoder, SpanFinder};
use cleanse_store::Store;

use super::files::NliFiles;

/// A loaded entailment model, and what results say of it.
pub struct Entailer {
    pub(super) model: Mutex<Box<dyn EntailmentModel>>,
    pub name: String,
    pub device: Device,
    /// Why it is not on the device that was tried.
    pub fallback: Option<String>,
    pub(super) folder: PathBuf,
    pub(super) sha256: OnceLock<String>,
}

/// Where a model computes.
#[derive(Clone, Default)]
pub struct Device {
    pub name: String,
    pub is_gpu: bool,
    pub uses_own_kernel: bool,
}

pub struct Judges {
    /// The keys are the names in the settings.
    pub(super) entailers: HashMap<String, Arc<Entailer>>,
    /// Loading it is tried once, and the reason for a failure is kept.
    reader: Option<Result<Box<dyn Reader>, String>>,
    pub(super) embedder: Option<Box<dyn EmbeddingModel>>,
    /// Why those who can do without the embedder no longer wait for it.
    embedders_lack: Option<String>,
    home: Option<PathBuf>,
    settings: Settings,
}

impl Entailer {
    pub fn load(files: &NliFiles, engine: &Engine) -> Result<Arc<Self>> {
        let model = Classifier::load(&files.folder, &files.graph, &files.runtime, engine)?;
        let is_gpu = model.device != NliDevice::Cpu;
        Ok(Arc::new(Self {
            name: files.name.clone(),
            device: Device {
                name: model.device.to_string(),
                is_gpu,
                uses_own_kernel: model.uses_own_kernel(),
            },
            fallback: model.fallback.clone(),
            folder: files.folder.clone(),
            sha256: OnceLock::new(),
            model: Mutex::new(Box::new(model)),
        }))
    }

    pub fn model(&self) -> MutexGuard<'_, Box<dyn EntailmentModel>> {
        self.model.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An exported model's weights are hashed on the first call.
    pub fn sha256(&self) -> Result<String> {
        let hash = self.sha256.get().cloned();
        let hash = hash.map_or_else(|| cleanse_store::nli_sha256(&self.folder), Ok)?;
        Ok(self.sha256.get_or_init(|| hash).clone())
    }

    /// Adds the warnings that are due where this model has judged text in `language`.
    pub fn warn(&self, assessment: &mut Assessment, language: Language) {
        if !self.model().is_multilingual() {
            assessment.warn_unless_english(language);
        }
        self.fallback.iter().for_each(|reason| assessment.warn(Code::NliOnCpu, reason));
    }
}

impl Judges {
    /// Without `home`, the usual one is used.
    pub fn new(home: Option<PathBuf>, settings: &Settings) -> Self {
        Self {
            entailers: HashMap::new(),
            reader: None,
            embedder: None,
            embedders_lack: None,
            home,
            settings: settings.clone(),
        }
    }

    pub fn entailer(&mut self, name: &str) -> Result<Arc<Entailer>> {
        if !self.entailers.contains_key(name) {
            let files = NliFiles::fetch(&self.store()?, name)?;
            self.entailers.insert(name.to_owned(), Entailer::load(&files, &self.settings.engine)?);
        }
        Ok(Arc::clone(&self.entailers[name]))
    }

    pub fn embedder(&mut self) -> Result<&mut Box<dyn EmbeddingModel>> {
        if self.embedder.is_none() {
            let store = self.store()?;
            let ((folder, graph), runtime) = (store.embedder()?.fetch()?, store.fetch_runtime()?);
            let loaded = SentenceEncoder::load(&folder, &graph, &runtime, &self.settings.engine)?;
            self.embedder = Some(Box::new(loaded));
        }
        Ok(self.embedder.as_mut().expect("it has just been loaded"))
    }

    /// Says why the embedder cannot be had, if so. It tries only once.
    pub fn embedders_lack(&mut self) -> Option<&str> {
        if self.embedders_lack.is_none() {
            self.embedders_lack = self.embedder().err().map(in_one_line);
        }
        self.embedders_lack.as_deref().filter(|_| self.embedder.is_none())
    }

    /// Gives `None` if the settings want no reader, and a sentence for people if it cannot be had.
    pub fn reader(&mut self) -> Result<Option<&mut Box<dyn Reader>>, String> {
        let Some(name) = self.settings.reader() else { return Ok(None) };
        let load = || -> Result<Box<dyn Reader>> {
            let store = self.store()?;
            let ((folder, graph), runtime) = (store.reader(name)?.fetch()?, store.fetch_runtime()?);
            Ok(Box::new(SpanFinder::load(&folder, &graph, &runtime, &self.settings.engine)?))
        };
        if self.reader.is_none() {
            self.reader = Some(load().map_err(in_one_line));
        }
        let explain = |cause| format!("the probability is rougher without the reader: {cause}");
        self.reader.as_mut().map(Result::as_mut).transpose().map_err(explain)
    }

    /// Loads what English replies with sources need and fetches the other models, so that no later
    /// case starts a download. Warns of each model that it will do without.
    pub fn prepare_to_serve(&mut self) -> Result<()> {
        let settings = self.settings.clone();
        let for_sentences =
            |has_sources| settings.nli_for_sentences(settings.languages.questions, has_sources);
        self.entailer(for_sentences(true))?;
        NliFiles::fetch(&self.store()?, for_sentences(false))?;
        self.embedder()?;
        if let Some(name) = settings.reader()
            && let Err(error) = self.store()?.reader(name).and_then(|reader| reader.fetch())
        {
            tracing::warn!("the probability is rougher without the reader: {error:#}");
        }
        NliFiles::fetch(&self.store()?, settings.first_nli())?;
        if settings.languages.questions == Language::Auto
            && let Err(error) = NliFiles::fetch(&self.store()?, settings.nli_for(Language::Other))
        {
            tracing::warn!("only English can be judged: {error:#}");
        }
        self.settings.engine.offline = true;
        Ok(())
    }

    fn store(&self) -> Result<Store<'_>> {
        Store::new(self.home.clone(), &self.settings)
    }
}

fn in_one_line(error: anyhow::Error) -> String {
    format!("{error:#}").replace("\n  ", "; ")
}
