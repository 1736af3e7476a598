//! The passages in a cell: one text, or a list as retrieval tools and data sets write it.

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::Value;

use super::cell::unfolded;
use super::fields::{member, scalar};

/// The members of an object that may hold its text, each as its key.
const TEXT: [&str; 7] =
    ["text", "pagecontent", "content", "paragraphtext", "passagetext", "sentences", "contexts"];

pub fn in_cell(cell: &Value) -> Result<Vec<String>> {
    match cell {
        // A missing value reads so once pandas has turned its column into text.
        Value::String(text) if text == "nan" => Ok(Vec::new()),
        Value::String(text) => {
            // A passage may itself be JSON, and then the model reads it as it is.
            let nested = unfolded(cell)?;
            let listed = (!nested.is_object()).then(|| passages(&nested));
            Ok(listed.unwrap_or_else(|| by_column(&nested)).unwrap_or_else(|| vec![text.clone()]))
        }
        Value::Array(_) | Value::Object(_) => passages(cell).context(
            "the passages are not text\n  give a string, or a list of strings or of objects with \"text\"; \
             or use --ignore-column",
        ),
        other => Ok(scalar(other).into_iter().collect()),
    }
}

fn passages(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Array(items) => items.iter().map(passage).collect(),
        _ => by_column(value).or_else(|| Some(vec![passage(value)?])),
    }
}

/// `datasets` turns a list of objects into an object of lists, such as `title` and `sentences`.
fn by_column(object: &Value) -> Option<Vec<String>> {
    let (texts, titles) = (text_of(object)?.as_array()?, member(object, "title"));
    let title = |index: usize| titles.map_or(&Value::Null, |titles| &titles[index]);
    texts.iter().enumerate().map(|(index, text)| titled(title(index), text)).collect()
}

fn passage(value: &Value) -> Option<String> {
    match value {
        // HotpotQA's own files pair a title with its sentences.
        Value::Array(pair) if pair.len() == 2 && pair[1].is_array() => titled(&pair[0], &pair[1]),
        Value::Object(_) => titled(member(value, "title").unwrap_or(&Value::Null), text_of(value)?),
        _ => titled(&Value::Null, value),
    }
}

fn text_of(object: &Value) -> Option<&Value> {
    TEXT.into_iter().find_map(|name| member(object, name))
}

/// A title stands on a line of its own, since the text often leaves its subject unnamed.
fn titled(title: &Value, text: &Value) -> Option<String> {
    let text = match text {
        Value::Null => String::new(),
        Value::Array(sentences) => {
            let trimmed = sentences.iter().map(|sentence| sentence.as_str().map(str::trim));
            trimmed.collect::<Option<Vec<_>>>()?.join(" ")
        }
        other => other.as_str()?.to_owned(),
    };
    Some(scalar(title).into_iter().chain([text]).join("\n"))
}
