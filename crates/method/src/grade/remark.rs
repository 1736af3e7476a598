//! What a row of a user's file says of one answer, such as a label or a score.

use cleanse_base::safe_text::{harmless_lines, in_cell};
use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

/// The texts are as the file spells them. Each is `None` if the file has no such column.
#[derive(Clone)]
pub struct Remark<T> {
    /// The file and the row, for messages.
    pub place: String,
    pub id: String,
    pub run: Option<String>,
    pub question: Option<String>,
    pub answer: Option<String>,
    pub value: T,
}

impl<T> Remark<T> {
    /// Whether the row names no other question and no other answer than these.
    pub fn fits(&self, question: &str, answer: &str) -> bool {
        // A question is asked with its choices, which the user's own file may keep apart.
        let asks_it =
            |cell: &str| spellings(question).any(|spelling| spelling.starts_with(&plain(cell)));
        self.question.as_deref().is_none_or(asks_it)
            && self.answer.as_deref().is_none_or(|cell| is_cell_of(cell, answer))
    }

    pub fn names_run(&self, label: &str) -> bool {
        self.run.as_deref().is_some_and(|cell| is_cell_of(cell, label))
    }
}

/// Whether `text` comes back as `cell` from a spreadsheet or from pandas. They make 1989 into
/// 1989.0 and true into TRUE. They also make 3.10 into 3.1, but that may be another answer.
fn is_cell_of(cell: &str, text: &str) -> bool {
    let cell = plain(cell);
    let is_boolean = ["true", "false"].contains(&cell.to_lowercase().as_str());
    let whole = cell.strip_suffix(".0").filter(|digits| digits.parse::<i64>().is_ok());
    spellings(text).any(|spelling| {
        spelling == cell
            || whole == Some(&spelling)
            || is_boolean && spelling.eq_ignore_ascii_case(&cell)
    })
}

/// A text comes back as a listing wrote it, without the listing's apostrophe, or as the log has it.
fn spellings(text: &str) -> impl Iterator<Item = String> {
    [in_cell(text), harmless_lines(text), text.to_owned()].into_iter().map(|text| plain(&text))
}

/// Editors change line ends, spaces and the composition of accents.
fn plain(text: &str) -> String {
    text.split_whitespace().join(" ").nfc().collect()
}
