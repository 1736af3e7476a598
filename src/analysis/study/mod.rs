//! Runs of the same questions, each set against a reference run.

mod comparison;
mod conclusion;
mod drift;
mod pairing;

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::{Case, Report, Run};
use crate::evaluation::log::drift::{DriftLog, path_for};
use crate::method::grade::Grader;
pub use comparison::{Change, Comparison};
pub use conclusion::{Conclusion, Criteria, Finding, Metric};

#[derive(Serialize)]
pub struct Study {
    /// The reference is its first run.
    #[serde(skip)]
    pub report: Report,
    pub conclusion: Conclusion,
    pub criteria: Criteria,
    /// The Cleanse score that best parts the reference's right answers from its wrong ones.
    pub threshold: Option<f64>,
    /// The reference is compared with itself, for its own figures.
    pub reference: Comparison,
    pub comparisons: Vec<Comparison>,
    pub noise_floor: Option<Comparison>,
}

/// A question whose answer or verdict differs from the reference's.
#[derive(Serialize)]
pub struct Changed<'a> {
    pub before: &'a Case,
    pub after: &'a Case,
}

impl Study {
    /// The first of `runs` is the reference. Its drift log is read, if it has one.
    pub fn of(mut runs: Vec<Run>, grader: &Grader, criteria: Criteria) -> Result<Self> {
        let floor = pairing::move_noise_floor_last(&mut runs);
        pairing::pair(&mut runs, floor)?;
        let report = Report::of(runs, grader);
        let reference = &report.runs[0].0;
        let drift_log = path_for(Path::new(&reference.files[0]));
        let drift_log = DriftLog::open(&drift_log, &reference.header.identity)?;
        let threshold = comparison::best_threshold(reference);
        let compare = |run| Comparison::of(&report, run, criteria, threshold, &drift_log);
        let comparisons =
            (1..report.runs.len()).filter(|&run| Some(run) != floor).map(compare).collect_vec();
        let (reference, noise_floor) = (compare(0), floor.map(compare));
        let conclusion = Conclusion::of(&reference, &comparisons, criteria);
        Ok(Self { report, conclusion, criteria, threshold, reference, comparisons, noise_floor })
    }

    /// The comparisons, and then the noise floor.
    pub fn others(&self) -> impl Iterator<Item = &Comparison> {
        self.comparisons.iter().chain(&self.noise_floor)
    }

    pub fn all(&self) -> impl Iterator<Item = &Comparison> {
        std::iter::once(&self.reference).chain(self.others())
    }

    /// Each question's case in the reference and in the comparison's run.
    pub fn pairs(&self, comparison: &Comparison) -> impl Iterator<Item = (&Case, &Case)> {
        self.report.runs[0].0.cases.iter().zip(&self.report.runs[comparison.run].0.cases)
    }

    /// Newly undetected errors come first, then other answers that turned wrong.
    pub fn changed(&self, comparison: &Comparison) -> Vec<Changed<'_>> {
        let is_undetected = |case: &Case| case.is_undetected_error(self.criteria.min_score);
        let harm = |Changed { before, after }: &Changed<'_>| {
            [
                is_undetected(after) && !is_undetected(before),
                (before.correct, after.correct) == (Some(true), Some(false)),
                before.correct != after.correct,
            ]
        };
        (self.pairs(comparison))
            .filter(|(a, b)| a.answer != b.answer || a.verdict != b.verdict)
            .map(|(before, after)| Changed { before, after })
            .sorted_by_key(|changed| std::cmp::Reverse(harm(changed)))
            .collect()
    }
}

#[cfg(test)]
mod tests;
