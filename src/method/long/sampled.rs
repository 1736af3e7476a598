//! A sentence beside samples of the whole reply. This is Cleanse for one sentence: the share of the
//! samples that agree with it, each weighed by how near it comes to the point.

use anyhow::Result;
use itertools::Itertools;

use super::sentence::SentenceScores;
use super::{changes, share};
use crate::method::sources::{self, Sources};
use crate::method::stats::mean;
use crate::method::traits::{EntailmentModel, Judgement, Pair};

/// The entailment model reads about this many words of each sample.
const WINDOW: usize = 45;
/// A sample that has less of the sentence's words does not mention its point.
const MENTIONS: f64 = 0.25;
/// A name or a number that a smaller share of the samples has is likely to be made up.
const SELDOM: f64 = 0.25;

/// What the samples say of one statement.
pub struct Poll {
    pub agreeing: usize,
    pub samples: usize,
    /// What each sample that contradicts it says instead.
    pub dissent: Vec<String>,
    pub scores: SentenceScores,
}

struct Vote {
    text: String,
    similarity: f64,
    judged: Judgement,
}

impl Poll {
    pub fn of(statement: &str, samples: &[Sources], nli: &mut dyn EntailmentModel) -> Result<Self> {
        let said = sources::stems(statement).into_iter().unique().collect_vec();
        let nearest = |sample: &Sources| {
            let window = sample.window(statement, WINDOW);
            let similarity = share(&said, |stem| sample.holds_in(stem, &window));
            (similarity >= MENTIONS || said.len() <= 3 && !window.is_empty())
                .then(|| (sample.text(&window), similarity.max(MENTIONS)))
        };
        let near = samples.iter().filter_map(nearest).collect_vec();
        let distinct = near.iter().map(|(text, _)| text.as_str()).unique().collect_vec();
        let judged =
            nli.judge(&distinct.iter().map(|text| Pair::plain(text, statement)).collect_vec())?;
        let vote = |(text, similarity): &(String, f64)| {
            let judged = judged[distinct.iter().position(|own| own == text)?];
            Some(Vote { text: text.clone(), similarity: *similarity, judged })
        };
        let votes = near.iter().filter_map(vote).collect_vec();
        let weighed = |of: fn(Judgement) -> f32| -> f64 {
            votes.iter().map(|vote| vote.similarity * f64::from(of(vote.judged))).sum()
        };
        let (backing, against) = (weighed(|own| own.probability), weighed(|own| own.contradiction));
        let count = samples.len().max(1) as f64;
        let recurrence = |stem: &str| share(samples, |sample| sample.holds(stem));
        let pairs = sources::stems(statement).into_iter().array_windows();
        let pairs = pairs.map(|pair| share(samples, |sample| sample.holds_pair(&pair)));
        let lone = changes::particulars(statement).filter(|(stem, _)| recurrence(stem) < SELDOM);
        // With no sample on either side, the share is one half.
        let even = 0.05 * count;
        let scores = [
            ("sentence_cleanse", (backing + even) / (backing + against + 2.0 * even)),
            // Faint backing still tells a true sentence from an invented one.
            ("backing", (backing / count + 0.001).ln()),
            ("dissent", against / count),
            ("recurrence", mean(said.iter().map(|stem| recurrence(stem))).unwrap_or(1.0)),
            ("pair_recurrence", mean(pairs).unwrap_or(0.5)),
            ("lone_particulars", (lone.count() as f64).ln_1p()),
            ("length", (said.len() as f64).ln_1p()),
        ];
        let dissent = votes.iter().filter(|vote| vote.judged.contradiction > 0.5);
        Ok(Self {
            agreeing: votes.iter().filter(|vote| vote.judged.entails).count(),
            samples: samples.len(),
            dissent: dissent.map(|vote| vote.text.clone()).collect(),
            scores: scores.map(|(name, value)| (name.to_owned(), value)).into(),
        })
    }

    pub fn reason(&self) -> String {
        let Self { agreeing, samples, .. } = self;
        let verb = if *agreeing == 1 { "says" } else { "say" };
        match self.dissent.len() {
            0 => format!("{agreeing} of {samples} samples {verb} this"),
            1 => format!("{agreeing} of {samples} samples {verb} this, and 1 says otherwise"),
            others => {
                format!("{agreeing} of {samples} samples {verb} this, and {others} say otherwise")
            }
        }
    }
}
