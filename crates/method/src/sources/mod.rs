//! Sources as short pieces, and the search for those that bear on a text. The entailment model
//! reads only these, so sources may be of any length.

mod records;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use crate::grade::rouge;
use crate::judge::pause;
use crate::terms::{self, Term};
use crate::text::referents::leans_back;
use crate::text::{self, Form, pattern};
pub use records::Field;

/// Pieces that add no word are still read up to this share of a window, since one may contradict.
const FILLED_SHARE: f64 = 0.5;

/// Indexing so many takes some hundredths of a second.
const PIECES_A_TURN: usize = 100;
/// A run of pronouns is followed back over this many pieces, to the one that it is about.
const MOST_LEANED_ON: usize = 3;

/// No reader of a page sees these.
static UNSEEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?is)<!--.*?-->|<script\b.*?</script>|<style\b.*?</style>"));

#[derive(Default)]
pub struct Sources {
    pub pieces: Vec<Piece>,
    /// For each stem, the pieces that hold it.
    holders: HashMap<Term, Vec<usize>>,
    pairs: HashSet<[Term; 2]>,
    pub has_records: bool,
}

/// A sentence, a table's row, or a record's field.
pub struct Piece {
    /// Which source it is from, counted from 0.
    pub source: usize,
    /// Counts bytes.
    pub span: Range<usize>,
    /// This is what the model reads.
    pub text: String,
    /// Set for a field that is true, false or null.
    pub field: Option<Field>,
}

impl Sources {
    pub async fn of(texts: &[impl AsRef<str> + Sync]) -> Self {
        let mut sources = Self::default();
        for (source, text) in texts.iter().enumerate() {
            let records = records::pieces(source, text.as_ref());
            sources.has_records |= records.is_some();
            for piece in records.unwrap_or_else(|| prose(source, text.as_ref())) {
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
        sources.add(Piece { source: 0, span: 0..text.len(), text, field: None });
        sources
    }

    fn add(&mut self, piece: Piece) {
        let stems = stems(&piece.text);
        self.pairs.extend(stems.iter().cloned().array_windows());
        for stem in stems.into_iter().chain(compounds(&piece.text)).unique() {
            self.holders.entry(stem).or_default().push(self.pieces.len());
        }
        self.pieces.push(piece);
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

    /// The pieces as one text, in their own order. One that opens with a pronoun brings what stands
    /// before it, since after any other piece the pronoun would point elsewhere.
    pub fn text(&self, pieces: &[usize]) -> String {
        let before = |&at: &usize| self.leaned_on(at);
        let with_earlier =
            |&at: &usize| std::iter::successors(Some(at), before).take(1 + MOST_LEANED_ON);
        let all = pieces.iter().flat_map(with_earlier).sorted().dedup();
        all.map(|at| &self.pieces[at].text).join(" ")
    }

    /// The piece before one that opens with a pronoun.
    pub fn leaned_on(&self, at: usize) -> Option<usize> {
        let (piece, previous) = (&self.pieces[at], at.checked_sub(1)?);
        let leans = piece.field.is_none() && leans_back(&piece.text);
        (leans && self.pieces[previous].source == piece.source).then_some(previous)
    }

    /// For each piece that holds any of the stems, their summed rarity.
    fn overlaps(&self, stems: &[Term]) -> HashMap<usize, f64> {
        let mut overlaps = HashMap::new();
        for holders in stems.iter().filter_map(|stem| self.holders.get(stem)) {
            let rarity = ((self.pieces.len() as f64 + 1.0) / holders.len() as f64).ln();
            holders.iter().for_each(|&piece| *overlaps.entry(piece).or_default() += rarity);
        }
        overlaps
    }
}

fn best_first(merits: impl Iterator<Item = (usize, f64)>) -> impl Iterator<Item = usize> {
    merits.k_smallest_by(8, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))).map(|(piece, _)| piece)
}

/// An item that is no sentence, such as "phone support", is read with the line that leads into it.
fn prose(source: usize, text: &str) -> Vec<Piece> {
    // Spaces take their place, so that the offsets hold.
    let text = &*UNSEEN.replace_all(text, |found: &Captures<'_>| " ".repeat(found[0].len()));
    let mut lead = None;
    let piece = |segment: text::Segment| {
        let mut text = segment.plain;
        match (segment.form, &lead) {
            (Form::Item | Form::Row, Some(lead)) => text = format!("{lead} {text}"),
            (Form::Heading | Form::Header, _) => {
                lead = Some(format!("{text}:")).filter(|line| line.len() < 80)
            }
            (Form::Prose, _) if text.ends_with(':') => lead = Some(text.clone()),
            _ => {}
        }
        if text.ends_with(char::is_alphanumeric) {
            text.push('.');
        }
        Piece { source, span: segment.span, text, field: None }
    };
    let code_as_prose = |segment: text::Segment| match segment.form {
        Form::Code => text::lines_of(text, &segment.span),
        _ => vec![segment],
    };
    text::segments(text).into_iter().flat_map(code_as_prose).map(piece).collect()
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
