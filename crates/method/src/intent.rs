//! What a question wants, as a head on the embedder has learnt to tell in any language.

use crate::head::Marks;

#[derive(Debug, Clone, Copy, Default)]
pub struct Intent {
    /// It asks for an explanation, steps or code, which no phrase can give.
    pub wants_full_answer: bool,
    /// Its answer depends on today's date, which the model does not know.
    pub is_dated: bool,
}

impl Intent {
    pub fn of(marks: &Marks) -> Self {
        Self { wants_full_answer: marks.highest(0) > 0.0, is_dated: marks.highest(1) > 0.0 }
    }
}
