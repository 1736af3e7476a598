//! Files of questions and of labels. Imports only plain data.

mod fields;
mod json;
pub mod labels;
mod official;
pub mod plan;
mod table;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;
use itertools::Itertools;

use crate::digest;
use crate::method::question::{Id, Question, Turn};
use crate::text_file;
pub use fields::Columns;
use fields::Record;

const MAX_FILE: ByteSize = ByteSize::mib(512);

pub struct Dataset {
    pub items: Vec<Item>,
    /// Questions that the file marks as having no answer, which are left out.
    pub unanswerable: usize,
    /// Which of a user's own columns were read, in words. `None` for an official format.
    pub reading: Option<String>,
}

pub struct Item {
    /// Unique in the data set.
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
    /// Reads and checks the whole file.
    pub fn read(path: &Path, columns: &Columns) -> Result<Self> {
        let records = records(path, &columns.question_names())?;
        let name = path.display();
        let mut dataset = Self { items: Vec::new(), unanswerable: 0, reading: None };
        let own = records.iter().filter(|record| !official::is_official(record)).collect_vec();
        let layout = columns.find_in(&own).with_context(|| name.to_string())?;
        dataset.reading = own.first().map(|record| layout.describe(record));
        for record in records {
            let place = format!("{name}, {}", record.place);
            let raws = match official::is_official(&record) {
                true => official::read(record, columns.earlier_turns),
                false => layout.read(&record).map(|raw| vec![raw]),
            };
            raws.and_then(|raws| raws.into_iter().try_for_each(|raw| dataset.add(raw)))
                .context(place)?;
        }
        ensure!(!dataset.items.is_empty(), "{name} holds no questions that have an answer");
        dataset.make_ids_unique();
        Ok(dataset)
    }

    /// Of what was read, not of the bytes: a file saved another way is still the same data.
    pub fn sha256(&self) -> String {
        let of_item = |item: &Item| {
            let Question { text, context, history, .. } = &item.question;
            let parts = [&item.id, text, context.as_deref().unwrap_or_default()];
            let alone = digest::of_parts(
                parts.into_iter().chain(item.references.iter().map(String::as_str)),
            );
            let turns = history.iter().map(|turn| turn.text().as_bytes());
            match history.is_empty() {
                true => alone,
                false => digest::of_parts([&alone[..]].into_iter().chain(turns)),
            }
        };
        hex::encode(digest::of_parts(self.items.iter().map(of_item)))
    }

    fn add(&mut self, raw: Raw) -> Result<()> {
        if raw.is_unanswerable {
            self.unanswerable += 1;
            return Ok(());
        }
        let question =
            Question::new(raw.question).with_contexts(raw.passages).with_history(raw.history);
        question.check()?;
        let references =
            raw.references.iter().map(|text| text.trim()).filter(|text| !text.is_empty());
        let references = references.unique().map(str::to_owned).collect_vec();
        let limit = crate::method::question::MAX_TEXT;
        ensure!(
            references.iter().map(|text| text.len() as u64).sum::<u64>() <= limit.0,
            "the references are longer than the limit of {limit}"
        );
        let id = raw.id.map(|id| id.trim().to_owned()).filter(|id| !id.is_empty());
        let id = id.unwrap_or_else(|| (self.items.len() + self.unanswerable + 1).to_string());
        ensure!(id.len() <= 1024, "the id is longer than the limit of 1,024 bytes");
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

/// The rows of a table or the objects of a JSON file. A table's header has one of `key_names`.
fn records(path: &Path, key_names: &[&str]) -> Result<Vec<Record>> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    ensure!(
        !["xlsx", "xls", "ods", "parquet", "gz", "zip"].contains(&extension.as_str()),
        "{} is a .{extension} file\n  unpack it, or save it as CSV or JSON Lines",
        path.display()
    );
    let text = text_file::read(path, MAX_FILE)?;
    ensure!(!text.trim().is_empty(), "{} is empty", path.display());
    let is_json = match extension.as_str() {
        "json" | "jsonl" | "ndjson" => true,
        "csv" | "tsv" => false,
        _ => text.trim_start().starts_with(['{', '[']),
    };
    let read =
        if is_json { json::records(&text, key_names) } else { table::records(&text, key_names) };
    read.map_err(|error| anyhow!("{}, {error:#}", path.display()))
}

#[cfg(test)]
mod tests;
