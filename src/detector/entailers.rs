//! The small models that judge text. A second entailment model is loaded when a question in another
//! language comes, and the reader with the first passage.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::files::NliFiles;
use super::pacing::Pace;
use super::request::check_words;
use crate::engine::onnx::{Classifier, SpanFinder};
use crate::engine::prompt::reasoning;
use crate::error::ensure_or;
use crate::method::grade::meaning::{self, Grade};
use crate::method::known_judgements::KnownJudgements;
use crate::method::language;
use crate::method::question::{Question, check_length};
use crate::method::traits::{EntailmentModel, Reader};
use crate::models::{self, Store};
use crate::progress::Progress;
use crate::settings::{Engine, Language, NliDevice, Settings};

/// A loaded entailment model, and what results say of it.
pub struct Entailer {
    pub model: Box<dyn EntailmentModel>,
    /// These pairs are not put to the model again.
    pub known: KnownJudgements,
    pub name: String,
    pub device: String,
    pub is_on_cpu: bool,
    pub uses_own_kernel: bool,
    /// Why it is not on the device that was tried.
    pub fallback: Option<String>,
    pub(super) folder: PathBuf,
    pub(super) sha256: OnceCell<String>,
}

pub struct Entailers {
    /// They go by the names that the settings give them.
    pub loaded: HashMap<String, Entailer>,
    /// It is tried once, and the reason for a failure is kept.
    pub(super) reader: Option<Result<Box<dyn Reader>, String>>,
    home: Option<PathBuf>,
    pub progress: Box<dyn Progress + Send>,
    pub(super) pace: Pace,
}

impl Entailer {
    pub fn load(files: &NliFiles, engine: &Engine) -> Result<Self> {
        let model = Classifier::load(&files.folder, &files.graph, &files.runtime, engine)?;
        Ok(Self {
            known: KnownJudgements::default(),
            name: files.name.clone(),
            device: model.place(),
            is_on_cpu: model.device == NliDevice::Cpu,
            uses_own_kernel: model.uses_own_kernel(),
            fallback: model.fallback.clone(),
            folder: files.folder.clone(),
            sha256: OnceCell::new(),
            model: Box::new(model),
        })
    }

    pub(super) fn at(self, pace: &Pace) -> Self {
        Self { model: pace.over(&self.name, self.model), ..self }
    }

    /// An exported model's weights are hashed on the first call.
    pub fn sha256(&self) -> Result<String> {
        if let Some(hash) = self.sha256.get() {
            return Ok(hash.clone());
        }
        let hash = models::nli_sha256(&self.folder)?;
        Ok(self.sha256.get_or_init(|| hash).clone())
    }
}

impl Entailers {
    /// Nothing is loaded yet. Without `home`, the usual one is used.
    pub fn new(home: Option<PathBuf>, progress: impl Progress + Send + 'static) -> Self {
        let (loaded, reader, pace) = Default::default();
        Self { loaded, reader, home, progress: Box::new(progress), pace }
    }

    /// Loads what English texts need, and fetches the multilingual model. Gives a sentence for each
    /// that cannot be had, but is not always needed.
    pub(super) fn prepare(&mut self, settings: &Settings) -> Result<Vec<String>> {
        self.named(settings.nli_for_sentences(settings.languages.questions), settings)?;
        let mut lacks = Vec::from_iter(self.reader(settings).err().map(str::to_owned));
        let store = Store::new(self.home.clone(), settings, self.progress.as_ref())?;
        if settings.languages.questions == Language::Auto
            && let Err(error) = NliFiles::fetch(&store, settings.nli_for(Language::Other))
        {
            lacks.push(format!("only English can be judged: {error:#}"));
        }
        Ok(lacks)
    }

    /// Grades the answer that the question carries, by meaning.
    pub fn grade(
        &mut self,
        question: &Question,
        references: &[String],
        settings: &Settings,
    ) -> Result<Grade> {
        let answer = question.answer.as_deref().context("missing field `answer`")?;
        ensure_or!(
            BadInput,
            references.iter().any(|text| !text.trim().is_empty()),
            "there is no reference"
        );
        let answer = reasoning::answer_in(answer);
        check_words("`question`", question.text())?;
        check_words("`answer`", answer)?;
        check_length("references", references)?;
        references.iter().try_for_each(|text| check_words("one of `references`", text))?;
        let nli = self.for_language(language::under(settings, question), settings)?;
        meaning::grade(question.text(), references, answer, nli.model.as_mut())
    }

    /// Gives `None` if the settings want no reader, and a sentence for people if it cannot be had.
    pub fn reader(&mut self, settings: &Settings) -> Result<Option<&mut dyn Reader>, &str> {
        let Some(name) = settings.reader() else { return Ok(None) };
        let load = || -> Result<Box<dyn Reader>> {
            let store = Store::new(self.home.clone(), settings, self.progress.as_ref())?;
            let (folder, graph) = store.reader(name)?.fetch()?;
            let runtime = store.fetch_runtime()?;
            Ok(Box::new(SpanFinder::load(&folder, &graph, &runtime, &settings.engine)?))
        };
        let explain = |error: anyhow::Error| {
            let cause = format!("{error:#}").replace("\n  ", "; ");
            format!("the probability is rougher without the reader: {cause}")
        };
        match self.reader.get_or_insert_with(|| load().map_err(explain)) {
            Ok(reader) => Ok(Some(reader.as_mut())),
            Err(reason) => Err(reason),
        }
    }

    pub fn for_language(
        &mut self,
        language: Language,
        settings: &Settings,
    ) -> Result<&mut Entailer> {
        self.named(settings.nli_for(language), settings)
    }

    pub fn named(&mut self, name: &str, settings: &Settings) -> Result<&mut Entailer> {
        Ok(match self.loaded.entry(name.to_owned()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let store = Store::new(self.home.clone(), settings, self.progress.as_ref())?;
                let files = NliFiles::fetch(&store, entry.key())?;
                entry.insert(Entailer::load(&files, &settings.engine)?.at(&self.pace))
            }
        })
    }
}
