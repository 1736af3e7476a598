//! The line that is added to a chat's reply, for clients that show only text.

use cleanse_method::assessment::{Assessment, Code};
use cleanse_method::chat::ANNOTATION;
use cleanse_method::long::sentence::Sentence;
use itertools::Itertools;

use super::assessment::{caveat, rounded};
use super::terminal::harmless;

/// So many doubtful sentences are named, each by so many of its first words.
const NAMED: usize = 3;
const WORDS: usize = 6;

/// Gives the text that follows the reply, or that stands alone for one that is withheld.
pub fn after(reply: &str, assessment: &Assessment, is_withheld: bool) -> String {
    let caveat = caveat(assessment).unwrap_or_default();
    let chance = |found| format!("{} likely to be right{caveat}", rounded(found));
    let lack = assessment.warnings().iter().find(|warning| warning.code == Code::NoProbability);
    let mut parts = Vec::from_iter(is_withheld.then(|| "the reply is withheld".to_owned()));
    let lack = lack.map_or("it could not be judged", |warning| warning.message());
    parts.push(assessment.probability().map_or(lack.to_owned(), chance));
    parts.extend(assessment.judged_against().map(|what| format!("judged against {what}")));
    let doubtful =
        assessment.sentences().iter().filter(|sentence| sentence.is_doubtful()).collect_vec();
    if !doubtful.is_empty() && assessment.sentences().len() > 1 {
        let named = doubtful.iter().take(NAMED).map(|sentence| opening_words(sentence)).join(", ");
        parts.push(match doubtful.len().saturating_sub(NAMED) {
            0 => format!("doubtful: {named}"),
            more => format!("doubtful: {named} and {more} more"),
        });
    }
    parts.extend(assessment.unchecked().unique().map(|why| why.reason().to_owned()));
    let gap = if reply.is_empty() { "" } else { "\n\n" };
    format!("{gap}{ANNOTATION}{}]", parts.join("; "))
}

fn opening_words(sentence: &Sentence) -> String {
    let words = sentence.text().split_whitespace().join(" ");
    let opening: String = words.split(' ').take(WORDS).join(" ").chars().take(10 * WORDS).collect();
    format!("“{}{}”", harmless(&opening), if opening == words { "" } else { "…" })
}
