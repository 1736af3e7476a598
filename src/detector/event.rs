//! What a caller is told while a question is under way.

use cleanse_base::error::Error;
use cleanse_method::assessment::Assessment;
use cleanse_method::traits::{Ticket, Token};

/// What a [`step`](crate::Detector::step) brings for one question.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// The next piece of the model's answer, as soon as it is drawn. Thinking is left out. The
    /// assessment has the final text, which differs only if the model takes back what it wrote.
    Text(Ticket, String),
    /// The tokens of the text that follows, if a chat's [`Decoding`](crate::Decoding) asks for them.
    Tokens(Ticket, Vec<Token>),
    /// A chat's reply is complete, and is now being judged.
    Written(Ticket, Written),
    /// The question is finished, and this is its last event.
    Done(Ticket, Result<Box<Assessment>, Error>),
}

/// A chat's reply, once the model has written all of it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Written {
    /// The reply without thinking, and without the white space around it.
    pub text: String,
    /// Whether it reached the token limit.
    pub is_cut_off: bool,
    /// How many tokens the messages have in the model's template.
    pub prompt_tokens: usize,
    /// How many of those were not read, since another prompt had started alike.
    pub reused_tokens: usize,
    /// How many tokens were drawn for it, thinking included and samples not.
    pub reply_tokens: usize,
}

impl Event {
    /// The question that it is about.
    pub fn ticket(&self) -> Ticket {
        let (Self::Text(ticket, _)
        | Self::Tokens(ticket, _)
        | Self::Written(ticket, _)
        | Self::Done(ticket, _)) = self;
        *ticket
    }
}
