//! What a calibration adds: the probability that the answer is right, and whether to abstain.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Assessment, Status, Warning};
use crate::method::calibration::{Authorship, Calibration, General};
use crate::method::evidence::Finish;
use crate::method::question::Question;

pub const NO_PROBABILITY: &str = "no_probability";

pub const APPROXIMATE: &str = "approximate_probability";
pub const EMPTY_SOURCES: &str = "empty_sources";
/// Below this probability, the reader is told that the passage may not answer.
const ANSWERABLE: f64 = 0.5;
/// Further samples seldom move a probability that lies outside of this.
const UNSETTLED: std::ops::Range<f64> = 0.1..0.9;

/// Where a probability comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// A calibration that was fitted for this model and these settings.
    Fitted,
    /// A formula that all models share. It is approximate.
    General,
}

impl Assessment {
    /// `misfit` says why the calibration does not hold for this answer, if it does not.
    pub(crate) fn calibrate(
        &mut self,
        by: &Calibration,
        misfit: Option<&str>,
        question: &Question,
    ) {
        if let Some(reason) = misfit.map(str::to_owned).or_else(|| self.lack(by)) {
            self.explain_null_probability(&reason);
        } else {
            self.rate(by.formula.probability(&self.scores), Basis::Fitted, &by.fitted_on.grader);
            let (seen, kind) = match question.context {
                Some(_) => (by.fitted_on.with_passage, "with"),
                None => (by.fitted_on.without_passage, "without"),
            };
            if seen == 0 {
                let message = format!(
                    "the calibration has seen no question {kind} a passage, \
                     so the probability may be off"
                );
                self.warnings.push(Warning::new("unlike_calibration", message));
            }
        }
        self.passed = by.budget.map(|budget| budget.accepts(self.probability));
        self.abstained = self.passed.map(|passed| !passed);
    }

    /// `reason` says why no fitted calibration holds.
    pub(crate) fn approximate(&mut self, by: &General, authorship: Authorship, reason: &str) {
        if let Some(obstacle) = self.obstacle() {
            return self.explain_null_probability(obstacle);
        }
        self.rate(by.probability(&self.scores, authorship), Basis::General, General::GRADER);
        match self.probability {
            Some(_) => self.warn(Warning::new(
                APPROXIMATE,
                format!(
                    "the probability is approximate, since {reason}; \
                     `cleanse calibrate` fits one to your own questions"
                ),
            )),
            None => self.explain_null_probability("the model gave no answer"),
        }
    }

    /// A search that found nothing supports no answer, however well the samples agree.
    pub(crate) fn find_unsupported(&mut self) {
        (self.probability, self.answerable) = (self.probability.and(Some(0.0)), Some(0.0));
        (self.passed, self.abstained) =
            (self.passed.and(Some(false)), self.abstained.and(Some(true)));
        self.warn(Warning::new(
            EMPTY_SOURCES,
            "the passages are empty, so nothing supports this answer",
        ));
    }

    pub(crate) fn estimate_answerable(&mut self, by: &General) {
        self.answerable = by.answerable(&self.scores);
    }

    pub(crate) fn rate(&mut self, probability: Option<f64>, basis: Basis, grader: &str) {
        self.probability = probability;
        self.probability_basis = probability.map(|_| basis);
        self.probability_grader = probability.map(|_| grader.to_owned());
    }

    /// Whether further samples would add little: these all say the same of the answer, or the
    /// probability is already near an end.
    pub(crate) fn is_settled(&self) -> bool {
        let is_unanimous = [0, self.samples.len()].contains(&self.agreeing());
        self.status == Status::Ok && !self.clusters.is_empty() && is_unanimous
            || self.probability.is_some_and(|own| !UNSETTLED.contains(&own))
    }

    pub(crate) fn may_be_unanswerable(&self) -> bool {
        self.answerable.is_some_and(|probability| probability < ANSWERABLE)
    }

    /// Whether any calibration could give this answer a probability.
    pub(crate) fn is_ratable(&self) -> bool {
        self.obstacle().is_none()
    }

    pub(super) fn is_first_line_only(&self) -> bool {
        self.answer().is_some_and(|answer| answer.finish == Finish::Newline)
    }

    fn obstacle(&self) -> Option<&'static str> {
        match self.is_first_line_only() {
            true => Some("this is only the first line of the answer"),
            false => (self.status != Status::Ok).then_some("there is no verdict"),
        }
    }

    fn lack(&self, calibration: &Calibration) -> Option<String> {
        if let Some(obstacle) = self.obstacle() {
            return Some(obstacle.to_owned());
        }
        let mut nulls = calibration.formula.scores().filter(|s| s.value(&self.scores).is_none());
        let nulls = nulls.join(", ");
        (!nulls.is_empty())
            .then(|| format!("the calibration needs {nulls}, which this answer lacks"))
    }

    /// The first reason given is kept.
    pub(crate) fn explain_null_probability(&mut self, reason: &str) {
        let is_explained = self.warnings.iter().any(|warning| warning.code() == NO_PROBABILITY);
        if self.probability.is_none() && self.error.is_none() && !is_explained {
            self.warnings.push(Warning::new(NO_PROBABILITY, format!("no probability: {reason}")));
        }
    }

    /// The chance that the answer is right, by the builder's
    /// [`calibration`](crate::DetectorBuilder::calibration). `None` if that is `none`, and where it
    /// does not apply; a warning then says why.
    pub fn probability(&self) -> Option<f64> {
        self.probability
    }

    /// Where the [`probability`](Self::probability) comes from.
    pub fn probability_basis(&self) -> Option<Basis> {
        self.probability_basis
    }

    /// What "right" meant when the [`probability`](Self::probability) was fitted, such as `meaning`.
    pub fn probability_grader(&self) -> Option<&str> {
        self.probability_grader.as_deref()
    }

    /// The chance that the passage answers the question at all. `None` without a passage, and for
    /// a question that asks for yes or no, or follows earlier turns.
    pub fn answerable(&self) -> Option<f64> {
        self.answerable
    }

    /// Whether the answer met its [`Gates`](crate::Gates) and the calibration's error budget.
    /// `None` if there is neither.
    pub fn passed(&self) -> Option<bool> {
        self.passed
    }

    /// Whether the calibration has an error budget that this answer misses.
    pub fn abstained(&self) -> bool {
        self.abstained == Some(true)
    }
}
