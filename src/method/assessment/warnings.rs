//! Reasons to read an assessment with care.

use serde::{Deserialize, Serialize};

use super::Assessment;
use crate::method::evidence::Finish;

/// A reason to read an assessment with care.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    code: String,
    message: String,
}

impl Warning {
    pub(super) fn new(code: &str, message: impl Into<String>) -> Self {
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
    pub(crate) fn warn_of_fallback(&mut self, reason: &str) {
        self.warnings.push(Warning::new("nli_on_cpu", reason));
    }
}

pub fn about(assessment: &Assessment) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut warn = |code: &str, message: &str| warnings.push(Warning::new(code, message));
    let answers = || assessment.answer.iter().chain(&assessment.samples);

    let cut_off = answers().filter(|answer| answer.finish == Finish::Length).count();
    if cut_off > 0 {
        let all = answers().count();
        let message = format!(
            "{cut_off} of {all} answers were cut off at the token limit; \
             raise --max-tokens, or --ctx-size if the prompt fills the context"
        );
        warn("cut_off", &message);
    }
    if assessment.empty_samples > 0 {
        let (empty, all) = (assessment.empty_samples, assessment.samples.len());
        let message = format!("{empty} of {all} samples are empty and are left out of the scores");
        warn("empty_samples", &message);
    }
    if assessment.answer().is_some() && assessment.is_outvoted() {
        warn("outvoted", "more samples agree on another answer than on this one");
    }
    if answers().any(|answer| is_mostly_non_latin(&answer.text)) {
        let message = "some answers are not in the Latin script, and the built-in entailment \
                       models know only English; their clusters may be wrong";
        warn("not_english", message);
    }
    warnings
}

/// A lone symbol such as π is not yet another language.
fn is_mostly_non_latin(text: &str) -> bool {
    let letters = || text.chars().filter(|letter| letter.is_alphabetic());
    let is_latin = |letter: &char| matches!(letter, 'A'..='\u{2FF}' | '\u{1E00}'..='\u{1EFF}');
    let foreign = letters().filter(|letter| !is_latin(letter)).count();
    foreign >= 2 && 2 * foreign >= letters().count()
}
