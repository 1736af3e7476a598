//! A checked reply in plain words. Doubtful sentences are marked so that no colour is needed.

use std::ops::Range;

use cleanse_method::assessment::Assessment;
use cleanse_method::long::sentence::{Citation, Sentence};
use console::{Term, style};
use itertools::Itertools;

use super::assessment::{caveat, rounded};
use super::terminal::{harmless, wrapped};

pub(super) fn text_of(assessment: &Assessment) -> &str {
    assessment.answer.as_ref().map_or("", |answer| answer.text())
}

/// "manual.pdf, page 2", and the words that stand there. An operator's sources are not quoted.
pub(super) fn citation(sentence: &Sentence) -> Option<(String, Option<String>)> {
    let (place, Citation { name, page, text, .. }) = sentence.source().zip(sentence.citation())?;
    let page = page.map(|page| format!(", page {page}")).unwrap_or_default();
    Some((
        source_name(name.as_deref(), place.index()) + &page,
        text.as_ref().map(|text| text.split_whitespace().join(" ")),
    ))
}

pub(super) fn source_name(name: Option<&str>, index: usize) -> String {
    name.map_or_else(|| format!("source {}", index + 1), str::to_owned)
}

/// "1 of 3 sentences is doubtful", and how likely it is that none is wrong.
pub(super) fn conclusion(assessment: &Assessment) -> Vec<String> {
    let claims = assessment.sentences().iter().filter(|sentence| sentence.is_claim()).collect_vec();
    let unchecked = assessment.unchecked().count();
    let doubtful = claims.iter().filter(|sentence| sentence.is_doubtful()).count();
    let count = match (doubtful, claims.len()) {
        (_, 0) if unchecked > 0 => "no claim was checked".to_owned(),
        (_, 0) => "no sentence claims anything".to_owned(),
        (0, 1) => "its one claim is not in doubt".to_owned(),
        (1, 1) => "its one claim is doubtful".to_owned(),
        (0, all) => format!("none of {all} claims is in doubt"),
        (1, all) => format!("1 of {all} claims is doubtful"),
        (doubtful, all) => format!("{doubtful} of {all} claims are doubtful"),
    };
    let caveat = caveat(assessment).unwrap_or_default();
    let whole = assessment.probability().map(rounded);
    let whole = whole.map(|amount| format!("{amount} likely that no sentence is wrong{caveat}"));
    let abstained = assessment.abstained().then(|| "not sure".to_owned());
    let unchecked = match unchecked {
        0 => None,
        1 => Some("1 part was not checked".to_owned()),
        parts => Some(format!("{parts} parts were not checked")),
    };
    [count].into_iter().chain(unchecked).chain(whole).chain(abstained).collect()
}

/// Cuts a text at these spans of code points, which are in order. One that overlaps is left out.
pub(super) fn cut<T>(
    text: &str,
    spans: impl Iterator<Item = (Range<usize>, T)>,
) -> Vec<(String, Option<T>)> {
    let (mut letters, mut at, mut parts) = (text.chars(), 0, Vec::new());
    for (span, mark) in spans {
        if span.start >= at {
            parts.push((letters.by_ref().take(span.start - at).collect(), None));
            parts.push((letters.by_ref().take(span.len()).collect(), Some(mark)));
            at = span.end;
        }
    }
    parts.push((letters.collect(), None));
    parts
}

/// Cuts a sentence into its doubtful words and what stands between them.
fn words_of(sentence: &Sentence) -> Vec<(String, bool)> {
    let start = sentence.span().start;
    let spans = sentence.doubtful_words().map(|span| (span.start - start..span.end - start, ()));
    cut(sentence.text(), spans).into_iter().map(|(text, mark)| (text, mark.is_some())).collect()
}

/// "contradicted, about 10% likely to be right: it has 60 where the source has 30"
pub(super) fn finding(sentence: &Sentence) -> String {
    let chance =
        sentence.probability().map(|found| format!("{} likely to be right", rounded(found)));
    let head =
        sentence.support().map(|support| support.to_string()).into_iter().chain(chance).join(", ");
    [&*head].into_iter().chain(sentence.reason()).filter(|part| !part.is_empty()).join(": ")
}

/// With `explain`, every sentence has its note, and not only the doubtful ones.
pub fn summary(assessment: &Assessment, explain: bool) -> String {
    let (mut reply, mut notes) = (String::new(), Vec::new());
    for (text, sentence) in cut(
        text_of(assessment),
        assessment.sentences().iter().map(|sentence| (sentence.span(), sentence)),
    ) {
        let text =
            text.replace("\r\n", "\n").replace('\t', "    ").split('\n').map(harmless).join("\n");
        let Some(sentence) = sentence.filter(|one| explain || one.is_marked()) else {
            reply += &text;
            continue;
        };
        let number = format!("[{}]", notes.len() + 1);
        reply += &match sentence.is_marked() {
            true => style(format!(">>{text}<<{number}")).yellow().bold().to_string(),
            false => format!("{text}{}", style(&number).dim()),
        };
        notes.push(note(&number, sentence));
    }
    let reply = if reply.trim().is_empty() { "(no answer)" } else { reply.trim() };
    let conclusion = style(conclusion(assessment).join("\n")).bold().to_string();
    let parts = [wrapped(reply, &Term::stdout(), 0), notes.join("\n"), conclusion];
    parts.into_iter().filter(|part| !part.is_empty()).join("\n\n")
}

fn note(number: &str, sentence: &Sentence) -> String {
    let indent = " ".repeat(number.len() + 1);
    let source = citation(sentence)
        .map(|(name, quote)| format!("{indent}{}", [name].into_iter().chain(quote).join(": ")));
    let dissent = sentence.dissent.first().map(|text| format!("{indent}a sample: {text}"));
    let words = words_of(sentence).into_iter().filter(|&(_, is_doubtful)| is_doubtful);
    let words = words.map(|(text, _)| text.split_whitespace().join(" ")).join(" … ");
    // Most of a sentence, or what the reason has named, is not worth a line.
    let is_news = 2 * words.len() < sentence.text().len() && !finding(sentence).contains(&words);
    let words = is_news.then(|| format!("{indent}in doubt: {words}"));
    let lines = [format!("{number} {}", finding(sentence))]
        .into_iter()
        .chain(words)
        .chain(source)
        .chain(dissent);
    lines.map(|line| wrapped(&harmless(&line), &Term::stdout(), indent.len())).join("\n")
}
