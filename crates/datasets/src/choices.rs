//! Multiple choice. The choices join the question's text, and the right one becomes references.

use anyhow::{Context, Result, ensure};
use cleanse_method::grade::{Match, PAPER_THRESHOLD, Rule};
use itertools::Itertools;
use serde_json::Value;

use super::cell::unfolded;
use super::fields::{is_blank, member, scalar};

const LETTERS: std::ops::RangeInclusive<char> = 'A'..='Z';

#[derive(Default)]
pub struct Choices(Vec<Choice>);

struct Choice {
    /// What the file calls it. The model always sees letters.
    label: String,
    text: String,
}

/// How a file names the right choice.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum AnswerForm {
    /// By its letter, or by the label that the file gives it.
    Letter,
    Text,
    FromZero,
    FromOne,
}

impl AnswerForm {
    pub const ALL: [Self; 4] = [Self::Letter, Self::Text, Self::FromZero, Self::FromOne];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Letter => "letter",
            Self::Text => "text",
            Self::FromZero => "from-0",
            Self::FromOne => "from-1",
        }
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Letter => "letters",
            Self::Text => "the choices' texts",
            Self::FromZero => "indexes from 0",
            Self::FromOne => "indexes from 1",
        }
    }
}

impl Choices {
    /// A list, an object from labels to texts, or `label` and `text` as ARC has them.
    pub fn in_cell(cell: &Value, separator: Option<&str>) -> Result<Self> {
        let cell = unfolded(cell)?;
        let label = |value: Option<&Value>| value.and_then(scalar);
        match (&*cell, member(&cell, "text"), separator) {
            _ if is_blank(&cell) => Ok(Self::default()),
            (Value::Array(items), ..) => {
                Self::of(items.iter().map(|item| {
                    (label(member(item, "label")), member(item, "text").unwrap_or(item))
                }))
            }
            (_, Some(Value::Array(texts)), _) => {
                let labels = member(&cell, "label");
                let label = |index: usize| label(labels.and_then(|labels| labels.get(index)));
                Self::of(texts.iter().enumerate().map(|(index, text)| (label(index), text)))
            }
            (Value::Object(texts), ..) => {
                Self::of(texts.iter().map(|(label, text)| (Some(label.clone()), text)))
            }
            (Value::String(text), _, Some(separator)) => {
                Self::in_cell(&text.split(separator).collect(), None)
            }
            _ => anyhow::bail!(
                "the choices are no list\n  \
                 write a JSON list, or name what parts them with --answer-separator"
            ),
        }
    }

    /// Blank choices at the end are dropped, since a table has as many columns as its longest row.
    pub fn of<'a>(given: impl Iterator<Item = (Option<String>, &'a Value)>) -> Result<Self> {
        let mut given = given.collect_vec();
        while given.pop_if(|(_, text)| is_blank(text)).is_some() {}
        ensure!(
            given.len() <= LETTERS.count(),
            "there are {} choices, and the limit is 26\n  ask without them, with --ignore-column",
            given.len()
        );
        let mut choices = Vec::new();
        for ((label, text), letter) in given.into_iter().zip(LETTERS) {
            let text = scalar(text).or(text.is_null().then(String::new));
            let text = text.context("a choice is not text\n  give a list of strings")?;
            choices
                .push(Choice { label: label.unwrap_or(letter.into()), text: text.trim().into() });
        }
        let bare = choices.iter().zip(LETTERS).map(|(choice, letter)| {
            Some(after_label(&choice.text, &letter.to_string())?.to_owned())
                .filter(|text| !text.is_empty())
        });
        // Some files have the letters in the texts already.
        if let Some(bare) = bare.collect::<Option<Vec<_>>>() {
            for (choice, text) in choices.iter_mut().zip(bare) {
                choice.text = text;
            }
        }
        Ok(Self(choices))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The index of the choice that `answer` names.
    pub fn find(&self, answer: &str, form: AnswerForm) -> Option<usize> {
        let answer = answer.trim();
        let number = || answer.trim_end_matches(".0").parse::<usize>().ok();
        let position = |is_named: &dyn Fn(&Choice) -> bool| self.0.iter().position(is_named);
        let index = match form {
            AnswerForm::Letter => position(&|choice| {
                let rest = after_label(answer, &choice.label);
                answer.eq_ignore_ascii_case(&choice.label)
                    || rest.is_some_and(|rest| rest.is_empty() || rest == choice.text)
            }),
            AnswerForm::Text => position(&|choice| choice.text == answer).or_else(|| {
                position(&|choice| choice.text.to_lowercase() == answer.to_lowercase())
            }),
            AnswerForm::FromZero => number(),
            AnswerForm::FromOne => number()?.checked_sub(1),
        };
        index.filter(|&index| index < self.0.len())
    }

    /// The question with a line for each choice.
    pub fn below(&self, question: &str) -> String {
        let lines = self.spellings().map(|[_, _, line]| line);
        [question.trim().to_owned()].into_iter().chain(lines).join("\n")
    }

    /// Each right choice counts by its text, by its letter and by both. A letter is left out where
    /// a rule would find it in a wrong choice, as `contains` finds D in "Vitamin D".
    pub fn references(&self, right: &[usize]) -> Vec<String> {
        let spellings = self.spellings().collect_vec();
        let wrong = spellings.iter().enumerate().filter(|(index, _)| !right.contains(index));
        let is_safe = |letter: &String| {
            let passes = |answer: &String| {
                Match::of(answer, std::slice::from_ref(letter), false).is_some_and(|found| {
                    Rule::Contains.accepts(found) || Rule::Rouge(PAPER_THRESHOLD).accepts(found)
                })
            };
            !wrong.clone().any(|(_, [text, ..])| passes(text))
        };
        let mut references = Vec::new();
        for [text, letter, line] in right.iter().filter_map(|&index| spellings.get(index)) {
            references.extend([text.clone(), line.clone()]);
            if is_safe(letter) {
                references.push(letter.clone());
                // The exact rule takes A for an article, and then compares its punctuation too.
                references.extend((letter == "A").then(|| "A.".to_owned()));
            }
        }
        references
    }

    /// Each choice's text, letter and line.
    fn spellings(&self) -> impl Iterator<Item = [String; 3]> {
        (self.0.iter().zip(LETTERS)).map(|(Choice { text, .. }, letter)| {
            [text.clone(), letter.into(), format!("{letter}. {text}")]
        })
    }
}

/// What follows `A.`, `A)`, `(A)` or `A:`.
fn after_label<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let (written, rest) = text.strip_prefix('(').unwrap_or(text).split_once(['.', ')', ':'])?;
    written.eq_ignore_ascii_case(label).then(|| rest.trim())
}
