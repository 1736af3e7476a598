//! The scores, each a pure function of evidence. An undefined score is `None`.

mod added;
mod agreement;
mod catalogue;
mod description;
mod grounding;
mod likelihood;
mod reading;
mod spectral;

use std::collections::HashMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::evidence::Evidence;
pub use added::{AllScores, AnyScore, MOST_ADDED, ScoreValues, checked_value};
pub use agreement::Similarity;
pub use catalogue::Score;
pub use description::Direction;

/// The Cleanse score, the paper's baselines and further scores. Each is `None` where it is
/// undefined, or needs a measurement that was not made.
#[derive(Clone, Copy, PartialEq)]
pub struct Scores([Option<f64>; Score::ALL.len()]);

impl Default for Scores {
    fn default() -> Self {
        Self([None; _])
    }
}

impl Scores {
    #[doc(hidden)]
    pub fn of(evidence: &Evidence) -> Self {
        Self::default().filled(&Score::ALL, evidence)
    }

    /// Adds the further scores that the log's writer did not yet know.
    #[doc(hidden)]
    pub fn completed(self, evidence: &Evidence) -> Self {
        self.filled(Score::FURTHER, evidence)
    }

    fn filled(mut self, wanted: &[Score], evidence: &Evidence) -> Self {
        for &score in wanted {
            self.0[score as usize] =
                score.value(&self).or_else(|| score.of(evidence).filter(|x| x.is_finite()));
        }
        self
    }

    #[doc(hidden)]
    pub fn set_probe(&mut self, value: Option<f64>) {
        self.0[Score::Probe as usize] = value;
    }

    fn named(&self) -> impl Iterator<Item = (Score, Option<f64>)> {
        let cleanse_first = Score::PAPER.iter().rev().chain(Score::FURTHER);
        cleanse_first.map(|&score| (score, score.value(self)))
    }

    /// Finds a score by its name in JSON, such as `"semantic_entropy"`. An unknown name gives `None`.
    pub fn get(&self, name: &str) -> Option<f64> {
        Score::named(name)?.value(self)
    }

    /// The share of the samples' similarity that lies inside clusters, from 0 to 1.
    pub fn cleanse(&self) -> Option<f64> {
        Score::Cleanse.value(self)
    }

    /// The mean cosine between samples. High is confident.
    pub fn cosine(&self) -> Option<f64> {
        Score::Cosine.value(self)
    }

    /// The mean ROUGE-L F1 between samples. High is confident.
    pub fn lexical(&self) -> Option<f64> {
        Score::Lexical.value(self)
    }

    /// The mean over samples of their mean negative log-probability. Low is confident.
    pub fn ln_entropy(&self) -> Option<f64> {
        Score::LnEntropy.value(self)
    }

    /// The perplexity of the answer. Low is confident.
    pub fn perplexity(&self) -> Option<f64> {
        Score::Perplexity.value(self)
    }
}

impl<'de> Deserialize<'de> for Scores {
    /// Other names are ignored here; a report reads them as added scores.
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut scores = Self::default();
        for (name, value) in HashMap::<String, Option<f64>>::deserialize(from)? {
            if let Some(score) = Score::named(&name) {
                scores.0[score as usize] = value;
            }
        }
        Ok(scores)
    }
}

impl schemars::JsonSchema for Scores {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Scores".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let score = generator.subschema_for::<Option<f64>>();
        let named: std::collections::BTreeMap<_, _> =
            Score::ALL.map(|name| (name.to_string(), &score)).into();
        schemars::json_schema!({"type": "object", "properties": named})
    }
}

impl Serialize for Scores {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.named())
    }
}

impl std::fmt::Debug for Scores {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.named()).finish()
    }
}

#[cfg(test)]
mod tests;
