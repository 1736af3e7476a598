//! What users have said is a source for a sentence that says so. It supports nothing else, or a
//! question could vouch for its own false premise.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::question::{Question, Turn};
use crate::sources::stems;
use crate::text::{self, pattern};

const MOST_WORDS: usize = 40;
const MOST_TURNS: usize = 16;

static RECALLS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\byou(?:['’]ve| have| had)? (?:\w+ )?(?:said|say|mention|told|wrote|describe|note|state|explain|indicate)
        |\b(?:since|as|because|given(?: that)?) you(?:['’]re| are| live| bought| have a)\b
        |erwähnt|gesagt|mencion|dijiste|mentionn|avez dit|[你您](?:提到|说)",
    )
});

pub fn is_recalled(claim: &str) -> bool {
    RECALLS.is_match(claim)
}

/// Quotes the user's two sentences that share most with the claim.
pub fn quoted(question: &Question, claim: &str) -> String {
    if !is_recalled(claim) {
        return String::new();
    }
    let said = stems(claim);
    let earlier = question.history.iter().filter(|turn| matches!(turn, Turn::User(_)));
    let turns = earlier.map(Turn::text).chain([question.text()]).rev().take(MOST_TURNS);
    let sentences = turns.flat_map(text::segments).map(|segment| segment.plain);
    let shared = |sentence: String| {
        (stems(&sentence).iter().filter(|stem| said.contains(stem)).count(), sentence)
    };
    let best = sentences.filter(|sentence| text::size(sentence) <= MOST_WORDS).map(shared);
    let best = best.filter(|&(count, _)| count > 0).k_largest(2);
    best.map(|(_, sentence)| format!(" | You said: \"{sentence}\"")).join("")
}
