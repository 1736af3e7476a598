//! From words of a claim, which has no Markdown, to their places in the reply.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::text::pattern;

/// A character of a script with no spaces is a word.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"[\p{Han}\p{Hiragana}\p{Katakana}]|-{0,2}\p{Sc}?[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]+(?:[.,:'’-][0-9A-Za-z]+)*%?",
    )
});

pub fn of(text: &str) -> impl Iterator<Item = Range<usize>> {
    WORD.find_iter(text).map(|word| word.range())
}

/// The runs of the claim's words that are `chosen`, as bytes of the sentence that it was made from.
pub fn placed(
    claim: &str,
    sentence: &str,
    chosen: impl Fn(&Range<usize>) -> bool,
) -> Vec<Range<usize>> {
    let written = of(sentence).collect_vec();
    let mut next = 0;
    // A row's claim has its columns' names, which the row itself lacks.
    let found = of(claim).filter_map(|word| {
        next += 1 + written[next..]
            .iter()
            .position(|own| sentence[own.clone()] == claim[word.clone()])?;
        chosen(&word).then_some(next - 1..next)
    });
    let runs =
        found.coalesce(|a, b| if a.end == b.start { Ok(a.start..b.end) } else { Err((a, b)) });
    runs.map(|run| written[run.start].start..written[run.end - 1].end).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn chosen_words_are_found_among_marks_and_neighbours_are_joined() {
        let (claim, row) = ("Plan: Größe; Price: $1,200 net.", "| **Größe** | $1,200 net |");
        let found = super::placed(claim, row, |word| word.start > 14);
        assert_eq!(found.into_iter().map(|span| &row[span]).collect::<Vec<_>>(), ["$1,200 net"]);
    }
}
