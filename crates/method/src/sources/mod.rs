//! Sources as short pieces, and the search for those that bear on a text. The entailment model
//! reads only these, so sources may be of any length.

pub mod library;
pub mod search;

use std::collections::{HashMap, HashSet};
use std::iter::successors;
use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::grade::rouge;
use crate::judge::pause;
use crate::terms::{self, Term};
use crate::text::referents::leans_back;
use crate::text::{self, Form, Segment, outline, pattern, records};

/// Pieces that add no word are still read up to this share of a window, since one may contradict.
const FILLED_SHARE: f64 = 0.5;

/// Indexing so many takes some hundredths of a second.
const PIECES_A_TURN: usize = 100;
/// A run of pronouns is followed back over this many pieces, to the one that it is about.
const MOST_LEANED_ON: usize = 3;

/// So many headings above a piece are read with it, if they are no longer than this.
const MOST_HEADINGS: [usize; 2] = [2, 30];

/// No reader of a page sees these. A tag that ends a block is captured.
static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?is)<!--.*?-->|<script\b.*?</script>|<style\b.*?</style>
        |(</(?:p|div|li|tr|h\d|title|nav|section)>|<br ?/?>)
        |</?(?:!doctype|html|head|title|meta|link|body|main|nav|header|footer|section|article|div|span
        |p|a|b|i|em|strong|h\d|ul|ol|li|table|thead|tbody|tr|td|th|img)(?:\s[^<>]*=[^<>]*| html)?>",
    )
});
/// A source may carry the number by which a reply cites it.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^(?:\[(?:\p{L}+ ?)?([0-9]{1,3})\]|(?:passage|document|source) ([0-9]{1,3}):)")
});

#[derive(Default)]
pub struct Sources {
    pub pieces: Vec<Piece>,
    /// For each stem, the pieces that hold it or stand under a heading that does.
    holders: HashMap<Term, Vec<usize>>,
    pairs: HashSet<[Term; 2]>,
}

/// A sentence, a table's row, or a record.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Piece {
    /// Which source it is from, counted from 0.
    pub source: usize,
    /// Counts bytes.
    pub span: Range<usize>,
    /// The same, in code points.
    pub place: [usize; 2],
    /// This is what the model reads.
    pub text: String,
    /// The number that stands before it in its source, as in "[2] The mill…".
    label: Option<usize>,
    /// Its heading or its lead-in.
    parent: Option<usize>,
    /// The pieces of one paragraph share this. A row or a record has none.
    block: Option<usize>,
    /// The piece before it in its source has been left out.
    follows_gap: bool,
}

impl Sources {
    pub async fn of(texts: &[impl AsRef<str> + Sync]) -> Self {
        let mut sources = Self::default();
        for (source, text) in texts.iter().enumerate() {
            for piece in pieces(source, text.as_ref(), sources.pieces.len()) {
                sources.add(piece);
                if sources.pieces.len() % PIECES_A_TURN == 0 {
                    pause().await;
                }
            }
        }
        sources
    }

    /// The text is one piece, however many sentences it has.
    pub fn one(text: String) -> Self {
        let mut sources = Self::default();
        sources.add(Piece { span: 0..text.len(), text, ..Piece::default() });
        sources
    }

    fn add(&mut self, piece: Piece) {
        let stems = stems(&piece.text);
        self.pairs.extend(stems.iter().cloned().array_windows());
        let at = self.pieces.len();
        self.pieces.push(piece);
        let above = self.headings(at).flat_map(|heading| self::stems(&self.pieces[heading].text));
        let all = stems.into_iter().chain(compounds(&self.pieces[at].text)).chain(above);
        for stem in all.unique().collect_vec() {
            self.holders.entry(stem).or_default().push(at);
        }
    }

    pub fn holds(&self, stem: &str) -> bool {
        self.holders.contains_key(stem)
    }

    pub fn holds_pair(&self, stems: &[Term; 2]) -> bool {
        self.pairs.contains(stems)
    }

    pub fn holds_in(&self, stem: &str, pieces: &[usize]) -> bool {
        let holders = self.holders.get(stem).map_or(&[][..], Vec::as_slice);
        pieces.iter().any(|piece| holders.binary_search(piece).is_ok())
    }

    /// The pieces that together hold most of the text's rare words in about `most_words` words,
    /// the closest first. If none shares a word with it, they are the first ones.
    pub fn window(&self, text: &str, most_words: usize) -> Vec<usize> {
        let all = stems(text).into_iter().chain(compounds(text)).unique().collect_vec();
        let overlaps = self.overlaps(&all);
        let (mut wanted, mut chosen, mut words) = (all, Vec::new(), 0);
        let mut take = |piece: usize, limit: usize, chosen: &mut Vec<usize>| {
            let length = rouge::split(&self.pieces[piece].text).len();
            let fits = chosen.is_empty() || words + length <= limit && !chosen.contains(&piece);
            if fits {
                words += length;
                chosen.push(piece);
            }
            fits
        };
        // What a piece holds of the whole text breaks ties between those that add as much.
        let merit = |(piece, gain): (usize, f64)| (piece, gain + overlaps[&piece] / 4.0);
        while let Some(best) = best_first(self.overlaps(&wanted).into_iter().map(merit)).next() {
            take(best, most_words, &mut chosen);
            wanted.retain(|stem| !self.holds_in(stem, &[best]));
        }
        let unrelated = (0..self.pieces.len()).filter(|_| overlaps.is_empty());
        for piece in best_first(overlaps.clone().into_iter()).chain(unrelated).take(8) {
            take(piece, (most_words as f64 * FILLED_SHARE) as usize, &mut chosen);
        }
        chosen
    }

    /// What a model can read of sources that do not fit it: the places closest to the question,
    /// each with up to `reach` pieces on either side.
    pub fn excerpt(&self, question: &str, reach: usize) -> String {
        let around = |at: usize| at.saturating_sub(reach)..self.pieces.len().min(at + reach + 1);
        let closest = self.window(question, 100 * (reach + 1));
        self.text(&closest.into_iter().flat_map(around).unique().collect_vec())
    }

    /// The pieces as one text, in their own order, each with what it cannot be read without.
    pub fn text(&self, pieces: &[usize]) -> String {
        let all = pieces.iter().flat_map(|&at| self.with_context(at)).sorted().dedup();
        all.map(|at| &self.pieces[at].text).join(" ")
    }

    /// A piece and its headings. One that opens with a pronoun brings what stands before it, since
    /// after any other piece the pronoun would point elsewhere.
    fn with_context(&self, at: usize) -> impl Iterator<Item = usize> {
        let leaned_on = |&at: &usize| {
            let (piece, previous) = (&self.pieces[at], at.checked_sub(1)?);
            let leans = piece.block.is_some() && !piece.follows_gap && leans_back(&piece.text);
            (leans && self.pieces[previous].source == piece.source).then_some(previous)
        };
        successors(Some(at), leaned_on).take(1 + MOST_LEANED_ON).chain(self.headings(at))
    }

    /// The nearest comes first.
    fn headings(&self, at: usize) -> impl Iterator<Item = usize> {
        let all = successors(self.pieces[at].parent, |&above| self.pieces[above].parent);
        all.take(MOST_HEADINGS[0])
            .filter(|&above| text::size(&self.pieces[above].text) <= MOST_HEADINGS[1])
    }

    fn rarity(&self, stem: &str) -> f64 {
        let holders = self.holders.get(stem).map_or(1, Vec::len);
        ((self.pieces.len() as f64 + 1.0) / holders as f64).ln()
    }

    /// For each piece that holds any of the stems, their summed rarity.
    fn overlaps(&self, stems: &[Term]) -> HashMap<usize, f64> {
        let mut overlaps = HashMap::new();
        for (stem, holders) in stems.iter().filter_map(|stem| self.holders.get_key_value(stem)) {
            let rarity = self.rarity(stem);
            holders.iter().for_each(|&piece| *overlaps.entry(piece).or_default() += rarity);
        }
        overlaps
    }
}

fn best_first(merits: impl Iterator<Item = (usize, f64)>) -> impl Iterator<Item = usize> {
    merits.k_smallest_by(8, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))).map(|(piece, _)| piece)
}

/// The first of them will have the index `first`.
fn pieces(source: usize, whole: &str, first: usize) -> Vec<Piece> {
    let segments = records::of_json(whole, 0..whole.len()).unwrap_or_else(|| prose(whole));
    let parents = outline::parents(&segments, |_| true);
    let (mut label, mut counted) = (None, (0, 0));
    let piece = |(at, Segment { span, plain, form, block, .. }): (usize, Segment)| {
        let number = LABEL.captures(&plain).and_then(|found| found.iter().flatten().last());
        label = number.and_then(|number| number.as_str().parse().ok()).or(label);
        let text = outline::closed(&plain, parents.get(at + 1) == Some(&Some(at)));
        let block = (form != Form::Row).then_some(block);
        // The count goes on from the last piece, so that its time grows only with the text.
        let (byte, before) = if counted.0 <= span.start { counted } else { (0, 0) };
        let place = text::code_points(&whole[byte..], &(span.start - byte..span.end - byte))
            .map(|at| before + at);
        counted = (span.start, place[0]);
        Piece {
            source,
            span,
            place,
            text,
            label,
            parent: parents[at].map(|at| first + at),
            block,
            follows_gap: false,
        }
    };
    segments.into_iter().enumerate().map(piece).collect()
}

fn prose(text: &str) -> Vec<Segment> {
    // White space takes their place, so that the offsets hold.
    let blank = |found: &Captures<'_>| found.get(1).map_or(" ", |_| "\n").repeat(found[0].len());
    let text = &*UNSEEN.replace_all(text, blank);
    let code_as_prose = |segment: Segment| match segment.form {
        Form::Code => text::lines_of(text, &segment.span),
        _ => vec![segment],
    };
    text::segments(text).into_iter().flat_map(code_as_prose).collect()
}

/// The stems of the words that carry meaning, in order.
pub fn stems(text: &str) -> Vec<Term> {
    let terms = terms::of(text).into_iter().filter(|term| !terms::is_function_word(term));
    terms.map(rouge::stem).collect()
}

/// "Take-out" is also "takeout".
pub fn compounds(text: &str) -> Vec<Term> {
    let words = text.split(|letter: char| !letter.is_alphabetic() && letter != '-');
    words.filter(|word| word.contains('-')).flat_map(|word| stems(&word.replace('-', ""))).collect()
}

#[cfg(test)]
pub fn indexed(texts: &[impl AsRef<str> + Sync]) -> Sources {
    futures_executor::block_on(Sources::of(texts))
}

#[cfg(test)]
mod tests;
