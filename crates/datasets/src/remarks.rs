//! The columns that say which answer a row of a labels file or a scores file is about.

use std::path::Path;

use anyhow::{Context, Result};
use cleanse_method::grade::Remark;
use serde_json::Value;

use super::fields::{Record, key};
use super::file;
use super::names::ID;

/// In a file that has one of the others too, `answer` is likely the reference.
const ANSWER: [&str; 4] = ["model answer", "prediction", "response", "answer"];

pub fn records(path: &Path) -> Result<Vec<Record>> {
    Ok(file::read(path, ID, None)?.records)
}

pub fn is_about_the_answer(column: &str) -> bool {
    ID.iter().chain(&ANSWER).chain(&["run", "question"]).any(|name| key(name) == key(column))
}

pub fn place(path: &Path, record: &Record) -> String {
    format!("{}, {}", path.display(), record.place)
}

pub fn remark<T>(path: &Path, record: &Record, value: T) -> Result<Remark<T>> {
    let id = first_of(record, ID)?.map(|id| id.trim().to_owned()).filter(|id| !id.is_empty());
    Ok(Remark {
        place: place(path, record),
        id: id.context("the id is empty\n  give each row the id of its question")?,
        run: first_of(record, &["run"])?,
        question: first_of(record, &["question"])?,
        answer: first_of(record, &ANSWER)?,
        value,
    })
}

/// Gives the text in the first of these columns that the record has, even if that is empty.
fn first_of(record: &Record, names: &[&str]) -> Result<Option<String>> {
    let is_there = |wanted: &String| record.fields.keys().any(|name| key(name) == *wanted);
    let Some(name) = names.iter().map(|name| key(name)).find(is_there) else {
        return Ok(None);
    };
    Ok(match record.get(&name)? {
        // The row of a run log has its answer so.
        Value::Object(fields) => fields.get("text").and_then(Value::as_str).map(str::to_owned),
        Value::Array(_) => None,
        _ => Some(record.text(&name)?.unwrap_or_default()),
    })
}
