//! From the probabilities of a reply's sentences to that of the reply.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::long::sentence::{DOUBTFUL, Sentence, Unchecked};
use crate::stats::logistic::{log_odds, sigmoid};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Joining {
    /// 1 if a reply's sentences go wrong independently, and 0 if all go wrong together.
    pub independence: f64,
    /// What counts of the log-odds above [`DOUBTFUL`]. With less than 1, a high figure also holds
    /// where more replies are wrong than in the fit.
    pub boldness: f64,
}

impl Default for Joining {
    fn default() -> Self {
        Self { independence: 0.5, boldness: 1.0 }
    }
}

impl Joining {
    pub fn tempered(self, probability: f64) -> f64 {
        scaled(probability, self.boldness)
    }

    /// The least of a formula's probabilities, times the product of the others to the power of `independence`.
    pub fn joined(self, probabilities: &[f64]) -> Option<f64> {
        let sorted = probabilities.iter().copied().sorted_by(f64::total_cmp).collect_vec();
        let (least, others) = sorted.split_first()?;
        Some(least * others.iter().product::<f64>().powf(self.independence))
    }

    /// The probability that no sentence is wrong, which is `None` unless there are claims and each
    /// has its own. Text that was not checked can only lower it, so beside such text only a low one
    /// is given.
    pub fn of_reply(self, sentences: &[Sentence]) -> Option<f64> {
        let claims = sentences.iter().filter(|sentence| sentence.is_claim());
        let shown: Vec<_> = claims.map(Sentence::probability).collect::<Option<_>>()?;
        let plain = shown.iter().map(|&one| scaled(one, self.boldness.recip())).collect_vec();
        let whole = if let [only] = shown[..] { only } else { self.tempered(self.joined(&plain)?) };
        let mut unchecked = sentences.iter().filter_map(Sentence::unchecked);
        (whole < DOUBTFUL || unchecked.all(|why| why == Unchecked::Thinking)).then_some(whole)
    }
}

fn scaled(probability: f64, factor: f64) -> f64 {
    let excess = log_odds(probability) - log_odds(DOUBTFUL);
    if excess > 0.0 && factor != 1.0 {
        sigmoid(log_odds(DOUBTFUL) + factor * excess)
    } else {
        probability
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_the_boldness_takes_the_root_of_the_odds_ratio_and_moves_no_mark() {
        let joining = Joining { boldness: 0.5, ..Joining::default() };
        // Odds of 21 are nine times those of 0.7, and odds of 7 are three times.
        assert!((joining.tempered(21.0 / 22.0) - 7.0 / 8.0).abs() < 1e-12);
        assert_eq!([0.1, DOUBTFUL].map(|chance| joining.tempered(chance)), [0.1, DOUBTFUL]);
    }
}
