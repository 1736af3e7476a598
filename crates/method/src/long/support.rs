//! A reply's claims beside their sources, one after another.

use std::ops::Range;

use anyhow::Result;
use itertools::Itertools;

use super::claims::{Claim, Claims};
use super::evidence::{SentenceEvidence, SentenceScore as Score, SentenceScores};
use super::objection::Doubt;
use super::sentence::{Citation, Place};
use super::{code, kinds, user, words};
use crate::head::Marks;
use crate::judge::Examiner;
use crate::question::Question;
use crate::sources::search::{CLOSEST_ALONE, FIRST_LOOK, Query, SECOND_LOOK, Search};
use crate::sources::{self, Piece, Sources};
use crate::stats::share;
use crate::terms;
use crate::text::{Form, code_points, outline, size};
use crate::traits::{Examined, Exhibit};
use crate::values::{self, Value};

/// These are the head's outputs for a token: that it is wrong, and that the whole claim is right.
const WRONG: usize = 0;
const RIGHT: usize = 1;
/// A sentence with lower log-odds of entailment is not put before the next, which would fail with it.
const BACKED: f64 = -1.0;
/// A claim whose worst word has higher log-odds of being wrong gets a second look.
const OPEN: f64 = -0.5;

pub struct Checking<'a> {
    pub reply: &'a str,
    pub question: &'a Question,
    pub claims: &'a Claims,
    pub sources: &'a Sources,
    pub search: Search<'a>,
    pub examiner: &'a dyn Examiner,
}

/// What the judge made of a claim beside some pieces of the sources.
struct Look<'a> {
    /// The closest comes first.
    read: Vec<usize>,
    scores: SentenceScores,
    marks: Option<Marks>,
    new_values: Vec<Value<'a>>,
}

impl Checking<'_> {
    /// `earlier` is the evidence of the claims before it.
    pub async fn check(
        &self,
        claim: &Claim,
        earlier: &[SentenceEvidence],
    ) -> Result<SentenceEvidence> {
        let (cited, sentence) = (self.cited_by(claim), &self.reply[claim.span.clone()]);
        let missing = cited.iter().find(|(_, pieces)| pieces.is_empty()).map(|&(number, _)| number);
        let unknown =
            code::unknown_names(sentence, claim.form == Form::Code, &self.question.sources());
        let is_ruled_out = missing.is_some() || !unknown.is_empty();
        let (lead, mut query) = self.lead_of(claim, earlier);
        query.lead = &lead;
        query.among = (!cited.is_empty() && missing.is_none())
            .then(|| cited.iter().flat_map(|(_, pieces)| pieces.clone()).collect());

        let mut look = self.look(claim, &lead, self.search.passages(&query, FIRST_LOOK)).await?;
        if look.is_open() && !is_ruled_out && self.examiner.looks_again() {
            look = self.look_again(claim, &query, look).await?;
        }
        // The head lets small talk pass, and must not take a claim that it cannot read for that.
        let is_unread = look.scores.get(Score::NewWords) == Some(1.0)
            && look.scores[Score::Support] < 0.0
            && !claim.follows_question
            && !kinds::may_be_small_talk(&claim.text, &claim.meaning);

        let least =
            look.scores.get(Score::WorstWord).map_or(0.0, |worst| worst.min(worst / 2.0) - 0.25);
        let is_doubtful = |word: &Range<usize>| match &look.marks {
            _ if is_ruled_out => unknown.iter().any(|name| *name == claim.text[word.clone()]),
            Some(marks) => marks.reach(WRONG, least, word),
            None => look.new_values.iter().any(|value| value.span.contains(&word.start)),
        };
        let in_reply = |Range { start, end }| {
            code_points(self.reply, &(claim.span.start + start..claim.span.start + end))
        };
        let spans =
            words::placed(&claim.text, sentence, is_doubtful).into_iter().map(in_reply).collect();
        let closest =
            look.read.first().map(|&piece| (&*self.sources.pieces[piece].text, self.place(piece)));
        let cited = &cited.iter().map(|&(number, _)| number).collect_vec();
        let Look { read, scores, new_values, .. } = &look;
        let doubt = Doubt {
            claim: &claim.text,
            closest,
            scores,
            new_values,
            cited,
            missing,
            unknown: &unknown,
        };
        Ok(SentenceEvidence {
            objection: doubt.objection(self.sources),
            closest: closest.map(|(_, place)| place),
            citation: read.first().map(|&piece| self.citation(piece)).unwrap_or_default(),
            read: read.iter().map(|&piece| self.place(piece)).collect(),
            scores: look.scores,
            spans,
            is_ruled_out: is_ruled_out || is_unread,
            ..SentenceEvidence::default()
        })
    }

    /// A model with no head may have learnt from single sentences only, so it is shown less, not more.
    async fn look_again<'c>(
        &self,
        claim: &'c Claim,
        query: &Query<'_>,
        first: Look<'c>,
    ) -> Result<Look<'c>> {
        let has_head = first.marks.is_some();
        let read = self.search.passages(query, if has_head { SECOND_LOOK } else { CLOSEST_ALONE });
        let [before, after] = [&first.read, &read].map(|read| size(&self.sources.as_read(read)));
        if 10 * before.abs_diff(after) <= before {
            return Ok(first);
        }
        let second = self.look(claim, query.lead, read).await?;
        let counts = has_head || second.scores[Score::Support] > first.scores[Score::Support];
        Ok(if counts { second } else { first })
    }

    async fn look<'c>(&self, claim: &'c Claim, lead: &str, read: Vec<usize>) -> Result<Look<'c>> {
        let (Self { sources, question, .. }, mut scores) = (self, SentenceScores::default());
        let said = sources::stems(&claim.text).into_iter().unique().collect_vec();
        scores.add([(Score::Length, (said.len() as f64).ln_1p())]);
        if read.is_empty() {
            return Ok(Look { read, scores, marks: None, new_values: Vec::new() });
        }
        let hypothesis = format!("{lead}{}", claim.text);
        let passages = sources.as_read(&read) + &user::quoted(question, &hypothesis);
        // The numbers in code are mostly the user's own.
        let valued = if claim.form == Form::Code { "" } else { &claim.text };
        let compared =
            values::compare(valued, &passages, &format!("{hypothesis} {}", question.text()));
        let stated = [sources::stems(&passages), sources::compounds(&passages)].concat();
        let is_new_name =
            |(stem, _): (String, _)| !terms::is_number(&stem) && !stated.contains(&stem);
        let exhibit = Exhibit {
            passages: compared.passages,
            lead: lead.to_owned(),
            claim: claim.text.clone(),
        };
        let Examined { judgement, marks } = self.examiner.examine(exhibit).await?;
        scores.add([
            (Score::Support, judgement.log_odds()),
            // The model takes any example in code for a contradiction.
            (
                Score::Conflict,
                if claim.form == Form::Code { 0.0 } else { judgement.contradiction.into() },
            ),
            (Score::Closeness, share(&said, |stem| sources.holds_in(stem, &read[..1]))),
            (Score::NewWords, share(&said, |stem| !stated.contains(stem))),
            (Score::NewName, terms::particulars(&claim.text).any(is_new_name).into()),
            (Score::NewNumber, (!compared.new.is_empty()).into()),
        ]);
        scores.add(marks.iter().flat_map(|marks| {
            [(Score::LearnedSupport, marks.mean(RIGHT)), (Score::WorstWord, marks.highest(WRONG))]
        }));
        Ok(Look { read, scores, marks, new_values: compared.new })
    }

    /// Each number that the claim cites, with its source's pieces.
    fn cited_by(&self, claim: &Claim) -> Vec<(usize, Vec<usize>)> {
        let passages = self.question.sources();
        let pieces = |number| self.sources.cited(number, passages.len());
        let cites_zero = self.claims.all.iter().any(|any| any.cited.contains(&0));
        let shift = usize::from(cites_zero && pieces(0).is_some_and(|found| found.is_empty()));
        // A footnote's mark that was copied from a source names none of them.
        let is_copied =
            |number: usize| passages.iter().any(|text| text.contains(&format!("[{number}]")));
        let cited = claim
            .cited
            .iter()
            .unique()
            .filter_map(|&number| Some((number, pieces(number + shift)?)));
        cited.filter(|(number, pieces)| !pieces.is_empty() || !is_copied(*number)).collect()
    }

    /// What the claim is read after, and the search for both.
    fn lead_of<'c>(&self, claim: &'c Claim, earlier: &[SentenceEvidence]) -> (String, Query<'c>) {
        let Claims { all, asked } = self.claims;
        let holds = |&&lead: &&usize| {
            all[lead].text.ends_with(':')
                || earlier[lead].scores.get(Score::Support).is_none_or(|support| support >= BACKED)
        };
        let question = asked
            .as_ref()
            .filter(|_| claim.follows_question)
            .map(|asked| (self.question.text(), asked));
        let leads =
            claim.leads.iter().filter(holds).map(|&lead| (&*all[lead].text, &all[lead].meaning));
        let (mut lead, mut vector) = (String::new(), claim.meaning.vector.clone());
        for (text, meaning) in question.into_iter().chain(leads) {
            lead += &(outline::closed(text, false) + " ");
            vector.scaled_add(0.5, &meaning.vector);
        }
        let length = vector.dot(&vector).sqrt().max(f32::MIN_POSITIVE);
        (lead, Query { claim: &claim.text, lead: "", vector: vector / length, among: None })
    }

    fn place(&self, piece: usize) -> Place {
        let Piece { source, place: [start, end], .. } = self.sources.pieces[piece];
        Place { index: source, start, end }
    }

    fn citation(&self, piece: usize) -> Citation {
        let (piece, library) = (&self.sources.pieces[piece], self.question.library.as_ref());
        let document = library.map(|library| &library.documents()[piece.source]);
        let text = self.question.sources()[piece.source].get(piece.span.clone());
        Citation {
            name: document.and_then(|document| document.name()).map(str::to_owned),
            page: document.and_then(|document| Citation::page_at(document.pages(), piece.place[0])),
            text: text
                .filter(|_| library.is_none_or(|library| library.may_be_quoted))
                .map(str::to_owned),
        }
    }
}

impl Look<'_> {
    /// Whether the passages neither support the claim nor contradict it, so that others might.
    fn is_open(&self) -> bool {
        let score = |score| self.scores.get(score);
        let doubt = score(Score::WorstWord).or(score(Score::Support).map(|support| -support));
        doubt.is_some_and(|doubt| doubt > OPEN) && self.scores[Score::Conflict] < 0.5
    }
}
