//! Reasons to read an assessment with care.

use cleanse_base::settings::Language;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Assessment;
use crate::evidence::Finish;
use crate::language::is_mostly_non_latin;

/// A reason to read an assessment with care.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    #[doc(hidden)]
    pub code: Code,
    message: String,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::IntoStaticStr, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    CutOff,
    FirstLineOnly,
    EmptySamples,
    Outvoted,
    NotEnglish,
    NoProbability,
    ApproximateProbability,
    UnlikeCalibration,
    NoReader,
    NoEmbedder,
    DependsOnDate,
    NeedsEarlierTurn,
    CodeNotChecked,
    NotChecked,
    EmptySources,
    SourcesExcerpted,
    SourcesIgnored,
    NliOnCpu,
    UnknownKey,
    ToolsNotOffered,
    ToolCallNotJudged,
    NoChatTemplate,
    NoPreTokenizer,
}

impl Warning {
    #[doc(hidden)]
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// A name for programs, which stays the same from release to release.
    pub fn code(&self) -> &str {
        self.code.into()
    }

    /// A sentence for people.
    pub fn message(&self) -> &str {
        &self.message
    }
}

#[doc(hidden)]
impl Assessment {
    pub fn warn(&mut self, code: Code, message: impl Into<String>) {
        self.warnings.push(Warning::new(code, message));
    }

    pub fn warning(&self, code: Code) -> Option<&Warning> {
        self.warnings.iter().find(|warning| warning.code == code)
    }

    /// For an entailment model that knows only English. `language` is that of the judged text.
    pub fn warn_unless_english(&mut self, language: Language) {
        let is_whole = !self.clusters.is_empty();
        let mut answers = self.answer.iter().chain(&self.samples);
        let what = match language {
            Language::Other if is_whole => "the question is not in English",
            Language::Other => "the reply is not in English",
            _ if is_whole && answers.any(|answer| is_mostly_non_latin(&answer.text)) => {
                "some answers are not in the Latin script"
            }
            _ => return,
        };
        let advice = "the entailment model knows only English; set --nli mdeberta-v3-base";
        self.warn(Code::NotEnglish, format!("{what}, and {advice}"));
    }

    pub(super) fn warn_of_answers(&mut self) {
        let answers = self.answer.iter().chain(&self.samples);
        let cut_off = answers.clone().filter(|answer| answer.finish == Finish::Length);
        let (count, all) = (cut_off.clone().count(), answers.count());
        if count > 0 {
            let flag = if cut_off.clone().all(|answer| answer.text.is_empty()) {
                "--max-thinking-tokens if the model was still thinking, or else --max-tokens"
            } else {
                "--max-tokens"
            };
            let advice = format!("raise {flag}, or --ctx-size if the prompt fills the context");
            let what = format!("{count} of {all} answers were cut off at the token limit");
            self.warn(Code::CutOff, format!("{what}; {advice}"));
        }
        if self.is_first_line_only() {
            let message = "the model's answer goes on after this line, and only the first line was \
                           judged; ask for a short answer, or use a prompt with no newline in `stop`";
            self.warn(Code::FirstLineOnly, message);
        }
        if let (empty @ 1.., all) = (self.empty_samples, self.samples.len()) {
            let message =
                format!("{empty} of {all} samples are empty and are left out of the scores");
            self.warn(Code::EmptySamples, message);
        }
        if self.answer().is_some() && self.is_outvoted() {
            self.warn(Code::Outvoted, "more samples agree on another answer than on this one");
        }
    }
}
