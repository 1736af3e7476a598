//! The bars that an answer must clear before a program acts on it.

use crate::assessment::Assessment;

/// The gates of `--min-score` and `--min-probability`. Every gate fails closed: an answer with no
/// score or no probability misses it.
///
/// ```
/// # use cleanse_method::gates as cleanse;
/// # let mut assessment = cleanse_method::assessment::Assessment::default();
/// let missed = cleanse::Gates::default().min_probability(0.8).apply(&mut assessment);
/// assert_eq!(assessment.passed(), Some(missed.is_empty()));
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Gates {
    #[doc(hidden)]
    pub min_score: Option<f64>,
    #[doc(hidden)]
    pub min_probability: Option<f64>,
    #[doc(hidden)]
    pub allows_refusals: bool,
}

/// One gate, with its bar.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[non_exhaustive]
pub enum Gate {
    /// See [`Assessment::meets`].
    #[strum(to_string = "--min-score {0}")]
    MinScore(f64),
    /// The [`probability`](Assessment::probability) must be at least this.
    #[strum(to_string = "--min-probability {0}")]
    MinProbability(f64),
    /// The calibration's error budget, which is in force whenever the calibration has one.
    #[strum(to_string = "the calibration's error budget")]
    ErrorBudget,
    /// Under any other gate, a reply must have no [`Unchecked`](crate::Unchecked) part.
    #[strum(to_string = "any gate, since a part of it was not checked")]
    Checked,
}

impl Gates {
    /// Asks for an answer in a largest cluster, and for at least this Cleanse score.
    #[must_use]
    pub fn min_score(self, score: f64) -> Self {
        Self { min_score: Some(score), ..self }
    }

    /// Asks for at least this probability that the answer is right.
    #[must_use]
    pub fn min_probability(self, probability: f64) -> Self {
        Self { min_probability: Some(probability), ..self }
    }

    /// Lets a reply pass that declines to answer, or claims nothing, though it has no probability.
    #[must_use]
    pub fn allow_refusals(self) -> Self {
        Self { allows_refusals: true, ..self }
    }

    /// Sets the assessment's [`passed`](Assessment::passed), and gives the gates that it misses.
    pub fn apply(&self, assessment: &mut Assessment) -> Vec<Gate> {
        if self.min_probability.is_some() {
            assessment.explain_null_probability(
                "--calibration is none; choose built-in, or a file from `cleanse calibrate`",
            );
        }
        let is_likely = |least| assessment.probability().is_some_and(|found| found >= least);
        let outcomes = [
            self.min_score.map(|least| (Gate::MinScore(least), assessment.meets(least))),
            self.min_probability.map(|least| (Gate::MinProbability(least), is_likely(least))),
            assessment.abstained.map(|abstained| (Gate::ErrorBudget, !abstained)),
        ];
        let mut outcomes: Vec<_> = outcomes.into_iter().flatten().collect();
        if !outcomes.is_empty() {
            outcomes.push((Gate::Checked, assessment.unchecked().next().is_none()));
        }
        if self.allows_refusals && assessment.claims_nothing() {
            outcomes.iter_mut().for_each(|(_, passes)| *passes = true);
        }
        assessment.passed = outcomes.iter().map(|&(_, passes)| passes).reduce(|a, b| a && b);
        outcomes.into_iter().filter(|(_, passes)| !passes).map(|(gate, _)| gate).collect()
    }
}
