//! From a text as people and models write it to its sentences, each with its place in the text.

mod markdown;
pub mod outline;
pub mod plain;
pub mod records;
pub mod referents;

use std::ops::Range;

use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

use markdown::{Block, Markdown};

/// A longer run with no sentence end is cut, between words if it has any, so that it fits any model.
const MOST_CHARACTERS: usize = 600;
/// A line this long that ends in mid-sentence was wrapped by an editor.
const WRAPPED_LINE: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    Prose,
    /// The first sentence of a list's item.
    Item,
    Heading,
    /// The names of a table's columns.
    Header,
    Row,
    Code,
}

#[derive(Debug, Clone)]
pub struct Segment {
    /// Counts bytes of the text as it was given.
    pub span: Range<usize>,
    /// The text has no Markdown, and a row has its columns' names.
    pub plain: String,
    pub form: Form,
    /// The sentences of one paragraph or item share this.
    pub block: usize,
    /// A heading's level, or else how many lists it stands in.
    pub depth: usize,
}

impl Segment {
    /// Punctuation alone is none. The models read the same text however it was saved.
    fn of(span: Range<usize>, plain: &str, form: Form) -> Option<Self> {
        let plain: String =
            html_escape::decode_html_entities(plain).split_whitespace().join(" ").nfc().collect();
        plain.contains(char::is_alphanumeric).then_some(Self {
            block: span.start,
            span,
            plain,
            form,
            depth: 0,
        })
    }
}

/// A line end in the pattern, with the spaces after it, only lays it out.
pub(crate) fn pattern(lines: &str) -> regex::Regex {
    regex::Regex::new(&lines.lines().map(str::trim_start).collect::<String>()).expect("it is valid")
}

/// The byte at which the first sentence ends, if another follows.
pub fn first_of_several(text: &str) -> Option<usize> {
    match &segments(text)[..] {
        [first, _, ..] => Some(first.span.end),
        _ => None,
    }
}

pub fn segments(text: &str) -> Vec<Segment> {
    let markdown = Markdown::of(text);
    let mut found = Vec::new();
    for Block { span: block, form, row, depth } in &markdown.blocks {
        let rows = (*form == Form::Prose).then(|| records::delimited(text, block)).flatten();
        let (block, rows) = rows.unwrap_or((block.clone(), Vec::new()));
        let spans = match form {
            Form::Code => shortened(text, block.clone()),
            _ if row.is_some() && block.len() <= MOST_CHARACTERS => {
                vec![trimmed(text, block.clone())]
            }
            _ => split(text, &block),
        };
        let row = row.as_ref().filter(|_| spans.len() == 1);
        for (index, span) in spans.into_iter().enumerate() {
            let plain = row.cloned().unwrap_or_else(|| markdown.plain(&span));
            let form = if *form == Form::Item && index > 0 { Form::Prose } else { *form };
            let placed = |segment| Segment { block: block.start, depth: *depth, ..segment };
            found.extend(Segment::of(span, &plain, form).map(placed));
        }
        found.extend(rows);
    }
    found
}

/// The segments, and as prose any word that Markdown would hide, such as a link's definition.
pub fn all_segments(text: &str) -> Vec<Segment> {
    let mut found = segments(text);
    let ends = found.iter().flat_map(|segment| [segment.span.start, segment.span.end]);
    let gaps = [0].into_iter().chain(ends).chain([text.len()]).tuples().map(|(a, b)| a..b);
    let has_word = |gap: &Range<usize>| {
        let letters = text[gap.clone()].chars().map(char::is_alphabetic);
        letters.array_windows().contains(&[true; 2])
    };
    let hidden = gaps.filter(has_word).flat_map(|gap| lines_of(text, &gap)).collect_vec();
    found.extend(hidden);
    found.sort_by_key(|segment| segment.span.start);
    found
}

/// Splits a stretch in which Markdown's marks mean nothing, such as code.
pub fn lines_of(text: &str, span: &Range<usize>) -> Vec<Segment> {
    let segment = |span: Range<usize>| Segment::of(span.clone(), &text[span], Form::Prose);
    split(text, span).into_iter().filter_map(segment).collect()
}

/// Gives the sentences of one block.
fn split(text: &str, block: &Range<usize>) -> Vec<Range<usize>> {
    let sentences = |lines: Range<usize>| {
        // Each line end becomes as many spaces, so that the offsets hold.
        let joined = text[lines.clone()].replace(['\r', '\n'], " ");
        let ends = sentencex::get_sentence_boundaries(language_of(&joined), &joined)
            .into_iter()
            .map(|s| s.end_byte);
        let cuts = [0].into_iter().chain(ends).chain([joined.len()]).map(|at| lines.start + at);
        cuts.tuple_windows().map(|(start, end)| start..end).collect_vec()
    };
    let all = runs_of_lines(text, block).into_iter().flat_map(sentences);
    all.flat_map(|span| shortened(text, span)).filter(|span| !span.is_empty()).collect()
}

/// In German, a full stop after a number mostly makes it an ordinal, as in "am 3. Mai".
fn language_of(text: &str) -> &'static str {
    let has_ordinal =
        text.as_bytes().array_windows().any(|&[a, b, c]| a.is_ascii_digit() && [b, c] == *b". ");
    let is_german = has_ordinal
        && whichlang::detect_language(text) == whichlang::Lang::Deu
        && whatlang::detect_lang(text) == Some(whatlang::Lang::Deu);
    if is_german { "de" } else { "en" }
}

/// A line end parts two statements, unless the sentence plainly goes on.
fn runs_of_lines(text: &str, block: &Range<usize>) -> Vec<Range<usize>> {
    let mut start = block.start;
    let lines = text[block.clone()].split_inclusive('\n').map(|line| {
        start += line.len();
        start - line.len()..start
    });
    let goes_on = |before: &Range<usize>, next: &Range<usize>| {
        let last = text[before.clone()].trim_end().rsplit('\n').next().unwrap_or_default();
        let next = text[next.clone()].trim_start_matches([' ', '\t', '>']);
        let is_open = last.ends_with(|end: char| end.is_alphanumeric() || ",-".contains(end));
        is_open && (next.starts_with(char::is_lowercase) || last.len() >= WRAPPED_LINE)
    };
    lines.coalesce(|a, b| if goes_on(&a, &b) { Ok(a.start..b.end) } else { Err((a, b)) }).collect()
}

fn shortened(text: &str, span: Range<usize>) -> Vec<Range<usize>> {
    let (mut rest, mut parts) = (trimmed(text, span), Vec::new());
    while let Some((limit, _)) = text[rest.clone()].char_indices().nth(MOST_CHARACTERS) {
        let head = &text[rest.start..rest.start + limit];
        let late = |at: &usize| *at > limit / 2;
        let after_clause = head.rfind(['.', ';', ',']).map(|at| at + 1).filter(late);
        let cut = rest.start + after_clause.or(head.rfind(' ').filter(late)).unwrap_or(limit);
        parts.push(trimmed(text, rest.start..cut));
        rest = trimmed(text, cut..rest.end);
    }
    parts.push(rest);
    parts
}

pub fn trimmed(text: &str, span: Range<usize>) -> Range<usize> {
    let start = span.end - text[span.clone()].trim_start().len();
    start..start + text[span].trim().len()
}

/// About how many words a model would take it for. Long runs of signs count too.
pub fn size(text: &str) -> usize {
    crate::grade::rouge::split(text).len().max(text.chars().count() / 7)
}

/// Turns offsets in bytes into offsets in code points, which is what JSON's readers count.
pub fn code_points(text: &str, span: &Range<usize>) -> [usize; 2] {
    let start = text[..span.start].chars().count();
    [start, start + text[span.clone()].chars().count()]
}

#[cfg(test)]
mod tests;
