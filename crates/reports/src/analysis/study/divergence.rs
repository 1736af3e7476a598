//! The figures of how far a model's distributions lie from the reference's.

use cleanse_method::divergence::Deviations;
use cleanse_method::stats::bootstrap::{Estimate, Weights, estimate};
use cleanse_method::stats::weighted_mean;
use itertools::Itertools;
use serde::Serialize;

/// Fewer windows than this are too few to resample, so each is cut into fifths.
const FEWEST_WINDOWS: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Material {
    Text,
    Answers,
}

/// Each interval is the middle 95% of resamples of whole windows or answers.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Divergence {
    pub on: Material,
    pub tokens: usize,
    pub kl_mean: f64,
    pub kl_mean_interval: Option<[f64; 2]>,
    pub kl_p99: f64,
    pub kl_p99_interval: Option<[f64; 2]>,
    /// The share of places at which both models find the same token likeliest.
    pub same_top: f64,
    pub same_top_interval: Option<[f64; 2]>,
    /// This model's perplexity over the reference's.
    pub perplexity_ratio: f64,
    pub perplexity_ratio_interval: Option<[f64; 2]>,
}

struct Token {
    unit: u32,
    /// The divergence, whether the top is the same, and how much less likely the real token is.
    values: [f64; 3],
}

impl Divergence {
    /// `runs` are the windows of a text, or answers.
    pub fn of<'a>(on: Material, runs: impl Iterator<Item = &'a Deviations>) -> Option<Self> {
        let runs = runs.filter(|run| run.has_divergence()).collect_vec();
        let parts = if on == Material::Text && runs.len() < FEWEST_WINDOWS { 5 } else { 1 };
        let tokens = runs.iter().enumerate().flat_map(|(number, run)| {
            (0..run.kl.len()).map(move |at| {
                let loss = run.reference_logprobs[at] - run.logprobs[at];
                let unit = (number * parts + at * parts / run.kl.len()) as u32;
                Token { unit, values: [run.kl[at], run.same_top[at].into(), loss].map(f64::from) }
            })
        });
        let tokens = tokens.sorted_by(|a, b| b.values[0].total_cmp(&a.values[0])).collect_vec();
        let mut totals = vec![([0.0; 3], 0.0); runs.len() * parts];
        for Token { unit, values } in &tokens {
            let (sums, count) = &mut totals[*unit as usize];
            (*sums, *count) = (std::array::from_fn(|at| sums[at] + values[at]), *count + 1.0);
        }
        let [mean, p99, same, ratio] = estimate(totals.len(), |weights| {
            let weighed = (0..)
                .zip(&totals)
                .map(|(unit, (sums, count))| (sums, *count, weights.of(unit) * count));
            let mean = |at: usize| {
                let means = weighed
                    .clone()
                    .map(|(sums, count, weight)| (sums[at] / count.max(1.0), weight));
                weighted_mean(means)
            };
            let p99 = p99(&tokens, weights, weighed.clone().map(|(.., weight)| weight).sum());
            [mean(0).map(|kl| kl.max(0.0)), p99, mean(1), mean(2).map(f64::exp)]
        });
        let interval = |found: Option<Estimate>| Some([found?.low?, found?.high?]);
        Some(Self {
            on,
            tokens: tokens.len(),
            kl_mean: mean?.value,
            kl_mean_interval: interval(mean),
            kl_p99: p99?.value,
            kl_p99_interval: interval(p99),
            same_top: same?.value,
            same_top_interval: interval(same),
            perplexity_ratio: ratio?.value,
            perplexity_ratio_interval: interval(ratio),
        })
    }

    /// The four figures, in the order of the fields.
    pub fn estimates(&self) -> [Estimate; 4] {
        let figures = [
            (self.kl_mean, self.kl_mean_interval),
            (self.kl_p99, self.kl_p99_interval),
            (self.same_top, self.same_top_interval),
            (self.perplexity_ratio, self.perplexity_ratio_interval),
        ];
        figures.map(|(value, ends)| Estimate {
            value,
            low: ends.map(|[low, _]| low),
            high: ends.map(|[_, high]| high),
        })
    }
}

/// The tokens come largest first, and weigh `count` in all. It interpolates between neighbours.
fn p99(tokens: &[Token], weights: &Weights, count: f64) -> Option<f64> {
    let place = 0.01 * (count - 1.0).max(0.0);
    let draws =
        |token: &Token| std::iter::repeat_n(token.values[0], weights.of(token.unit) as usize);
    let mut rest = tokens.iter().flat_map(draws).skip(place as usize);
    let above = rest.next()?;
    Some(above + (rest.next().unwrap_or(above) - above) * place.fract())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_figures_are_those_of_a_worked_example() {
        // The divergences are 0 to 50, and NumPy puts their 99th percentile at 49.5.
        let run = |values: std::ops::Range<u8>| Deviations {
            kl: values.clone().map(f32::from).collect(),
            same_top: values.clone().map(|value| value < 17).collect(),
            logprobs: values.clone().map(|_| 0.25_f32.ln()).collect(),
            reference_logprobs: values.map(|_| 0.5_f32.ln()).collect(),
        };
        let found = Divergence::of(Material::Answers, [run(0..11), run(11..51)].iter()).unwrap();
        let figures = found.estimates().map(|estimate| estimate.value);
        assert!(
            figures.iter().zip([25.0, 49.5, 1.0 / 3.0, 2.0]).all(|(a, b)| (a - b).abs() < 1e-6),
            "{found:?}"
        );
        assert_eq!(found.kl_mean_interval, Some([5.0, 30.5]));
    }
}
