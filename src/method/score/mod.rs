//! The scores, each a pure function of evidence. An undefined score is `None`.

mod agreement;
mod grounding;
mod likelihood;
mod names;
mod spectral;

use std::collections::HashMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::method::evidence::Evidence;
pub use agreement::Similarity;
pub use names::Score;

/// The Cleanse score, the paper's baselines and further scores. Each is `None` where it is
/// undefined, or needs a measurement that was not made.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Scores([Option<f64>; Score::ALL.len()]);

impl Score {
    fn of(self, evidence: &Evidence) -> Option<f64> {
        let answer = &evidence.answer;
        match self {
            Self::Perplexity => likelihood::surprise(answer).map(f64::exp),
            Self::LnEntropy => likelihood::ln_entropy(evidence),
            Self::Lexical => agreement::lexical(evidence),
            Self::Cosine => agreement::cosine(evidence),
            Self::Cleanse => Similarity::of(evidence)?.share_inside(),
            Self::AnswerCleanse => agreement::answer_cleanse(evidence),
            Self::PairAgreement => agreement::pair_agreement(evidence),
            Self::SemanticEntropy => agreement::semantic_entropy(evidence),
            Self::WeightedSemanticEntropy => agreement::weighted_semantic_entropy(evidence),
            Self::SequenceLogprob => likelihood::sequence_logprob(answer),
            Self::TokenEntropy => likelihood::token_entropy(answer),
            Self::Cocoa => agreement::cocoa(evidence),
            Self::Eigenscore => spectral::eigenscore(evidence),
            Self::Degree => spectral::degree(evidence),
            Self::EigenvalueSum => spectral::eigenvalue_sum(evidence),
            Self::Eccentricity => spectral::eccentricity(evidence),
            Self::PTrue => evidence.measurements.p_true,
            Self::AnswerLength => likelihood::length(answer),
            Self::Quoted => Some(evidence.measurements.grounding?.quoted),
            Self::Relevance => Some(evidence.measurements.grounding?.relevance),
        }
    }

    pub fn value(self, scores: &Scores) -> Option<f64> {
        scores.0[self as usize]
    }

    /// The score turned so that higher is more confident. Perplexity enters as the mean
    /// log-probability, which is what the authors correlate.
    pub fn confidence(self, scores: &Scores) -> Option<f64> {
        let value = self.value(scores)?;
        let value = if self == Self::Perplexity { value.ln() } else { value };
        value.is_finite().then_some(if self.high_is_confident() { value } else { -value })
    }
}

impl Scores {
    pub(crate) fn of(evidence: &Evidence) -> Self {
        Self::default().filled(&Score::ALL, evidence)
    }

    /// With the further scores that the log's writer did not yet know.
    pub(crate) fn completed(self, evidence: &Evidence) -> Self {
        self.filled(Score::FURTHER, evidence)
    }

    fn filled(mut self, wanted: &[Score], evidence: &Evidence) -> Self {
        for &score in wanted {
            self.0[score as usize] =
                score.value(&self).or_else(|| score.of(evidence).filter(|x| x.is_finite()));
        }
        self
    }

    fn named(&self) -> impl Iterator<Item = (Score, Option<f64>)> {
        let cleanse_first = Score::PAPER.iter().rev().chain(Score::FURTHER);
        cleanse_first.map(|&score| (score, score.value(self)))
    }

    /// Any score by its name in JSON, such as `"semantic_entropy"`; `None` for an unknown name too.
    pub fn get(&self, name: &str) -> Option<f64> {
        Score::named(name)?.value(self)
    }

    /// The share of the samples' similarity that lies inside clusters, from 0 to 1.
    pub fn cleanse(&self) -> Option<f64> {
        Score::Cleanse.value(self)
    }

    /// The mean cosine between samples. High is confident.
    pub fn cosine(&self) -> Option<f64> {
        Score::Cosine.value(self)
    }

    /// The mean ROUGE-L F1 between samples. High is confident.
    pub fn lexical(&self) -> Option<f64> {
        Score::Lexical.value(self)
    }

    /// The mean over samples of their mean negative log-probability. Low is confident.
    pub fn ln_entropy(&self) -> Option<f64> {
        Score::LnEntropy.value(self)
    }

    /// The perplexity of the answer. Low is confident.
    pub fn perplexity(&self) -> Option<f64> {
        Score::Perplexity.value(self)
    }
}

impl<'de> Deserialize<'de> for Scores {
    /// Names that this release does not know are ignored.
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut scores = Self::default();
        for (name, value) in HashMap::<String, Option<f64>>::deserialize(from)? {
            if let Some(score) = Score::named(&name) {
                scores.0[score as usize] = value;
            }
        }
        Ok(scores)
    }
}

impl Serialize for Scores {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.named())
    }
}

impl std::fmt::Debug for Scores {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.named()).finish()
    }
}

#[cfg(test)]
mod tests;
