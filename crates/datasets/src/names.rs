//! The usual names of columns. They are tried in order, where no flag gives one.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::fields::key;

pub const QUESTION: &[&str] =
    &["question", "query", "prompt", "user input", "instruction", "input"];
pub const ID: &[&str] = &["id", "question id", "qid"];
pub const HISTORY: &[&str] = &["history", "chat history"];
pub const CHOICES: &[&str] = &["choices", "options"];
pub const PASSAGES: &[&str] = &[
    "context",
    "passage",
    "story",
    "paragraph",
    "contexts",
    "passages",
    "paragraphs",
    "retrieved contexts",
    "retrieval context",
    "reference contexts",
    "documents",
    "ctxs",
    "knowledge",
];
/// Every name for a ground truth comes before "answer", which beside one is a system's answer.
pub const REFERENCES: &[&[&str]] = &[
    &["references", "reference"],
    &["ground truth", "gold", "expected answer"],
    &["ground truths", "ground truth answer", "expected output", "expected answers"],
    &["reference answer", "reference answers", "gold answer", "gold answers", "golden answers"],
    &["best answer"],
    &["correct answers", "correct answer"],
    &["right answer"],
    &["answers", "answer"],
    &["possible answers", "target", "targets", "ideal"],
];
/// Beside choices, these name the right one too.
pub const RIGHT_CHOICE: &[&str] =
    &["answer key", "answer index", "answer idx", "correct option", "correct", "label"];

pub fn is_usual(name: &str) -> bool {
    static KEYS: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let lists = [QUESTION, ID, HISTORY, CHOICES, PASSAGES].into_iter();
        lists.chain(REFERENCES.iter().copied()).flatten().map(|name| key(name)).collect()
    });
    KEYS.contains(&key(name))
}
