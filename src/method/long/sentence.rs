//! What a user is told about one sentence.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::method::calibration::Formula;
use crate::method::score::AllScores;

/// Below this probability a sentence is doubtful. Most sentences of most replies are right, so a
/// lower bar would pass nearly all that are wrong.
pub const DOUBTFUL: f64 = 0.7;

/// One sentence's scores, by name. `docs/method.md` defines them.
pub type SentenceScores = BTreeMap<String, f64>;

/// One sentence of a long answer. Offsets count Unicode code points in the text as it was given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sentence {
    pub(crate) text: String,
    pub(crate) start: usize,
    pub(crate) end: usize,
    pub(crate) probability: Option<f64>,
    pub(crate) support: Option<Support>,
    pub(crate) source: Option<Place>,
    /// Every place that was read for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) sources: Vec<Place>,
    #[serde(default)]
    pub(crate) doubtful: bool,
    pub(crate) reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unchecked: Option<Unchecked>,
    /// What the samples that contradict it say instead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) dissent: Vec<String>,
    /// It is empty if the sentence claims nothing.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) scores: SentenceScores,
}

/// What the sources say of a sentence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Support {
    /// They say it.
    Supported,
    /// They say otherwise.
    Contradicted,
    /// They do not say it, or not all of it.
    Unsupported,
}

/// Why a part of a reply was not checked. A reply with such a part passes no gate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unchecked {
    /// It is a block of code.
    Code,
    /// It is the model's thinking, which opens the reply between its tags.
    Thinking,
    /// It says that the speaker or the sources know nothing of something that was not asked.
    Denial,
}

impl Unchecked {
    pub(crate) fn reason(self) -> &'static str {
        match self {
            Self::Code => "code is not checked",
            Self::Thinking => "thinking is not checked",
            Self::Denial => "what is said to be unknown is not checked",
        }
    }
}

/// A span of one source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub(crate) index: usize,
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl Sentence {
    /// The sentence as it stands in the reply.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where it stands in the reply, in code points.
    pub fn span(&self) -> Range<usize> {
        self.start..self.end
    }

    /// The chance that it is right. `None` for one that claims nothing, such as a greeting.
    pub fn probability(&self) -> Option<f64> {
        self.probability
    }

    /// `None` without sources, and for a sentence that claims nothing.
    pub fn support(&self) -> Option<Support> {
        self.support
    }

    /// The span that decides its support, or that comes closest to an unsupported sentence.
    pub fn source(&self) -> Option<Place> {
        self.source
    }

    /// Whether a reader should look at it again.
    pub fn is_doubtful(&self) -> bool {
        self.doubtful
    }

    /// Why it is doubtful, or why it has no probability, for people.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// Why it was not checked, though it may claim something.
    pub fn unchecked(&self) -> Option<Unchecked> {
        self.unchecked
    }

    /// Whether every output points it out.
    pub(crate) fn is_marked(&self) -> bool {
        self.doubtful || self.unchecked.is_some()
    }

    pub(crate) fn is_claim(&self) -> bool {
        !self.scores.is_empty()
    }

    pub(crate) fn all_scores(&self) -> AllScores {
        AllScores::by_name(&self.scores)
    }
}

/// Replaces the claims' probabilities with those of this formula, or with none.
pub(crate) fn rate_all(sentences: &mut [Sentence], by: Option<&Formula>) {
    for sentence in sentences.iter_mut().filter(|own| own.is_claim()) {
        sentence.probability = by.and_then(|formula| formula.probability(&sentence.all_scores()));
    }
}

impl Place {
    /// Which source it is in, counted from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Where it stands in that source, in code points.
    pub fn span(&self) -> Range<usize> {
        self.start..self.end
    }
}

impl std::fmt::Display for Support {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
