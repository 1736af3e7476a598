//! What is asked.

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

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
    /// White space around the question, the passage and the answer is dropped.
    pub fn new(text: impl AsRef<str>) -> Self {
        Self { text: text.as_ref().trim().to_owned(), ..Self::default() }
    }

    /// Sets the passage that the model reads before the question. A blank one is no passage.
    #[must_use]
    pub fn with_context(mut self, passage: impl AsRef<str>) -> Self {
        self.context = Some(passage.as_ref().trim().to_owned()).filter(|text| !text.is_empty());
        self
    }

    /// Sets an answer to judge in place of the model's own.
    #[must_use]
    pub fn with_answer(mut self, answer: impl AsRef<str>) -> Self {
        self.answer = Some(answer.as_ref().trim().to_owned());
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
