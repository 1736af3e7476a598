//! The nested formats of SQuAD and CoQA. TriviaQA and NQ-open are plain records.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use cleanse_method::question::Turn;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::fields::Record;
use super::references::flattened;
use super::{Dataset, Raw};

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
    questions: Vec<Utterance>,
    answers: Vec<Utterance>,
    #[serde(default)]
    additional_answers: BTreeMap<String, Vec<Utterance>>,
}

#[derive(Deserialize)]
struct Utterance {
    turn_id: u32,
    input_text: String,
}

/// The hub's copy of CoQA has no ids, and one answer to each question.
#[derive(Deserialize)]
struct HubStory {
    story: String,
    questions: Vec<String>,
    answers: HubAnswers,
}

#[derive(Deserialize)]
struct HubAnswers {
    input_text: Vec<String>,
}

pub fn is_official(record: &Record) -> bool {
    is_squad(record) || record.fields.contains_key("story") && has_list(record, "questions")
}

/// A record with a question of its own has its passages under `paragraphs`, as in MuSiQue.
fn is_squad(record: &Record) -> bool {
    has_list(record, "paragraphs") && !record.fields.contains_key("question")
}

fn has_list(record: &Record, name: &str) -> bool {
    record.fields.get(name).is_some_and(Value::is_array)
}

/// Adds the questions of the file's record `number`.
pub fn add(
    record: &Record,
    number: usize,
    earlier_turns: bool,
    dataset: &mut Dataset,
) -> Result<()> {
    let fields = &record.fields;
    if is_squad(record) {
        let article = Article::deserialize(fields).context("this is no SQuAD article")?;
        return add_article(article, dataset);
    }
    let no_story = "this is no CoQA story";
    let story = if fields.get("answers").is_some_and(Value::is_object) {
        HubStory::deserialize(fields).context(no_story)?.numbered(number)?
    } else {
        Story::deserialize(fields).context(no_story)?
    };
    add_story(&story, earlier_turns, dataset)
}

fn add_article(article: Article, dataset: &mut Dataset) -> Result<()> {
    for Paragraph { context, qas } in article.paragraphs {
        for entry in qas {
            dataset.add(Raw {
                id: flattened(&entry.id)?.pop(),
                question: entry.question,
                passages: vec![context.clone()],
                history: Vec::new(),
                references: flattened(&entry.answers)?,
                is_unanswerable: entry.is_impossible,
            })?;
        }
    }
    Ok(())
}

/// As in the paper, "unknown" is a reference. An earlier turn is answered by its main reference.
fn add_story(story: &Story, earlier_turns: bool, dataset: &mut Dataset) -> Result<()> {
    let answers = story.answers.iter().chain(story.additional_answers.values().flatten());
    let answers =
        answers.map(|answer| (answer.turn_id, answer.input_text.clone())).into_group_map();
    let mut history = Vec::new();
    for Utterance { turn_id, input_text: question } in &story.questions {
        let references = answers.get(turn_id).cloned().unwrap_or_default();
        let main_reference = references.first().cloned();
        dataset.add(Raw {
            id: Some(format!("{}-{turn_id}", story.id)),
            question: question.clone(),
            passages: vec![story.story.clone()],
            history: history.clone(),
            references,
            is_unanswerable: false,
        })?;
        if let Some(answer) = main_reference.filter(|_| earlier_turns) {
            history.extend([Turn::User(question.clone()), Turn::Assistant(answer)]);
        }
    }
    Ok(())
}

impl HubStory {
    fn numbered(self, number: usize) -> Result<Story> {
        let (asked, answered) = (self.questions.len(), self.answers.input_text.len());
        ensure!(
            asked == answered,
            "the story has {asked} questions and {answered} answers\n  give one answer to each"
        );
        let utterance = |(turn_id, input_text)| Utterance { turn_id, input_text };
        let in_turn = |texts: Vec<String>| (1..).zip(texts).map(utterance).collect();
        Ok(Story {
            id: number.to_string(),
            story: self.story,
            questions: in_turn(self.questions),
            answers: in_turn(self.answers.input_text),
            additional_answers: BTreeMap::new(),
        })
    }
}
