//! The objects in JSON or JSON Lines.

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::{Result, anyhow, bail, ensure};
use itertools::Itertools;
use serde_json::{Deserializer, Map, Number, Value};

use crate::fields::{Record, key, scalar};

/// The file is a list of objects, one object after another, or one object that holds a table.
pub fn records(text: &str, key_names: &[&str]) -> Result<Vec<Record>> {
    let text = &*respelled(text);
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    let (mut records, mut line, mut counted) = (Vec::new(), 1, 0);
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let value = match values.next() {
            None => return Ok(records),
            Some(value) => value.map_err(|error| {
                let advice = "mend it there; JSON has no comments, and no comma before a bracket";
                anyhow!("from line {line}: this is not JSON ({error})\n  {advice}")
            })?,
        };
        let is_whole_file = records.is_empty() && text[values.byte_offset()..].trim().is_empty();
        let list = match value {
            Value::Object(fields) if is_whole_file => rows_in(fields, key_names)?,
            other => other,
        };
        match list {
            Value::Array(entries) => {
                for (index, entry) in entries.into_iter().enumerate() {
                    records.push(record(entry, format!("entry {}", index + 1))?);
                }
            }
            single => records.push(record(single, format!("line {line}"))?),
        }
    }
}

/// The rows of a table in any layout that pandas or `datasets` writes, or else the object itself.
fn rows_in(mut fields: Map<String, Value>, key_names: &[&str]) -> Result<Value> {
    // An object around the questions may have a member with a lesser name, such as "instruction".
    let rank = |fields: &Map<String, Value>| {
        key_names.iter().position(|wanted| fields.keys().any(|name| key(name) == key(wanted)))
    };
    let rank_of = |value: &Value| rank(value.as_object()?);
    let is_record = |value: &Value| rank_of(value).is_some();
    let inner = fields.values().filter_map(|value| rank_of(&value[0])).min();
    if rank(&fields).is_some_and(|outer| inner.is_none_or(|inner| outer <= inner)) {
        let is_by_column =
            fields.values().all(Value::is_array) || fields.values().all(Value::is_object);
        return if is_by_column { transposed(fields) } else { Ok(fields.into()) };
    }
    if let (Some(Value::Array(names)), Some(Value::Array(rows))) =
        (fields.get("columns"), fields.get("data"))
        && rows.iter().all(Value::is_array)
    {
        let names = names.iter().map(|name| scalar(name).unwrap_or_default());
        let named = |row: &Vec<Value>| names.clone().zip(row.clone()).collect::<Value>();
        return Ok(rows.iter().filter_map(Value::as_array).map(named).collect());
    }
    if let Ok(list) = fields.values_mut().filter(|value| value[0].is_object()).exactly_one() {
        return Ok(list.take());
    }
    let is_by_row = fields.values().all(is_record);
    Ok(if is_by_row { fields.into_values().collect() } else { fields.into() })
}

/// Each column is a list of its cells, or an object that gives them by the name of their row.
fn transposed(columns: Map<String, Value>) -> Result<Value> {
    ensure!(
        columns.values().filter_map(Value::as_array).map(Vec::len).all_equal(),
        "line 1: the columns' lists differ in length\n  give each column one value for every row"
    );
    let (mut rows, mut places) = (Vec::<Map<_, _>>::new(), HashMap::new());
    for (name, column) in columns {
        let cells = match column {
            Value::Array(cells) => (0..).map(|row: usize| row.to_string()).zip(cells).collect(),
            Value::Object(cells) => cells,
            _ => Map::new(),
        };
        for (row, cell) in cells {
            let place = *places.entry(row).or_insert(rows.len());
            rows.resize_with(rows.len().max(place + 1), Map::new);
            rows[place].insert(name.clone(), cell);
        }
    }
    Ok(rows.into())
}

/// One value, read as a file's are.
pub fn value(text: &str) -> Option<Value> {
    serde_json::from_str(&respelled(text)).ok()
}

/// Python writes `NaN` for a missing value, which becomes null. A number that would lose digits,
/// such as 3.10 or a long id, becomes a string.
fn respelled(text: &str) -> Cow<'_, str> {
    let (mut changed, mut copied, mut at) = (String::new(), 0, 0);
    let bytes = text.as_bytes();
    while at < bytes.len() {
        let start = at;
        if bytes[at] == b'"' {
            at += 1;
            while bytes.get(at).is_some_and(|&byte| byte != b'"') {
                at += if bytes[at] == b'\\' { 2 } else { 1 };
            }
            at += 1;
            continue;
        }
        let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        at += bytes[at..].iter().take_while(is_in_word).count();
        if at == start {
            at += 1;
        } else if let Some(word) = respelled_word(&text[start..at]) {
            changed.extend([&text[copied..start], &word]);
            copied = at;
        }
    }
    if copied == 0 { text.into() } else { (changed + &text[copied..]).into() }
}

fn respelled_word(word: &str) -> Option<String> {
    if word == "NaN" {
        return Some("null".to_owned());
    }
    let loses_digits = !word.contains(['e', 'E'])
        && word.parse::<Number>().is_ok_and(|read| read.to_string() != word);
    (loses_digits || word.trim_start_matches('-') == "Infinity").then(|| format!("\"{word}\""))
}

fn record(value: Value, place: String) -> Result<Record> {
    match value {
        Value::Object(fields) => Ok(Record { place, fields }),
        _ => bail!(
            "{place}: this is no JSON object\n  give an object with named fields for each question"
        ),
    }
}
