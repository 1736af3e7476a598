//! Where the answer lies in a model's output. Offsets count bytes, since a token may hold part
//! of a character.

use crate::method::traits::Stops;

pub const THINK: &str = "<think>";
const THINK_END: &str = "</think>";

impl Stops {
    /// Where the final answer begins: after the model's thinking, and nowhere until that is over.
    pub fn answer_start(&self, output: &[u8]) -> Option<usize> {
        if !self.starts_thinking && !output.trim_ascii_start().starts_with(THINK.as_bytes()) {
            return Some(0);
        }
        let rest = &output[find(output, THINK_END)? + THINK_END.len()..];
        Some(output.len() - rest.trim_ascii_start().len())
    }

    /// Where the first stop begins, given that the newest token begins at `newest`.
    pub fn first(&self, output: &[u8], newest: usize) -> Option<usize> {
        let start = self.answer_start(output)?;
        let strings = self.strings.iter().filter_map(|stop| find(&output[start..], stop));
        let is_stop_token = self.tokens.iter().any(|stop| stop.as_bytes() == &output[newest..]);
        strings.map(|at| start + at).chain(is_stop_token.then_some(newest.max(start))).min()
    }
}

fn find(bytes: &[u8], text: &str) -> Option<usize> {
    bytes.windows(text.len()).position(|window| window == text.as_bytes())
}
