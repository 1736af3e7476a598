//! Choosing a threshold whose accepted answers stay within an error budget.

use itertools::Itertools;
use statrs::function::beta::inv_beta_reg;

use super::reliability::Prediction;

pub const CONFIDENCE: f64 = 0.95;
/// The thresholds tried lie at every 2% of coverage.
const STEPS: usize = 50;

/// One threshold on the held-out answers.
#[derive(Debug, Clone, Copy)]
pub struct Trial {
    pub threshold: f64,
    pub accepted: usize,
    pub errors: usize,
}

impl Trial {
    fn of(threshold: f64, held_out: &[Prediction]) -> Self {
        let accepted = held_out.iter().filter(|prediction| prediction.probability >= threshold);
        let errors = accepted.clone().filter(|prediction| !prediction.is_right).count();
        Self { threshold, accepted: accepted.count(), errors }
    }
}

/// The lowest threshold that keeps the budget, if any can be promised.
///
/// The thresholds and their order come from `others`, probabilities of answers that are not held
/// out. They are tested from the most promising one downwards, and the first failure ends the
/// search. To accept a bad threshold, the search must pass the first bad one in that fixed order,
/// so one test's confidence holds for them all.
pub fn threshold(others: &[f64], held_out: &[Prediction], max_error: f64) -> Option<Trial> {
    let falling = others.iter().copied().sorted_by(|a, b| b.total_cmp(a)).collect_vec();
    let scale = held_out.len() as f64 / falling.len() as f64;
    let tops = (1..=STEPS).map(|step| &falling[..step * falling.len() / STEPS]);
    let tops = tops.filter(|top| !top.is_empty()).collect_vec();
    let expected_bound = |top: &&[f64]| {
        let errors = top.iter().map(|probability| 1.0 - probability).sum::<f64>();
        upper_bound(errors * scale, top.len() as f64 * scale)
    };
    let first = tops.iter().map(expected_bound).position_min_by(f64::total_cmp)?;
    (tops[first..].iter().map(|top| Trial::of(top[top.len() - 1], held_out)))
        .take_while(|trial| upper_bound(trial.errors as f64, trial.accepted as f64) <= max_error)
        .last()
}

/// Clopper and Pearson's exact one-sided bound on a rate.
pub fn upper_bound(errors: f64, trials: f64) -> f64 {
    if errors < trials { inv_beta_reg(errors + 1.0, trials - errors, CONFIDENCE) } else { 1.0 }
}

/// The fewest accepted answers, all right, that can promise this budget.
pub fn fewest_accepted(max_error: f64) -> usize {
    ((1.0 - CONFIDENCE).ln() / (-max_error).ln_1p()).ceil() as usize
}
