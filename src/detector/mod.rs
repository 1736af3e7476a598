//! The one pipeline, and the public API. Imports `settings/`, `method/`, `engine/` and `models/`.
//!
//! A request becomes an `inquiry`, which has the language model draw or read its answers, and
//! then takes the evidence through the steps of `pipeline`.

mod builder;
mod calibrating;
mod chat_inquiry;
pub mod checker;
pub mod doctor;
pub mod entailers;
pub mod files;
mod inquiry;
mod judging;
pub mod loading;
mod long_inquiry;
mod pacing;
pub mod pipeline;
pub mod request;
mod self_check;
mod steps;

use std::collections::{HashMap, VecDeque};

use anyhow::Result;

use crate::engine::prompt::Prompter;
use crate::error::Error;
use crate::method::assessment::{Assessment, Devices, Warning};
use crate::method::calibration::{Calibration, Scope};
use crate::method::conditions::{Conditions, Names};
use crate::method::evidence::Extras;
use crate::method::question::Question;
use crate::method::traits::{Client, Continuations, LanguageModel, Output, Task, Ticket, Trace};
use crate::progress::Progress;
use crate::settings::{Language, Method, Sampling, Settings};
pub use builder::DetectorBuilder;
use calibrating::Calibrator;
pub use chat_inquiry::Written;
pub use checker::Checker;
use entailers::{Entailer, Entailers};
use judging::Backlog;
use request::Request;
pub use steps::Event;
use steps::Work;

/// A language model and an entailment model, loaded and ready for questions.
///
/// It borrows nothing, never prints, and can be sent to another thread. Several can live at once.
pub struct Detector {
    llm: Box<dyn LanguageModel>,
    pub(crate) model: LoadedModel,
    /// It holds the small models, for short answers too.
    pub(crate) checker: Checker,
    settings: Settings,
    calibrator: Option<Calibrator>,
    keeps_vectors: bool,
    /// The next questions are this one's.
    pub(crate) client: Client,
    /// These wait for the language model.
    inquiries: HashMap<Ticket, Work>,
    /// What was judged of those that are in their second round.
    first_rounds: HashMap<Ticket, pacing::Memory>,
    backlog: VecDeque<Backlog>,
    /// Whether every kind of question goes through the backlog, as on a server.
    takes_turns: bool,
    has_just_judged: bool,
    /// These have not been handed out yet.
    events: Vec<Event>,
    tickets: u64,
}

/// What results say of the language model.
#[derive(Default)]
pub(crate) struct LoadedModel {
    pub name: String,
    pub device: String,
    pub is_on_cpu: bool,
    pub uses_own_kernel: bool,
    /// These go with every assessment.
    pub warnings: Vec<Warning>,
}

impl Detector {
    /// Starts from the settings that the command line would use.
    pub fn builder() -> DetectorBuilder {
        DetectorBuilder::default()
    }

    /// Answers a question, or takes the answer that it carries, and measures how far the model's
    /// own samples agree with that answer. The first question in a language other than English
    /// may download the multilingual entailment model.
    ///
    /// # Errors
    ///
    /// If the question is empty or too long, or a model fails. The detector stays usable.
    pub fn ask(&mut self, question: impl Into<Question>) -> Result<Assessment, Error> {
        let assessed = self.assess(Request::drawing(question.into(), self.sampling()));
        assessed.map(|(assessment, _)| assessment).map_err(Error::new)
    }

    /// Does the same for 2 to 255 samples that were generated elsewhere. If the question carries
    /// no answer, the first sample of the largest cluster is taken as the answer.
    ///
    /// # Errors
    ///
    /// As for [`ask`](Self::ask), and if there are too many samples.
    pub fn score(
        &mut self,
        question: impl Into<Question>,
        samples: &[impl AsRef<str>],
    ) -> Result<Assessment, Error> {
        let assessed = self.assess(Request::supplying(question.into(), samples));
        assessed.map(|(assessment, _)| assessment).map_err(Error::new)
    }

    fn new(llm: Box<dyn LanguageModel>, entailers: Entailers, settings: Settings) -> Result<Self> {
        let (model, calibrator, keeps_vectors, inquiries, events, tickets) = Default::default();
        Ok(Self {
            llm,
            model,
            checker: Checker::new(entailers, settings.clone())?,
            settings,
            calibrator,
            keeps_vectors,
            inquiries,
            client: Client::default(),
            first_rounds: HashMap::new(),
            backlog: VecDeque::new(),
            takes_turns: false,
            has_just_judged: false,
            events,
            tickets,
        })
    }

    /// Has any later download shown by `progress`.
    pub(crate) fn showing(mut self, progress: impl Progress + Send + 'static) -> Self {
        self.checker.entailers.progress = Box::new(progress);
        self
    }

    /// Draws only the greedy answer, with no samples and no score, as the floor for benchmarks.
    pub(crate) fn answer_only(&mut self, question: &Question) -> Result<Continuations> {
        question.check()?;
        let prompt = self.prompter(self.settings.languages.questions)?.ask(question)?;
        let ticket = self.new_ticket();
        self.llm.submit(ticket, &prompt, Task::Draw(Sampling { samples: 0, ..self.sampling() }))?;
        loop {
            if let Some(Output::Done(_, done)) = self.llm.step().pop() {
                return done;
            }
        }
    }

    /// A benchmark's other contenders are given these.
    pub(crate) fn prompt_tokens(&self, question: &Question) -> Result<Vec<u32>> {
        self.llm.tokens(&self.prompter(self.settings.languages.questions)?.ask(question)?)
    }

    /// What the language model makes of this answer's tokens, at every layer.
    pub(crate) fn trace(&mut self, question: &Question, tokens: &[u32]) -> Result<Trace> {
        let prompt = self.prompter(self.settings.languages.questions)?.ask(question)?;
        self.llm.trace(&prompt, tokens)
    }

    /// The entailment model that was loaded at the start.
    pub(crate) fn entailer(&mut self) -> Result<&mut Entailer> {
        self.checker.entailers.for_language(self.settings.languages.questions, &self.settings)
    }

    pub(crate) fn devices(&mut self) -> Result<Devices> {
        Ok(Devices { llm: self.model.device.clone(), nli: self.entailer()?.device.clone() })
    }

    pub(crate) fn uses_gpu(&self) -> bool {
        !self.model.is_on_cpu
            || self.checker.entailers.loaded.values().any(|entailer| !entailer.is_on_cpu)
    }

    /// The calibration that the user chose, if they chose one.
    pub(crate) fn calibration(&self) -> Option<&Calibration> {
        self.calibrator.as_ref()?.chosen()
    }

    /// The conditions of a question in this language, but for the models' hashes.
    pub(crate) fn conditions(&self, language: Language, sampling: Sampling) -> Result<Conditions> {
        Ok(Conditions {
            layer: self.llm.layer(),
            cache: self.settings.engine.cache_types(),
            sampling,
            prompt: self.settings.template()?.clone(),
            self_check: Some(self.settings.self_check.clone()),
            language_instruction: self.settings.instruction_for(language).map(str::to_owned),
            ..Conditions::default()
        })
    }

    /// Why the calibration does not hold for such a question, if it does not.
    pub(crate) fn misfit(
        &mut self,
        language: Language,
        sampling: Sampling,
    ) -> Result<Option<String>> {
        let Some(calibrator) = &self.calibrator else { return Ok(None) };
        let mut conditions = self.conditions(language, sampling)?;
        let entailer = self.checker.entailers.for_language(language, &self.settings)?;
        conditions.model_sha256.clone_from(&calibrator.model_sha256);
        if calibrator.needs_hash_of(&entailer.name) {
            conditions.nli_sha256 = entailer.sha256()?;
        }
        let (model, nli) = (self.model.name.clone(), entailer.name.clone());
        let names = Names { model, nli, prompt: self.settings.prompt.clone() };
        Ok(calibrator.misfit(&Scope { names, norms_hash: None, conditions }))
    }

    /// What must be measured beyond the samples and their clusters.
    pub(crate) fn extras(&self, misfit: Option<&str>) -> Extras {
        match (self.settings.all_scores, &self.calibrator) {
            (true, _) => Extras { reading: self.settings.method != Method::First, ..Extras::ALL },
            (false, Some(calibrator)) => calibrator.needs(misfit),
            (false, None) => Extras::default(),
        }
    }

    fn prompter(&self, language: Language) -> Result<Prompter<'_>> {
        Prompter::new(&self.settings, self.llm.chat_format(), language)
    }
}

impl std::fmt::Debug for Detector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Settings { model, nli, .. } = &self.settings;
        f.debug_struct("Detector").field("model", model).field("nli", nli).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod scripted;
#[cfg(test)]
mod tests;
