//! Whether a file's probability still means what it says.

use cleanse_method::stats::mean;
use cleanse_method::stats::reliability::Reliability;
use serde::Serialize;

use crate::analysis::Case;
use crate::analysis::detection::predictions;

#[derive(Serialize)]
pub struct Trust {
    pub calibration_error: f64,
    /// The share of the graded answers that pass `--min-probability`, and of those the wrong.
    pub accepted: f64,
    pub error_among_accepted: Option<f64>,
}

/// A calibration that was fitted to one file's answers.
#[derive(Serialize)]
pub struct Refit {
    pub file: String,
    /// The error is cross-validated.
    pub calibration_error: Option<f64>,
}

impl Trust {
    /// Gives `None` if no graded answer has a probability.
    pub(super) fn of(graded: &[&Case], least: f64) -> Option<Self> {
        let rated = predictions(graded.iter().copied());
        let accepted = rated.iter().filter(|answer| answer.probability >= least);
        Some(Self {
            calibration_error: Reliability::of(&rated)?.calibration_error,
            accepted: accepted.clone().count() as f64 / graded.len() as f64,
            error_among_accepted: mean(accepted.map(|answer| f64::from(!answer.is_right))),
        })
    }
}
