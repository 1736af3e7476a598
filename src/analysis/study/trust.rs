//! Whether a file's probability still means what it says.

use itertools::Itertools;
use serde::Serialize;

use crate::analysis::Case;
use crate::method::stats::mean;
use crate::method::stats::reliability::{Prediction, Reliability};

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
    /// It is cross-validated.
    pub calibration_error: Option<f64>,
}

impl Trust {
    /// Gives `None` if no graded answer has a probability.
    pub(super) fn of<'a>(cases: impl Iterator<Item = &'a Case>, least: f64) -> Option<Self> {
        let graded = cases.filter_map(|case| Some((case.probability, case.correct?))).collect_vec();
        let rated = graded
            .iter()
            .filter_map(|&(found, is_right)| Some(Prediction { probability: found?, is_right }));
        let rated = rated.collect_vec();
        let accepted = rated.iter().filter(|own| own.probability >= least);
        Some(Self {
            calibration_error: Reliability::of(&rated)?.calibration_error,
            accepted: accepted.clone().count() as f64 / graded.len() as f64,
            error_among_accepted: mean(accepted.map(|own| f64::from(!own.is_right))),
        })
    }
}
