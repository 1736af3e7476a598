//! Which scores there are, what they are called, and what each needs.

use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Serialize};

use crate::method::evidence::Extras;

/// One of the scores, for code that treats them all alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Score {
    Perplexity,
    LnEntropy,
    Lexical,
    Cosine,
    Cleanse,
    AnswerCleanse,
    PairAgreement,
    SemanticEntropy,
    WeightedSemanticEntropy,
    SequenceLogprob,
    TokenEntropy,
    Cocoa,
    Eigenscore,
    Degree,
    EigenvalueSum,
    Eccentricity,
    PTrue,
    AnswerLength,
    Quoted,
    Relevance,
}

impl Score {
    pub const ALL: [Self; 20] = [
        Self::Perplexity,
        Self::LnEntropy,
        Self::Lexical,
        Self::Cosine,
        Self::Cleanse,
        Self::AnswerCleanse,
        Self::PairAgreement,
        Self::SemanticEntropy,
        Self::WeightedSemanticEntropy,
        Self::SequenceLogprob,
        Self::TokenEntropy,
        Self::Cocoa,
        Self::Eigenscore,
        Self::Degree,
        Self::EigenvalueSum,
        Self::Eccentricity,
        Self::PTrue,
        Self::AnswerLength,
        Self::Quoted,
        Self::Relevance,
    ];
    /// In the order of the paper's table.
    pub const PAPER: [Self; 5] = *Self::ALL.first_chunk().unwrap();
    pub const FURTHER: &[Self] = Self::ALL.split_at(Self::PAPER.len()).1;

    /// Null for a question with no passage.
    pub const OF_PASSAGES: [Self; 2] = [Self::Quoted, Self::Relevance];

    /// By its name in JSON.
    pub fn named(name: &str) -> Option<Self> {
        Self::deserialize(StrDeserializer::<Error>::new(name)).ok()
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Perplexity => "Perplexity",
            Self::LnEntropy => "LN-entropy",
            Self::Lexical => "Lexical",
            Self::Cosine => "Cosine",
            Self::Cleanse => "Cleanse",
            Self::AnswerCleanse => "Answer Cleanse",
            Self::PairAgreement => "Pair agreement",
            Self::SemanticEntropy => "Semantic entropy",
            Self::WeightedSemanticEntropy => "Weighted entropy",
            Self::SequenceLogprob => "Log-probability",
            Self::TokenEntropy => "Token entropy",
            Self::Cocoa => "CoCoA",
            Self::Eigenscore => "EigenScore",
            Self::Degree => "Degree",
            Self::EigenvalueSum => "Eigenvalue sum",
            Self::Eccentricity => "Eccentricity",
            Self::PTrue => "P(True)",
            Self::AnswerLength => "Answer length",
            Self::Quoted => "Quoted",
            Self::Relevance => "Relevance",
        }
    }

    pub fn high_is_confident(self) -> bool {
        matches!(
            self,
            Self::Lexical
                | Self::Cosine
                | Self::Cleanse
                | Self::AnswerCleanse
                | Self::PairAgreement
                | Self::SequenceLogprob
                | Self::PTrue
                | Self::Quoted
                | Self::Relevance
        )
    }

    pub fn needs(self) -> Extras {
        Extras {
            all_pairs: matches!(self, Self::Degree | Self::EigenvalueSum | Self::Eccentricity),
            self_check: self == Self::PTrue,
        }
    }
}

impl std::fmt::Display for Score {
    /// Its name in JSON.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
