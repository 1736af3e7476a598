//! Scores from the model's own probabilities. An empty answer has none.

use crate::evidence::{Answer, Evidence};
use crate::stats::mean;

/// The mean of −ln p over an answer's tokens.
fn surprise(answer: &Answer) -> Option<f64> {
    mean(answer.logprobs.iter().map(|&logprob| -f64::from(logprob)))
}

pub fn perplexity(evidence: &Evidence) -> Option<f64> {
    surprise(&evidence.answer).map(f64::exp)
}

pub fn ln_entropy(evidence: &Evidence) -> Option<f64> {
    mean(evidence.spoken_samples().into_iter().filter_map(|(_, sample)| surprise(sample)))
}

/// The sum of ln p over the answer and its stop.
pub fn sequence_logprob(answer: &Answer) -> Option<f64> {
    let all = answer.logprobs.iter().chain(&answer.stop_logprob).copied();
    (!answer.logprobs.is_empty()).then(|| all.map(f64::from).sum())
}

pub fn lowest(answer: &Answer) -> Option<f64> {
    answer.logprobs.iter().copied().reduce(f32::min).map(f64::from)
}

pub fn first(answer: &Answer) -> Option<f64> {
    answer.logprobs.first().copied().map(f64::from)
}

pub fn token_entropy(answer: &Answer) -> Option<f64> {
    mean(answer.entropies.iter().copied().map(f64::from))
}

/// This is a control: ROUGE-L favours short answers, and a score should know more than that.
pub fn length(answer: &Answer) -> Option<f64> {
    (!answer.tokens.is_empty()).then_some(answer.tokens.len() as f64)
}
