//! The passages that a reader would look at to check a claim, found by words and by meaning.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use itertools::Itertools;
use ndarray::Array1;

use super::{Sources, best_first, compounds, stems};
use crate::judge::{Embedder, pause};
use crate::stats::share;
use crate::terms::{self, Term};
use crate::text::size;

/// Passages are added up to the first number of words, and up to the second if they hold more of
/// the claim's words. The judge's time grows with them.
pub const FIRST_LOOK: [usize; 2] = [125, 200];
pub const SECOND_LOOK: [usize; 2] = [280, 320];
pub const CLOSEST_ALONE: [usize; 2] = [0, 0];
/// A paragraph of so many words is read whole, and so is a document's title.
const WHOLE_PARAGRAPH: usize = 70;
const TITLE: usize = 12;
/// Of longer sources, only so many pieces are embedded: those that share most with the reply.
pub(super) const MOST_EMBEDDED: usize = 400;
/// If the sources have a smaller share of the reply's words, the words cannot choose.
pub(super) const FEW_WORDS: f64 = 0.3;
const CANDIDATES: usize = 24;
/// What a cosine counts, beside a share of the words.
const MEANING: f64 = 0.7;
/// Two texts on one subject have at least this cosine.
const RELATED: f64 = 0.25;

type Vector = Array1<f32>;

pub struct Search<'a> {
    sources: &'a Sources,
    vectors: HashMap<usize, Vector>,
    /// For each source, the cosine of the question and its nearest piece.
    relevance: HashMap<usize, f64>,
}

pub struct Query<'a> {
    pub claim: &'a str,
    pub lead: &'a str,
    pub vector: Vector,
    /// With any here, only these pieces may be read.
    pub among: Option<HashSet<usize>>,
}

impl<'a> Search<'a> {
    /// `texts` are what will be looked for, and `question` is the vector of what was asked.
    pub async fn new(
        sources: &'a Sources,
        texts: &[&str],
        question: Option<&Vector>,
        embedder: &dyn Embedder,
    ) -> Result<Self> {
        let wanted = worth_embedding(sources, texts).await;
        let under_heading = |&at: &usize| {
            let both = sources.headings(at).take(1).chain([at]);
            both.map(|at| &sources.pieces[at].text).join(" ")
        };
        let meanings = embedder.embed(&wanted.iter().map(under_heading).collect_vec()).await?;
        let vectors: HashMap<_, _> =
            wanted.into_iter().zip(meanings).map(|(at, meaning)| (at, meaning.vector)).collect();
        let cosines = question.into_iter().cartesian_product(&vectors);
        let relevance = cosines
            .map(|(asked, (&at, vector))| (sources.pieces[at].source, f64::from(vector.dot(asked))))
            .into_grouping_map()
            .reduce(|most, _, next| most.max(next));
        Ok(Self { sources, vectors, relevance })
    }

    /// The pieces to read, the closest first.
    pub fn passages(&self, query: &Query<'_>, limits: [usize; 2]) -> Vec<usize> {
        let Sources { pieces, .. } = self.sources;
        let mut wanted = all_stems(&format!("{} {}", query.lead, query.claim));
        let mut candidates = self.candidates(query, &wanted);
        self.drop_twins(&mut candidates, query);
        let Some(&(closest, _)) = candidates.first() else { return Vec::new() };
        let names = names(&format!("{} {} {}", query.lead, query.claim, pieces[closest].text));
        let joined = candidates.iter().filter(|&&(at, _)| self.are_related(closest, at, &names));
        let joined: HashSet<_> = joined.map(|&(at, _)| pieces[at].source).collect();
        candidates.retain(|&(at, _)| joined.contains(&pieces[at].source));

        let total = self.weight(&wanted);
        let (mut read, mut words) = (vec![closest], 0);
        let mut taken = BTreeSet::new();
        for round in 0..CANDIDATES {
            let gain = |at: usize| {
                self.weight(wanted.iter().filter(|stem| self.sources.holds_in(stem, &[at]))) / total
            };
            let worth = |&(at, merit): &(usize, f64)| {
                let adjoins = taken.contains(&(at + 1)) || taken.contains(&at.wrapping_sub(1));
                if at == closest {
                    f64::MAX
                } else {
                    2.0 * gain(at) + merit + 0.1 * f64::from(adjoins)
                }
            };
            let Some(best) = candidates.iter().map(worth).position_max_by(f64::total_cmp) else {
                break;
            };
            let at = candidates.remove(best).0;
            let is_needed = round == 0 || gain(at) >= 0.08;
            if !is_needed
                && 5 * words >= 4 * limits[0]
                && words + size(&pieces[at].text) > limits[0]
            {
                break;
            }
            let passage = if is_needed && round < 2 { self.around(at) } else { vec![at] };
            for some in [passage, vec![at]] {
                let new = some.into_iter().flat_map(|at| self.sources.with_context(at));
                let new = new.chain(self.title(at)).unique().filter(|at| !taken.contains(at));
                let is_allowed =
                    |at: &usize| query.among.as_ref().is_none_or(|all| all.contains(at));
                let new = new.filter(is_allowed).collect_vec();
                let length: usize = new.iter().map(|&at| size(&pieces[at].text)).sum();
                if words + length <= limits[usize::from(is_needed)] {
                    words += length;
                    taken.extend(&new);
                    wanted.retain(|stem| !self.sources.holds_in(stem, &new));
                    read.extend(new);
                    break;
                }
            }
            if taken.insert(closest) {
                words += size(&pieces[closest].text);
            }
            candidates.retain(|(at, _)| !taken.contains(at));
        }
        read.into_iter().unique().collect()
    }

    /// The best pieces with their merits, in order.
    fn candidates(&self, query: &Query<'_>, with_lead: &[Term]) -> Vec<(usize, f64)> {
        let own = all_stems(query.claim);
        let shares =
            [&own[..], with_lead].map(|stems| (self.sources.overlaps(stems), self.weight(stems)));
        let held = |at: usize, (overlaps, total): &(HashMap<usize, f64>, f64)| {
            overlaps.get(&at).map_or(0.0, |overlap| overlap / total)
        };
        let names = names(query.claim);
        let best = self.relevance.values().copied().fold(0.0, f64::max);
        // A document on another subject than the question's must plainly speak of the same thing.
        let is_fit = |&at: &usize| match &query.among {
            Some(among) => among.contains(&at),
            None => {
                let relevance = self.relevance.get(&self.sources.pieces[at].source);
                relevance.is_none_or(|&found| found >= RELATED.min(best - RELATED))
                    || own.len() >= 4 && held(at, &shares[0]) >= 0.6
                    || names.iter().any(|name| self.sources.holds_in(name, &[at]))
            }
        };
        let merit = |at: usize| {
            let cosine = self.vectors.get(&at).map_or(0.0, |vector| vector.dot(&query.vector));
            let words = (held(at, &shares[0]) + held(at, &shares[1])) / 2.0;
            (at, words + MEANING * f64::from(cosine))
        };
        let merits = (0..self.sources.pieces.len()).filter(is_fit).map(merit);
        merits
            .k_smallest_by(CANDIDATES, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)))
            .unique_by(|&(at, _)| &self.sources.pieces[at].text)
            .collect()
    }

    /// Sections often repeat a sentence with other numbers. Only that of the section which the claim
    /// names may be read.
    fn drop_twins(&self, candidates: &mut Vec<(usize, f64)>, query: &Query<'_>) {
        let named = all_stems(&format!("{} {}", query.lead, query.claim));
        let outline = |&(at, _): &(usize, f64)| {
            let own = stems(&self.sources.pieces[at].text)
                .into_iter()
                .filter(|stem| !terms::is_number(stem));
            let heading = self
                .sources
                .headings(at)
                .next()
                .map(|above| stems(&self.sources.pieces[above].text));
            (own.collect_vec(), heading.map(|words| share(&words, |word| named.contains(word))))
        };
        let outlines = candidates.iter().map(outline).collect_vec();
        let mut is_twin = outlines.iter().map(|(words, fit)| {
            outlines.iter().any(|(other, better)| words == other && fit.is_some() && better > fit)
        });
        candidates.retain(|_| is_twin.next() == Some(false));
    }

    fn weight<'s>(&self, stems: impl IntoIterator<Item = &'s Term>) -> f64 {
        stems.into_iter().map(|stem| self.sources.rarity(stem)).sum::<f64>().max(1e-9)
    }

    /// Whether two pieces may be read as if one document held them.
    fn are_related(&self, one: usize, other: usize, names: &[Term]) -> bool {
        let [first, second] = [one, other].map(|at| &self.sources.pieces[at]);
        let is_relevant =
            |source| self.relevance.get(&source).is_some_and(|&found| found >= 1.5 * RELATED);
        let vectors = self.vectors.get(&one).zip(self.vectors.get(&other));
        first.source == second.source
            || is_relevant(first.source) && is_relevant(second.source)
            || vectors.is_some_and(|(a, b)| f64::from(a.dot(b)) >= RELATED)
            || names.iter().any(|name| self.sources.holds_in(name, &[other]))
    }

    /// A sentence with its neighbours, and with all of its paragraph if that is short.
    fn around(&self, at: usize) -> Vec<usize> {
        let pieces = &self.sources.pieces;
        let near = (at.saturating_sub(12)..pieces.len().min(at + 12)).filter(|&other| {
            other == at
                || pieces[other].source == pieces[at].source
                    && pieces[other].block.and(pieces[at].block).is_some()
        });
        let paragraph = near.clone().filter(|&other| pieces[other].block == pieces[at].block);
        let is_short =
            paragraph.map(|other| size(&pieces[other].text)).sum::<usize>() <= WHOLE_PARAGRAPH;
        near.filter(|&other| {
            other.abs_diff(at) <= 1 || is_short && pieces[other].block == pieces[at].block
        })
        .collect()
    }

    fn title(&self, at: usize) -> Option<usize> {
        let pieces = &self.sources.pieces;
        let first = pieces.partition_point(|piece| piece.source < pieces[at].source);
        (size(&pieces[first].text) <= TITLE).then_some(first)
    }
}

impl Sources {
    /// The pieces in their own order, with a sign for each gap and for each change of source.
    pub fn as_read(&self, pieces: &[usize]) -> String {
        let in_order = pieces.iter().copied().sorted().collect_vec();
        let run = |run: &[usize]| run.iter().map(|&at| &self.pieces[at].text).join(" ");
        let source = |all: &[usize]| {
            all.chunk_by(|a, &b| a + 1 == b && !self.pieces[b].follows_gap).map(run).join(" ... ")
        };
        let sources = in_order.chunk_by(|&a, &b| self.pieces[a].source == self.pieces[b].source);
        sources.map(source).join(" | ")
    }

    /// The pieces that a citation of this number means. Gives `None` if the sources have no numbers,
    /// as one unlabelled text has none.
    pub fn cited(&self, number: usize, count: usize) -> Option<Vec<usize>> {
        let has_labels = self.pieces.iter().any(|piece| piece.label.is_some());
        let cited = self.pieces.iter().positions(|piece| {
            piece.label.or((count > 1).then_some(piece.source + 1)) == Some(number)
        });
        (has_labels || count > 1).then(|| cited.collect())
    }
}

/// A single short source is read whole, and needs no search.
async fn worth_embedding(sources: &Sources, texts: &[&str]) -> Vec<usize> {
    let pieces = &sources.pieces;
    let is_one = pieces.iter().map(|piece| piece.source).all_equal();
    if texts.is_empty()
        || is_one
            && pieces.len() <= CANDIDATES
            && pieces.iter().map(|piece| size(&piece.text)).sum::<usize>() <= FIRST_LOOK[0]
    {
        return Vec::new();
    }
    let said = all_stems(&texts.join(" "));
    let is_foreign = said.len() > 3 && share(&said, |stem| sources.holds(stem)) < FEW_WORDS;
    if pieces.len() <= MOST_EMBEDDED || is_foreign {
        return (0..pieces.len()).collect();
    }
    let overlaps = sources.overlaps(&said);
    let overlap = |at: &usize| overlaps.get(at).copied().unwrap_or_default();
    let best = (0..pieces.len()).sorted_by(|a, b| overlap(b).total_cmp(&overlap(a)));
    let mut wanted: BTreeSet<_> = best.take(MOST_EMBEDDED).collect();
    for text in texts {
        wanted.extend(best_first(sources.overlaps(&all_stems(text)).into_iter()));
        pause().await;
    }
    wanted.into_iter().collect()
}

fn names(text: &str) -> Vec<Term> {
    terms::particulars(text).map(|(stem, _)| stem).filter(|stem| !terms::is_number(stem)).collect()
}

pub(super) fn all_stems(text: &str) -> Vec<Term> {
    stems(text).into_iter().chain(compounds(text)).unique().collect()
}
