//! Everything the models say about one question. Scores and reports are pure functions of it.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use ndarray::Array2;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::assessment::Cluster;
use crate::long::evidence::BySentence;
use crate::passage::Reading;
use crate::probe::Readout;

#[derive(Debug, Clone)]
pub struct Evidence {
    /// The greedy answer, or the one supplied.
    pub answer: Answer,
    pub samples: Vec<Answer>,
    pub measurements: Measurements,
}

/// One answer: the one that is judged, or a sample.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    #[doc(hidden)]
    pub text: String,
    #[doc(hidden)]
    pub tokens: Vec<u32>,
    #[doc(hidden)]
    pub logprobs: Vec<f32>,
    /// The entropy of the distribution from which each token came, in nats.
    #[doc(hidden)]
    pub entropies: Vec<f32>,
    /// The byte of the text at which each token ends. A log does not keep these.
    #[serde(skip)]
    #[doc(hidden)]
    pub token_ends: Vec<usize>,
    /// These two are what the model computed at each token, and at the prompt's last one.
    #[serde(skip)]
    #[doc(hidden)]
    pub states: Vec<TokenState>,
    #[serde(skip)]
    #[doc(hidden)]
    pub after_prompt: Arc<[f32]>,
    #[doc(hidden)]
    pub stop_logprob: Option<f32>,
    #[doc(hidden)]
    pub cluster: Option<usize>,
    #[doc(hidden)]
    pub finish: Finish,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub vector: Option<Vec<f32>>,
}

/// Two layers' output at one token. Answers that begin alike share theirs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TokenState {
    /// That of the layer which the Cleanse score takes.
    pub vector: Arc<[f32]>,
    pub probed: Arc<[f32]>,
}

/// Why an answer ends.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    /// Reached a stop or end-of-text. A supplied text counts as complete too.
    #[default]
    Stop,
    /// Cut off at the token limit.
    Length,
    /// A chat model wrote on after this line, so the text is only the start of its answer.
    Newline,
    /// A sample was stopped, since the rest of it would not have changed the verdict.
    Unneeded,
}

/// What was measured between the answers. Index 0 is the answer, and `i + 1` is sample `i`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Measurements {
    /// Inner products of the vectors; zeros for an answer that has none.
    #[serde(with = "nested_rows")]
    #[schemars(with = "Vec<Vec<f32>>")]
    pub gram: Array2<f32>,
    /// The sum of each vector's coordinates, which with `width` lets a score centre them.
    pub sums: Vec<f32>,
    pub width: usize,
    pub entailments: Vec<Entailment>,
    /// Whether every pair of samples was judged on purpose. Clustering alone does so only for
    /// questions with few meanings, and a score that only those had would mislead.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub all_pairs: bool,
    /// The model's own probability that the answer is right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p_true: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grounding: Option<Grounding>,
    /// The share of the answer's words that the question has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub echo: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reading: Option<Reading>,
    /// The clusters that a supplied answer restates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restated: Vec<usize>,
    /// A reply that was judged by sentence has only this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_sentence: Option<BySentence>,
    /// By their meaning, the answer or all its samples decline to answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub declines: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blind_spot: Option<BlindSpot>,
    /// A log keeps this in a file beside it.
    #[serde(skip)]
    pub readout: Option<Readout>,
    /// What the calibration's probe makes of that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probe: Option<f64>,
}

/// Why the model cannot know the answer, however sure it is.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BlindSpot {
    Date,
    EarlierTurn,
}

/// How the answer relates to the question's passage.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Grounding {
    pub quoted: f64,
    pub relevance: f64,
}

/// The measurements that cost further model calls, and are made only if a score needs them.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Extras {
    /// Entailment between every two samples.
    pub all_pairs: bool,
    pub self_check: bool,
    /// What the entailment model and the reader make of the passage.
    pub reading: bool,
}

impl Extras {
    pub const ALL: Self = Self { all_pairs: true, self_check: true, reading: true };

    pub fn for_all(needs: impl IntoIterator<Item = Self>) -> Self {
        needs.into_iter().fold(Self::default(), |a, b| Self {
            all_pairs: a.all_pairs || b.all_pairs,
            self_check: a.self_check || b.self_check,
            reading: a.reading || b.reading,
        })
    }

    pub fn cover(self, needs: Self) -> bool {
        Self::for_all([self, needs]) == self
    }
}

/// One directed decision of the entailment model.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entailment {
    pub premise: usize,
    pub hypothesis: usize,
    pub probability: f32,
    /// Whether entailment had the largest logit.
    pub entails: bool,
}

impl Answer {
    /// The text, without its stop and the white space around it. It may be empty.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The model's token ids for the text.
    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// Each token's natural log-probability, before temperature and cut-offs.
    pub fn logprobs(&self) -> &[f32] {
        &self.logprobs
    }

    /// An index into [`Assessment::clusters`](crate::Assessment::clusters); `None` for an empty
    /// sample, and for an answer that agrees with no cluster.
    pub fn cluster(&self) -> Option<usize> {
        self.cluster
    }

    /// Why the answer ends.
    pub fn finish(&self) -> Finish {
        self.finish
    }

    /// The chosen layer's output at the last token, if the builder asked for
    /// `vectors`.
    pub fn vector(&self) -> Option<&[f32]> {
        self.vector.as_deref()
    }

    /// The places of the tokens that hold any of these bytes of the text.
    #[doc(hidden)]
    pub fn tokens_in(&self, span: &Range<usize>) -> Range<usize> {
        let first = self.token_ends.partition_point(|&end| end <= span.start);
        first..self.token_ends.len().min(1 + self.token_ends.partition_point(|&end| end < span.end))
    }

    /// The vector of the last token in these bytes of the text, if the model has read it.
    #[doc(hidden)]
    pub fn vector_at(&self, span: &Range<usize>) -> Option<&[f32]> {
        Some(&*self.states.get(self.tokens_in(span))?.last()?.vector)
            .filter(|vector| !vector.is_empty())
    }

    /// A text that no model has measured.
    #[doc(hidden)]
    pub fn supplied(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }
}

impl Evidence {
    /// Takes the inner products of the answers' vectors. Nothing is clustered yet. An answer of
    /// only punctuation counts as empty.
    pub fn new(answer: Answer, samples: Vec<Answer>) -> Self {
        let mut evidence = Self { answer, samples, measurements: Measurements::default() };
        let is_silent = |answer: &&mut Answer| answer.text.chars().all(says_nothing);
        for answer in evidence.answers_mut().filter(is_silent) {
            let Answer { stop_logprob, finish, .. } = *answer;
            *answer = Answer { stop_logprob, finish, ..Answer::default() };
        }
        let vectors: Vec<_> = evidence.answers().map(|a| a.vector().unwrap_or_default()).collect();
        let width = vectors.iter().map(|vector| vector.len()).max().unwrap_or(0);
        let product = |(i, j): (usize, usize)| {
            let terms = vectors[i].iter().zip(vectors[j]);
            terms.fold(0.0, |sum, (&a, &b)| sum + f64::from(a) * f64::from(b)) as f32
        };
        let sum = |vector: &&[f32]| vector.iter().fold(0.0, |sum, &x| sum + f64::from(x)) as f32;
        evidence.measurements = Measurements {
            gram: Array2::from_shape_fn((vectors.len(), vectors.len()), product),
            sums: vectors.iter().map(sum).collect(),
            width,
            ..Measurements::default()
        };
        evidence
    }

    /// Makes the first member of the first of the largest clusters the answer.
    pub fn adopt_most_agreed(self) -> Self {
        let Self { samples, measurements: Measurements { entailments, all_pairs, .. }, .. } = self;
        let clusters = Cluster::all_in(&samples);
        let largest = clusters.iter().position_min_by_key(|cluster| Reverse(cluster.size()));
        let answer = samples.iter().find(|sample| sample.cluster == largest).cloned();
        let mut evidence = Self::new(answer.unwrap_or_default(), samples);
        evidence.measurements = Measurements { entailments, all_pairs, ..evidence.measurements };
        evidence
    }

    pub fn has_vectors(&self) -> bool {
        self.measurements.width > 0
    }

    /// The answer and then the samples: the order of [`Measurements`].
    pub fn answers(&self) -> impl Iterator<Item = &Answer> {
        std::iter::once(&self.answer).chain(&self.samples)
    }

    pub fn answers_mut(&mut self) -> impl Iterator<Item = &mut Answer> {
        std::iter::once(&mut self.answer).chain(&mut self.samples)
    }

    /// The samples that enter the scores, with their indices in [`Measurements`].
    pub fn spoken_samples(&self) -> Vec<(usize, &Answer)> {
        self.answers().enumerate().skip(1).filter(|(_, sample)| !sample.text.is_empty()).collect()
    }

    /// Whether the sample lies in the answer's cluster, or in one that the answer restates.
    pub fn agrees(&self, sample: &Answer) -> bool {
        sample.cluster.is_some_and(|cluster| {
            self.answer.cluster == Some(cluster) || self.measurements.restated.contains(&cluster)
        })
    }

    /// Zero if either vector is all zeros.
    pub fn cosine(&self, i: usize, j: usize) -> f64 {
        let product = |i, j| f64::from(self.measurements.gram[[i, j]]);
        let norms = (product(i, i) * product(j, j)).sqrt();
        if norms > 0.0 { (product(i, j) / norms).clamp(-1.0, 1.0) } else { 0.0 }
    }
}

/// Symbols such as %, & and € can be an answer, and so are not among these.
fn says_nothing(character: char) -> bool {
    character.is_whitespace()
        || ".,:;!?¡¿'\"`«»()[]{}*_-،؛؟।。、，．：；！？（）「」『』【】".contains(character)
        || matches!(character, '\u{2010}'..='\u{201F}' | '•' | '…')
}

/// Writes a matrix as a list of rows, which any JSON reader understands.
mod nested_rows {
    use ndarray::Array2;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(matrix: &Array2<f32>, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(matrix.rows().into_iter().map(|row| row.to_vec()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Array2<f32>, D::Error> {
        let rows = Vec::<Vec<f32>>::deserialize(from)?;
        Array2::from_shape_vec((rows.len(), rows.len()), rows.concat())
            .map_err(|_| D::Error::custom("the Gram matrix is not square"))
    }
}

#[cfg(test)]
impl Answer {
    /// A made-up answer of one token.
    pub(crate) fn made_up(text: &str, cluster: Option<usize>, vector: &[f32]) -> Self {
        let vector = Some(vector.to_vec());
        Self { tokens: vec![1], logprobs: vec![-1.0], cluster, vector, ..Self::supplied(text) }
    }
}
