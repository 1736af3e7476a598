//! Logistic regression with an L2 penalty, by Newton's method.

use nalgebra::{DMatrix, DVector};

/// This is only enough to keep the intercept finite when all outcomes are alike.
const INTERCEPT_PENALTY: f64 = 1e-6;

pub fn sigmoid(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

pub fn log_odds(probability: f64) -> f64 {
    (probability / (1.0 - probability)).ln()
}

/// The intercept, and then a weight for each column. It minimises the summed log loss plus half
/// the squared weights, as scikit-learn does by default.
pub fn fit(columns: &[Vec<f64>], outcomes: &[bool]) -> Vec<f64> {
    let (rows, width) = (outcomes.len(), 1 + columns.len());
    let inputs = DMatrix::from_fn(rows, width, |i, j| if j == 0 { 1.0 } else { columns[j - 1][i] });
    let targets = DVector::from_fn(rows, |i, _| f64::from(outcomes[i]));
    let penalties = DVector::from_fn(width, |j, _| if j == 0 { INTERCEPT_PENALTY } else { 1.0 });
    let loss = |weights: &DVector<f64>| {
        let log_loss = |z: f64, y: f64| z.max(0.0) + (-z.abs()).exp().ln_1p() - y * z;
        (&inputs * weights).zip_map(&targets, log_loss).sum()
            + weights.dot(&weights.component_mul(&penalties)) / 2.0
    };

    let mut weights = DVector::zeros(width);
    for _ in 0..100 {
        let chances = (&inputs * &weights).map(sigmoid);
        let gradient = inputs.tr_mul(&(&chances - &targets)) + weights.component_mul(&penalties);
        let scaled =
            DMatrix::from_fn(rows, width, |i, j| inputs[(i, j)] * chances[i] * (1.0 - chances[i]));
        let curvature = inputs.tr_mul(&scaled) + DMatrix::from_diagonal(&penalties);
        let Some(step) = curvature.cholesky().map(|factors| factors.solve(&gradient)) else {
            break;
        };
        // An outlier can make the whole step overshoot.
        let now = loss(&weights);
        let mut tries = (0..20).map(|halvings| &weights - &step * 0.5_f64.powi(halvings));
        let Some(better) = tries.find(|next| loss(next) < now) else { break };
        weights = better;
    }
    weights.iter().copied().collect()
}
