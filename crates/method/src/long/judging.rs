//! From a reply to the evidence of its sentences.

use std::ops::Range;

use anyhow::Result;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::claims::{Claim, Claims, FRAGMENT};
use super::evidence::{BySentence, SentenceEvidence, SentenceScore, Vectors};
use super::kinds::{self, Kind};
use super::sampled;
use super::sentence::Unchecked;
use super::support::Checking;
use crate::calibration::Subject;
use crate::evidence::{Answer, Evidence};
use crate::judge::{Embedder, Examiner, Judge};
use crate::probe::{Probe, Readout};
use crate::question::Question;
use crate::sources::search::Search;
use crate::sources::{Sources, stems};
use crate::stats::mean;
use crate::text::referents::Referents;
use crate::text::{Form, code_points, size};

/// So many sentences wait for the model together, which is enough to fill its batches.
const TOGETHER: usize = 8;

/// Sets each sentence against the question's passages.
pub async fn against_sources(
    question: &Question,
    reply: &str,
    claims: &Claims,
    examiner: &dyn Examiner,
    embedder: &dyn Embedder,
) -> Result<BySentence> {
    let sources = &match &question.library {
        Some(library) => {
            let with_leads = |claim: &Claim| {
                claim
                    .leads
                    .iter()
                    .map(|&lead| &claims.all[lead])
                    .chain([claim])
                    .map(|part| &part.text)
                    .join(" ")
            };
            let texts = claims
                .all
                .iter()
                .filter(|claim| claim.kind != Kind::Courtesy)
                .map(with_leads)
                .collect_vec();
            library.sources(&texts.iter().map(String::as_str).collect_vec(), question.text()).await
        }
        None => Sources::of(&question.passages).await,
    };
    let kinds = claims.all.iter().map(|claim| kind_beside(claim, sources)).collect_vec();
    let stated = claims.all.iter().zip(&kinds).filter(|&(_, &kind)| kind == Kind::Statement);
    let texts = stated.map(|(claim, _)| &*claim.text).collect_vec();
    let asked = claims.asked.as_ref().map(|asked| &asked.vector);
    let search = Search::new(sources, &texts, asked, embedder).await?;
    let (checking, mut found) =
        (Checking { reply, question, claims, sources, search, examiner }, Vec::new());
    for (claim, kind) in claims.all.iter().zip(kinds) {
        let evidence = match kind {
            Kind::Statement => checking.check(claim, &found).await?,
            _ => SentenceEvidence { kind, ..SentenceEvidence::default() },
        };
        found.push(evidence);
    }
    let subject =
        if sources.pieces.is_empty() { Subject::AgainstNothing } else { Subject::AgainstSources };
    Ok(placed(subject, reply, claims, found))
}

fn kind_beside(claim: &Claim, sources: &Sources) -> Kind {
    if claim.kind.declines() {
        // "The documents do not mention refunds" is a claim if one place has all that it names.
        let topic = kinds::topic(&claim.text, &claim.meaning);
        let closest = sources.window(&topic.join(" "), 0);
        let is_told =
            !topic.is_empty() && topic.iter().all(|stem| sources.holds_in(stem, &closest));
        return if is_told { Kind::Statement } else { claim.kind };
    }
    // A heading that is one word of the sources is checked with what stands under it.
    let is_name = matches!(&stems(&claim.text)[..], [only] if sources.holds(only));
    if claim.is_heading && is_name { Kind::Courtesy } else { claim.kind }
}

/// Sets each sentence against the samples.
pub async fn against_samples(
    question: &str,
    Evidence { answer, samples, .. }: &Evidence,
    claims: &Claims,
    is_supplied: bool,
    probe: Option<&Probe>,
    judge: &dyn Judge,
) -> Result<BySentence> {
    let mut indexed = Vec::new();
    for sample in samples {
        if !sample.text.trim().is_empty() {
            indexed.push(sampled::Sample::of(sample, question).await);
        }
    }
    let kind = |claim: &Claim| {
        if claim.form == Form::Code { Kind::Unchecked(Unchecked::Code) } else { claim.kind }
    };
    let mut referents = Referents::after_question(question);
    let standing_alone = |claim: &Claim| {
        let resolved = referents.resolve(&claim.text);
        let lead = match claim.leads.last() {
            _ if claim.follows_question => question,
            Some(&lead) if claim.form == Form::Item => &claims.all[lead].text,
            _ => "",
        };
        let lead = if size(&claim.text) <= FRAGMENT { lead } else { "" };
        (format!("{lead} {resolved}").trim_start().to_owned(), answer.vector_at(&claim.span))
    };
    let statements = claims
        .all
        .iter()
        .filter(|claim| kind(claim) == Kind::Statement)
        .map(standing_alone)
        .collect_vec();
    let waiting = statements
        .iter()
        .map(|(text, vector)| sampled::poll(text, !is_supplied, *vector, &indexed, judge).boxed())
        .collect_vec();
    let polled: BoxFuture<'_, Result<Vec<_>>> =
        stream::iter(waiting).buffered(TOGETHER).try_collect().boxed();
    let mut polled = polled.await?;
    add_neighbours(&mut polled, SentenceScore::PairRecurrence, 10);
    let mut polled = polled.into_iter();
    let evidence = |claim: &Claim| {
        let found = (kind(claim) == Kind::Statement).then(|| polled.next()).flatten();
        let mut found = SentenceEvidence { kind: kind(claim), ..found.unwrap_or_default() };
        if found.kind == Kind::Statement && !is_supplied {
            found.scores.add(token_scores(answer, &claim.span));
            let both = answer.vector_at(&claim.span).zip(Readout::of(answer, &claim.span));
            found.vectors =
                both.map(|(vector, readout)| Vectors { vector: vector.to_vec(), readout });
            let probed = probe
                .zip(found.vectors.as_ref())
                .and_then(|(probe, vectors)| probe.score(&vectors.readout));
            found.scores.add(probed.map(|score| (SentenceScore::Probe, score)));
        }
        found
    };
    let subject = if is_supplied { Subject::AgainstSamples } else { Subject::AgainstOwnSamples };
    Ok(placed(subject, &answer.text, claims, claims.all.iter().map(evidence).collect()))
}

fn placed(
    subject: Subject,
    reply: &str,
    claims: &Claims,
    found: Vec<SentenceEvidence>,
) -> BySentence {
    let place = |(claim, found): (&Claim, _)| {
        let [start, end] = code_points(reply, &claim.span);
        SentenceEvidence { start, end, ..found }
    };
    let sentences = claims.all.iter().zip(found).map(place).sorted_by_key(|found| found.start);
    BySentence { subject, nli: None, sentences: sentences.collect() }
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
    let surprises =
        answer.logprobs[answer.tokens_in(span)].iter().map(|&logprob| -f64::from(logprob));
    let mean = mean(surprises.clone()).map(|value| (SentenceScore::MeanSurprise, value));
    let most = surprises.reduce(f64::max).map(|value| (SentenceScore::MostSurprise, value));
    mean.into_iter().chain(most).collect()
}
