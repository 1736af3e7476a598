//! The revisions of the method. A log is finished under the one that began it.

use serde::{Deserialize, Serialize};

use super::PAPER_PROMPT;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// The entailment model judges every pair, and the built-in probability is that of ROUGE-L.
    First,
    /// Numbers and names may decide a pair, and the built-in probability is that of meaning.
    #[default]
    Second,
}

impl Method {
    /// That of a log which names none.
    pub fn first() -> Self {
        Self::First
    }

    /// Under the paper's prompt, clustering is the paper's alone.
    pub fn compares_words(self, prompt: &str) -> bool {
        self != Self::First && prompt != PAPER_PROMPT
    }
}
