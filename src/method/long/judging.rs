//! From a reply to its judged sentences.

use std::ops::Range;

use anyhow::Result;
use itertools::Itertools;

use super::claims::{self, Claim, Kind};
use super::formulas::{Against, Formulas};
use super::reply::Reply;
use super::sampled::Poll;
use super::sentence::{DOUBTFUL, Place, Sentence, SentenceScores, Support, Unchecked};
use super::support::Comparison;
use crate::method::evidence::Answer;
use crate::method::refusal;
use crate::method::score::AllScores;
use crate::method::sources::{self, Sources};
use crate::method::stats::mean;
use crate::method::text::code_points;
use crate::method::traits::EntailmentModel;

const MOST_IF_RULED_OUT: f64 = 0.6;

pub struct Judge<'a> {
    pub formulas: &'a Formulas,
    pub refusals: &'a [String],
    pub nli: &'a mut dyn EntailmentModel,
}

pub struct Judged {
    pub sentences: Vec<Sentence>,
    pub against: Against,

    pub refuses: bool,
}

impl Judge<'_> {
    /// The first `thinking` bytes of the reply are no part of it. `own` has the reply's tokens, if
    /// the model wrote it.
    pub fn reply(
        &mut self,
        reply: &Reply,
        thinking: usize,
        own: Option<&Answer>,
    ) -> Result<Judged> {
        let mut claims = claims::of(&reply.text[thinking..], reply.question.text(), self.refusals);
        claims
            .iter_mut()
            .for_each(|own| own.span = own.span.start + thinking..own.span.end + thinking);
        if thinking > 0 {
            let kind = Kind::Unchecked(Unchecked::Thinking);
            claims.insert(0, Claim { span: 0..thinking, kind, statement: String::new() });
        }
        let sources = reply.has_sources().then(|| Sources::of(&reply.sources));
        for claim in &mut claims {
            if declines(claim) && sources.as_ref().is_some_and(|all| belie(claim, all)) {
                claim.kind = Kind::Statement;
            }
        }
        let mut sentences = claims.iter().map(|claim| unjudged(claim, &reply.text)).collect_vec();
        let stated =
            claims.iter().zip(&mut sentences).filter(|(own, _)| own.kind == Kind::Statement);
        let against = match &sources {
            Some(sources) if sources.pieces.is_empty() => {
                stated.for_each(|(_, sentence)| find_unsupported(sentence));
                Against::Prose
            }
            Some(sources) => self.against_sources(stated.collect(), reply, sources)?,
            None => self.against_samples(stated.collect(), reply, own)?,
        };
        let has_statement = claims.iter().any(|claim| claim.kind == Kind::Statement);
        Ok(Judged { sentences, against, refuses: claims.iter().any(declines) && !has_statement })
    }

    fn against_sources(
        &mut self,
        stated: Vec<(&Claim, &mut Sentence)>,
        reply: &Reply,
        sources: &Sources,
    ) -> Result<Against> {
        let against = if sources.has_records { Against::Records } else { Against::Prose };
        let compare = |(claim, _): &(&Claim, _)| {
            Comparison::of(&claim.statement, reply.question.text(), sources, self.nli)
        };
        let comparisons: Vec<_> = stated.iter().map(compare).try_collect()?;
        let scores = in_their_reply(comparisons.iter().map(|own| &own.scores), "new_words", 2);
        let place = |piece: usize| {
            let piece = &sources.pieces[piece];
            let [start, end] = code_points(&reply.sources[piece.source], &piece.span);
            Place { index: piece.source, start, end }
        };
        for (((claim, sentence), comparison), scores) in
            stated.into_iter().zip(comparisons).zip(scores)
        {
            let most = if comparison.is_ruled_out() { MOST_IF_RULED_OUT } else { 1.0 };
            self.rate(sentence, scores, against, most);
            let found =
                comparison.finding(&claim.statement, sentence.doubtful, sources, self.nli)?;
            (sentence.support, sentence.reason) = (Some(found.support), found.reason);
            sentence.source = found.piece.map(place);
            sentence.sources = comparison.window.into_iter().map(place).collect();
        }
        Ok(against)
    }

    fn against_samples(
        &mut self,
        stated: Vec<(&Claim, &mut Sentence)>,
        reply: &Reply,
        own: Option<&Answer>,
    ) -> Result<Against> {
        let against = if own.is_some() { Against::OwnSamples } else { Against::Samples };
        let spoken = reply.samples.iter().filter(|sample| !sample.trim().is_empty());
        let samples =
            spoken.map(|sample| claims::as_source(sample, reply.question.text())).collect_vec();
        let poll = |(claim, _): &(&Claim, _)| Poll::of(&claim.statement, &samples, self.nli);
        let polls: Vec<_> = stated.iter().map(poll).try_collect()?;
        let scores = in_their_reply(polls.iter().map(|own| &own.scores), "pair_recurrence", 10);
        for (((claim, sentence), poll), mut scores) in stated.into_iter().zip(polls).zip(scores) {
            scores.extend(own.into_iter().flat_map(|answer| token_scores(answer, &claim.span)));
            scores.insert("agreement".into(), poll.agreeing as f64 / poll.samples.max(1) as f64);
            if own.is_some() {
                // No formula has been shown to rank a model's own sentences.
                (sentence.scores, sentence.reason) = (scores, Some(poll.reason()));
                sentence.doubtful = poll.agreeing <= poll.dissent.len();
            } else {
                self.rate(sentence, scores, against, 1.0);
                sentence.reason = sentence.doubtful.then(|| poll.reason());
            }
            sentence.dissent = poll.dissent;
        }
        Ok(against)
    }

    fn rate(&self, sentence: &mut Sentence, scores: SentenceScores, against: Against, most: f64) {
        let probability = self.formulas.against(against).probability(&AllScores::by_name(&scores));
        sentence.probability = probability.map(|found| found.min(most));
        sentence.doubtful = sentence.probability.is_none_or(|found| found < DOUBTFUL);
        sentence.scores = scores;
    }
}

fn unjudged(claim: &Claim, reply: &str) -> Sentence {
    let [start, end] = code_points(reply, &claim.span);
    let (reason, unchecked) = match claim.kind {
        Kind::Statement => (None, None),
        Kind::Refusal => (Some("it declines to answer"), None),
        Kind::Courtesy => (Some("it claims nothing"), None),
        Kind::Unchecked(why) => (Some(why.reason()), Some(why)),
    };
    let (text, reason) = (reply[claim.span.clone()].to_owned(), reason.map(str::to_owned));
    Sentence { text, start, end, reason, unchecked, ..Sentence::default() }
}

fn declines(claim: &Claim) -> bool {
    matches!(claim.kind, Kind::Refusal | Kind::Unchecked(Unchecked::Denial))
}

/// Empty sources support nothing, so no model is asked.
fn find_unsupported(sentence: &mut Sentence) {
    (sentence.probability, sentence.support) = (Some(0.0), Some(Support::Unsupported));
    (sentence.doubtful, sentence.reason) = (true, Some("the sources are empty".to_owned()));
    sentence.scores = [("closeness".to_owned(), 0.0)].into();
}

/// "The documents do not mention refunds" is a claim to be judged if one place has all that it names.
fn belie(claim: &Claim, sources: &Sources) -> bool {
    let topic = sources::stems(&refusal::topic(&claim.statement));
    let closest = sources.window(&topic.join(" "), 0);
    !topic.is_empty() && topic.iter().all(|stem| sources.holds_in(stem, &closest))
}

/// Adds each sentence's place in the reply, and the mean of one score over it and `reach` neighbours
/// on each side, since a model that has begun to invent goes on.
fn in_their_reply<'a>(
    scores: impl Iterator<Item = &'a SentenceScores>,
    name: &str,
    reach: usize,
) -> Vec<SentenceScores> {
    let all = scores.collect_vec();
    let with_context = |(at, &own): (usize, &&SentenceScores)| {
        let nearby = &all[at.saturating_sub(reach)..all.len().min(at + reach + 1)];
        let nearby = nearby.iter().map(|other| other[name]);
        let added = [("nearby", mean(nearby).unwrap_or_default()), ("place", (at as f64).ln_1p())];
        own.clone().into_iter().chain(added.map(|(name, value)| (name.to_owned(), value))).collect()
    };
    all.iter().enumerate().map(with_context).collect()
}

fn token_scores(answer: &Answer, span: &Range<usize>) -> [(String, f64); 2] {
    let starts = [0].iter().chain(&answer.token_ends);
    let tokens = starts.zip(&answer.token_ends).zip(&answer.logprobs);
    let within = tokens.filter(|&((&start, &end), _)| start < span.end && end > span.start);
    let surprises = within.map(|(_, &logprob)| -f64::from(logprob));
    [
        ("mean_surprise".to_owned(), mean(surprises.clone()).unwrap_or_default()),
        ("most_surprise".to_owned(), surprises.fold(0.0, f64::max)),
    ]
}
