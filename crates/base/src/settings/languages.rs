//! What changes for a question that is not in English.

use serde::{Deserialize, Serialize};

use super::Settings;

const BY_LANGUAGE: &str = "auto";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Languages {
    pub questions: Language,
    pub english_nli: String,
    pub other_nli: String,
    pub instruction: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    /// Still to be detected, and counts as English until then.
    #[default]
    Auto,
    English,
    Other,
}

impl Settings {
    /// The name of the entailment model for questions in this language.
    pub fn nli_for(&self, language: Language) -> &str {
        match (self.nli == BY_LANGUAGE, language) {
            (false, _) => &self.nli,
            (true, Language::Other) => &self.languages.other_nli,
            (true, _) => &self.languages.english_nli,
        }
    }

    /// The name of the entailment model for the sentences of long answers in this language.
    pub fn nli_for_sentences(&self, language: Language, has_sources: bool) -> &str {
        if self.nli != BY_LANGUAGE || language == Language::Other {
            self.nli_for(language)
        } else if has_sources && !self.long.fast {
            &self.long.sources_nli
        } else {
            &self.long.english_nli
        }
    }

    /// For a command that mostly judges sentences.
    pub fn for_sentences(mut self, has_sources: bool) -> Self {
        self.for_sentences = Some(has_sources);
        self
    }

    /// The name of the entailment model that is loaded at the start.
    pub fn first_nli(&self) -> &str {
        let language = self.languages.questions;
        self.for_sentences.map_or_else(
            || self.nli_for(language),
            |has_sources| self.nli_for_sentences(language, has_sources),
        )
    }

    /// A prompt with no system text, such as the paper's, stays as it is in every language.
    pub fn instruction_for(&self, language: Language) -> Option<&str> {
        let has_system = self.template().is_ok_and(|template| template.system.is_some());
        let instruction = self.languages.instruction.trim();
        (language == Language::Other && has_system && !instruction.is_empty())
            .then_some(instruction)
    }
}
