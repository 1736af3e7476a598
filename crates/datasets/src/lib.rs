//! Files of questions and of labels. `file/` turns any format into records, `columns` and `layout`
//! find the questions in those, and `plan` orders them.

#![forbid(unsafe_code)]

mod cell;
mod choices;
mod columns;
mod fields;
mod file;
mod history;
pub mod labels;
mod layout;
mod names;
mod official;
mod passages;
pub mod plan;
mod references;
mod remarks;
pub mod scores;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cleanse_base::digest;
use cleanse_method::question::{Id, Question, Turn};
use itertools::Itertools;

pub use choices::AnswerForm;
pub use file::json::value as python_json;
pub use file::sheet::sheets;
pub use file::table::cells;
use layout::Layout;

/// What the user has said about a file. A column that is not named is found by its usual names.
#[derive(Default)]
pub struct Options {
    pub question: Option<String>,
    pub id: Option<String>,
    pub passages: Vec<String>,
    pub choices: Vec<String>,
    pub references: Vec<String>,
    pub ignored: Vec<String>,
    /// What splits one cell into several references or choices.
    pub separator: Option<String>,
    pub answer_form: Option<AnswerForm>,
    pub sheet: Option<String>,
    /// Each turn of a CoQA story is asked with the turns before it.
    pub earlier_turns: bool,
}

#[derive(Default)]
pub struct Dataset {
    pub items: Vec<Item>,
    /// How many questions the file marks as having no answer. They are left out.
    pub unanswerable: usize,
    /// Which columns were read and which were not, in words. An official format has none.
    pub reading: Option<String>,
    /// What may have been read otherwise than the user meant.
    pub warnings: Vec<String>,
}

pub struct Item {
    /// No other item of the data set has it.
    pub id: String,
    pub question: Question,
    pub references: Vec<String>,
}

/// A question as a file gives it.
#[derive(Default)]
struct Raw {
    id: Option<String>,
    question: String,
    passages: Vec<String>,
    history: Vec<Turn>,
    references: Vec<String>,
    is_unanswerable: bool,
}

impl Dataset {
    /// Reads and checks the whole file, or stdin for the path `-`.
    pub fn read(path: &Path, options: &Options) -> Result<Self> {
        let question_names =
            options.question.as_deref().map_or(names::QUESTION.to_vec(), |name| vec![name]);
        let contents = file::read(path, &question_names, options.sheet.as_deref())?;
        let name = file::name(path);
        let plain = contents.records.iter().filter(|one| !official::is_official(one)).collect_vec();
        let layout = (!plain.is_empty()).then(|| Layout::of(&plain, contents.is_untyped, options));
        let layout = layout.transpose().with_context(|| name.clone())?;
        let mut dataset =
            Self { reading: layout.as_ref().map(Layout::describe), ..Self::default() };
        for (record, number) in contents.records.iter().zip(1..) {
            let added = match layout.as_ref().filter(|_| !official::is_official(record)) {
                Some(layout) => layout.read(record).and_then(|raw| dataset.add(raw)),
                None => official::add(record, number, options.earlier_turns, &mut dataset),
            };
            added.with_context(|| format!("{name}, {}", record.place))?;
        }
        ensure!(
            !dataset.items.is_empty(),
            "{name} holds no questions that have an answer\n  give a row or an object for each"
        );
        dataset.make_ids_unique();
        dataset.warnings.extend(contents.warning.clone());
        dataset.warnings.extend(layout.and_then(|layout| layout.warning));
        let has_history = dataset.items.iter().any(|item| !item.question.history.is_empty());
        if options.earlier_turns && !has_history {
            let warning = "--history changes nothing, since no question has earlier turns";
            dataset.warnings.push(warning.into());
        }
        Ok(dataset)
    }

    /// The questions that `compare` asks if it is given none.
    pub fn built_in() -> Self {
        let item = |(line, number): (&str, u32)| {
            let mut parts = line.split(" | ").map(str::to_owned);
            let id = number.to_string();
            Item {
                question: Question::new(parts.next().unwrap_or_default()).with_id(id.clone()),
                references: parts.collect(),
                id,
            }
        };
        Self {
            items: include_str!("../../../comparison/questions.txt")
                .lines()
                .zip(1..)
                .map(item)
                .collect(),
            ..Self::default()
        }
    }

    /// The hash covers what was read, and not the bytes, so a file saved another way is the same data.
    pub fn sha256(&self) -> String {
        let of_item = |item: &Item| {
            let Question { text, context, history, .. } = &item.question;
            let parts = [&item.id, text, context.as_deref().unwrap_or_default()];
            let references = item.references.iter().map(String::as_str);
            let alone = digest::of_parts(parts.into_iter().chain(references));
            let turns = history.iter().map(|turn| turn.text().as_bytes());
            let whole = [&alone[..]].into_iter().chain(turns);
            if history.is_empty() { alone } else { digest::of_parts(whole) }
        };
        hex::encode(digest::of_parts(self.items.iter().map(of_item)))
    }

    fn add(&mut self, raw: Raw) -> Result<()> {
        if raw.is_unanswerable {
            self.unanswerable += 1;
            return Ok(());
        }
        // A blank cell is a question with no passage.
        let passages = raw.passages.iter().filter(|passage| !passage.trim().is_empty());
        let question =
            Question::new(raw.question).with_contexts(passages).with_history(raw.history);
        question.check()?;
        let references =
            raw.references.iter().map(|text| text.trim()).filter(|text| !text.is_empty());
        let references = references.unique().map(str::to_owned).collect_vec();
        let limit = cleanse_method::question::MAX_TEXT;
        ensure!(
            references.iter().map(|text| text.len() as u64).sum::<u64>() <= limit.0,
            "the references are longer than the limit of {limit}\n  shorten them"
        );
        let id = raw.id.map(|id| id.trim().to_owned()).filter(|id| !id.is_empty());
        let id = id.unwrap_or_else(|| (self.items.len() + self.unanswerable + 1).to_string());
        ensure!(id.len() <= 1024, "the id is longer than the limit of 1,024 bytes\n  shorten it");
        self.items.push(Item { id, question, references });
        Ok(())
    }

    /// A repeated id becomes `id#2`, `id#3` and so on.
    fn make_ids_unique(&mut self) {
        let given: HashSet<String> = self.items.iter().map(|item| item.id.clone()).collect();
        let mut copies: HashMap<String, usize> = HashMap::new();
        for item in &mut self.items {
            let (id, copy) = (item.id.clone(), copies.entry(item.id.clone()).or_default());
            *copy += 1;
            if *copy > 1 {
                while given.contains(&format!("{id}#{copy}")) {
                    *copy += 1;
                }
                item.id = format!("{id}#{copy}");
            }
            item.question.id = Some(Id::Text(item.id.clone()));
        }
    }
}

#[cfg(test)]
mod tests;
