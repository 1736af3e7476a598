//! What a user is told about one sentence.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::{SentenceScore, SentenceScores, Vectors};
use crate::score::AllScores;

/// Below this probability a sentence is doubtful. Most sentences of most replies are right, so a
/// lower bar would pass nearly all that are wrong.
pub const DOUBTFUL: f64 = 0.7;

/// One sentence of a long answer. Offsets count Unicode code points in the text as it was given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sentence {
    pub(crate) text: String,
    pub(crate) start: usize,
    pub(crate) end: usize,
    #[doc(hidden)]
    pub probability: Option<f64>,
    pub(crate) support: Option<Support>,
    #[doc(hidden)]
    pub source: Option<Cited>,
    /// Every place that was read for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) sources: Vec<Place>,
    #[serde(default)]
    pub(crate) doubtful: bool,
    /// The doubtful words of a doubtful sentence.
    #[serde(default)]
    pub(crate) spans: Vec<[usize; 2]>,
    pub(crate) reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unchecked: Option<Unchecked>,
    /// What the samples that contradict it say instead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub dissent: Vec<String>,
    /// Empty if the sentence claims nothing.
    #[serde(default, skip_serializing_if = "SentenceScores::is_empty")]
    pub(crate) scores: SentenceScores,
    #[serde(flatten)]
    pub(crate) vectors: Option<Vectors>,
}

/// What the sources say of a sentence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unchecked {
    /// A block of code, in a reply with no sources.
    Code,
    /// The model's thinking, which opens the reply between its tags.
    Thinking,
    /// Says that the speaker or the sources know nothing of something that was not asked.
    Denial,
}

impl Unchecked {
    #[doc(hidden)]
    pub fn reason(self) -> &'static str {
        match self {
            Self::Code => "code is not checked without sources",
            Self::Thinking => "thinking is not checked",
            Self::Denial => "what is said to be unknown is not checked",
        }
    }
}

/// A span of one source.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Place {
    pub(crate) index: usize,
    pub(crate) start: usize,
    pub(crate) end: usize,
}

/// What a reader needs to find a place, and what stands there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Citation {
    /// The source's file, if it is one.
    pub name: Option<String>,
    /// The page on which the place starts, counted from 1, if the source has pages.
    pub page: Option<usize>,
    /// A server does not quote its operator's sources.
    pub text: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cited {
    #[serde(flatten)]
    pub place: Place,
    #[serde(flatten)]
    pub citation: Citation,
}

impl Citation {
    /// `pages` has the code point at which each starts.
    #[doc(hidden)]
    pub fn page_at(pages: &[usize], start: usize) -> Option<usize> {
        Some(pages.partition_point(|&first| first <= start)).filter(|&page| page > 0)
    }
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
        Some(self.source.as_ref()?.place)
    }

    /// That span's file, page and text.
    pub fn citation(&self) -> Option<&Citation> {
        Some(&self.source.as_ref()?.citation)
    }

    /// Whether a reader should look at it again.
    pub fn is_doubtful(&self) -> bool {
        self.doubtful
    }

    /// Where its doubtful words stand in the reply, in code points. There are none without sources.
    pub fn doubtful_words(&self) -> impl Iterator<Item = Range<usize>> {
        self.spans.iter().map(|&[start, end]| start..end)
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
    #[doc(hidden)]
    pub fn is_marked(&self) -> bool {
        self.doubtful || self.unchecked.is_some()
    }

    #[doc(hidden)]
    pub fn is_claim(&self) -> bool {
        !self.scores.is_empty()
    }

    /// Whether it has a sentence's scores, and not those of an answer that was judged whole.
    #[doc(hidden)]
    pub fn was_judged_alone(&self) -> bool {
        self.scores.get(SentenceScore::Length).is_some()
    }

    #[doc(hidden)]
    pub fn all_scores(&self) -> AllScores {
        AllScores::by_name(&self.scores.0)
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
