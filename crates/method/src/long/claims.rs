//! A reply's sentences, each with what a reader has in mind on coming to it.

use std::iter::successors;
use std::ops::Range;

use anyhow::Result;
use itertools::Itertools;

use super::citations;
use super::kinds::Kind;
use super::sentence::Unchecked;
use crate::intent::Intent;
use crate::judge::Embedder;
use crate::prompt::reasoning;
use crate::question::Question;
use crate::terms;
use crate::text::referents::leans_back;
use crate::text::{self, Form, Segment, outline, records, size};
use crate::traits::Meaning;

/// A first sentence with no more words than this may only be an answer to the question.
pub const FRAGMENT: usize = 5;
/// A sentence of so few words, with no name, may be about whatever the one before it named.
const SHORT: usize = 8;
/// A longer question, heading or sentence is not put before another, in bytes.
pub const LONGEST_LEAD: usize = 400;
const MOST_IN_SIGNATURE: usize = 3;

#[derive(Default)]
pub struct Claims {
    pub all: Vec<Claim>,
    /// The question's meaning, if there is a question.
    pub asked: Option<Meaning>,
}

pub struct Claim {
    /// Counts bytes of the reply.
    pub span: Range<usize>,
    pub kind: Kind,
    pub form: Form,
    /// The sentence without marks and citations. A heading ends with a colon.
    pub text: String,
    pub meaning: Meaning,
    /// The numbers of the sources that it cites.
    pub cited: Vec<usize>,
    pub follows_question: bool,
    /// Some other sentence is read after it, as its heading or its lead-in.
    pub is_heading: bool,
    /// Its headings, its lead-in and the sentence that it leans on, in order.
    pub leads: Vec<usize>,
}

impl Claims {
    pub async fn of(reply: &str, question: &Question, embedder: &dyn Embedder) -> Result<Self> {
        let segments = segments(reply);
        let is_bold = |segment: &Segment| reply[segment.span.clone()].starts_with(['*', '_']);
        let parents = outline::parents(&segments, is_bold);
        let claim = |(at, segment): (usize, &Segment)| {
            let leads = parents.get(at + 1) == Some(&Some(at)) || segment.form == Form::Header;
            Claim::of(segment, &reply[segment.span.clone()], leads)
        };
        let mut all = segments.iter().enumerate().map(claim).collect_vec();
        let texts = all.iter().map(|claim| claim.text.clone()).chain([question.text().to_owned()]);
        let mut meanings = embedder.embed(&texts.collect_vec()).await?;
        let asked = meanings.pop().filter(|_| !question.text().is_empty());
        for (at, (claim, meaning)) in all.iter_mut().zip(meanings).enumerate() {
            let has_rows = segments.get(at + 1).is_some_and(|next| next.form == Form::Row);
            claim.kind = match claim.form {
                Form::Code | Form::Row => Kind::Statement,
                // Each row is checked with its columns' names.
                Form::Header if has_rows => Kind::Courtesy,
                _ if !claim.text.contains(char::is_alphanumeric) => Kind::Courtesy,
                _ => Kind::of(&claim.text, &meaning, question, asked.as_ref()),
            };
            claim.meaning = meaning;
        }
        // The names under "Best regards," claim nothing, though alone they might.
        let names =
            segments.iter().rev().take(MOST_IN_SIGNATURE).take_while(|line| is_name(line)).count();
        let is_closing = |&at: &usize| {
            at > 0 && all[at].kind == Kind::Courtesy && outline::is_bare_line(&segments[at])
        };
        if let Some(closing) = ((all.len() - names).saturating_sub(1)..all.len()).find(is_closing) {
            all[closing..].iter_mut().for_each(|line| line.kind = Kind::Courtesy);
        }
        let mut claims = Self { all, asked };
        for at in 0..segments.len() {
            claims.link(at, &segments, &parents, question.text());
        }
        let thought = reasoning::length_of_opening_thought(reply);
        claims
            .all
            .extend((thought > 0).then(|| {
                Claim::new(0..thought, Kind::Unchecked(Unchecked::Thinking), Form::Prose)
            }));
        Ok(claims)
    }

    fn link(&mut self, at: usize, segments: &[Segment], parents: &[Option<usize>], question: &str) {
        let (earlier, claim) = (&self.all[..at], &self.all[at]);
        let (words, has_pronoun) = (size(&claim.text), leans_back(&claim.text));
        let is_prose = |other: &Claim| {
            other.kind == Kind::Statement && matches!(other.form, Form::Prose | Form::Item)
        };
        let is_first = !earlier.iter().any(|other| other.kind == Kind::Statement);
        let follows_question = is_first
            && claim.form == Form::Prose
            && !claim.text.ends_with(':')
            && (words <= FRAGMENT || has_pronoun)
            && (1..=LONGEST_LEAD).contains(&question.len());
        let is_nameless =
            || terms::particulars(&claim.text).all(|(stem, _)| terms::is_number(&stem));
        let goes_on = at > 0 && segments[at - 1].block == segments[at].block;
        let leans = is_prose(claim) && (has_pronoun || goes_on && words <= SHORT && is_nameless());
        let leaned_on = (at.saturating_sub(4)..at)
            .rev()
            .filter(|&before| leans && is_prose(&earlier[before]))
            .find(|&before| {
                !earlier[before].follows_question
                    && (before == 0 || !leans_back(&earlier[before].text))
            });
        // "Here is a summary in 50 words:" adds nothing to a full sentence.
        let tells = |&above: &usize| {
            size(&earlier[above].text) <= SHORT - 2
                || claim.form == Form::Item
                    && (words <= SHORT || earlier[above].kind == Kind::Statement)
        };
        let above = successors(parents[at], |&above| parents[above]).take(2).filter(tells);
        let leads = above.filter(|_| claim.form != Form::Code).chain(leaned_on);
        let leads: Vec<_> = leads
            .filter(|&lead| earlier[lead].text.len() <= LONGEST_LEAD)
            .sorted()
            .dedup()
            .collect();
        for &lead in &leads {
            self.all[lead].is_heading |= self.all[lead].text.ends_with(':');
        }
        (self.all[at].leads, self.all[at].follows_question) = (leads, follows_question);
    }

    pub fn intent(&self) -> Intent {
        self.asked.as_ref().map(|asked| asked.intent).unwrap_or_default()
    }

    /// Whether the reply is one statement and nothing else.
    pub fn is_one_statement(&self) -> bool {
        matches!(&self.all[..], [only] if only.kind == Kind::Statement && only.form != Form::Code)
    }
}

/// A line such as "Head of Support".
fn is_name(line: &Segment) -> bool {
    let is_named = |word: &str| word.len() <= 3 || !word.starts_with(char::is_lowercase);
    outline::is_bare_line(line)
        && size(&line.plain) <= FRAGMENT
        && !line.plain.contains(char::is_numeric)
        && line.plain.split(' ').all(is_named)
}

impl Claim {
    /// `written` is the segment as the reply has it.
    fn of(segment: &Segment, written: &str, leads: bool) -> Self {
        // The index in `items[1]` is no citation.
        let has_index = written.split('`').skip(1).step_by(2).any(|code| code.contains('['));
        let (text, cited) = if segment.form == Form::Code || has_index {
            (segment.plain.clone(), Vec::new())
        } else {
            citations::split(&segment.plain)
        };
        let text = if leads { outline::closed(&text, true) } else { text };
        Self { text, cited, ..Self::new(segment.span.clone(), Kind::Statement, segment.form) }
    }

    fn new(span: Range<usize>, kind: Kind, form: Form) -> Self {
        let (text, meaning, cited, follows_question, is_heading, leads) = Default::default();
        Self { span, kind, form, text, meaning, cited, follows_question, is_heading, leads }
    }
}

/// All that follows the reply's thinking. JSON, bare or fenced, is read as records.
pub fn segments(reply: &str) -> Vec<Segment> {
    let start = reasoning::length_of_opening_thought(reply);
    let text = &reply[start..];
    let as_records = |segment: Segment| {
        let fenced = text[segment.span.clone()].trim_end_matches('`');
        let inner = fenced.find('\n').filter(|_| segment.form == Form::Code);
        let inner =
            inner.map(|first| segment.span.start + first..segment.span.start + fenced.len());
        inner.and_then(|inner| records::of_json(text, inner)).unwrap_or_else(|| vec![segment])
    };
    let found = records::of_json(text, 0..text.len())
        .unwrap_or_else(|| text::all_segments(text).into_iter().flat_map(as_records).collect());
    let moved = |segment: Segment| Segment {
        span: segment.span.start + start..segment.span.end + start,
        ..segment
    };
    found.into_iter().map(moved).collect()
}
