//! Reasons to read an assessment with care.

use serde::{Deserialize, Serialize};

use super::Assessment;
use crate::method::evidence::Finish;
use crate::method::language::is_mostly_non_latin;
use crate::settings::Language;

/// A reason to read an assessment with care.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    code: String,
    message: String,
}

impl Warning {
    pub(crate) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into() }
    }

    /// A name for programs, which stays the same from release to release.
    pub fn code(&self) -> &str {
        &self.code
    }

    /// A sentence for people.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl Assessment {
    pub(crate) fn warn(&mut self, warning: Warning) {
        self.warnings.push(warning);
    }

    /// Is called where the entailment model knows only English.
    pub(crate) fn warn_unless_english(&mut self, question_language: Language) {
        let mut answers = self.answer.iter().chain(&self.samples);
        let what = match question_language {
            Language::Other => "the question is not in English",
            _ if answers.any(|a| is_mostly_non_latin(&a.text)) => {
                "some answers are not in the Latin script"
            }
            _ => return,
        };
        let message = format!(
            "{what}, and the entailment model knows only English, so the clusters may be wrong; \
             set --nli mdeberta-v3-base"
        );
        self.warn(Warning::new("not_english", message));
    }
}

pub fn about(assessment: &Assessment) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut warn = |code: &str, message: &str| warnings.push(Warning::new(code, message));
    let answers = || assessment.answer.iter().chain(&assessment.samples);

    let cut_off = answers().filter(|answer| answer.finish == Finish::Length).collect::<Vec<_>>();
    if !cut_off.is_empty() {
        let flag = match cut_off.iter().all(|answer| answer.text.is_empty()) {
            true => "--max-thinking-tokens if the model was still thinking, or else --max-tokens",
            false => "--max-tokens",
        };
        let (count, all) = (cut_off.len(), answers().count());
        let message = format!(
            "{count} of {all} answers were cut off at the token limit; \
             raise {flag}, or --ctx-size if the prompt fills the context"
        );
        warn("cut_off", &message);
    }
    if assessment.is_first_line_only() {
        let message = "the model's answer goes on after this line, and only the first line was \
                       judged; ask for a short answer, or use a prompt with no newline in `stop`";
        warn("first_line_only", message);
    }
    if assessment.empty_samples > 0 {
        let (empty, all) = (assessment.empty_samples, assessment.samples.len());
        let message = format!("{empty} of {all} samples are empty and are left out of the scores");
        warn("empty_samples", &message);
    }
    if assessment.answer().is_some() && assessment.is_outvoted() {
        warn("outvoted", "more samples agree on another answer than on this one");
    }
    warnings
}
