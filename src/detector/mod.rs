//! The public API. Each call builds a case, and the `scheduler` takes it through the `pipeline`.

mod builder;
mod checker;
pub mod doctor;
mod event;
pub mod files;
mod grading;
pub mod judges;
mod link;
pub mod loading;
mod pipeline;
mod scheduler;
pub mod setup;

use std::sync::Arc;

use anyhow::Result;
use cleanse_base::error::Error;
use cleanse_base::settings::Sampling;
use cleanse_method::assessment::{Assessment, Devices};
use cleanse_method::case::{Case, Leeway};
use cleanse_method::chat::Chat;
use cleanse_method::long::reply::Reply;
use cleanse_method::question::Question;
use cleanse_method::traits::{Continuations, Task, Ticket};

pub use builder::DetectorBuilder;
pub use checker::Checker;
pub use event::{Event, Written};
use judges::Entailer;
use scheduler::Scheduler;
use setup::Setup;

/// A language model and an entailment model, loaded and ready for questions.
///
/// A detector borrows nothing, never prints, and can be sent to another thread. Several can live at once.
pub struct Detector {
    scheduler: Scheduler,
    pub(crate) setup: Arc<Setup>,
}

impl Detector {
    /// Starts from the settings that the command line would use.
    pub fn builder() -> DetectorBuilder {
        DetectorBuilder::default()
    }

    /// Answers a question, or takes the answer that it carries, and measures how far the model's
    /// own samples agree with that answer, which is a short phrase. The first question in a language
    /// other than English may download the multilingual entailment model.
    ///
    /// # Errors
    ///
    /// If the question is empty or too long, or a model fails. The detector stays usable.
    pub fn ask(&mut self, question: impl Into<Question>) -> Result<Assessment, Error> {
        self.assess(Case::any(question.into(), self.sampling(), Leeway::Date)).map_err(Error::new)
    }

    /// Does what `cleanse ask` does: it gives a fact as [`ask`](Self::ask) would, and an explanation,
    /// steps or code in full, judged by [`sentences`](Assessment::sentences).
    ///
    /// # Errors
    ///
    /// As for [`ask`](Self::ask).
    pub fn ask_any(&mut self, question: impl Into<Question>) -> Result<Assessment, Error> {
        self.assess(Case::any(question.into(), self.sampling(), Leeway::Form)).map_err(Error::new)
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
        self.assess(Case::short(question.into(), self.sampling()).with_samples(samples))
            .map_err(Error::new)
    }

    /// Lets the model answer freely, and judges each of its [`sentences`](Assessment::sentences):
    /// against the question's passages if it has any, and else against further samples.
    ///
    /// # Errors
    ///
    /// As for [`ask`](Self::ask).
    pub fn ask_long(&mut self, question: impl Into<Question>) -> Result<Assessment, Error> {
        self.assess(Case::long(question.into())).map_err(Error::new)
    }

    /// Does what [`Checker::check`] does. For a reply with neither sources nor samples, the model
    /// draws samples from its question.
    ///
    /// # Errors
    ///
    /// If the reply is empty or past a limit, or has nothing to be checked against, or a model fails.
    pub fn check(&mut self, reply: &Reply) -> Result<Assessment, Error> {
        self.assess(Case::reply(reply.clone())).map_err(Error::new)
    }

    /// The sampling of the settings, to pass to [`submit`](Self::submit) as it is or changed.
    pub fn sampling(&self) -> Sampling {
        self.setup.settings.sampling
    }

    /// Adds a question to those under way. Nothing is computed until [`step`](Self::step).
    ///
    /// ```no_run
    /// use cleanse::{Detector, Event};
    ///
    /// let mut detector = Detector::builder().build()?;
    /// for question in ["Who wrote Hamlet?", "Where is Tartu?"] {
    ///     detector.submit(question, detector.sampling())?;
    /// }
    /// while !detector.is_idle() {
    ///     for event in detector.step() {
    ///         if let Event::Done(ticket, result) = event {
    ///             println!("{ticket:?}: {:?}", result?.verdict());
    ///         }
    ///     }
    /// }
    /// # Ok::<(), cleanse::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the question is empty or too long, or the sampling is out of range.
    pub fn submit(
        &mut self,
        question: impl Into<Question>,
        sampling: Sampling,
    ) -> Result<Ticket, Error> {
        self.submit_case(Case::any(question.into(), sampling, Leeway::Date))
    }

    /// Does the same for a reply that [`check`](Self::check) would take.
    ///
    /// # Errors
    ///
    /// If the reply is empty or past a limit, or has nothing to be checked against.
    pub fn submit_reply(&mut self, reply: &Reply) -> Result<Ticket, Error> {
        self.submit_case(Case::reply(reply.clone()))
    }

    /// Does the same for a chat. Its reply comes as [`Text`](Event::Text), then whole as
    /// [`Written`](Event::Written), and its assessment after that.
    ///
    /// # Errors
    ///
    /// If the chat is empty or too long, or a setting of it is out of range.
    pub fn submit_chat(&mut self, chat: &Chat) -> Result<Ticket, Error> {
        chat.check().map_err(Error::new)?;
        self.submit_case(Case::chat(chat.clone()))
    }

    /// Gives one model one turn. The language model reads a batch of a new prompt, and draws one
    /// more token for every answer under way; or the entailment model judges a batch of pairs.
    /// Questions that share a step are rounded a little otherwise than alone, which now and then
    /// changes a sample.
    pub fn step(&mut self) -> Vec<Event> {
        self.scheduler.step()
    }

    /// Drops a question, which then has no further event. A finished ticket is ignored.
    pub fn cancel(&mut self, ticket: Ticket) {
        self.scheduler.cancel(ticket);
    }

    /// Whether no question is under way, and no event is waiting.
    pub fn is_idle(&self) -> bool {
        self.scheduler.is_idle()
    }

    /// This comes before all else, since the sources decide whether a language model is needed.
    pub(crate) fn read_logged(&mut self, case: &mut Case) -> Result<()> {
        let link = self.scheduler.link();
        case.read_logged(&mut |texts| link.models().judges.embedder()?.embed(texts))
    }

    pub(crate) fn submit_case(&mut self, case: Case) -> Result<Ticket, Error> {
        let (link, setup) = (self.scheduler.link(), Arc::clone(&self.setup));
        let kept = link.clone();
        let work = async move { pipeline::run(case, &setup, &link).await };
        self.scheduler.spawn(kept, Box::pin(work)).map_err(Error::new)
    }

    /// Works until this case is done. Of the others' events, only their ends are kept.
    pub(crate) fn wait_for(
        &mut self,
        ticket: Result<Ticket, Error>,
        follow: impl FnMut(&str),
    ) -> Result<Assessment> {
        self.scheduler.wait_for(ticket.map_err(Error::into_cause)?, follow)
    }

    pub(crate) fn assess(&mut self, case: Case) -> Result<Assessment> {
        self.scheduler.run(async |link| pipeline::run(case, &self.setup, link).await)
    }

    /// Draws only the greedy answer, with no samples and no score, as the floor for benchmarks.
    pub(crate) fn answer_only(&mut self, question: &Question) -> Result<Continuations> {
        let prompt = self.setup.prompter(self.setup.settings.languages.questions)?.ask(question)?;
        let task = Task::Draw(Sampling { samples: 0, ..self.sampling() });
        self.scheduler.run(async |link| {
            link.order(&prompt, task)?;
            link.written(false).await
        })
    }

    /// A benchmark's other contenders are given these.
    pub(crate) fn prompt_tokens(&mut self, question: &Question) -> Result<Vec<u32>> {
        let prompt = self.setup.prompter(self.setup.settings.languages.questions)?.ask(question)?;
        self.scheduler.link().models().writer()?.tokens(&prompt)
    }

    pub(crate) fn entailer_named(&mut self, name: &str) -> Result<Arc<Entailer>> {
        self.scheduler.link().models().judges.entailer(name)
    }

    /// The entailment model that is loaded first.
    pub(crate) fn entailer(&mut self) -> Result<Arc<Entailer>> {
        self.entailer_named(Arc::clone(&self.setup).settings.first_nli())
    }

    pub(crate) fn devices(&mut self) -> Result<Devices> {
        Ok(Devices {
            llm: self.setup.writer.device.name.clone(),
            nli: self.entailer()?.device.name.clone(),
        })
    }

    pub(crate) fn uses_gpu(&mut self) -> Result<bool> {
        Ok(self.setup.writer.device.is_gpu || self.entailer()?.device.is_gpu)
    }
}

impl std::fmt::Debug for Detector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (model, nli) = (&self.setup.writer.name, &self.setup.settings.nli);
        f.debug_struct("Detector").field("model", model).field("nli", nli).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod scripted;
#[cfg(test)]
mod tests;
