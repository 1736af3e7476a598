//! Scores of how far the samples agree, with each other or with the answer.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::likelihood::sequence_logprob;
use crate::evidence::{Answer, Evidence};
use crate::grade::rouge;
use crate::stats::mean;

/// The sums of the cosines between samples, from which the Cleanse score comes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Similarity {
    intra: f64,
    inter: f64,
}

type Indexed<'a> = (usize, &'a Answer);

impl Similarity {
    #[doc(hidden)]
    pub fn of(evidence: &Evidence) -> Option<Self> {
        let samples = evidence.spoken_samples();
        (samples.len() >= 2 && evidence.has_vectors())
            .then(|| Self::over(samples.into_iter().array_combinations(), evidence))
    }

    fn over<'a>(pairs: impl Iterator<Item = [Indexed<'a>; 2]>, evidence: &Evidence) -> Self {
        let mut sums = Self::default();
        for [(i, a), (j, b)] in pairs {
            // A negative cosine would push the share out of [0, 1].
            let similarity = evidence.cosine(i, j).max(0.0);
            match a.cluster == b.cluster {
                true => sums.intra += similarity,
                false => sums.inter += similarity,
            }
        }
        sums
    }

    /// Over the pairs of samples, this is the Cleanse score (Joo and Cho, 2025).
    pub(super) fn share_inside(self) -> Option<f64> {
        let total = self.intra + self.inter;
        (total > 0.0).then(|| self.intra / total)
    }

    /// The sum over pairs of samples in one cluster.
    pub fn intra(&self) -> f64 {
        self.intra
    }

    /// The sum over pairs of samples in different clusters.
    pub fn inter(&self) -> f64 {
        self.inter
    }
}

/// Cleanse over the pairs of the answer and a sample, so that a contradicted answer scores low.
pub fn answer_cleanse(evidence: &Evidence) -> Option<f64> {
    let pairs = evidence.spoken_samples().into_iter().map(|sample| [(0, &evidence.answer), sample]);
    Similarity::over(pairs, evidence).share_inside()
}

/// The share of all samples, empty ones too, that agree with the answer.
pub fn share_agreeing(evidence: &Evidence) -> Option<f64> {
    mean(evidence.samples.iter().map(|sample| f64::from(evidence.agrees(sample))))
}

/// The logarithm of the summed probabilities of the answer and of each other wording that agrees.
pub fn meaning_logprob(evidence: &Evidence) -> Option<f64> {
    let agreeing = evidence.samples.iter().filter(|sample| evidence.agrees(sample));
    let wordings =
        std::iter::once(&evidence.answer).chain(agreeing).unique_by(|answer| &answer.text);
    let add = |a: f64, b: f64| a.max(b) + (-(a - b).abs()).exp().ln_1p();
    wordings.filter_map(sequence_logprob).reduce(add).map(|total| total.min(0.0))
}

/// Cleanse with every cosine set to 1.
pub fn pair_agreement(evidence: &Evidence) -> Option<f64> {
    let pairs = evidence.spoken_samples().into_iter().array_combinations();
    mean(pairs.map(|[(_, a), (_, b)]| f64::from(a.cluster == b.cluster)))
}

pub fn cosine(evidence: &Evidence) -> Option<f64> {
    let pairs = evidence.spoken_samples().into_iter().array_combinations();
    mean(pairs.map(|[(i, _), (j, _)]| evidence.cosine(i, j))).filter(|_| evidence.has_vectors())
}

pub fn lexical(evidence: &Evidence) -> Option<f64> {
    let samples = evidence.spoken_samples();
    let words = samples.iter().map(|(_, sample)| rouge::words(&sample.text)).collect_vec();
    mean(words.iter().array_combinations().map(|[a, b]| rouge::f1(a, b)))
}

/// The answer's −ln p times its mean dissimilarity to the samples (Vashurin et al., 2025).
pub fn cocoa(evidence: &Evidence) -> Option<f64> {
    let distances = evidence.spoken_samples().into_iter().map(|(i, _)| 1.0 - evidence.cosine(0, i));
    Some(-sequence_logprob(&evidence.answer)? * mean(distances)?).filter(|_| evidence.has_vectors())
}

/// Entropy over the clusters, by their sizes (Kuhn et al., 2023).
pub fn semantic_entropy(evidence: &Evidence) -> Option<f64> {
    cluster_entropy(evidence, |_| Some(0.0))
}

/// Here each cluster is weighed by the summed probabilities of its samples.
pub fn weighted_semantic_entropy(evidence: &Evidence) -> Option<f64> {
    cluster_entropy(evidence, sequence_logprob)
}

fn cluster_entropy(evidence: &Evidence, log_weight: fn(&Answer) -> Option<f64>) -> Option<f64> {
    let weighed = |(_, sample): Indexed<'_>| Some((sample.cluster, log_weight(sample)?));
    let samples = evidence.spoken_samples().into_iter().filter_map(weighed);
    let samples = samples.sorted_by_key(|&(cluster, _)| cluster).collect_vec();
    // Weights are measured from the heaviest, because the probability of a long sample underflows.
    let top = samples.iter().map(|&(_, weight)| weight).fold(f64::MIN, f64::max);
    let mass = |members: &[(_, f64)]| members.iter().map(|(_, w)| (w - top).exp()).sum::<f64>();
    let total = mass(&samples);
    let shares = samples.chunk_by(|a, b| a.0 == b.0).map(|cluster| mass(cluster) / total);
    (samples.len() >= 2).then(|| shares.filter(|&p| p > 0.0).fold(0.0, |sum, p| sum - p * p.ln()))
}
