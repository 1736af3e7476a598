//! A sentence beside samples of the whole reply. This is Cleanse for one sentence: the share of the
//! samples that agree with it, each weighed by how near it comes to the point.

use anyhow::Result;
use itertools::Itertools;

use super::claims::{FRAGMENT, LONGEST_LEAD};
use super::evidence::{SentenceEvidence, SentenceScore as Score};
use crate::judge::{Judge, pause};
use crate::sources::{self, Sources};
use crate::stats::{mean, share};
use crate::terms;
use crate::text::size;
use crate::traits::{Judgement, Pair};

/// The entailment model reads about this many words of each sample.
const WINDOW: usize = 45;
/// A sample that has less of the sentence's words does not mention its point.
const MENTIONS: f64 = 0.25;
/// A name or a number that a smaller share of the samples has is likely to be made up.
const SELDOM: f64 = 0.25;

/// A sample is searched like a source. A bare phrase is read with its question, as a reply's is.
pub async fn as_source(sample: &str, question: &str) -> Sources {
    let source = Sources::of(&[sample]).await;
    match &source.pieces[..] {
        [only] if size(&only.text) <= FRAGMENT && (1..=LONGEST_LEAD).contains(&question.len()) => {
            Sources::one(format!("{question} {}", only.text))
        }
        _ => source,
    }
}

pub async fn poll(
    statement: &str,
    samples: &[Sources],
    judge: &dyn Judge,
) -> Result<SentenceEvidence> {
    pause().await;
    let said = sources::stems(statement).into_iter().unique().collect_vec();
    let nearest = |sample: &Sources| {
        let window = sample.window(statement, WINDOW);
        let similarity = share(&said, |stem| sample.holds_in(stem, &window));
        (similarity >= MENTIONS || said.len() <= 3 && !window.is_empty())
            .then(|| (sample.text(&window), similarity.max(MENTIONS)))
    };
    let near = samples.iter().filter_map(nearest).collect_vec();
    let pairs = near.iter().map(|(text, _)| Pair::plain(text, statement)).collect_vec();
    let votes = judge.judge(&pairs).await?;

    let weighed = |of: fn(Judgement) -> f32| -> f64 {
        near.iter().zip(&votes).map(|((_, weight), &vote)| weight * f64::from(of(vote))).sum()
    };
    let (backing, against) =
        (weighed(|judged| judged.probability), weighed(|judged| judged.contradiction));
    let count = samples.len().max(1) as f64;
    let recurrence = |stem: &str| share(samples, |sample| sample.holds(stem));
    let pairs = sources::stems(statement).into_iter().array_windows();
    let pairs = pairs.map(|pair| share(samples, |sample| sample.holds_pair(&pair)));
    let lone = terms::particulars(statement).filter(|(stem, _)| recurrence(stem) < SELDOM);
    let dissent = near.iter().zip(&votes).filter(|(_, vote)| vote.contradiction > 0.5);
    let mut found = SentenceEvidence {
        agreeing: votes.iter().filter(|vote| vote.entails).count(),
        dissent: dissent.map(|((text, _), _)| text.clone()).collect(),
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
