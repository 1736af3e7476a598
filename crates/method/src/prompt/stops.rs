//! Where the answer lies in a model's output. Offsets count bytes, since a token may hold part
//! of a character.

use super::reasoning;
use crate::traits::Stops;

#[derive(Clone, Copy)]
pub struct Stop {
    pub at: usize,
    /// The stop is a line end in a chat, so what follows tells whether the answer was complete.
    pub is_line_end: bool,
}

impl Stops {
    /// Where the final answer begins: after the model's thinking, and nowhere until that is over.
    pub fn answer_start(&self, output: &[u8]) -> Option<usize> {
        let start = reasoning::end_of_thinking(output, self.thinking)?;
        // Some chat models, such as GLM-4.5, open every answer with a line end.
        let blank = output[start..].iter().take_while(|b| self.is_chat && b.is_ascii_whitespace());
        let line_ends = blank.enumerate().filter(|(_, byte)| **byte == b'\n');
        Some(start + line_ends.last().map_or(0, |(at, _)| at + 1))
    }

    /// The first stop after the answer's `start`, given that the newest token begins at `newest`.
    pub fn first(&self, output: &[u8], start: usize, newest: usize) -> Option<Stop> {
        let found = |text: &str| {
            let at =
                output[start..].windows(text.len()).position(|bytes| bytes == text.as_bytes())?;
            let is_line_end = self.is_chat && text.contains('\n') && text.trim().is_empty();
            Some(Stop { at: start + at, is_line_end })
        };
        let is_stop_token = self.tokens.iter().any(|stop| stop.as_bytes() == &output[newest..]);
        let token = is_stop_token.then_some(Stop { at: newest.max(start), is_line_end: false });
        self.texts().filter_map(found).chain(token).min_by_key(|stop| stop.at)
    }

    /// How many bytes at the end of `text` could be the beginning of a stop.
    pub fn undecided(&self, text: &[u8]) -> usize {
        let begun = |stop: &str| (1..stop.len()).rfind(|&n| text.ends_with(&stop.as_bytes()[..n]));
        self.texts().filter_map(begun).max().unwrap_or(0)
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.strings.iter().map(String::as_str).chain(reasoning::tags().map(|tag| -> &str { tag }))
    }
}
