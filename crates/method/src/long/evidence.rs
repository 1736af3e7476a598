//! What was measured of each sentence of a reply. A log keeps this, so it can be rated again.

use std::collections::BTreeMap;
use std::ops::Index;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::kinds::Kind;
use super::sentence::{Citation, Place, Support};
use crate::calibration::Subject;
use crate::probe::Readout;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct BySentence {
    pub subject: Subject,
    /// The entailment model that judged them, since one log may hold replies in several languages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nli: Option<String>,
    pub sentences: Vec<SentenceEvidence>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SentenceEvidence {
    /// Offsets count the reply's code points.
    pub start: usize,
    pub end: usize,
    pub kind: Kind,
    pub scores: SentenceScores,
    /// The place that holds most of it, and every place that was read for it.
    pub closest: Option<Place>,
    pub read: Vec<Place>,
    /// This is of the closest.
    pub citation: Citation,
    /// The words that are least supported.
    pub spans: Vec<[usize; 2]>,
    /// It names a flag, a command or a source that does not exist, or has nothing to do with the sources.
    pub is_ruled_out: bool,
    /// What is said of it, should it prove doubtful.
    pub objection: Objection,
    pub agreeing: usize,
    /// What each sample that contradicts it says instead.
    pub dissent: Vec<String>,
    #[serde(skip)]
    pub vectors: Option<Vectors>,
}

/// The language model's states at a sentence that it wrote.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Vectors {
    /// The chosen layer's output at its last token.
    pub vector: Vec<f32>,
    /// What a probe reads of it.
    #[schemars(with = "Vec<f32>")]
    pub readout: Readout,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Objection {
    pub support: Option<Support>,
    pub source: Option<Place>,
    pub reason: String,
}

/// `docs/method.md` defines these. The name in JSON is the variant's, in snake case.
#[derive(Debug, Clone, Copy, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum SentenceScore {
    Support,
    Conflict,
    LearnedSupport,
    WorstWord,
    Closeness,
    NewWords,
    NewNumber,
    NewName,

    Agreement,
    SentenceCleanse,
    Backing,
    Probe,
    Dissent,
    Recurrence,
    PairRecurrence,
    LoneParticulars,
    MeanSurprise,
    MostSurprise,
    Length,
    Nearby,
    Place,
}

/// A sentence's scores. One that was judged whole has an answer's scores here.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("properties" = named_scores()))]
pub struct SentenceScores(pub BTreeMap<String, f64>);

fn named_scores() -> BTreeMap<&'static str, schemars::Schema> {
    let names = <SentenceScore as strum::VariantNames>::VARIANTS.iter();
    names.map(|&name| (name, schemars::json_schema!({"type": "number"}))).collect()
}

impl SentenceScores {
    pub fn add(&mut self, scores: impl IntoIterator<Item = (SentenceScore, f64)>) {
        for (score, value) in scores {
            self.0.insert(<&str>::from(score).to_owned(), value);
        }
    }

    pub fn get(&self, score: SentenceScore) -> Option<f64> {
        self.0.get(<&str>::from(score)).copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Index<SentenceScore> for SentenceScores {
    type Output = f64;

    fn index(&self, score: SentenceScore) -> &f64 {
        &self.0[<&str>::from(score)]
    }
}
