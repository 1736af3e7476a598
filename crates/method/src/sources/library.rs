//! Documents of any length, each indexed by its words. A reply is checked against the parts that
//! share most with it, so its time hardly grows with theirs.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::iter::successors;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::search::{FEW_WORDS, MOST_EMBEDDED, all_stems};
use super::{MOST_HEADINGS, PIECES_A_TURN, Piece, Sources, pieces};
use crate::judge::pause;
use crate::question::MAX_TEXT;
use crate::stats::share;

/// Each text gets at least the first number of pieces, and all together at least the second.
const FOUND: [usize; 2] = [6, 36];
/// Further searches look for the words that the best piece lacks.
const FURTHER: [usize; 2] = [2, 2];
/// What the question's words count, beside a sentence's own.
const ASKED: f32 = 0.3;
/// Of so few documents, each can be cited by its number, so each keeps a piece.
const CITABLE: usize = 20;

#[derive(Serialize, Deserialize)]
pub struct Document {
    #[serde(skip)]
    name: Option<String>,
    text: String,
    /// The code point at which each page starts.
    pages: Vec<usize>,
    pieces: Vec<Piece>,
    /// The hash of each stem with each piece that holds it or stands under it, in order.
    holders: Vec<(u32, u32)>,
}

#[derive(Clone)]
pub struct Library {
    documents: Arc<[Document]>,
    /// Whether whoever gets an assessment may read the documents too.
    pub may_be_quoted: bool,
}

impl Document {
    pub fn new(text: String, pages: Vec<usize>) -> Self {
        let pieces = pieces(0, &text, 0);
        let own = pieces.iter().map(|piece| hashes(&piece.text)).collect_vec();
        let held = |at: usize| {
            let all = successors(Some(at), |&at| pieces[at].parent).take(1 + MOST_HEADINGS[0]);
            all.flat_map(|holder| &own[holder]).map(move |&hash| (hash, at as u32))
        };
        let holders = (0..pieces.len()).flat_map(held).sorted_unstable().dedup().collect();
        Self { name: None, text, pages, pieces, holders }
    }

    #[must_use]
    pub fn named(self, name: String) -> Self {
        Self { name: Some(name), ..self }
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn pages(&self) -> &[usize] {
        &self.pages
    }

    fn holding(&self, hash: u32) -> &[(u32, u32)] {
        let from = &self.holders[self.holders.partition_point(|&(other, _)| other < hash)..];
        &from[..from.partition_point(|&(other, _)| other == hash)]
    }
}

impl Library {
    pub fn new(documents: Vec<Document>) -> Self {
        Self { documents: documents.into(), may_be_quoted: true }
    }

    pub fn documents(&self) -> &[Document] {
        &self.documents
    }

    /// Whether its texts are within the limit of a question's passages.
    pub fn fits_a_question(&self) -> bool {
        self.documents.iter().map(|document| document.text.len() as u64).sum::<u64>()
            <= MAX_TEXT.as_u64()
    }

    /// Whether it is more than a passage, so that a model which cannot hold it may read a part.
    pub fn is_collection(&self) -> bool {
        self.documents.len() > 1
            || self.count() > MOST_EMBEDDED
            || !self.documents[0].pages.is_empty()
    }

    /// What a model can read of it, as for [`Sources::excerpt`].
    pub fn excerpt(&self, question: &str, reach: usize) -> String {
        let mut sources = Sources::default();
        self.pieces_at(&self.found(&[question], ""))
            .into_iter()
            .for_each(|piece| sources.add(piece));
        sources.excerpt(question, reach)
    }

    /// All of it if it is short, and else the parts that bear on these texts.
    pub async fn sources(&self, texts: &[&str], question: &str) -> Sources {
        let said = hashes(&texts.join(" "));
        // Words cannot find what is said in another language, so the embedder must read it all.
        let is_foreign =
            said.len() > 3 && share(&said, |&hash| self.holders(hash).next().is_some()) < FEW_WORDS;
        let is_whole = self.count() <= MOST_EMBEDDED || is_foreign && self.fits_a_question();
        let all = || {
            self.documents.iter().enumerate().flat_map(|(source, document)| {
                (0..document.pieces.len()).map(move |at| (source, at))
            })
        };
        let mut sources = Sources::default();
        for piece in
            self.pieces_at(&if is_whole { all().collect() } else { self.found(texts, question) })
        {
            sources.add(piece);
            if sources.pieces.len() % PIECES_A_TURN == 0 {
                pause().await;
            }
        }
        sources
    }

    fn count(&self) -> usize {
        self.documents.iter().map(|document| document.pieces.len()).sum()
    }

    /// Here the pieces of all documents are counted in one row.
    fn holders(&self, hash: u32) -> impl Iterator<Item = usize> {
        let firsts = self.documents.iter().scan(0, |first, document| {
            Some(std::mem::replace(first, *first + document.pieces.len()))
        });
        self.documents.iter().zip(firsts).flat_map(move |(document, first)| {
            document.holding(hash).iter().map(move |&(_, at)| first + at as usize)
        })
    }

    /// The pieces with most of these stems' rarity, the best first.
    fn best(&self, weighed: &[(u32, f32)], count: usize) -> Vec<usize> {
        let mut merits = vec![0.0_f32; self.count()];
        for &(hash, weight) in weighed {
            let holders = self.holders(hash).collect_vec();
            let rarity = ((merits.len() + 1) as f32 / holders.len().max(1) as f32).ln();
            holders.into_iter().for_each(|at| merits[at] += weight * rarity);
        }
        let held = merits.iter().enumerate().filter(|(_, merit)| **merit > 0.0);
        held.k_smallest_by(count, |a, b| b.1.total_cmp(a.1).then(a.0.cmp(&b.0)))
            .map(|(at, _)| at)
            .collect()
    }

    /// Each is a document's index and a piece's. They have their neighbours, their headings and their title.
    fn found(&self, texts: &[&str], question: &str) -> BTreeSet<(usize, usize)> {
        let ends = self
            .documents
            .iter()
            .scan(0, |end, document| {
                *end += document.pieces.len();
                Some(*end)
            })
            .collect_vec();
        let locate = |at: usize| {
            let source = ends.partition_point(|&end| end <= at);
            (source, at + self.documents[source].pieces.len() - ends[source])
        };
        let (asked, mut hits) = (hashes(question), Vec::new());
        for text in texts {
            let mut wanted = hashes(text)
                .into_iter()
                .map(|hash| (hash, 1.0))
                .chain(asked.iter().map(|&hash| (hash, ASKED)))
                .collect_vec();
            for count in [FOUND[0].max(FOUND[1] / texts.len())].into_iter().chain(FURTHER) {
                let best = self.best(&wanted, count).into_iter().map(locate).collect_vec();
                let Some(&(source, at)) = best.first() else { break };
                wanted.retain(|&(hash, weight)| {
                    weight == 1.0
                        && self.documents[source].holders.binary_search(&(hash, at as u32)).is_err()
                });
                hits.extend(best);
            }
        }
        let cited = self.documents.iter().positions(|document| !document.pieces.is_empty());
        hits.extend(
            cited
                .take(if self.documents.len() <= CITABLE { CITABLE } else { 1 })
                .map(|source| (source, 0)),
        );
        let with_context = |(source, at): (usize, usize)| {
            let pieces = &self.documents[source].pieces;
            let near = at.saturating_sub(1)..pieces.len().min(at + 2);
            near.flat_map(|at| successors(Some(at), |&at| pieces[at].parent))
                .chain([0])
                .map(move |at| (source, at))
        };
        hits.into_iter().flat_map(with_context).collect()
    }

    fn pieces_at(&self, wanted: &BTreeSet<(usize, usize)>) -> Vec<Piece> {
        let places: HashMap<_, _> = wanted.iter().copied().zip(0..).collect();
        let placed = |&(source, at): &(usize, usize)| {
            let piece = &self.documents[source].pieces[at];
            let parent = piece.parent.and_then(|parent| places.get(&(source, parent)).copied());
            Piece {
                source,
                parent,
                follows_gap: at > 0 && !places.contains_key(&(source, at - 1)),
                ..piece.clone()
            }
        };
        wanted.iter().map(placed).collect()
    }
}

impl PartialEq for Library {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.documents, &other.documents)
    }
}

impl std::fmt::Debug for Library {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.documents.iter().map(Document::name)).finish()
    }
}

/// Two stems that share a hash only bring a piece too many.
fn hashes(text: &str) -> Vec<u32> {
    all_stems(text)
        .iter()
        .map(|stem| BuildHasherDefault::<DefaultHasher>::default().hash_one(stem) as u32)
        .collect()
}
