//! Scores that a user computed elsewhere, beside the built-in ones.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::ensure;
use serde::{Deserialize, Serialize, Serializer};

use super::{Direction, Score, Scores};
use crate::evidence::Extras;

/// Each added score costs a thousand resamples in a report.
pub const MOST_ADDED: usize = 100;

/// Refuses a value whose square would overflow in the statistics.
pub fn checked_value(value: f64) -> anyhow::Result<f64> {
    ensure!(
        value.abs() <= 1e100,
        "{value:e} lies beyond the limit of 1e100\n  give a smaller number, or no value"
    );
    // Adding zero turns −0.0 into 0.0, with which it must tie.
    Ok(value + 0.0)
}

/// The values that one answer has.
pub trait ScoreValues {
    fn built_in(&self) -> &Scores;
    fn added(&self, name: &str) -> Option<f64>;
}

/// A score of either kind. The built-in ones sort first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(from = "String")]
pub enum AnyScore {
    BuiltIn(Score),
    Added(String, Direction),
}

/// An answer's scores of both kinds. They serialise as one object.
#[derive(Clone, Default, Serialize)]
pub struct AllScores {
    #[serde(flatten)]
    pub built_in: Scores,
    #[serde(flatten)]
    pub added: BTreeMap<String, Option<f64>>,
}

impl AnyScore {
    pub fn built_in(&self) -> Option<Score> {
        match self {
            Self::BuiltIn(score) => Some(*score),
            Self::Added(..) => None,
        }
    }

    pub fn value(&self, scores: &impl ScoreValues) -> Option<f64> {
        match self {
            Self::BuiltIn(score) => score.value(scores),
            Self::Added(name, _) => scores.added(name),
        }
    }

    /// The value is turned so that higher is more confident.
    pub fn confidence(&self, scores: &impl ScoreValues) -> Option<f64> {
        match self {
            Self::BuiltIn(score) => score.confidence(scores),
            Self::Added(name, direction) => direction.confidence(scores.added(name)?),
        }
    }

    pub fn title(&self) -> &str {
        match self {
            Self::BuiltIn(score) => score.title(),
            Self::Added(name, _) => name,
        }
    }

    pub fn needs(&self) -> Extras {
        self.built_in().map(Score::needs).unwrap_or_default()
    }
}

impl From<Score> for AnyScore {
    fn from(score: Score) -> Self {
        Self::BuiltIn(score)
    }
}

impl From<String> for AnyScore {
    fn from(name: String) -> Self {
        Score::named(&name).map_or(Self::Added(name, Direction::High), Self::BuiltIn)
    }
}

impl fmt::Display for AnyScore {
    /// Writes its name in JSON.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn(score) => score.fmt(f),
            Self::Added(name, _) => f.write_str(name),
        }
    }
}

impl Serialize for AnyScore {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl ScoreValues for Scores {
    fn built_in(&self) -> &Scores {
        self
    }

    fn added(&self, _name: &str) -> Option<f64> {
        None
    }
}

impl AllScores {
    pub fn by_name(values: &BTreeMap<String, f64>) -> Self {
        let mut all = Self::default();
        for (name, &value) in values {
            match Score::named(name) {
                Some(score) => all.built_in.0[score as usize] = Some(value),
                None => drop(all.added.insert(name.clone(), Some(value))),
            }
        }
        all
    }
}

impl ScoreValues for AllScores {
    fn built_in(&self) -> &Scores {
        &self.built_in
    }

    fn added(&self, name: &str) -> Option<f64> {
        *self.added.get(name)?
    }
}
