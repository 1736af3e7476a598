//! Checking a reply against its sources or supplied samples, which needs no language model.

use std::time::Instant;

use anyhow::Result;

use super::entailers::{Entailer, Entailers};
use crate::engine::prompt::reasoning;
use crate::error::{Error, ensure_or};
use crate::method::assessment::{APPROXIMATE, Assessment, Basis, Devices, Warning, milliseconds};
use crate::method::calibration::Calibration;
use crate::method::evidence::Answer;
use crate::method::language;
use crate::method::long::formulas::{Against, Formulas};
use crate::method::long::judging::Judge;
use crate::method::long::reply::Reply;
use crate::settings::{CalibrationChoice, Language, Settings};

/// Checks replies against their sources, or against samples that come with them. It loads only an
/// entailment model, on the first call. A [`Detector`](crate::Detector) can do the same, and can
/// draw the samples itself.
///
/// ```no_run
/// use cleanse::{Detector, Reply};
///
/// let mut checker = Detector::builder().build_checker()?;
/// let reply = Reply::new("You have 60 days.").with_sources(["Return it within 30 days."]);
/// for sentence in checker.check(&reply)?.sentences() {
///     println!("{:?}: {}", sentence.support(), sentence.text());
/// }
/// # Ok::<(), cleanse::Error>(())
/// ```
pub struct Checker {
    pub(super) entailers: Entailers,
    pub(super) settings: Settings,
    formulas: Formulas,
    /// The calibration that the user chose, if they chose one.
    chosen: Option<Calibration>,
}

/// What the language model wrote for a reply.
#[derive(Default)]
pub(super) struct Drawn {
    /// It is `None` if the reply was supplied.
    pub answer: Option<Answer>,
    pub samples: Vec<Answer>,
}

impl Checker {
    /// Judges each sentence, and gives the probability that none is wrong.
    ///
    /// # Errors
    ///
    /// If the reply is empty, is past a limit, or has neither sources nor samples, or if the
    /// entailment model cannot be fetched or fails.
    pub fn check(&mut self, reply: &Reply) -> Result<Assessment, Error> {
        self.assess(reply).map_err(Error::new)
    }

    pub(crate) fn new(entailers: Entailers, settings: Settings) -> Result<Self> {
        let chosen = match settings.calibration() {
            CalibrationChoice::File(path) => Some(Calibration::read(path)?),
            _ => None,
        };
        Ok(Self { entailers, settings, formulas: Formulas::built_in()?, chosen })
    }

    pub(crate) fn assess(&mut self, reply: &Reply) -> Result<Assessment> {
        reply.check()?;
        ensure_or!(
            BadInput,
            !reply.needs_samples(),
            "the reply has neither sources nor samples\n  give some, or have a Detector draw samples"
        );
        self.judge(reply, Drawn::default())
    }

    /// The entailment model that judges the sentences of replies in this language.
    pub(crate) fn entailer(&mut self, language: Language) -> Result<&mut Entailer> {
        self.entailers.named(self.settings.nli_for_sentences(language), &self.settings)
    }

    pub(crate) fn has_budget(&self) -> bool {
        self.chosen.as_ref().is_some_and(|calibration| calibration.budget.is_some())
    }

    pub(crate) fn chosen(&self) -> Option<&Calibration> {
        self.chosen.as_ref()
    }

    pub(super) fn judge(&mut self, reply: &Reply, drawn: Drawn) -> Result<Assessment> {
        let language = language::of_reply(&self.settings, &reply.text);
        let name = self.settings.nli_for_sentences(language);
        let entailer = self.entailers.named(name, &self.settings)?;
        let Drawn { answer, mut samples } = drawn;
        samples
            .extend(reply.samples.iter().map(|text| Answer::supplied(reasoning::answer_in(text))));
        let reply = Reply {
            samples: samples.iter().map(|own| own.text.clone()).collect(),
            ..reply.clone()
        };
        let thinking = reasoning::length_of_opening_thought(&reply.text);

        let started = Instant::now();
        let (formulas, refusals) = (&self.formulas, &self.settings.verdict.refusals);
        let judged = Judge { formulas, refusals, nli: entailer.model.as_mut() }.reply(
            &reply,
            thinking,
            answer.as_ref(),
        )?;
        let (against, answer) = (judged.against, answer.unwrap_or(Answer::supplied(&reply.text)));
        let mut assessment = Assessment::of_reply(&reply.question, answer, samples, judged);
        assessment.timings.nli_ms = milliseconds(started.elapsed());
        assessment.devices =
            Some(Devices { llm: NO_MODEL.to_owned(), nli: entailer.device.clone() });
        if language == Language::Other && !entailer.model.is_multilingual() {
            let message = "the reply is not in English, and the entailment model knows only \
                           English; set --nli mdeberta-v3-base";
            assessment.warn(Warning::new("not_english", message));
        }
        entailer
            .fallback
            .iter()
            .for_each(|reason| assessment.warn(Warning::new("nli_on_cpu", reason)));
        self.rate(&mut assessment, against, language)?;
        Ok(assessment)
    }

    fn rate(
        &mut self,
        assessment: &mut Assessment,
        against: Against,
        language: Language,
    ) -> Result<()> {
        if self.settings.calibration() != CalibrationChoice::BuiltIn {
            return self.rate_as_chosen(assessment, language);
        }
        if against == Against::OwnSamples && assessment.sentences().iter().any(|s| s.is_claim()) {
            assessment.explain_null_probability(
                "a model's own long answer cannot be rated without sources; its samples only show where it wavers",
            );
            return Ok(());
        }
        let fitted_with = &self.formulas.nli;
        let unlike = if language == Language::Other {
            Some("on English replies".to_owned())
        } else if self.settings.nli_for_sentences(language) != fitted_with {
            Some(format!("for the NLI model {fitted_with}"))
        } else {
            None
        };
        let basis = if unlike.is_some() { Basis::General } else { Basis::Fitted };
        assessment.rate_whole(&self.formulas, basis, Formulas::GRADER);
        if let Some(unlike) = unlike.filter(|_| assessment.probability().is_some()) {
            let message = format!(
                "the probability is approximate, since it was fitted {unlike}; \
                 `cleanse calibrate` fits one to your own replies"
            );
            assessment.warn(Warning::new(APPROXIMATE, message));
        }
        Ok(())
    }

    /// The built-in formula has already said which sentences are supported, and that stays.
    pub(super) fn rate_as_chosen(
        &mut self,
        assessment: &mut Assessment,
        language: Language,
    ) -> Result<()> {
        let Some(chosen) = &self.chosen else {
            assessment.rate_sentences(None);
            return Ok(());
        };
        let entailer =
            self.entailers.named(self.settings.nli_for_sentences(language), &self.settings)?;
        let misfit = chosen.misfit_for_sentences(&entailer.name, &entailer.sha256()?);
        assessment.rate_sentences(misfit.is_none().then_some(chosen));
        match misfit {
            Some(reason) => assessment.explain_null_probability(&reason),
            None => assessment.rate_whole(&self.formulas, Basis::Fitted, &chosen.fitted_on.grader),
        }
        assessment.hold_to_budget(chosen);
        Ok(())
    }
}

/// What results call the language model where none was used.
pub const NO_MODEL: &str = "none";

impl std::fmt::Debug for Checker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Checker").field("nli", &self.settings.nli).finish_non_exhaustive()
    }
}
