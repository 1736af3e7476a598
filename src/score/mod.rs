//! Cleanse and the paper's four baselines, each a pure function of evidence. An undefined score
//! is `None`.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::evidence::{Answer, Evidence};
use crate::grade::rouge;
use crate::stats::mean;

/// The Cleanse score and the paper's baselines. Each is `None` where it is undefined.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    cleanse: Option<f64>,
    cosine: Option<f64>,
    lexical: Option<f64>,
    ln_entropy: Option<f64>,
    perplexity: Option<f64>,
}

/// The sums of the cosines between samples, from which the Cleanse score comes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Similarity {
    intra: f64,
    inter: f64,
}

/// One of the scores, for code that treats them all alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Score {
    Perplexity,
    LnEntropy,
    Lexical,
    Cosine,
    Cleanse,
}

impl Score {
    /// In the order of the paper's table.
    pub const ALL: [Self; 5] =
        [Self::Perplexity, Self::LnEntropy, Self::Lexical, Self::Cosine, Self::Cleanse];

    pub fn title(self) -> &'static str {
        match self {
            Self::Perplexity => "Perplexity",
            Self::LnEntropy => "LN-entropy",
            Self::Lexical => "Lexical",
            Self::Cosine => "Cosine",
            Self::Cleanse => "Cleanse",
        }
    }

    pub fn value(self, scores: &Scores) -> Option<f64> {
        match self {
            Self::Perplexity => scores.perplexity,
            Self::LnEntropy => scores.ln_entropy,
            Self::Lexical => scores.lexical,
            Self::Cosine => scores.cosine,
            Self::Cleanse => scores.cleanse,
        }
    }

    /// The score turned so that higher is more confident. Perplexity enters as the mean
    /// log-probability, which is what the authors correlate.
    pub fn confidence(self, scores: &Scores) -> Option<f64> {
        let value = self.value(scores)?;
        let confidence = match self {
            Self::Perplexity => -value.ln(),
            Self::LnEntropy => -value,
            Self::Lexical | Self::Cosine | Self::Cleanse => value,
        };
        confidence.is_finite().then_some(confidence)
    }
}

impl std::fmt::Display for Score {
    /// Its name in JSON.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Scores {
    pub(crate) fn of(evidence: &Evidence) -> Self {
        Self {
            cleanse: Similarity::of(evidence).and_then(cleanse),
            cosine: cosine(evidence),
            lexical: lexical(evidence),
            ln_entropy: ln_entropy(evidence),
            perplexity: surprise(&evidence.answer).map(f64::exp),
        }
    }

    /// The share of the samples' similarity that lies inside clusters, from 0 to 1.
    pub fn cleanse(&self) -> Option<f64> {
        self.cleanse
    }

    /// The mean cosine between samples. High is confident.
    pub fn cosine(&self) -> Option<f64> {
        self.cosine
    }

    /// The mean ROUGE-L F1 between samples. High is confident.
    pub fn lexical(&self) -> Option<f64> {
        self.lexical
    }

    /// The mean over samples of their mean negative log-probability. Low is confident.
    pub fn ln_entropy(&self) -> Option<f64> {
        self.ln_entropy
    }

    /// The perplexity of the answer. Low is confident.
    pub fn perplexity(&self) -> Option<f64> {
        self.perplexity
    }
}

impl Similarity {
    pub(crate) fn of(evidence: &Evidence) -> Option<Self> {
        let samples = evidence.spoken_samples();
        let mut sums = Self::default();
        for [(i, a), (j, b)] in samples.iter().array_combinations() {
            // A negative cosine would push the share out of [0, 1].
            let similarity = evidence.cosine(*i, *j).max(0.0);
            match a.cluster == b.cluster {
                true => sums.intra += similarity,
                false => sums.inter += similarity,
            }
        }
        (samples.len() >= 2).then_some(sums)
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

/// Share of the samples' pairwise similarity that lies inside clusters (Joo and Cho, 2025).
fn cleanse(Similarity { intra, inter }: Similarity) -> Option<f64> {
    (intra + inter > 0.0).then(|| intra / (intra + inter))
}

fn cosine(evidence: &Evidence) -> Option<f64> {
    let pairs = evidence.spoken_samples().into_iter().array_combinations();
    mean(pairs.map(|[(i, _), (j, _)]| evidence.cosine(i, j)))
}

fn lexical(evidence: &Evidence) -> Option<f64> {
    let samples = evidence.spoken_samples();
    let words = samples.iter().map(|(_, sample)| rouge::Words::of(&sample.text)).collect_vec();
    mean(words.iter().array_combinations().map(|[a, b]| a.rouge_l(b)))
}

fn ln_entropy(evidence: &Evidence) -> Option<f64> {
    mean(evidence.spoken_samples().into_iter().filter_map(|(_, sample)| surprise(sample)))
}

/// The mean of −ln p over an answer's tokens.
fn surprise(answer: &Answer) -> Option<f64> {
    mean(answer.logprobs.iter().map(|&logprob| -f64::from(logprob)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scores(samples: Vec<Answer>) -> Scores {
        Scores::of(&Evidence::new(samples[0].clone(), samples))
    }

    /// Unit vectors with cosine 0.9 inside clusters and 0.2 between them.
    fn slide_example(sizes: &[usize]) -> f64 {
        let clusters = sizes.iter().enumerate().flat_map(|(cluster, &size)| vec![cluster; size]);
        let samples = clusters.enumerate().map(|(index, cluster)| {
            let mut vector = [0.0; 21];
            vector[20] = 0.2_f32.sqrt();
            vector[10 + cluster] = 0.7_f32.sqrt();
            vector[index] = 0.1_f32.sqrt();
            Answer::made_up("x", Some(cluster), &vector)
        });
        scores(samples.collect()).cleanse.unwrap()
    }

    #[test]
    fn the_slides_examples_give_their_published_scores() {
        assert!((slide_example(&[9, 1]) - 0.947).abs() < 0.0005);
        assert!((slide_example(&[3, 2, 2, 2, 1]) - 0.409).abs() < 0.0005);
    }

    #[test]
    fn a_negative_cosine_counts_as_zero_in_cleanse_but_not_in_the_baseline() {
        let found = scores(vec![
            Answer::made_up("a", Some(0), &[1.0]),
            Answer::made_up("a", Some(0), &[2.0]),
            Answer::made_up("b", Some(1), &[-1.0]),
        ]);
        assert_eq!((found.cleanse, found.cosine), (Some(1.0), Some(-1.0 / 3.0)));
    }

    #[test]
    fn likelihood_baselines_average_by_token_and_leave_empty_samples_out() {
        let with = |logprobs: &[f32]| Answer {
            logprobs: logprobs.to_vec(),
            ..Answer::made_up("a", Some(0), &[1.0])
        };
        let found = scores(vec![with(&[-1.0, -3.0]), with(&[-0.5]), Answer::default()]);
        assert_eq!(found.perplexity, Some(2.0_f64.exp()));
        assert_eq!((found.ln_entropy, found.lexical), (Some(1.25), Some(1.0)));
    }
}
