//! A reply to check, with what it is checked against.

use anyhow::Result;

use crate::error::ensure_or;
use crate::method::question::{Id, Question, check_length};

/// Each sentence costs a call of the entailment model for the sources, or one for each sample.
pub const MOST_CHARACTERS: usize = 20_000;
pub const MOST_SENTENCES: usize = 400;
const MOST_SAMPLES: usize = 32;

/// A reply of any length, and its sources or other samples of it. Its texts are kept as given,
/// since offsets refer to them.
///
/// ```
/// let reply = cleanse::Reply::new("You have 60 days.")
///     .with_question("How long do I have to return an item?")
///     .with_sources(["You can return unused items within 30 days."]);
/// assert_eq!(reply.text(), "You have 60 days.");
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reply {
    pub(crate) text: String,
    /// Its text may be empty, and it carries neither a passage nor an answer.
    pub(crate) question: Question,
    pub(crate) sources: Vec<String>,
    pub(crate) samples: Vec<String>,
}

impl Reply {
    /// The text may be plain or Markdown.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Sets the question that it answers. Any passages that the question carries become sources.
    #[must_use]
    pub fn with_question(mut self, question: impl Into<Question>) -> Self {
        let mut question = question.into();
        self.sources.append(&mut question.passages);
        question.context = None;
        self.question = Question { id: question.id.or(self.question.id), answer: None, ..question };
        self
    }

    /// Adds documents that the reply must rest on: prose, Markdown or JSON records. With none, or
    /// only blank ones, nothing supports the reply.
    #[must_use]
    pub fn with_sources(mut self, sources: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.sources.extend(sources.into_iter().map(Into::into));
        if self.sources.is_empty() {
            self.sources.push(String::new());
        }
        self
    }

    /// Adds other replies to the same question. They are used only if there are no sources.
    #[must_use]
    pub fn with_samples(mut self, samples: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.samples.extend(samples.into_iter().map(Into::into));
        self
    }

    /// Sets the `id` of the assessment's JSON.
    #[must_use]
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        self.question.id = Some(Id::Text(id.into()));
        self
    }

    /// The reply itself.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn has_sources(&self) -> bool {
        !self.sources.is_empty()
    }

    /// Whether there is nothing to check it against until a language model draws samples.
    pub(crate) fn needs_samples(&self) -> bool {
        !self.has_sources() && self.samples.iter().all(|sample| sample.trim().is_empty())
    }

    /// Checks the limits of a reply that was supplied.
    pub(crate) fn check(&self) -> Result<()> {
        ensure_or!(BadInput, !self.text.trim().is_empty(), "the reply to check is empty");
        ensure_or!(
            BadInput,
            !(self.needs_samples() && self.question.text.is_empty()),
            "there is nothing to check the reply against\n  \
             give its sources, or samples, or the question so that a model can draw samples"
        );
        let samples = self.samples.iter().map(|sample| ("one of `samples`", sample));
        for (field, text) in [("the reply", &self.text)].into_iter().chain(samples) {
            let length = text.chars().count();
            ensure_or!(
                TooLong,
                length <= MOST_CHARACTERS,
                "{field} has {length} characters, and the limit is {MOST_CHARACTERS}\n  check it in parts"
            );
        }
        let samples = self.samples.len();
        ensure_or!(
            TooLong,
            samples <= MOST_SAMPLES,
            "there are {samples} samples, and the limit is {MOST_SAMPLES}\n  leave some out"
        );
        check_length("question", [&self.question.text])?;
        check_length("context", &self.sources)?;
        let sentences = crate::method::text::all_segments(&self.text).len();
        ensure_or!(
            TooLong,
            sentences <= MOST_SENTENCES,
            "the reply has {sentences} sentences, and the limit is {MOST_SENTENCES}\n  check it in parts"
        );
        Ok(())
    }
}
