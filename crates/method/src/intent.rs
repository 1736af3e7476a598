//! What a question wants, and whether a short answer declines, as a head on the embedder has learnt
//! to tell in any language.

use crate::head::Marks;

/// The log-odds that each output needs. The last two are rare, and cost a right answer its figure.
const LEAST: [f64; 4] = [0.0, 0.0, 1.5, 1.5];

#[derive(Debug, Clone, Copy, Default)]
pub struct Intent {
    /// It asks for an explanation, steps or code, which no phrase can give.
    pub wants_full_answer: bool,
    /// Its answer depends on today's date, which the model does not know.
    pub is_dated: bool,
    /// It cannot be understood without an earlier turn, as "When was he born?" cannot.
    pub leans_back: bool,
    pub declines: bool,
}

impl Intent {
    pub fn of(marks: &Marks) -> Self {
        let [wants_full_answer, is_dated, leans_back, declines] =
            std::array::from_fn(|output| marks.highest(output) > LEAST[output]);
        Self { wants_full_answer, is_dated, leans_back, declines }
    }
}
