//! How far one model's distribution over the next token lies from another's.

use serde::{Deserialize, Serialize};

/// A token of at least this probability is always kept. A rarer one is kept with a chance in
/// proportion to its own, and then stands for this much, so that a sum over the kept ones is unbiased.
const GRAIN: f64 = 1e-4;
/// Its multiples spread evenly between 0 and 1.
const GOLDEN: f64 = 0.618_033_988_749_895;

/// The reference's distributions over a run of tokens, each in a few kilobytes.
#[derive(Default)]
pub struct Sketches {
    /// Each has the likeliest token, and the kept ones with their log-probabilities.
    places: Vec<(usize, Vec<(u32, f32)>)>,
    /// Those of the tokens that really came.
    pub logprobs: Vec<f32>,
}

/// How another model took the same tokens. Each list has a value for each token.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Deviations {
    /// The Kullback-Leibler divergence of its distribution from the reference's, in nats.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kl: Vec<f32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub same_top: Vec<bool>,
    pub logprobs: Vec<f32>,
    pub reference_logprobs: Vec<f32>,
}

struct Softmax<'a> {
    logits: &'a [f32],
    top: usize,
    log_total: f64,
}

impl Sketches {
    /// `logits` are those before `token`.
    pub fn add(&mut self, logits: &[f32], token: u32) {
        let softmax = Softmax::of(logits);
        let mut owed = (self.places.len() as f64 * GOLDEN).fract();
        let mut is_kept = |logprob: f32| {
            owed += (f64::from(logprob.exp()) / GRAIN).min(1.0);
            let is_due = owed >= 1.0;
            owed -= f64::from(is_due);
            is_due
        };
        let all = (0..logits.len() as u32).map(|token| (token, softmax.logprob(token)));
        self.places.push((softmax.top, all.filter(|&(_, logprob)| is_kept(logprob)).collect()));
        self.logprobs.push(softmax.logprob(token));
    }
}

impl Deviations {
    /// Takes the other model's logits for the next of the places in `reference`.
    pub fn add(&mut self, reference: &Sketches, logits: &[f32], token: u32) {
        let (at, softmax) = (self.logprobs.len(), Softmax::of(logits));
        let (top, kept) = &reference.places[at];
        let term = |&(token, logprob): &(u32, f32)| {
            f64::from(logprob.exp()).max(GRAIN) * f64::from(logprob - softmax.logprob(token))
        };
        self.kl.push(kept.iter().map(term).sum::<f64>() as f32);
        self.same_top.push(*top == softmax.top);
        self.logprobs.push(softmax.logprob(token));
        self.reference_logprobs.push(reference.logprobs[at]);
    }

    /// Logs of the first release have only the log-probabilities.
    pub fn has_divergence(&self) -> bool {
        !self.kl.is_empty()
    }

    pub fn is_whole(&self) -> bool {
        let count = self.logprobs.len();
        self.reference_logprobs.len() == count
            && self.kl.len() == self.same_top.len()
            && [0, count].contains(&self.kl.len())
    }
}

impl<'a> Softmax<'a> {
    fn of(logits: &'a [f32]) -> Self {
        let most = cleanse_kernel::softmax::largest(logits);
        let [total, _] = cleanse_kernel::softmax::sums(logits, most);
        let top = logits.iter().position(|&logit| logit == most).unwrap_or_default();
        Self { logits, top, log_total: f64::from(most) + total.ln() }
    }

    /// A token that the model rules out or lacks is very unlikely, but stays a number in JSON.
    fn logprob(&self, token: u32) -> f32 {
        let logit = self.logits.get(token as usize).copied().unwrap_or(f32::NEG_INFINITY);
        ((f64::from(logit) - self.log_total) as f32).max(-1000.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_half_and_a_half_lie_from_a_quarter_and_three_quarters_as_by_hand() {
        let (mut reference, mut found) = (Sketches::default(), Deviations::default());
        reference.add(&[2.0, 2.0, f32::NEG_INFINITY], 1);
        found.add(&reference, &[0.0, 3_f32.ln(), f32::NEG_INFINITY], 1);
        assert!((found.kl[0] - 0.5 * (4_f32 / 3.0).ln()).abs() < 1e-6);
        assert!((found.logprobs[0] - found.reference_logprobs[0] - 1.5_f32.ln()).abs() < 1e-6);
        assert_eq!(found.same_top, [false]);
    }

    #[test]
    fn a_divergence_that_lies_wholly_among_rare_tokens_is_found_from_a_fifth_of_them() {
        // The other model gives each of the first 25,000 tokens a third of what each of the rest has.
        let other: Vec<f32> =
            (0..50_000).map(|at| if at < 25_000 { 0.0 } else { 3_f32.ln() }).collect();
        let (mut reference, mut found) = (Sketches::default(), Deviations::default());
        reference.add(&vec![0.0; 50_000], 0);
        found.add(&reference, &other, 0);
        assert!(reference.places[0].1.len() <= 10_001);
        assert!((found.kl[0] - 0.5 * (4_f32 / 3.0).ln()).abs() < 1e-3);
    }
}
