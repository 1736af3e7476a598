//! How well probabilities match what happened.

use itertools::Itertools;
use serde::Serialize;

use super::{mean, weighted_mean};

const BINS: usize = 5;

/// A probability that an answer is right, and whether it was.
#[derive(Debug, Clone, Copy)]
pub struct Prediction {
    pub probability: f64,
    pub is_right: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct Reliability {
    /// The mean squared error.
    pub brier: f64,
    /// The mean distance between a bin's probability and its accuracy.
    pub calibration_error: f64,
    pub bins: Vec<Bin>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Bin {
    pub questions: usize,
    pub probability: f64,
    pub accuracy: f64,
}

impl Reliability {
    /// The five bins hold equal counts.
    pub fn of(predictions: &[Prediction]) -> Option<Self> {
        let mut sorted = predictions.to_vec();
        sorted.sort_by(|a, b| a.probability.total_cmp(&b.probability));
        let bin = |index: usize| {
            let members = &sorted[index * sorted.len() / BINS..(index + 1) * sorted.len() / BINS];
            Some(Bin {
                questions: members.len(),
                probability: mean(members.iter().map(|member| member.probability))?,
                accuracy: mean(members.iter().map(|member| f64::from(member.is_right)))?,
            })
        };
        let bins = (0..BINS).filter_map(bin).collect_vec();
        let gaps = bins.iter().map(|b| ((b.probability - b.accuracy).abs(), b.questions as f64));
        let error = |one: &Prediction| (one.probability - f64::from(one.is_right)).powi(2);
        let brier = mean(predictions.iter().map(error))?;
        Some(Self { brier, calibration_error: weighted_mean(gaps)?, bins })
    }
}
