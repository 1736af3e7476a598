//! What became of each checked reply. This needs no labels.

use cleanse_method::assessment::Assessment;
use cleanse_method::long::sentence::{Sentence, Support};
use itertools::Itertools;
use serde::Serialize;

use super::{Case, Run};

/// The worst comes first.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Contradicted,
    Doubtful,
    Unchecked,
    Failed,
    Declines,
    Clear,
}

impl Outcome {
    pub fn of(case: &Case) -> Self {
        let has = |is_such: fn(&Sentence) -> bool| case.sentences.iter().any(is_such);
        match () {
            _ if case.error.is_some() => Self::Failed,
            _ if has(|one| one.is_doubtful() && one.support() == Some(Support::Contradicted)) => {
                Self::Contradicted
            }
            _ if has(Sentence::is_doubtful) => Self::Doubtful,
            _ if case.checked.as_deref().is_some_and(Assessment::claims_nothing) => Self::Declines,
            _ if has(Sentence::is_marked) || !has(Sentence::is_claim) => Self::Unchecked,
            _ => Self::Clear,
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Contradicted => "a source says otherwise",
            Self::Doubtful => "a claim lacks support",
            Self::Unchecked => "some or all of it was not checked",
            Self::Failed => "it could not be judged",
            Self::Declines => "it declines to answer, or claims nothing",
            Self::Clear => "no claim is in doubt",
        }
    }
}

impl Run {
    pub fn worst_first(&self) -> Vec<&Case> {
        self.least_certain_first()
            .into_iter()
            .sorted_by_cached_key(|case| Outcome::of(case))
            .collect()
    }
}
