//! The assessment of a reply: its sentences, and the probability that none is wrong.

use itertools::Itertools;

use super::{Assessment, Code, Status};
use crate::calibration::{Rating, Situation, Subject, Table};
use crate::chat::Origin;
use crate::evidence::Finish;
use crate::long::evidence::{BySentence, SentenceEvidence, SentenceScores};
use crate::long::kinds::Kind;
use crate::long::sentence::{Cited, DOUBTFUL, Sentence, Support, Unchecked};
use crate::score::Score;

/// A sentence that is ruled out gets no more than this, under any formula.
const MOST_IF_RULED_OUT: f64 = 0.1;

#[doc(hidden)]
impl Assessment {
    /// The built-in table says which sentences are doubtful, whichever gives the probabilities.
    pub(super) fn add_sentences(
        &mut self,
        found: &BySentence,
        table: Option<&Table>,
        situation: &Situation,
    ) {
        let reply = self.answer.as_ref().map_or("", |answer| answer.text());
        let mut sentences =
            found.sentences.iter().map(|one| sentence(one, reply, situation)).collect_vec();
        let kinds = found.sentences.iter().map(|one| one.kind).collect_vec();
        let refuses = kinds.iter().any(|kind| kind.declines()) && !kinds.contains(&Kind::Statement);
        self.status = if refuses { Status::Refused } else { Status::Ok };
        let why = if refuses { "the reply declines to answer" } else { "the reply claims nothing" };
        let mut rating = Err(why.to_owned());
        for (sentence, evidence) in
            sentences.iter_mut().zip(&found.sentences).filter(|(sentence, _)| sentence.is_claim())
        {
            if let Some(table) = table {
                rating = table.rate(situation, &sentence.all_scores());
            }
            if table.is_none_or(|table| table.users().is_some()) {
                sentence.probability = rating.as_ref().ok().map(|rating| capped(rating, evidence));
            }
        }
        self.sentences = Some(sentences);
        for why in self.unchecked().unique().collect_vec() {
            let code = if why == Unchecked::Code { Code::CodeNotChecked } else { Code::NotChecked };
            self.warn(code, format!("{}, so the reply passes no gate", why.reason()));
        }
        let Some(table) = table else { return };
        let lack = match self.unchecked().next() {
            Some(_) => "a part of the reply was not checked",
            None => "the calibration needs scores that these sentences lack",
        };
        let rating = rating.and_then(|rating| {
            Ok(Rating {
                probability: rating.joining.of_reply(self.sentences()).ok_or(lack)?,
                ..rating
            })
        });
        self.set_probability(rating);
        // A reply meets an error budget if each of its sentences does.
        let claims = self.sentences().iter().filter(|sentence| sentence.is_claim());
        let probabilities = claims.map(|sentence| sentence.probability);
        let least = probabilities.reduce(|a, b| if a < b { a } else { b }).flatten();
        self.hold_to_budget(table, least.filter(|_| self.unchecked().next().is_none()));
    }

    /// A reply that was judged whole is its own one sentence.
    pub fn as_one_sentence(&mut self, reply: &str) {
        let start = reply.chars().take_while(|letter| letter.is_whitespace()).count();
        let doubtful = self.probability.is_some_and(|found| found < DOUBTFUL);
        let scores = Score::ALL
            .iter()
            .filter_map(|score| Some((score.to_string(), score.value(&self.scores)?)));
        let (agreeing, samples) = (self.agreeing(), self.samples.len());
        self.sentences = Some(vec![Sentence {
            text: reply.trim().to_owned(),
            start,
            end: start + reply.trim().chars().count(),
            probability: self.probability,
            doubtful,
            reason: doubtful.then(|| format!("{agreeing} of {samples} samples agree with this")),
            dissent: self
                .rivals()
                .map(|(number, _)| self.wordings(number)[0].0.to_owned())
                .collect(),
            scores: SentenceScores(scores.filter(|_| self.is_ratable()).collect()),
            ..Sentence::default()
        }]);
    }

    /// A chat's samples are cut on purpose, so only the reply's own end is worth a warning.
    pub fn as_of_a_chat(&mut self) {
        self.warnings.retain(|warning| warning.code != Code::CutOff);
        if self.answer.as_ref().is_some_and(|answer| answer.finish == Finish::Length) {
            self.warn(Code::CutOff, "the reply was cut off at the token limit; raise `max_tokens`");
        }
    }

    pub fn unchecked(&self) -> impl Iterator<Item = Unchecked> {
        self.sentences().iter().filter_map(Sentence::unchecked)
    }

    /// Whether it declines to answer, or is only courtesy.
    pub fn claims_nothing(&self) -> bool {
        let is_silent = self.is_long() && !self.sentences().iter().any(Sentence::is_claim);
        (self.status == Status::Refused || self.status == Status::Ok && is_silent)
            && self.unchecked().next().is_none()
    }

    pub fn sentences_mut(&mut self) -> &mut [Sentence] {
        self.sentences.as_deref_mut().unwrap_or_default()
    }

    /// The same reply, as another table of formulas has rated it.
    #[must_use]
    pub fn rated_as(
        &self,
        sentences: &[Sentence],
        probability: Option<f64>,
        probability_basis: Option<super::Basis>,
    ) -> Self {
        Self { sentences: Some(sentences.to_vec()), probability, probability_basis, ..self.clone() }
    }

    pub fn is_long(&self) -> bool {
        self.sentences.is_some()
    }
}

impl Assessment {
    /// The sentences of a long answer, in order. A short answer has none.
    pub fn sentences(&self) -> &[Sentence] {
        self.sentences.as_deref().unwrap_or_default()
    }

    /// Where each source of a chat's reply came from, in the order of a sentence's `Place::index`.
    pub fn sources_used(&self) -> &[Origin] {
        self.sources_used.as_deref().unwrap_or_default()
    }

    /// Removes all that the model wrote, for a reply that its reader must not see.
    pub fn withhold(&mut self) {
        (self.answer, self.samples, self.clusters, self.readout) = Default::default();
        self.sentences.iter_mut().for_each(Vec::clear);
    }
}

fn capped(rating: &Rating, found: &SentenceEvidence) -> f64 {
    rating.probability.min(if found.is_ruled_out { MOST_IF_RULED_OUT } else { 1.0 })
}

fn sentence(found: &SentenceEvidence, reply: &str, situation: &Situation) -> Sentence {
    let &SentenceEvidence { start, end, ref objection, .. } = found;
    let text = reply.chars().take(end).skip(start).collect();
    let mut sentence = Sentence {
        text,
        start,
        end,
        scores: found.scores.clone(),
        vectors: found.vectors.clone(),
        ..Sentence::default()
    };
    let unrated = |reason: &str, unchecked, sentence| Sentence {
        reason: Some(reason.to_owned()),
        unchecked,
        ..sentence
    };
    match found.kind {
        Kind::Statement => {}
        Kind::Refusal => return unrated("it declines to answer", None, sentence),
        Kind::Courtesy => return unrated("it claims nothing", None, sentence),
        Kind::Unchecked(why) => return unrated(why.reason(), Some(why), sentence),
    }
    let rating = Table::built_in().rate(situation, &sentence.all_scores());
    sentence.probability = rating.ok().map(|rating| capped(&rating, found));
    let is_outvoted = found.agreeing <= found.dissent.len();
    sentence.doubtful = sentence.probability.map_or(is_outvoted, |chance| chance < DOUBTFUL);
    (sentence.sources, sentence.dissent) = (found.read.clone(), found.dissent.clone());
    let cited = |place| Cited { place, citation: found.citation.clone() };
    if sentence.doubtful || situation.subject == Subject::AgainstOwnSamples {
        (sentence.support, sentence.source) = (objection.support, objection.source.map(cited));
        sentence.reason = Some(objection.reason.clone());
        sentence.spans.clone_from(&found.spans);
    } else {
        (sentence.support, sentence.source) =
            (objection.support.and(Some(Support::Supported)), found.closest.map(cited));
    }
    sentence
}
