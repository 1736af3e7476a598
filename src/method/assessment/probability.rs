//! What a calibration adds: the probability that the answer is right, and whether to abstain.

use itertools::Itertools;

use super::{Assessment, Status, Warning};
use crate::method::calibration::Calibration;
use crate::method::evidence::Finish;
use crate::method::question::Question;

pub const NO_PROBABILITY: &str = "no_probability";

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
            self.probability = by.formula.probability(&self.scores);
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

    /// Whether any calibration could give this answer a probability.
    pub(crate) fn is_ratable(&self) -> bool {
        self.status == Status::Ok && !self.is_first_line_only()
    }

    pub(super) fn is_first_line_only(&self) -> bool {
        self.answer().is_some_and(|answer| answer.finish == Finish::Newline)
    }

    fn lack(&self, calibration: &Calibration) -> Option<String> {
        if self.is_first_line_only() {
            return Some("this is only the first line of the answer".to_owned());
        }
        if !self.is_ratable() {
            return Some("there is no verdict".to_owned());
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
