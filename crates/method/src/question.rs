//! What is asked.

use anyhow::Result;
use bytesize::ByteSize;
use cleanse_base::error::ensure_or;
use cleanse_base::text_file::with_unix_line_ends;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::sources::library::{Document, Library};

/// The most text in any one field of a question. No supported context holds more.
pub const MAX_TEXT: ByteSize = ByteSize::mib(1);
const MAX_TURNS: usize = 256;

/// A question, and optionally a passage, the turns before it, and an answer to judge.
///
/// ```
/// # use cleanse_method::question as cleanse;
/// let question = cleanse::Question::new("Where is the museum?")
///     .with_context("The museum moved from Bergen to Oslo in 1963.")
///     .with_answer("Bergen");
/// assert_eq!(question.text(), "Where is the museum?");
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Question {
    #[doc(hidden)]
    pub id: Option<Id>,
    #[doc(hidden)]
    pub text: String,
    #[doc(hidden)]
    pub context: Option<String>,
    /// The passages as they were given, since the offsets of a long answer's sources refer to them.
    #[doc(hidden)]
    pub passages: Vec<String>,
    /// With these, the passages are their texts, or what a model can read of them.
    #[doc(hidden)]
    pub library: Option<Library>,
    #[doc(hidden)]
    pub history: Vec<Turn>,
    #[doc(hidden)]
    pub answer: Option<String>,
}

/// An earlier turn of a conversation. In JSON it is `{"role": …, "content": …}`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "role", content = "content", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Turn {
    /// What the person said.
    User(String),
    /// What the model replied.
    Assistant(String),
}

impl Turn {
    /// What was said.
    pub fn text(&self) -> &str {
        let (Self::User(text) | Self::Assistant(text)) = self;
        text
    }
}

/// The caller's name for a question, returned in the type in which it came.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(untagged, expecting = "the id must be a string or a number")]
pub enum Id {
    #[strum(transparent)]
    Text(String),
    #[strum(transparent)]
    Number(serde_json::Number),
    /// A number as it was written, since 3.10 or one of 23 digits would not survive as a float.
    #[serde(skip_deserializing, serialize_with = "as_written")]
    #[schemars(with = "serde_json::Number")]
    #[strum(transparent)]
    Digits(String),
}

fn as_written<S: serde::Serializer>(digits: &str, to: S) -> Result<S::Ok, S::Error> {
    let raw = serde_json::value::RawValue::from_string(digits.to_owned());
    raw.map_err(serde::ser::Error::custom)?.serialize(to)
}

impl Question {
    /// White space around the question, the passage and the answer is dropped, and accents are
    /// composed (NFC).
    pub fn new(text: impl AsRef<str>) -> Self {
        Self { text: tidy(text.as_ref()), ..Self::default() }
    }

    /// Sets the passage that the model reads before the question. A blank one means that a search
    /// found nothing, and supports no answer.
    #[must_use]
    pub fn with_context(self, passage: impl AsRef<str>) -> Self {
        self.with_contexts([passage])
    }

    /// Sets several passages, which the model reads in this order with a blank line between them.
    #[must_use]
    pub fn with_contexts(mut self, passages: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.passages = passages.into_iter().map(|passage| passage.as_ref().to_owned()).collect();
        let tidied = self.passages.iter().map(|passage| tidy(passage));
        let context = tidied.filter(|text| !text.is_empty()).join("\n\n");
        self.context = Some(context).filter(|text| !text.is_empty());
        self
    }

    /// A model reads the same tokens, whichever system saved a file. With `None`, nothing changes.
    #[doc(hidden)]
    #[must_use]
    pub fn with_library(self, library: Option<&Library>) -> Self {
        let Some(library) = library else { return self };
        let texts = library
            .documents()
            .iter()
            .map(Document::text)
            .map(|text| with_unix_line_ends(text.to_owned()));
        let passages = if library.fits_a_question() {
            texts.collect()
        } else {
            vec![library.excerpt(&self.text, 6)]
        };
        Self { library: Some(library.clone()), ..self.with_contexts(passages) }
    }

    /// Each source as it was given, which is what offsets count in.
    #[doc(hidden)]
    pub fn sources(&self) -> Vec<&str> {
        match &self.library {
            Some(library) => library.documents().iter().map(Document::text).collect(),
            None => self.passages.iter().map(String::as_str).collect(),
        }
    }

    /// Sets the turns before the question. They alternate, from the user's to the assistant's.
    #[must_use]
    pub fn with_history(mut self, turns: impl IntoIterator<Item = Turn>) -> Self {
        let tidied = |turn| match turn {
            Turn::User(text) => Turn::User(tidy(&text)),
            Turn::Assistant(text) => Turn::Assistant(tidy(&text)),
        };
        self.history = turns.into_iter().map(tidied).collect();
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

    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        ensure_or!(BadInput, !self.text.is_empty(), "the question is empty");
        ensure_or!(BadInput, self.answer.as_deref() != Some(""), "the answer to judge is empty");
        check_length("question", [&self.text])?;
        check_length("context", &self.context)?;
        check_length("answer", &self.answer)?;
        check_length("history", self.history.iter().map(Turn::text))?;
        let turns = self.history.len();
        check_count("the history has", turns, "turns", MAX_TURNS, "leave out the oldest")?;
        let is_exchange = |pair: &[Turn]| matches!(pair, [Turn::User(_), Turn::Assistant(_)]);
        ensure_or!(
            BadInput,
            self.history.chunks(2).all(is_exchange),
            "the history's turns do not alternate\n  \
             start with the user's, end with the assistant's, and leave the question itself out"
        );
        Ok(())
    }
}

/// Refuses texts that together exceed [`MAX_TEXT`], naming their field.
pub fn check_length(field: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    let length = ByteSize(texts.into_iter().map(|text| text.as_ref().len() as u64).sum());
    ensure_or!(
        TooLong,
        length <= MAX_TEXT,
        "`{field}` has {length}, and the limit is {MAX_TEXT}\n  shorten it"
    );
    Ok(())
}

/// Refuses with a message such as "there are 9 samples, and the limit is 8", and then the advice.
pub fn check_count(lead: &str, count: usize, unit: &str, most: usize, advice: &str) -> Result<()> {
    let fits = count <= most;
    ensure_or!(TooLong, fits, "{lead} {count} {unit}, and the limit is {most}\n  {advice}");
    Ok(())
}

/// macOS and PDFs often part a letter from its accent, which would give the model other tokens.
fn tidy(text: &str) -> String {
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
        assert_eq!(question.text(), "Caf\u{e9}?");
        assert_eq!(question.context.as_deref(), Some("J\u{f6}rg"));
    }
}
