//! What a table of formulas adds: the probability that the answer is right, and whether to abstain.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Assessment, Code, Status};
use crate::calibration::{Rating, Situation, Subject, Table};
use crate::evidence::{BlindSpot, Finish};

/// Below this probability, the reader is told that the passage may not answer.
const ANSWERABLE: f64 = 0.5;
/// An answer with a blind spot gets no more than this, under any formula.
const MOST_IF_BLIND: f64 = 0.25;
/// Further samples seldom move a probability that lies outside of this.
const UNSETTLED: std::ops::Range<f64> = 0.1..0.9;

/// Where a probability comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// A calibration that was fitted for this model and these settings.
    Fitted,
    /// A formula that all models share. It is approximate.
    General,
}

#[doc(hidden)]
impl Assessment {
    pub(super) fn rate_whole(&mut self, table: &Table, situation: &Situation) {
        let misfit = || table.users()?.misfit(situation);
        let rating = match self.obstacle() {
            Some(obstacle) => Err(misfit().unwrap_or(obstacle.to_owned())),
            None => table.rate(situation, &self.scores),
        };
        self.set_probability(rating);
        self.hold_to_budget(table, self.probability);
        let Some(users) = table.users() else {
            let answerable = table.rate(&Situation::of(Subject::Answerable), &self.scores);
            self.answerable = answerable.ok().map(|rating| rating.probability);
            return;
        };
        let (seen, kind) = if situation.has_passage {
            (users.fitted_on.with_passage, "with")
        } else {
            (users.fitted_on.without_passage, "without")
        };
        if seen == 0 && self.probability.is_some() {
            let message = format!(
                "the calibration has seen no question {kind} a passage, so the probability may be off"
            );
            self.warn(Code::UnlikeCalibration, message);
        }
    }

    pub(super) fn set_probability(&mut self, rating: Result<Rating, String>) {
        let Rating { probability, grader, caveat, .. } = match rating {
            Ok(rating) => rating,
            Err(reason) => return self.explain_null_probability(&reason),
        };
        (self.probability, self.probability_grader) = (Some(probability), Some(grader));
        self.probability_basis = Some(Basis::of(caveat.is_some()));
        if let Some(reason) = caveat {
            let advice = "`cleanse calibrate` fits one to your own questions";
            let message = format!("the probability is approximate, since {reason}; {advice}");
            self.warn(Code::ApproximateProbability, message);
        }
    }

    pub(super) fn hold_to_budget(&mut self, table: &Table, probability: Option<f64>) {
        self.passed = table.budget().map(|budget| budget.accepts(probability));
        self.abstained = self.passed.map(|passed| !passed);
    }

    /// A search that found nothing supports no answer, however well the samples agree.
    pub(super) fn find_unsupported(&mut self) {
        (self.probability, self.answerable) = (self.probability.and(Some(0.0)), Some(0.0));
        self.miss_budget();
        self.warn(Code::EmptySources, "the passages are empty, so nothing supports this answer");
    }

    /// Samples and probes show only how sure the model is, of the past or of whatever it took to be meant.
    pub(super) fn with_blind_spot(mut self, blind_spot: Option<BlindSpot>) -> Self {
        let (code, message) = match blind_spot.filter(|_| self.status != Status::Refused) {
            None => return self,
            Some(BlindSpot::Date) => (
                Code::DependsOnDate,
                "the answer depends on today's date, and the model knows only the past; give it a current source",
            ),
            Some(BlindSpot::EarlierTurn) => (
                Code::NeedsEarlierTurn,
                "the question seems to follow an earlier one, which the model has not seen; name what it is about",
            ),
        };
        let capped = |probability: Option<f64>| probability.map(|found| found.min(MOST_IF_BLIND));
        self.probability = capped(self.probability);
        for sentence in self.sentences.iter_mut().flatten().filter(|one| one.is_claim()) {
            (sentence.probability, sentence.doubtful) = (capped(sentence.probability), true);
        }
        self.miss_budget();
        self.warn(code, message);
        self
    }

    fn miss_budget(&mut self) {
        (self.passed, self.abstained) =
            (self.passed.and(Some(false)), self.abstained.and(Some(true)));
    }

    /// Whether further samples would add little: these all say the same of the answer, or the
    /// probability is already near an end.
    pub fn is_settled(&self) -> bool {
        let is_unanimous = [0, self.samples.len()].contains(&self.agreeing());
        self.status == Status::Ok && !self.clusters.is_empty() && is_unanimous
            || self.probability.is_some_and(|found| !UNSETTLED.contains(&found))
    }

    pub fn may_be_unanswerable(&self) -> bool {
        self.answerable.is_some_and(|probability| probability < ANSWERABLE)
    }

    /// Whether any calibration could give this answer a probability.
    pub fn is_ratable(&self) -> bool {
        self.obstacle().is_none()
    }

    pub(super) fn is_first_line_only(&self) -> bool {
        self.answer().is_some_and(|answer| answer.finish == Finish::Newline)
    }

    fn obstacle(&self) -> Option<&'static str> {
        match self.status {
            _ if self.is_first_line_only() => Some("this is only the first line of the answer"),
            Status::Ok => None,
            _ if self.samples.is_empty() => Some("there are neither samples nor sources"),
            _ => Some("there is no verdict"),
        }
    }

    /// The first reason given is kept.
    pub fn explain_null_probability(&mut self, reason: &str) {
        let is_explained = self.error.is_some() || self.warning(Code::NoProbability).is_some();
        if self.probability.is_none() && !is_explained {
            self.warn(Code::NoProbability, format!("no probability: {reason}"));
        }
    }
}

impl Basis {
    #[doc(hidden)]
    pub fn of(is_approximate: bool) -> Self {
        if is_approximate { Self::General } else { Self::Fitted }
    }
}

impl Assessment {
    /// The chance that the answer is right, by the builder's
    /// `calibration`. `None` if that is `none`, and where it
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
