//! The revisions of the method. A log is finished under the one that began it.

use serde::{Deserialize, Serialize};

use super::PAPER_PROMPT;

#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// The entailment model judges every pair, and the built-in probability is that of ROUGE-L.
    First,
    /// Numbers and names may decide a pair, and the built-in probability is that of meaning.
    Second,
    /// Samples that stray are stopped, and a glance at two answers may decide their pair.
    #[default]
    Third,
}

/// What a run does to spare the models. Under the paper's prompt it does none of it.
#[derive(Debug, Clone, Copy)]
pub struct Shortcuts {
    pub compares_words: bool,
    pub glances: bool,
    pub stops_strays: bool,
}

impl Method {
    /// That of a log which names none.
    pub fn first() -> Self {
        Self::First
    }

    pub fn shortcuts(self, prompt: &str) -> Shortcuts {
        let since = |first: Self| self >= first && prompt != PAPER_PROMPT;
        Shortcuts {
            compares_words: since(Self::Second),
            glances: since(Self::Third),
            stops_strays: since(Self::Third),
        }
    }
}
