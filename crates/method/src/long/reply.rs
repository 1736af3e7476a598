//! A reply to check, with what it is checked against.

use crate::question::{Id, Question};

/// A reply of any length, and its sources or other samples of it. Its texts are kept as given,
/// since offsets refer to them.
///
/// ```
/// # use cleanse_method::long::reply as cleanse;
/// let reply = cleanse::Reply::new("You have 60 days.")
///     .with_question("How long do I have to return an item?")
///     .with_sources(["You can return unused items within 30 days."]);
/// assert_eq!(reply.text(), "You have 60 days.");
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reply {
    #[doc(hidden)]
    pub text: String,
    /// Its text may be empty, and it carries neither a passage nor an answer.
    #[doc(hidden)]
    pub question: Question,
    #[doc(hidden)]
    pub sources: Vec<String>,
    #[doc(hidden)]
    pub samples: Vec<String>,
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

    /// Adds documents that the reply must rest on: prose, Markdown, CSV or JSON records. With none, or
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
}
