//! Probes: linear formulas over the language model's hidden states, which tell whether it is right.

use std::ops::Range;

use half::bf16;
use ndarray::{Array1, Array2, ArrayView1, Axis};
use serde::{Deserialize, Serialize};

use crate::evidence::Answer;

/// The penalty on the squared weights, for each value that a probe reads.
const PENALTY: f32 = 2.0;
/// Under that penalty, further steps no longer change a score.
const STEPS: usize = 30;

/// The layer that probes read, in a model of so many blocks. Stored vectors depend on this rule.
pub fn layer_of(blocks: u32) -> u32 {
    (2 * blocks).div_ceil(3)
}

/// What a probe reads: the probed layer at the prompt's last token, its mean over a text's tokens,
/// and its value at the last of them. It is rounded as a log keeps it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<f32>", into = "Vec<f32>")]
pub struct Readout(pub Vec<bf16>);

impl Readout {
    /// `span` counts bytes of the answer's text. A text that no model has read has none.
    pub fn of(answer: &Answer, span: &Range<usize>) -> Option<Self> {
        let (states, width) =
            (answer.states.get(answer.tokens_in(span))?, answer.after_prompt.len());
        let last =
            states.last().filter(|_| states.iter().all(|state| state.probed.len() == width))?;
        let sum = states.iter().fold(Array1::zeros(width), |sum: Array1<f32>, state| {
            sum + ArrayView1::from(&*state.probed)
        });
        let mean = sum / states.len() as f32;
        let all = answer.after_prompt.iter().chain(&mean).chain(last.probed.iter());
        Some(all.copied().collect::<Vec<_>>().into())
    }
}

/// A formula over a [`Readout`]. Its score is about 1 for a right answer, and about -1 for a wrong one.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    bias: f64,
    /// Each is a bfloat16, with its low byte first.
    #[serde(with = "hex")]
    weights: Vec<u8>,
}

impl Probe {
    /// Gives `None` for a readout of another width.
    pub fn score(&self, Readout(values): &Readout) -> Option<f64> {
        let weights = self.weights.as_chunks().0.iter().map(|&bytes| bf16::from_le_bytes(bytes));
        let sum: f64 =
            weights.zip(values).map(|(weight, value)| weight.to_f64() * value.to_f64()).sum();
        Some(self.bias + sum)
            .filter(|score| self.weights.len() == 2 * values.len() && score.is_finite())
    }

    /// Fits `count` ridge regressions together. Probe `k` learns from the rows for which
    /// `sees(row, k)`. All readouts must be of one width.
    pub fn fit_each(
        rows: &[(&Readout, bool)],
        count: usize,
        sees: impl Fn(usize, usize) -> bool,
    ) -> Vec<Self> {
        let width = rows[0].0.0.len();
        let mut inputs =
            Array2::from_shape_fn((rows.len(), width), |(row, at)| rows[row].0.0[at].to_f32());
        let centre = inputs.sum_axis(Axis(0)) / rows.len() as f32;
        inputs -= &centre;
        let spread = (inputs.pow2().sum_axis(Axis(0)) / rows.len() as f32).sqrt() + 1e-3;
        inputs /= &spread;
        let seen =
            Array2::from_shape_fn((rows.len(), count), |(row, probe)| f32::from(sees(row, probe)));
        let outcomes =
            Array2::from_shape_fn((rows.len(), 1), |(row, _)| if rows[row].1 { 1.0 } else { -1.0 });
        let usual = outcomes.sum() / rows.len() as f32;
        let normal = |weights: &Array2<f32>| {
            inputs.t().dot(&(inputs.dot(weights) * &seen)) + weights * (PENALTY * width as f32)
        };
        let weights = conjugate_gradients(normal, inputs.t().dot(&((outcomes - usual) * &seen)));
        let folded = |weights: ArrayView1<'_, f32>| {
            let weights = (&weights / &spread).mapv(bf16::from_f32);
            let offset: f64 = weights
                .iter()
                .zip(&centre)
                .map(|(weight, &mean)| weight.to_f64() * f64::from(mean))
                .sum();
            Self {
                bias: f64::from(usual) - offset,
                weights: weights.iter().flat_map(|weight| weight.to_le_bytes()).collect(),
            }
        };
        weights.columns().into_iter().map(folded).collect()
    }
}

/// Solves `apply(x) = targets`, each column on its own.
fn conjugate_gradients(
    apply: impl Fn(&Array2<f32>) -> Array2<f32>,
    targets: Array2<f32>,
) -> Array2<f32> {
    let product = |a: &Array2<f32>, b: &Array2<f32>| (a * b).sum_axis(Axis(0)) + f32::MIN_POSITIVE;
    let (mut solution, mut direction, mut left) =
        (Array2::zeros(targets.dim()), targets.clone(), targets);
    for _ in 0..STEPS {
        let (applied, before) = (apply(&direction), product(&left, &left));
        let step = &before / &product(&direction, &applied);
        solution += &(&direction * &step);
        left -= &(applied * &step);
        direction = direction * (product(&left, &left) / before) + &left;
    }
    solution
}

impl From<Vec<f32>> for Readout {
    fn from(values: Vec<f32>) -> Self {
        Self(values.into_iter().map(bf16::from_f32).collect())
    }
}

impl From<Readout> for Vec<f32> {
    fn from(Readout(values): Readout) -> Self {
        values.into_iter().map(bf16::to_f32).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_is_the_ridge_regression_of_the_rows_that_it_sees() {
        // The first value is the outcome, at a spread of 1 around 5, and the second tells nothing.
        let readouts = [[6.0, 1.0], [6.0, -1.0], [4.0, 1.0], [4.0, -1.0]]
            .map(|row| Readout(row.map(bf16::from_f32).into()));
        let rows: Vec<_> = readouts.iter().zip([true, true, false, false]).collect();
        let probes =
            Probe::fit_each(&rows, 3, |row, probe| probe == 0 || probe == 1 && row % 3 == 0);
        // Its weight is n / (n + penalty), shared between two values that say the same in the rows seen.
        let penalty = 2.0 * f64::from(PENALTY);
        for (probe, expected) in
            probes.iter().zip([4.0 / (4.0 + penalty), 4.0 / (4.0 + penalty), 0.0])
        {
            let found = [0, 3].map(|row| probe.score(&readouts[row]).unwrap());
            assert!(
                (found[0] - expected).abs() < 0.01 && (found[1] + expected).abs() < 0.01,
                "{found:?}"
            );
        }
        assert_eq!(probes[0].score(&Readout(vec![bf16::ONE])), None);
    }
}
