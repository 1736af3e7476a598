//! Runs of the same questions, each set against a reference run.

mod comparison;
mod conclusion;
mod divergence;
mod drift;
mod pairing;
mod recommendation;
mod shortlist;
mod trust;

use std::path::Path;

use anyhow::Result;
use cleanse_method::calibration::Calibration;
use cleanse_method::grade::Grader;
use itertools::Itertools;
use serde::Serialize;

use super::calibrate::Fitting;
use super::{Case, Report, Run};
use crate::log::drift::{DriftLog, path_for};
use crate::log::text::{self, TextLog};
pub use comparison::{Change, Comparison};
pub use conclusion::{Conclusion, Criteria, Finding, Metric};
pub use divergence::{Divergence, Material};
pub use recommendation::in_digits;
pub use shortlist::{File, Shortlist};
use trust::Refit;

#[derive(Serialize)]
pub struct Study {
    /// The reference is its first run.
    #[serde(skip)]
    pub report: Report,
    #[serde(rename = "recommendation", serialize_with = "its_recommendation")]
    pub shortlist: Shortlist,
    pub uncertainty: Vec<String>,
    pub conclusion: Conclusion,
    pub criteria: Criteria,
    /// The Cleanse score that best parts the reference's right answers from its wrong ones.
    pub threshold: Option<f64>,
    /// The reference is compared with itself, for its own figures.
    pub reference: Comparison,
    pub comparisons: Vec<Comparison>,
    pub noise_floor: Option<Comparison>,
}

fn its_recommendation<S: serde::Serializer>(of: &Shortlist, to: S) -> Result<S::Ok, S::Error> {
    of.recommendation.serialize(to)
}

/// A question whose answer or verdict differs from the reference's, or that is a new undetected error.
#[derive(Serialize)]
pub struct Changed<'a> {
    pub before: &'a Case,
    pub after: &'a Case,
}

impl Study {
    /// The first of `runs` is the reference. Its drift log and its text log are read, if it has them.
    pub fn of(mut runs: Vec<Run>, grader: &Grader, criteria: Criteria) -> Result<Self> {
        let floor = pairing::move_noise_floor_last(&mut runs);
        pairing::pair(&mut runs, floor)?;
        let report = Report::of(runs, grader);
        let reference = &report.runs[0].0;
        let (path, identity) = (Path::new(&reference.files[0]), &reference.header.identity);
        let drift_log = DriftLog::open(&path_for(path), identity)?;
        let text_log = TextLog::open(&text::path_for(path))?;
        let text_log = text_log.filter(|log| log.header.reference.id.is_of(&identity.conditions));
        let threshold = comparison::best_threshold(reference);
        let compare =
            |run| Comparison::of(&report, run, criteria, threshold, &drift_log, text_log.as_ref());
        let comparisons =
            (1..report.runs.len()).filter(|&run| Some(run) != floor).map(compare).collect_vec();
        let (reference, noise_floor) = (compare(0), floor.map(compare));
        let conclusion = Conclusion::of(&reference, &comparisons, criteria);
        let text = text_log.map(|log| log.header.text);
        let shortlist = Shortlist::of_runs(&reference, &comparisons, text, criteria);
        Ok(Self {
            uncertainty: shortlist.uncertainty.clone(),
            report,
            shortlist,
            conclusion,
            criteria,
            threshold,
            reference,
            comparisons,
            noise_floor,
        })
    }

    /// Fits a calibration for each file that has enough answers. `keep` is given its run too, and
    /// tells where it has put it.
    pub fn calibrate_each(
        &mut self,
        grader: &Grader,
        mut keep: impl FnMut(&Run, &Calibration) -> Result<Option<String>>,
    ) -> Result<()> {
        for comparison in std::iter::once(&mut self.reference).chain(&mut self.comparisons) {
            let run = &self.report.runs[comparison.run].0;
            if let Ok(fitting) = Fitting::of(std::slice::from_ref(run), &[], None, grader) {
                let calibration_error =
                    fitting.cross_validated.reliability.map(|found| found.calibration_error);
                comparison.calibration =
                    keep(run, &fitting.calibration)?.map(|file| Refit { file, calibration_error });
            }
        }
        Ok(())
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
            .filter(|(a, b)| {
                a.answer != b.answer
                    || a.verdict != b.verdict
                    || is_undetected(b) && !is_undetected(a)
            })
            .map(|(before, after)| Changed { before, after })
            .sorted_by_key(|changed| std::cmp::Reverse(harm(changed)))
            .collect()
    }
}

#[cfg(test)]
mod tests;
