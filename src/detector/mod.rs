//! The method, step by step. May import everything but `run/`, `analysis/`, `render/` and `cli/`.

mod builder;
pub mod loading;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::assessment::{Assessment, Cluster, Timings, milliseconds};
use crate::backend::{Continuations, EntailmentModel, LanguageModel, Prompt};
use crate::error::Error;
use crate::evidence::{Answer, Evidence};
use crate::nli::shared::{Judged, Sharing};
use crate::question::{MAX_TEXT, Question};
use crate::settings::{MAX_SAMPLES, Sampling, Settings};
use crate::{cluster, prompt};
pub use builder::DetectorBuilder;

/// A language model and an entailment model, loaded and ready for questions.
///
/// It borrows nothing, never prints, and can be sent to another thread. Several can live at once.
pub struct Detector {
    llm: Box<dyn LanguageModel>,
    nli: Box<dyn EntailmentModel>,
    settings: Settings,
    keeps_vectors: bool,
}

impl Detector {
    /// Starts from the settings that the command line would use.
    pub fn builder() -> DetectorBuilder {
        DetectorBuilder::default()
    }

    /// Answers a question, or takes the answer that it carries, and measures how far the model's
    /// own samples agree with that answer.
    ///
    /// # Errors
    ///
    /// If the question is empty or too long, or a model fails. The detector stays usable.
    pub fn ask(&mut self, question: impl Into<Question>) -> Result<Assessment, Error> {
        self.assess(&question.into()).map(|(assessment, _)| assessment).map_err(Error::new)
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
        let samples = samples.iter().map(|sample| sample.as_ref().trim()).collect_vec();
        self.assess_samples(&question.into(), &samples).map_err(Error::new)
    }

    pub(crate) fn assess(&mut self, question: &Question) -> Result<(Assessment, Evidence)> {
        let prompt = self.prompt(question)?;
        let mut drawn = self.llm.generate(&prompt, &self.settings.sampling)?;
        if let Some(text) = &question.answer {
            let mut supplied = self.llm.replay(&prompt, &[text])?;
            drawn.answers[0] = supplied.answers.remove(0);
            drawn.prefill += supplied.prefill;
            drawn.decode += supplied.decode;
        }
        let (evidence, nli) = self.group(question, &mut drawn)?;
        Ok(self.conclude(question, evidence, drawn, nli))
    }

    pub(crate) fn assess_samples(
        &mut self,
        question: &Question,
        samples: &[&str],
    ) -> Result<Assessment> {
        ensure!(
            samples.len() <= MAX_SAMPLES,
            "there are {} samples, and the limit is {MAX_SAMPLES}",
            samples.len()
        );
        ensure!(
            samples.iter().map(|text| text.len() as u64).sum::<u64>() <= MAX_TEXT.0,
            "the samples are longer than the limit of {MAX_TEXT}"
        );
        let prompt = self.prompt(question)?;
        let texts = [&[question.answer.as_deref().unwrap_or_default()], samples].concat();
        let mut replayed = self.llm.replay(&prompt, &texts)?;
        let (mut evidence, nli) = self.group(question, &mut replayed)?;
        if question.answer.is_none() {
            evidence = Evidence::new(most_agreed(&evidence.samples), evidence.samples);
        }
        Ok(self.conclude(question, evidence, replayed, nli).0)
    }

    /// Only the greedy answer, with no samples and no score: the floor for benchmarks.
    pub(crate) fn answer_only(&mut self, question: &Question) -> Result<Continuations> {
        let prompt = self.prompt(question)?;
        self.llm.generate(&prompt, &Sampling { samples: 0, ..self.settings.sampling })
    }

    /// Takes these judgements as made.
    pub(crate) fn knowing(self, known: Judged) -> Self {
        Self { nli: Box::new(Sharing { known, model: self.nli }), ..self }
    }

    pub(crate) fn layer(&self) -> u32 {
        self.llm.layer()
    }

    fn prompt(&self, question: &Question) -> Result<Prompt> {
        question.check()?;
        prompt::build(self.settings.template()?, self.llm.chat_format(), question)
    }

    fn group(
        &mut self,
        question: &Question,
        drawn: &mut Continuations,
    ) -> Result<(Evidence, Duration)> {
        let started = Instant::now();
        let mut answers = drawn.answers.drain(..);
        let mut evidence = Evidence::new(answers.next().unwrap_or_default(), answers.collect());
        cluster::assign(&mut evidence, &question.text, self.nli.as_mut())?;
        Ok((evidence, started.elapsed()))
    }

    fn conclude(
        &self,
        question: &Question,
        mut evidence: Evidence,
        drawn: Continuations,
        nli: Duration,
    ) -> (Assessment, Evidence) {
        if !self.keeps_vectors {
            evidence.answers_mut().for_each(|answer| answer.vector = None);
        }
        let mut assessment = Assessment::of(question, &evidence, &self.settings.verdict);
        assessment.prompt_tokens = self.keeps_vectors.then_some(drawn.prompt_tokens);
        assessment.timings = Timings {
            prefill_ms: milliseconds(drawn.prefill),
            decode_ms: milliseconds(drawn.decode),
            nli_ms: milliseconds(nli),
            peak_memory_mb: None,
        };
        (assessment, evidence)
    }
}

/// The first member of the first of the largest clusters.
fn most_agreed(samples: &[Answer]) -> Answer {
    let largest =
        Cluster::all_in(samples).iter().position_min_by_key(|c| std::cmp::Reverse(c.size()));
    samples.iter().find(|sample| sample.cluster == largest).cloned().unwrap_or_default()
}

impl std::fmt::Debug for Detector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Settings { model, nli, .. } = &self.settings;
        f.debug_struct("Detector").field("model", model).field("nli", nli).finish_non_exhaustive()
    }
}
