//! Whether a passage answers its question, and with this answer. A language model answers almost
//! any question, and its samples agree even where the passage is silent.

use std::collections::HashSet;

use anyhow::Result;
use cleanse_base::error::ErrorKind;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::grade::rouge;
use crate::judge::Judge;
use crate::question::Question;
use crate::sources::Sources;
use crate::stats::share;
use crate::terms::{self, Term, is_among, is_number};
use crate::traits::Found;

/// The entailment model reads about this many of the passage's words.
const WINDOW: usize = 80;
const ASKING: &str = "what who whom whose which where when why how name";
const OPENS_YES_OR_NO: &str = "is are was were am do does did can could will would shall should \
    may might must has have had";

/// What was found in the passage. A log keeps this, not the passage.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
    /// These three are the shares of the question's words, names and numbers that the passage lacks.
    pub missing_words: f64,
    pub missing_names: f64,
    pub missing_numbers: f64,
    /// These two are the probabilities for the passage against the question with its answer.
    pub entailment: f32,
    pub contradiction: f32,
    /// The reader knows only English questions that a span can answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<Found>,
}

impl Reading {
    /// Gives `None` where the question does not stand alone, or asks for yes or no, since the
    /// question with its answer then states nothing.
    pub async fn of(question: &Question, answer: &str, judge: &dyn Judge) -> Result<Option<Self>> {
        let Some(passage) = question.context.as_deref() else { return Ok(None) };
        let is_yes_or_no = matches!(&terms::of(answer)[..], [first, ..] if is_among("yes no", first))
            && !asks_for_a_span(question.text());
        if answer.is_empty() || !question.history.is_empty() || is_yes_or_no {
            return Ok(None);
        }
        let statement = format!("{} {answer}", as_addressed(question.text(), passage));
        let sources = Sources::of(&[passage]).await;
        let judged =
            match judge.one(&sources.text(&sources.window(&statement, WINDOW)), &statement).await {
                Err(error) if ErrorKind::of(&error) == ErrorKind::TooLong => return Ok(None),
                judged => judged?,
            };
        let held: HashSet<_> = terms::of(passage).into_iter().map(rouge::stem).collect();
        let is_missing = |term: &Term| !held.contains(&rouge::stem(term.clone()));
        let missing = |wanted: &[Term]| share(wanted, is_missing);
        let topic = terms::topic(&terms::of(question.text()));
        let numbers: Vec<_> = topic.iter().filter(|term| is_number(term)).cloned().collect();
        Ok(Some(Self {
            missing_words: missing(&topic),
            missing_names: missing(&terms::names(question.text())),
            missing_numbers: missing(&numbers),
            entailment: judged.probability,
            contradiction: judged.contradiction,
            found: None,
        }))
    }
}

/// Whether a few words of the passage could be the answer. They cannot for yes or no, for a list
/// of choices, or for an instruction such as "Summarise this".
pub fn asks_for_a_span(question: &str) -> bool {
    let is_asking = |term: &Term| is_among(ASKING, term.strip_suffix('s').unwrap_or(term));
    !question.contains('\n')
        && !asks_for_yes_or_no(question)
        && terms::of(question).iter().any(is_asking)
}

pub fn asks_for_yes_or_no(question: &str) -> bool {
    terms::of(question).first().is_some_and(|first| is_among(OPENS_YES_OR_NO, first))
}

/// A customer asks "Can I" of a passage that says "You can", and the models take them for two people.
pub fn as_addressed(question: &str, passage: &str) -> String {
    let words = rouge::split(passage);
    let has = |list: &str| words.iter().any(|word| is_among(list, word));
    if !has("you your") || has("i my") {
        return question.to_owned();
    }
    let turned = |word: &str| {
        let bare = word.trim_end_matches(|letter: char| letter.is_ascii_punctuation());
        let other = match bare {
            "I" | "i" | "me" => "you",
            "my" | "My" => "your",
            "am" => "are",
            "I'm" => "you're",
            _ => bare,
        };
        format!("{other}{}", &word[bare.len()..])
    };
    question.split(' ').map(turned).join(" ")
}

/// The share of the answer's content that the question already has. "Yes" and "B" echo nothing.
pub fn echo(question: &str, answer: &str) -> Option<f64> {
    let said = terms::content(&terms::of(answer));
    (!answer.is_empty()).then(|| terms::share_in(&said, &terms::of(question)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reader_is_for_questions_that_a_span_can_answer() {
        for question in ["Where is it?", "The mill opened in what year?", "What's its name?"] {
            assert!(asks_for_a_span(question), "{question}");
        }
        for question in ["Is that what he said?", "Summarise this.", "Which gas?\nA) Neon"] {
            assert!(!asks_for_a_span(question), "{question}");
        }
    }

    #[test]
    fn a_question_speaks_of_you_where_its_passage_does() {
        let question = "When am I paid my fee?";
        assert_eq!(as_addressed(question, "You are paid in May."), "When are you paid your fee?");
        assert_eq!(as_addressed(question, "I pay you in May."), question);
    }

    #[test]
    fn echo_is_the_share_of_the_answer_that_was_asked() {
        let question = "Which king built the Summer Palace?";
        assert_eq!(echo(question, "the king of the palace"), Some(1.0));
        assert_eq!(echo(question, "King Olav"), Some(0.5));
        assert_eq!(echo(question, ""), None);
    }
}
