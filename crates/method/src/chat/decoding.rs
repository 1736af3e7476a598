//! How a chat's reply is written.

use anyhow::Result;
use cleanse_base::error::ErrorKind::BadInput;
use cleanse_base::error::{check_range, ensure_or};

const MOST_STOPS: usize = 16;
const LONGEST_STOP: usize = 256;
const MOST_ALTERNATIVES: usize = 20;

/// How the reply of a [`Chat`](crate::Chat) is written. The fields mean what they do in OpenAI's
/// protocol. Start from the default, which takes the likeliest token each time.
#[derive(Debug, Clone, PartialEq)]
pub struct Decoding {
    /// From 0 to 2.
    pub temperature: f64,
    /// Draws from this many of the likeliest tokens; 0 means all.
    pub top_k: usize,
    /// Draws from the fewest tokens that hold this much probability.
    pub top_p: f64,
    /// The same seed and messages give the same reply.
    pub seed: u64,
    /// From -2 to 2. It is taken from a token's logit for each time that the reply has it.
    pub frequency_penalty: f64,
    /// From -2 to 2. It is taken from the logit of each token that the reply has.
    pub presence_penalty: f64,
    /// The reply ends before any of these.
    pub stop: Vec<String>,
    /// The most tokens, thinking included. With `None`, the settings decide.
    pub max_tokens: Option<usize>,
    /// Asks for `Event::Tokens`, with up to 20 alternatives for each.
    pub top_logprobs: Option<usize>,
}

impl Default for Decoding {
    fn default() -> Self {
        Self {
            temperature: 0.0,
            top_k: 0,
            top_p: 1.0,
            seed: 0,
            frequency_penalty: 0.0,
            presence_penalty: 0.0,
            stop: Vec::new(),
            max_tokens: None,
            top_logprobs: None,
        }
    }
}

impl Decoding {
    pub(super) fn check(&self) -> Result<()> {
        check_range(BadInput, "`temperature`", self.temperature, 0.0..=2.0)?;
        check_range(BadInput, "`top_p`", self.top_p, 0.0..=1.0)?;
        check_range(BadInput, "`frequency_penalty`", self.frequency_penalty, -2.0..=2.0)?;
        check_range(BadInput, "`presence_penalty`", self.presence_penalty, -2.0..=2.0)?;
        ensure_or!(
            BadInput,
            self.stop.len() <= MOST_STOPS
                && self.stop.iter().all(|stop| (1..=LONGEST_STOP).contains(&stop.len())),
            "`stop` may have up to {MOST_STOPS} texts, each of 1 to {LONGEST_STOP} bytes"
        );
        ensure_or!(BadInput, self.max_tokens != Some(0), "`max_tokens` must be at least 1");
        let alternatives = self.top_logprobs.unwrap_or(0);
        check_range(BadInput, "`top_logprobs`", alternatives, 0..=MOST_ALTERNATIVES)
    }
}
