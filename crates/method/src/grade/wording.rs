//! What the words alone say of an answer beside one reference.

use itertools::{Itertools, chain};

use super::rouge::is_unspaced;
use crate::terms::{self, Term, content, holds, is_among, is_number, share_in};

/// Before a name, these make it another's, as in West Virginia or New Mexico.
const QUALIFIERS: &str = "north south east west new northern southern non anti";
const NEGATIONS: &str = "not never neither";
/// An answer with no more new terms than this beyond the reference's is a phrase, not an essay.
const SPARE_TERMS: usize = 3;

pub struct Wording<'a> {
    answer_text: &'a str,
    question: &'a [Term],
    answer: &'a [Term],
    reference_text: &'a str,
    reference: Vec<Term>,
    /// These two hold the terms that carry news: no fillers, and none that the question has.
    wanted: Vec<Term>,
    offered: Vec<Term>,
}

impl<'a> Wording<'a> {
    /// `question` and `answer` are the terms of those texts.
    pub fn new(
        question: &'a [Term],
        answer: &'a [Term],
        answer_text: &'a str,
        reference_text: &'a str,
    ) -> Self {
        let reference = terms::of(reference_text);
        let news = |all: &[Term]| terms::news(all, question);
        // A question such as "tea or coffee?" holds its own answer.
        let (wanted, offered) = match (news(&reference), content(&reference)) {
            (wanted, _) if !wanted.is_empty() => (wanted, news(answer)),
            (_, wanted) if !wanted.is_empty() => (wanted, content(answer)),
            _ => (reference.clone(), answer.to_vec()),
        };
        Self { answer_text, question, answer, reference_text, reference, wanted, offered }
    }

    /// Gives the verdict where a rule decides, and `None` where the entailment model must help.
    pub fn verdict(&self) -> Option<bool> {
        if self.answer.is_empty() || self.reference.is_empty() {
            return Some(false);
        }
        let has_same_numbers = numbers(self.answer).eq(numbers(&self.reference));
        if self.answer.concat() == self.reference.concat() && has_same_numbers {
            return Some(true);
        }
        if let [only] = &self.reference[..]
            && (only == "yes" || only == "no" || only.len() == 1 && !is_number(only))
        {
            let is_quoted = self.answer_text.contains(&format!("\"{}\"", only.to_uppercase()));
            let completes_question = only.len() == 1
                && matches!(self.answer, [asked @ .., last]
                    if last == only && asked.iter().all(|term| self.question.contains(term)));
            return Some(self.opens_with(only) || is_quoted || completes_question);
        }
        let is_wrong = self.only_echoes()
            || self.is_always_after(NEGATIONS)
            || self.is_hedged()
            || self.lists_numbers()
            || self.omits_an_item()
            || self.is_phrase() && self.is_always_after(QUALIFIERS)
            || self.lacks_qualifier()
            || self.swaps_a_word() && self.wanted.iter().all(|term| term.starts_with(is_unspaced))
            || self.is_phrase() && self.has_other_number();
        if is_wrong { Some(false) } else { (self.offered == self.wanted).then_some(true) }
    }

    /// A data set may list the question's own words among the right answers. Only a question that
    /// offers a choice holds its answer.
    pub fn is_mere_echo(&self) -> bool {
        self.is_in_question() && !has_or(self.question)
    }

    /// "Perth" does not say what Perth is the capital of, though the entailment model, which reads
    /// the question on both sides, may find that it does.
    fn only_echoes(&self) -> bool {
        self.offered.is_empty() && !content(self.answer).is_empty() && !has_or(self.question)
    }

    fn is_in_question(&self) -> bool {
        self.wanted.iter().all(|term| holds(self.question, term))
    }

    /// The share of the reference's news that the answer has.
    pub fn recall(&self) -> f64 {
        share_in(&self.wanted, self.answer)
    }

    fn precision(&self) -> f64 {
        share_in(&self.offered, &self.reference)
    }

    /// The inputs of the grader's formula, by name.
    pub fn features(&self) -> Vec<(&'static str, f64)> {
        let (recall, precision) = (self.recall(), self.precision());
        let lacks_number = numbers(&self.wanted).any(|number| !holds(self.answer, number));
        let flags = [
            ("has_all", recall == 1.0),
            ("has_none", recall == 0.0),
            ("has_last", self.wanted.last().is_some_and(|last| holds(self.answer, last))),
            ("is_part", precision == 1.0 && recall < 1.0),
            ("swaps_a_word", self.swaps_a_word()),
            ("lacks_number", lacks_number),
            ("has_other_number", self.has_other_number()),
            ("echoes_question", self.offered.is_empty()),
            ("is_in_question", self.is_in_question()),
        ];
        let lengths = [("answer_length", &self.offered), ("reference_length", &self.wanted)];
        let lengths = lengths.map(|(name, terms)| (name, (terms.len() as f64).ln_1p()));
        let flags = flags.map(|(name, flag)| (name, f64::from(flag)));
        chain!([("recall", recall), ("precision", precision)], flags, lengths).collect()
    }

    fn is_phrase(&self) -> bool {
        self.offered.len() <= self.wanted.len() + SPARE_TERMS
    }

    /// "HMS Arrow" swaps a word of "HMS Ardent". In a script with no spaces, where each character
    /// is a term, such a swap makes another word.
    pub fn swaps_a_word(&self) -> bool {
        let recall = self.recall();
        self.is_phrase() && 0.0 < recall && recall < 1.0 && self.precision() < 1.0
    }

    /// Each side has a number that the other lacks.
    fn has_other_number(&self) -> bool {
        let has_own = |these, other: &[Term]| numbers(these).any(|number| !other.contains(number));
        has_own(&self.wanted, self.answer) && has_own(&self.offered, &self.reference)
    }

    /// "Yes, it is" and "B) Neon" open with their word, and "No idea" and "A dog" do not.
    fn opens_with(&self, word: &str) -> bool {
        let text = self.answer_text.trim_start_matches(|letter: char| !letter.is_alphanumeric());
        let first = text.split([',', '.', ')', ':', ';', '!', '-', '*']).next().unwrap_or_default();
        terms::of(first) == [word] || word == "yes" && self.answer[0] == word
    }

    /// Whether one of `words` stands right before the reference, each time that the answer has it whole.
    fn is_always_after(&self, words: &str) -> bool {
        let is_one = |term: &Term| is_among(words, term) && !self.question.contains(term);
        let runs = self.answer.windows(self.reference.len());
        let starts = runs.positions(|run| run == self.reference).collect_vec();
        !starts.is_empty() && starts.iter().all(|&at| self.answer[..at].last().is_some_and(is_one))
    }

    /// "Sudan" is not "South Sudan".
    fn lacks_qualifier(&self) -> bool {
        matches!(&self.wanted[..], [first, rest @ ..]
            if is_among(QUALIFIERS, first) && !rest.is_empty() && self.offered == rest)
    }

    /// "1901, 1910, 1931" is three guesses at one year.
    fn lists_numbers(&self) -> bool {
        let is_rival = |term: &Term| is_number(term) && term.len() == self.wanted[0].len();
        matches!(&self.wanted[..], [only] if is_number(only))
            && self.offered.len() >= 2
            && self.offered.iter().all(is_rival)
    }

    /// "Salt" is not "salt, oil and flour".
    fn omits_an_item(&self) -> bool {
        let parts = self.reference_text.split(" and ").flat_map(|part| part.split(", "));
        let news = |part| terms::of(part).into_iter().filter(|term| self.wanted.contains(term));
        let items = parts.map(|part| news(part).collect_vec()).collect_vec();
        self.reference_text.contains(" and ")
            && self.precision() == 1.0
            && items.iter().all(|item| (1..=SPARE_TERMS).contains(&item.len()))
            && items.iter().any(|item| share_in(item, self.answer) == 0.0)
            && items.iter().any(|item| share_in(item, self.answer) == 1.0)
    }

    /// "Oslo or Bergen" names the right answer and does not give it.
    fn is_hedged(&self) -> bool {
        let is_other = |option: &[Term]| {
            share_in(&self.offered, option) > 0.0 && share_in(&self.wanted, option) == 0.0
        };
        self.is_phrase()
            && has_or(self.answer)
            && !has_or(&self.reference)
            && (self.is_in_question() || !has_or(self.question))
            && self.answer.split(|term| term == "or").any(is_other)
    }
}

fn numbers(all: &[Term]) -> impl Iterator<Item = &Term> {
    all.iter().filter(|term| is_number(term))
}

fn has_or(all: &[Term]) -> bool {
    all.iter().any(|term| term == "or")
}
