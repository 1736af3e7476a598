//! From a reply to the evidence of its sentences.

use std::ops::Range;

use anyhow::Result;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::claims::{self, Claim, Kind};
use super::evidence::{BySentence, SentenceEvidence, SentenceScore};
use super::{sampled, support};
use crate::calibration::Subject;
use crate::evidence::{Answer, Evidence};
use crate::judge::Judge;
use crate::question::Question;
use crate::refusal;
use crate::sources::{self, Sources};
use crate::stats::mean;
use crate::text::code_points;

/// So many sentences wait for the model together, which is enough to fill its batches.
const TOGETHER: usize = 8;

/// Sets each sentence against the question's passages, or with none against the samples.
pub async fn gather(
    question: &Question,
    Evidence { answer, samples, .. }: &Evidence,
    is_supplied: bool,
    refusals: &[String],
    judge: &dyn Judge,
) -> Result<BySentence> {
    let mut claims = claims::of(&answer.text, question.text(), refusals);
    let (subject, mut measured);
    if question.passages.is_empty() {
        subject = if is_supplied { Subject::AgainstSamples } else { Subject::AgainstOwnSamples };
        let mut indexed = Vec::new();
        for sample in samples {
            if !sample.text.trim().is_empty() {
                indexed.push(claims::as_source(&sample.text, question.text()).await);
            }
        }
        measured =
            each_statement(&claims, |text| sampled::poll(text, &indexed, judge).boxed()).await?;
        add_neighbours(&mut measured, SentenceScore::PairRecurrence, 10);
    } else {
        let sources = Sources::of(&question.passages).await;
        subject = match &sources {
            Sources { pieces, .. } if pieces.is_empty() => Subject::AgainstNothing,
            Sources { has_records: true, .. } => Subject::AgainstRecords,
            _ => Subject::AgainstProse,
        };
        for claim in &mut claims {
            if claim.kind.declines() && sources_tell(claim, &sources) {
                claim.kind = Kind::Statement;
            }
        }
        measured = each_statement(&claims, |text| {
            support::compare(text, question, &sources, judge).boxed()
        })
        .await?;
        add_neighbours(&mut measured, SentenceScore::NewWords, 2);
    }
    let mut measured = measured.into_iter();
    let placed = |Claim { span, kind, .. }: Claim| {
        let found = (kind == Kind::Statement).then(|| measured.next()).flatten();
        let [start, end] = code_points(&answer.text, &span);
        let mut sentence = SentenceEvidence { start, end, kind, ..found.unwrap_or_default() };
        if kind == Kind::Statement && subject == Subject::AgainstOwnSamples {
            sentence.scores.add(token_scores(answer, &span));
        }
        sentence
    };
    Ok(BySentence { subject, sentences: claims.into_iter().map(placed).collect() })
}

async fn each_statement<'a>(
    claims: &'a [Claim],
    measure: impl Fn(&'a str) -> BoxFuture<'a, Result<SentenceEvidence>>,
) -> Result<Vec<SentenceEvidence>> {
    let statements = claims.iter().filter(|claim| claim.kind == Kind::Statement);
    let waiting = statements.map(|claim| measure(&claim.statement)).collect_vec();
    let all: BoxFuture<'a, _> = stream::iter(waiting).buffered(TOGETHER).try_collect().boxed();
    all.await
}

/// "The documents do not mention refunds" is a claim to be judged if one place has all that it names.
fn sources_tell(claim: &Claim, sources: &Sources) -> bool {
    let topic = sources::stems(&refusal::topic(&claim.statement));
    let closest = sources.window(&topic.join(" "), 0);
    !topic.is_empty() && topic.iter().all(|stem| sources.holds_in(stem, &closest))
}

/// Adds each sentence's place in the reply, and the mean of one score over it and `reach` neighbours
/// on each side, since a model that has begun to invent goes on.
fn add_neighbours(sentences: &mut [SentenceEvidence], score: SentenceScore, reach: usize) {
    let values = sentences.iter().map(|sentence| sentence.scores[score]).collect_vec();
    for (at, sentence) in sentences.iter_mut().enumerate() {
        let nearby = &values[at.saturating_sub(reach)..values.len().min(at + reach + 1)];
        let nearby = mean(nearby.iter().copied()).unwrap_or_default();
        sentence
            .scores
            .add([(SentenceScore::Nearby, nearby), (SentenceScore::Place, (at as f64).ln_1p())]);
    }
}

/// There are none if the writer gave no log-probabilities.
fn token_scores(answer: &Answer, span: &Range<usize>) -> Vec<(SentenceScore, f64)> {
    let starts = [0].iter().chain(&answer.token_ends);
    let tokens = starts.zip(&answer.token_ends).zip(&answer.logprobs);
    let within = tokens.filter(|&((&start, &end), _)| start < span.end && end > span.start);
    let surprises = within.map(|(_, &logprob)| -f64::from(logprob));
    let mean = mean(surprises.clone()).map(|value| (SentenceScore::MeanSurprise, value));
    let most = surprises.reduce(f64::max).map(|value| (SentenceScore::MostSurprise, value));
    mean.into_iter().chain(most).collect()
}
