//! A conversation as a chat client sends it, and how its next reply is to be written.

mod decoding;
mod given;
mod pasted;
mod relayed;

use anyhow::Result;
use cleanse_base::error::ensure_or;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::question::{check_count, check_length};
pub use decoding::Decoding;
pub use given::{Embed, Given, Imposed};
pub use relayed::{Relayed, Route};

/// Every sentence of a reply is set against each sample.
pub const MOST_SAMPLES: usize = 32;
/// The line that a server may add to a reply opens so.
pub const ANNOTATION: &str = "[cleanse: ";
const MOST_MESSAGES: usize = 512;

/// Messages whose next reply is to be written and judged. The model reads them as they are.
///
/// ```
/// # use cleanse_method::chat as cleanse;
/// use cleanse::{Chat, Message};
///
/// let chat = Chat::new([Message::User("How long do I have to return it?".into())])
///     .with_sources(["You can return unused items within 30 days."]);
/// assert_eq!(chat.messages().len(), 1);
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Chat {
    messages: Vec<Message>,
    /// With `None`, they are looked for in the messages.
    sources: Option<Vec<String>>,
    #[doc(hidden)]
    pub imposed: Option<Imposed>,
    #[doc(hidden)]
    pub relayed: Option<Relayed>,
    #[doc(hidden)]
    pub samples: Option<usize>,
    #[doc(hidden)]
    pub decoding: Decoding,
}

/// One message of a [`Chat`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "role", content = "content", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Message {
    /// Instructions to the model.
    System(String),
    /// What the person said.
    User(String),
    /// What the model replied.
    Assistant(String),
    /// What a tool gave back, which is a source of the reply.
    Tool(String),
}

/// Where a source of a chat's reply came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "origin", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// Came with the chat.
    Request,
    /// One of the server's own.
    Settings,
    /// Given in a message, or as a tool's result.
    Messages {
        /// Which message it is in, counted from 0.
        message: usize,
        /// Where it starts there, in code points.
        start: usize,
        /// Where it ends.
        end: usize,
    },
}

impl Message {
    /// What was said.
    pub fn text(&self) -> &str {
        let (Self::System(text) | Self::User(text) | Self::Assistant(text) | Self::Tool(text)) =
            self;
        text
    }

    pub(crate) fn with_text(&self, text: String) -> Self {
        match self {
            Self::System(_) => Self::System(text),
            Self::User(_) => Self::User(text),
            Self::Assistant(_) => Self::Assistant(text),
            Self::Tool(_) => Self::Tool(text),
        }
    }
}

impl Chat {
    /// Tools' results, and documents that were pasted into the messages, become the reply's sources.
    pub fn new(messages: impl IntoIterator<Item = Message>) -> Self {
        Self { messages: messages.into_iter().collect(), ..Self::default() }
    }

    /// Names the sources, in place of any that were pasted. The reply is checked against them, but
    /// the model is not shown them.
    #[must_use]
    pub fn with_sources(self, sources: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { sources: Some(sources.into_iter().map(Into::into).collect()), ..self }
    }

    /// Sets how many samples to draw: 0, or 2 to 32.
    #[must_use]
    pub fn with_samples(self, count: usize) -> Self {
        Self { samples: Some(count), ..self }
    }

    /// Sets how the reply is written. The samples follow the detector's settings all the same.
    #[must_use]
    pub fn with_decoding(self, decoding: Decoding) -> Self {
        Self { decoding, ..self }
    }

    /// The messages as they were given.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        let count = self.messages.len();
        ensure_or!(BadInput, count > 0, "there are no `messages`\n  send at least one");
        check_count("there are", count, "messages", MOST_MESSAGES, "leave out the oldest")?;
        check_length("messages", self.messages.iter().map(Message::text))?;
        check_length("context", self.sources.iter().flatten())?;
        let is_allowed = matches!(self.samples, None | Some(0 | 2..=MOST_SAMPLES));
        ensure_or!(BadInput, is_allowed, "`samples` must be 0, or from 2 to {MOST_SAMPLES}");
        self.decoding.check()
    }
}

/// A client sends the server's line back with the reply, and a model that saw it would make up its own.
pub fn without_annotation(reply: &str) -> &str {
    let (before, last) = reply.trim_end().rsplit_once('\n').unwrap_or(("", reply.trim_end()));
    if last.starts_with(ANNOTATION) && last.ends_with(']') { before.trim_end() } else { reply }
}
