//! Choosing the next token on the host: temperature, then top-k, then top-p.

use anyhow::{Result, anyhow, ensure};
use cleanse_base::digest;
use cleanse_base::settings::Sampling;
use cleanse_kernel::softmax;
use itertools::Itertools;

/// The likeliest tokens are looked for in runs of this many.
const RUN: usize = 256;

pub fn not_finite(what: &str) -> anyhow::Error {
    anyhow!(
        "the model's {what} hold NaN or infinity\n  its file may be damaged; try another quantization"
    )
}

/// The model's own distribution over the next token, before temperature and cut-offs.
pub struct Distribution<'a> {
    pub logits: &'a [f32],
    log_total: f64,
    pub entropy: f32,
}

impl<'a> Distribution<'a> {
    pub fn new(logits: &'a [f32]) -> Result<Self> {
        let top = softmax::largest(logits);
        let [total, weighted] = softmax::sums(logits, top);
        ensure!(total.ln().is_finite(), not_finite("logits"));
        let entropy = (total.ln() - weighted / total) as f32;
        Ok(Self { logits, log_total: f64::from(top) + total.ln(), entropy })
    }

    pub fn logprob(&self, token: u32) -> f32 {
        ((f64::from(self.logits[token as usize]) - self.log_total) as f32).max(f32::MIN)
    }
}

pub struct Sampler {
    pub sampling: Sampling,
    pub banned: Vec<u32>,
    pub question_key: [u8; 32],
}

impl Sampler {
    /// The token at `depth` for each of these answers, of which number 0 is the greedy one.
    pub fn choose(&self, next: &Distribution<'_>, answers: &[usize], depth: usize) -> Vec<u32> {
        let candidates = self.candidates(next.logits);
        let total = candidates.last().map_or(0.0, |&(_, cumulative)| cumulative);
        let choose = |&answer: &usize| {
            let point = if answer == 0 { 0.0 } else { total * self.uniform(answer, depth) };
            let chosen = candidates.iter().find(|&&(_, cumulative)| cumulative >= point);
            chosen.map_or(0, |&(token, _)| token)
        };
        answers.iter().map(choose).collect()
    }

    /// The tokens that may be drawn, likeliest first, with their cumulative weights.
    fn candidates(&self, logits: &[f32]) -> Vec<(u32, f64)> {
        let Sampling { temp, top_k, top_p, .. } = self.sampling;
        let keep = if top_k == 0 { logits.len() } else { top_k.min(logits.len()) };
        let contenders = contenders(logits, keep + self.banned.len());
        let allowed = contenders.filter(|(token, _)| !self.banned.contains(token));
        let weighed = cumulative_weights(allowed, keep, temp);
        let nucleus = top_p * weighed.last().map_or(0.0, |&(_, total)| total);
        weighed.into_iter().take_while_inclusive(|&(_, sum)| sum < nucleus).collect()
    }

    fn uniform(&self, answer: usize, depth: usize) -> f64 {
        let place = [self.sampling.seed, answer as u32, depth as u32].map(u32::to_le_bytes);
        uniform(&self.question_key, place.as_flattened())
    }
}

/// Gives tokens among which are the `count` likeliest. Those lie in the runs with the highest tops.
pub fn contenders(logits: &[f32], count: usize) -> impl Iterator<Item = (u32, f32)> {
    let tops = (0..).step_by(RUN).zip(logits.chunks(RUN).map(softmax::largest));
    let run = |(start, _)| (start..).zip(logits[start as usize..].iter().take(RUN).copied());
    likeliest(tops, count).flat_map(run)
}

/// The `count` tokens with the largest logits, likeliest first.
pub fn likeliest(
    logits: impl Iterator<Item = (u32, f32)>,
    count: usize,
) -> impl Iterator<Item = (u32, f32)> {
    logits.k_smallest_by(count, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)))
}

/// The `count` likeliest tokens, each with the sum of the weights up to it. The first weighs 1.
pub fn cumulative_weights(
    logits: impl Iterator<Item = (u32, f32)>,
    count: usize,
    temperature: f64,
) -> Vec<(u32, f64)> {
    let (mut top, mut sum) = (None, 0.0);
    let add = |(token, logit): (u32, f32)| {
        sum += (f64::from(logit - *top.get_or_insert(logit)) / temperature).exp();
        (token, sum)
    };
    likeliest(logits, count).map(add).collect()
}

/// Each draw is a hash, so that it depends on nothing drawn before or beside it.
pub fn uniform(key: &[u8], place: &[u8]) -> f64 {
    let [a, b, c, d, ..] = digest::of_parts([key, place]);
    (f64::from(u32::from_le_bytes([a, b, c, d])) + 0.5) / 2_f64.powi(32)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(top_k: usize, top_p: f64, banned: &[u32]) -> [f64; 4] {
        let logits = [0.1_f32, 0.4, 0.2, 0.3].map(f32::ln);
        let sampling = Sampling { temp: 0.5, top_k, top_p, ..Sampling::default() };
        let sampler = Sampler { sampling, banned: banned.to_vec(), question_key: [7; 32] };
        let next = Distribution::new(&logits).unwrap();
        let drawn = sampler.choose(&next, &(1..=20_000).collect_vec(), 0);
        [0, 1, 2, 3].map(|token| drawn.iter().filter(|&&t| t == token).count() as f64 / 20_000.0)
    }

    fn assert_near(found: &[f64], expected: [f64; 4]) {
        let near = |(a, b): (&f64, f64)| (a - b).abs() < 0.012 && (*a == 0.0) == (b == 0.0);
        assert!(found.iter().zip(expected).all(near), "{found:?}");
    }

    #[test]
    fn temperature_comes_before_top_k_and_top_p() {
        // At temperature 0.5 the weights are 1, 16, 4 and 9.
        assert_near(&shares(0, 1.0, &[]), [1.0 / 30.0, 16.0 / 30.0, 4.0 / 30.0, 0.3]);
        assert_near(&shares(3, 1.0, &[]), [0.0, 16.0 / 29.0, 4.0 / 29.0, 9.0 / 29.0]);
        // 25/29 reaches 0.85, where 25/30 would not.
        assert_near(&shares(3, 0.85, &[]), [0.0, 0.64, 0.0, 0.36]);
        assert_near(&shares(2, 1.0, &[1]), [0.0, 0.0, 4.0 / 13.0, 9.0 / 13.0]);
    }

    #[test]
    fn the_contenders_hold_the_likeliest_tokens_and_the_first_of_equal_ones() {
        let logits = (0..5000).map(|token| (token * 7919 % 611) as f32).collect_vec();
        let sorted =
            (0..5000_u32).sorted_by_key(|&token| -logits[token as usize] as i32).collect_vec();
        for count in [1, 5, 12, 300] {
            let found = likeliest(contenders(&logits, count), count).map(|(token, _)| token);
            assert_eq!(found.collect_vec(), sorted[..count]);
        }
    }

    #[test]
    fn log_probabilities_and_entropy_are_the_models_own() {
        let logits = [5.0 + 2_f32.ln(), 5.0, 5.0, f32::NEG_INFINITY];
        let next = Distribution::new(&logits).unwrap();
        assert!((next.logprob(1) - 0.25_f32.ln()).abs() < 1e-6);
        assert!((next.entropy - 1.5 * 2_f32.ln()).abs() < 1e-6);
    }

    #[test]
    fn nan_or_infinity_in_the_logits_is_an_error() {
        for bad in [f32::NAN, f32::INFINITY] {
            assert!(Distribution::new(&[1.0, bad]).err().unwrap().to_string().contains("NaN"));
        }
    }
}
