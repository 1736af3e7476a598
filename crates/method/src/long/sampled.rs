//! A sentence beside samples of the whole reply. This is Cleanse for one sentence: the share of the
//! samples that agree with it, each weighed by how near it comes to the point.

use anyhow::Result;
use itertools::Itertools;

use super::claims::{FRAGMENT, LONGEST_LEAD};
use super::evidence::{SentenceEvidence, SentenceScore as Score};
use crate::evidence::Answer;
use crate::judge::{Judge, pause};
use crate::sources::{self, Sources};
use crate::stats::{cosine, mean, share};
use crate::terms;
use crate::text::size;
use crate::traits::{Judgement, Pair};

/// The entailment model reads about this many words of each sample.
const WINDOW: usize = 45;
/// A sample that has less of the sentence's words does not mention its point.
const MENTIONS: f64 = 0.25;
/// A name or a number that a smaller share of the samples has is likely to be made up.
const SELDOM: f64 = 0.25;

/// A sample, which is searched like a source.
pub struct Sample<'a> {
    source: Sources,
    answer: &'a Answer,
}

/// Where a sample comes nearest to a sentence.
struct Passage {
    text: String,
    /// The one sentence of it that is nearest.
    closest: String,
    weight: f64,
}

impl<'a> Sample<'a> {
    /// A bare phrase is read with its question, as a reply's is.
    pub async fn of(answer: &'a Answer, question: &str) -> Self {
        let source = Sources::of(&[&answer.text]).await;
        let source = match &source.pieces[..] {
            [only]
                if size(&only.text) <= FRAGMENT && (1..=LONGEST_LEAD).contains(&question.len()) =>
            {
                Sources::one(format!("{question} {}", only.text))
            }
            _ => source,
        };
        Self { source, answer }
    }

    /// The highest cosine between the vector and that of one of its sentences.
    fn nearness(&self, vector: &[f32]) -> Option<f64> {
        let vectors =
            self.source.pieces.iter().filter_map(|piece| self.answer.vector_at(&piece.span));
        vectors.map(|other| cosine(vector, other)).reduce(f64::max)
    }
}

/// A sentence `is_own` if the samples' model wrote it, and then has a `vector` if that model is local.
pub async fn poll(
    statement: &str,
    is_own: bool,
    vector: Option<&[f32]>,
    samples: &[Sample<'_>],
    judge: &dyn Judge,
) -> Result<SentenceEvidence> {
    pause().await;
    let said = sources::stems(statement).into_iter().unique().collect_vec();
    let nearest = |sample: &Sample<'_>| {
        let (source, window) = (&sample.source, sample.source.window(statement, WINDOW));
        let shared = share(&said, |stem| source.holds_in(stem, &window));
        (shared >= MENTIONS || said.len() <= 3 && !window.is_empty()).then(|| Passage {
            text: source.text(&window),
            closest: source.text(&window[..1]),
            weight: vector
                .and_then(|vector| sample.nearness(vector))
                .unwrap_or(shared)
                .max(MENTIONS),
        })
    };
    let near = samples.iter().filter_map(nearest).collect_vec();
    let pairs = near.iter().map(|near| Pair::plain(&near.text, statement)).collect_vec();
    let votes = judge.judge(&pairs).await?;
    // A sample also agrees if it says the same in less detail.
    let is_open = |vote: &Judgement| is_own && !vote.entails && vote.contradiction <= 0.5;
    let open = near.iter().zip(&votes).filter(|(_, vote)| is_open(vote));
    let gists = judge
        .judge(&open.map(|(near, _)| Pair::plain(statement, &near.closest)).collect_vec())
        .await?;

    let weighed = |of: fn(Judgement) -> f32| -> f64 {
        near.iter().zip(&votes).map(|(near, &vote)| near.weight * f64::from(of(vote))).sum()
    };
    let (backing, against) =
        (weighed(|judged| judged.probability), weighed(|judged| judged.contradiction));
    let count = samples.len().max(1) as f64;
    let recurrence = |stem: &str| share(samples, |sample| sample.source.holds(stem));
    let pairs = sources::stems(statement).into_iter().array_windows();
    let pairs = pairs.map(|pair| share(samples, |sample| sample.source.holds_pair(&pair)));
    let lone = terms::particulars(statement).filter(|(stem, _)| recurrence(stem) < SELDOM);
    let dissent = near.iter().zip(&votes).filter(|(_, vote)| vote.contradiction > 0.5);
    let mut found = SentenceEvidence {
        agreeing: votes.iter().chain(&gists).filter(|vote| vote.entails).count(),
        dissent: dissent.map(|(near, _)| near.text.clone()).collect(),
        ..SentenceEvidence::default()
    };
    // With no sample on either side, the share is one half.
    let even = 0.05 * count;
    found.scores.add([
        (Score::Agreement, found.agreeing as f64 / count),
        (Score::SentenceCleanse, (backing + even) / (backing + against + 2.0 * even)),
        // Faint backing still tells a true sentence from an invented one.
        (Score::Backing, (backing / count + 0.001).ln()),
        (Score::Dissent, against / count),
        (Score::Recurrence, mean(said.iter().map(|stem| recurrence(stem))).unwrap_or(1.0)),
        (Score::PairRecurrence, mean(pairs).unwrap_or(0.5)),
        (Score::LoneParticulars, (lone.count() as f64).ln_1p()),
        (Score::Length, (said.len() as f64).ln_1p()),
    ]);
    let say = |count| if count == 1 { "says" } else { "say" };
    let (agreeing, others) = (found.agreeing, found.dissent.len());
    found.objection.reason =
        format!("{agreeing} of {} samples {} this", samples.len(), say(agreeing));
    if others > 0 {
        found.objection.reason += &format!(", and {others} {} otherwise", say(others));
    }
    Ok(found)
}
