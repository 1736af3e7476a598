//! Sources as short pieces, and the search for those that bear on a text. The entailment model
//! reads only these, so sources may be of any length.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::method::grade::rouge;
use crate::method::terms::{self, Term};

/// A longer run with no sentence end is cut between words, so that three pieces fit any model.
const MOST_CHARACTERS: usize = 480;

pub struct Sources {
    pieces: Vec<Piece>,
    /// For each stem, the pieces that hold it.
    holders: HashMap<Term, Vec<usize>>,
}

struct Piece {
    text: String,
}

impl Sources {
    pub fn of(text: &str) -> Self {
        let sentences = text.lines().flat_map(|line| sentencex::segment("en", line));
        let parts = sentences.flat_map(|sentence| textwrap::wrap(sentence, MOST_CHARACTERS));
        let pieces = parts.map(|text| Piece { text: text.trim().to_owned() }).collect_vec();
        let held = pieces.iter().enumerate().flat_map(|(number, piece)| {
            stems(&piece.text).into_iter().map(move |stem| (stem, number))
        });
        Self { holders: held.into_group_map(), pieces }
    }

    pub fn holds(&self, term: &str) -> bool {
        self.holders.contains_key(&rouge::stem(term.to_owned()))
    }

    /// Up to `most` pieces that together hold most of the text's rare words, in their own order.
    pub fn window(&self, text: &str, most: usize) -> String {
        let mut wanted = stems(text);
        let mut chosen = Vec::new();
        while chosen.len() < most {
            let mut gains: HashMap<usize, f64> = HashMap::new();
            for holders in wanted.iter().filter_map(|stem| self.holders.get(stem)) {
                let rarity = ((self.pieces.len() as f64 + 1.0) / holders.len() as f64).ln();
                holders.iter().for_each(|&piece| *gains.entry(piece).or_default() += rarity);
            }
            let best = gains.into_iter().max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0)));
            let Some((best, _)) = best else { break };
            let held: HashSet<_> = stems(&self.pieces[best].text).into_iter().collect();
            wanted.retain(|stem| !held.contains(stem));
            chosen.push(best);
        }
        if chosen.is_empty() {
            chosen.extend(0..self.pieces.len().min(most));
        }
        chosen.into_iter().sorted().map(|number| &self.pieces[number].text).join(" ")
    }
}

fn stems(text: &str) -> Vec<Term> {
    terms::content(&terms::of(text)).into_iter().map(rouge::stem).unique().collect()
}
