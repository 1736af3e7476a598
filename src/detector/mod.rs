//! The method, step by step. May import everything but `run/`, `analysis/`, `render/` and `cli/`.

mod builder;
mod calibrating;
pub mod doctor;
pub mod loading;
pub mod self_check;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::engine::prompt;
use crate::error::Error;
use crate::method::assessment::{Assessment, Cluster, Devices, Timings, milliseconds};
use crate::method::calibration::Calibration;
use crate::method::cluster;
use crate::method::evidence::{Answer, Evidence, Extras, Grounding, Measurements};
use crate::method::known_judgements::{KnownJudgements, Remembering};
use crate::method::question::{MAX_TEXT, Question};
use crate::method::traits::{Continuations, EntailmentModel, LanguageModel, Prompt};
use crate::settings::{MAX_SAMPLES, Sampling, Settings};
pub use builder::DetectorBuilder;
use calibrating::Calibrator;

/// A language model and an entailment model, loaded and ready for questions.
///
/// It borrows nothing, never prints, and can be sent to another thread. Several can live at once.
pub struct Detector {
    llm: Box<dyn LanguageModel>,
    nli: Box<dyn EntailmentModel>,
    settings: Settings,
    calibrator: Option<Calibrator>,
    keeps_vectors: bool,
    devices: Devices,
    uses_gpu: bool,
    /// Why the entailment model is not on the device that was tried.
    pub(crate) fallback: Option<String>,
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
            drawn.count_time_of(&supplied);
        }
        let grouped = self.group(question, &mut drawn)?;
        let supplied = question.answer.as_ref().map(|_| "a supplied answer");
        self.conclude(question, grouped, drawn, supplied)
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
            let Measurements { entailments, all_pairs, .. } = evidence.measurements;
            evidence = Evidence::new(most_agreed(&evidence.samples), evidence.samples);
            evidence.measurements =
                Measurements { entailments, all_pairs, ..evidence.measurements };
        }
        Ok(self.conclude(question, (evidence, nli), replayed, Some("supplied samples"))?.0)
    }

    /// Only the greedy answer, with no samples and no score: the floor for benchmarks.
    pub(crate) fn answer_only(&mut self, question: &Question) -> Result<Continuations> {
        let prompt = self.prompt(question)?;
        self.llm.generate(&prompt, &Sampling { samples: 0, ..self.settings.sampling })
    }

    /// Takes these judgements as made.
    pub(crate) fn with_known_judgements(self, known: KnownJudgements) -> Self {
        Self { nli: Box::new(Remembering { known, model: self.nli }), ..self }
    }

    pub(crate) fn devices(&self) -> &Devices {
        &self.devices
    }

    pub(crate) fn uses_gpu(&self) -> bool {
        self.uses_gpu
    }

    pub(crate) fn layer(&self) -> u32 {
        self.llm.layer()
    }

    /// The calibration that the user chose, or why it does not hold here.
    pub(crate) fn calibration(&self) -> Option<Result<&Calibration, &str>> {
        self.calibrator.as_ref()?.chosen()
    }

    pub(crate) fn extras(&self) -> Extras {
        match self.settings.all_scores {
            true => Extras::ALL,
            false => self.calibrator.as_ref().map(Calibrator::needs).unwrap_or_default(),
        }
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
        cluster::group(&mut evidence, &question.text, self.extras().all_pairs, self.nli.as_mut())?;
        Ok((evidence, started.elapsed()))
    }

    /// `supplied` names what the user gave in place of the model's own output.
    fn conclude(
        &mut self,
        question: &Question,
        (mut evidence, nli): (Evidence, Duration),
        mut drawn: Continuations,
        supplied: Option<&str>,
    ) -> Result<(Assessment, Evidence)> {
        if self.extras().self_check && !evidence.answer.text.is_empty() {
            let answer = &evidence.answer.text;
            let (p_true, read) =
                self_check::p_true(&mut *self.llm, &self.settings, question, answer)?;
            evidence.measurements.p_true = Some(p_true);
            drawn.count_time_of(&read);
        }
        evidence.measurements.grounding = Grounding::of(question, &evidence.answer.text);
        if !self.keeps_vectors {
            evidence.answers_mut().for_each(|answer| answer.vector = None);
        }
        let mut assessment = Assessment::of(question, &evidence, &self.settings.verdict);
        if let Some(calibrator) = &self.calibrator {
            calibrator.apply(&mut assessment, question, supplied);
        }
        self.fallback.iter().for_each(|reason| assessment.warn_of_fallback(reason));
        assessment.devices = Some(self.devices.clone());
        assessment.prompt_tokens = self.keeps_vectors.then_some(drawn.prompt_tokens);
        assessment.timings = Timings {
            prefill_ms: milliseconds(drawn.prefill),
            decode_ms: milliseconds(drawn.decode),
            nli_ms: milliseconds(nli),
            peak_memory_mb: None,
        };
        Ok((assessment, evidence))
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
