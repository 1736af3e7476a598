//! The built-in formulas for sentences. `scripts/fit-sentences` fits them.

use anyhow::Result;
use serde::Deserialize;

use super::sentence::{DOUBTFUL, Sentence, Unchecked};
use crate::method::calibration::Formula;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Formulas {
    /// The entailment model that they were fitted with.
    pub nli: String,
    /// It is 1 if a reply's sentences go wrong independently, and 0 if all go wrong together.
    independence: f64,
    prose: Formula,
    records: Formula,
    samples: Formula,
}

/// What a reply's sentences are set against.
#[derive(Clone, Copy, PartialEq)]
pub enum Against {
    Prose,
    Records,
    Samples,
    /// The model wrote the reply too, so its token probabilities count.
    OwnSamples,
}

impl Formulas {
    pub const GRADER: &str = "marked spans";

    pub fn built_in() -> Result<Self> {
        Ok(toml::from_str(include_str!("../../../calibrations/sentences.toml"))?)
    }

    pub fn against(&self, against: Against) -> &Formula {
        match against {
            Against::Prose => &self.prose,
            Against::Records => &self.records,
            Against::Samples | Against::OwnSamples => &self.samples,
        }
    }

    /// The probability that no sentence is wrong. It never exceeds that of the least likely one,
    /// and is `None` unless there are claims and each has its own. Text that was not checked can only
    /// lower it, so beside such text only a low one is given.
    pub fn of_whole(&self, sentences: &[Sentence]) -> Option<f64> {
        let claims = sentences.iter().filter(|sentence| sentence.is_claim());
        let mut all: Vec<f64> = claims.map(Sentence::probability).collect::<Option<_>>()?;
        all.sort_by(f64::total_cmp);
        let (least, others) = all.split_first()?;
        let whole = least * others.iter().product::<f64>().powf(self.independence);
        let mut unchecked = sentences.iter().filter_map(Sentence::unchecked);
        (whole < DOUBTFUL || unchecked.all(|why| why == Unchecked::Thinking)).then_some(whole)
    }
}
