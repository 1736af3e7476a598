//! The nested official formats: SQuAD and CoQA. TriviaQA and NQ-open are plain records.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::Raw;
use super::fields::{Record, references};
use crate::method::question;

#[derive(Deserialize)]
struct Article {
    paragraphs: Vec<Paragraph>,
}

#[derive(Deserialize)]
struct Paragraph {
    context: String,
    qas: Vec<SquadQuestion>,
}

#[derive(Deserialize)]
struct SquadQuestion {
    #[serde(default)]
    id: Value,
    question: String,
    #[serde(default)]
    answers: Value,
    #[serde(default)]
    is_impossible: bool,
}

#[derive(Deserialize)]
struct Story {
    id: String,
    story: String,
    questions: Vec<Turn>,
    answers: Vec<Turn>,
    #[serde(default)]
    additional_answers: BTreeMap<String, Vec<Turn>>,
}

#[derive(Deserialize)]
struct Turn {
    turn_id: u32,
    input_text: String,
}

pub fn is_official(record: &Record) -> bool {
    is_squad(record) || record.fields.contains_key("story") && has_list(record, "questions")
}

fn is_squad(record: &Record) -> bool {
    has_list(record, "paragraphs")
}

fn has_list(record: &Record, name: &str) -> bool {
    record.fields.get(name).is_some_and(Value::is_array)
}

pub fn read(record: Record, earlier_turns: bool) -> Result<Vec<Raw>> {
    match is_squad(&record) {
        true => {
            squad(serde_json::from_value(record.fields.into()).context("this is no SQuAD article")?)
        }
        false => Ok(coqa(
            &serde_json::from_value(record.fields.into()).context("this is no CoQA story")?,
            earlier_turns,
        )),
    }
}

fn squad(article: Article) -> Result<Vec<Raw>> {
    let mut raws = Vec::new();
    for Paragraph { context, qas } in article.paragraphs {
        for entry in qas {
            raws.push(Raw {
                id: references(&entry.id)?.pop(),
                question: entry.question,
                passages: vec![context.clone()],
                history: Vec::new(),
                references: references(&entry.answers)?,
                is_unanswerable: entry.is_impossible,
            });
        }
    }
    Ok(raws)
}

/// As in the paper, "unknown" is a reference. An earlier turn is answered by its main reference.
fn coqa(story: &Story, earlier_turns: bool) -> Vec<Raw> {
    let mut history = Vec::new();
    let raw = |question: &Turn| {
        let answers = story.answers.iter().chain(story.additional_answers.values().flatten());
        let answers = answers.filter(|answer| answer.turn_id == question.turn_id);
        let raw = Raw {
            id: Some(format!("{}-{}", story.id, question.turn_id)),
            question: question.input_text.clone(),
            passages: vec![story.story.clone()],
            history: history.clone(),
            references: answers.map(|answer| answer.input_text.clone()).collect(),
            is_unanswerable: false,
        };
        if let Some(answer) = raw.references.first().filter(|_| earlier_turns) {
            history.push(question::Turn::User(raw.question.clone()));
            history.push(question::Turn::Assistant(answer.clone()));
        }
        raw
    };
    story.questions.iter().map(raw).collect()
}
