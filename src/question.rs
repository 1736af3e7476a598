//! What is asked.

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// The most text in one question with its passage and answers. No supported context holds more.
pub const MAX_TEXT: ByteSize = ByteSize::mib(1);

/// A question, with an optional passage and an optional answer to judge.
///
/// ```
/// let question = cleanse::Question::new("Where is the museum?")
///     .with_context("The museum moved from Bergen to Oslo in 1963.")
///     .with_answer("Bergen");
/// assert_eq!(question.text(), "Where is the museum?");
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Question {
    pub(crate) id: Option<Id>,
    pub(crate) text: String,
    pub(crate) context: Option<String>,
    pub(crate) answer: Option<String>,
}

/// The caller's name for a question, returned in the type in which it came.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "the id must be a string or a number")]
pub enum Id {
    Text(String),
    Number(serde_json::Number),
}

impl std::fmt::Display for Id {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
        }
    }
}

impl Question {
    /// White space around the question, the passage and the answer is dropped, and accents are
    /// composed (NFC).
    pub fn new(text: impl AsRef<str>) -> Self {
        Self { text: tidy(text.as_ref()), ..Self::default() }
    }

    /// Sets the passage that the model reads before the question. A blank one is no passage.
    #[must_use]
    pub fn with_context(mut self, passage: impl AsRef<str>) -> Self {
        self.context = Some(tidy(passage.as_ref())).filter(|text| !text.is_empty());
        self
    }

    /// Sets an answer to judge in place of the model's own.
    #[must_use]
    pub fn with_answer(mut self, answer: impl AsRef<str>) -> Self {
        self.answer = Some(tidy(answer.as_ref()));
        self
    }

    /// Sets the `id` of the assessment's JSON. It does not change the samples.
    #[must_use]
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(Id::Text(id.into()));
        self
    }

    /// The question itself.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn check(&self) -> Result<()> {
        ensure!(!self.text.is_empty(), "the question is empty");
        ensure!(self.answer.as_deref() != Some(""), "the answer to judge is empty");
        let extra: usize = self.context.iter().chain(&self.answer).map(String::len).sum();
        ensure!(
            (self.text.len() + extra) as u64 <= MAX_TEXT.0,
            "the question and its passage are longer than the limit of {MAX_TEXT}\n  \
             shorten the passage"
        );
        Ok(())
    }
}

/// macOS and PDFs often part a letter from its accent, which would give the model other tokens.
pub(crate) fn tidy(text: &str) -> String {
    text.trim().nfc().collect()
}

impl From<&str> for Question {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Question {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&Question> for Question {
    fn from(question: &Question) -> Self {
        question.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_letter_and_its_accent_become_one_character() {
        let question = Question::new(" Cafe\u{301}?").with_context("Jo\u{308}rg\n");
        assert_eq!(
            (question.text(), question.context.as_deref()),
            ("Caf\u{e9}?", Some("J\u{f6}rg"))
        );
    }
}
