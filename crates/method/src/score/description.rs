//! What is known of a score. Code that treats all scores alike asks here.

use super::{Score, ScoreValues};
use crate::evidence::{Evidence, Extras};

pub(super) struct Description {
    pub title: &'static str,
    pub direction: Direction,
    pub source: Source,
    pub compute: fn(&Evidence) -> Option<f64>,
}

/// The end of a score's range that is the confident one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Direction {
    High,
    Low,
    /// Low is confident, and it is the logarithm that is correlated with an answer's quality.
    LowLogarithm,
}

/// What a score is computed from.
#[derive(PartialEq)]
pub(super) enum Source {
    Samples,
    /// The score is itself a log-probability, which a formula takes as log-odds.
    Logprob,
    Passage,
    Reading,
    AllPairs,
    SelfCheck,
}

impl Direction {
    /// Turns a value so that higher is more confident.
    pub(super) fn confidence(self, value: f64) -> Option<f64> {
        let turned = match self {
            Self::High => value,
            Self::Low => -value,
            Self::LowLogarithm => -value.ln(),
        };
        turned.is_finite().then_some(turned)
    }
}

impl Score {
    /// The paper's five scores stand in the order of its table.
    pub const PAPER: [Self; 5] = *Self::ALL.first_chunk().unwrap();
    pub const FURTHER: &[Self] = Self::ALL.split_at(Self::PAPER.len()).1;

    /// Finds a score by its name in JSON.
    pub fn named(name: &str) -> Option<Self> {
        name.parse().ok()
    }

    pub(super) fn of(self, evidence: &Evidence) -> Option<f64> {
        (self.description().compute)(evidence)
    }

    pub fn value(self, scores: &impl ScoreValues) -> Option<f64> {
        scores.built_in().0[self as usize]
    }

    /// The value is turned so that higher is more confident.
    pub fn confidence(self, scores: &impl ScoreValues) -> Option<f64> {
        self.direction().confidence(self.value(scores)?)
    }

    pub fn title(self) -> &'static str {
        self.description().title
    }

    pub fn direction(self) -> Direction {
        self.description().direction
    }

    pub fn high_is_confident(self) -> bool {
        self.direction() == Direction::High
    }

    pub fn is_fitted_as_log_odds(self) -> bool {
        self.description().source == Source::Logprob
    }

    pub fn needs_passage(self) -> bool {
        matches!(self.description().source, Source::Passage | Source::Reading)
    }

    pub fn needs(self) -> Extras {
        let source = self.description().source;
        Extras {
            all_pairs: source == Source::AllPairs,
            self_check: source == Source::SelfCheck,
            reading: source == Source::Reading,
        }
    }
}
