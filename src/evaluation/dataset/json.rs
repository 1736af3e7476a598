//! The objects in JSON or JSON Lines.

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;
use serde_json::{Deserializer, Map, Value};

use super::fields::{Record, key};

/// The file is a list of objects, an object around such a list, or one object after another.
pub fn records(text: &str, key_names: &[&str]) -> Result<Vec<Record>> {
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    let (mut records, mut line, mut counted) = (Vec::new(), 1, 0);
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let value = match values.next() {
            None => return Ok(records),
            Some(value) => {
                value.map_err(|error| anyhow!("from line {line}: this is not JSON ({error})"))?
            }
        };
        let is_whole_file = records.is_empty() && text[values.byte_offset()..].trim().is_empty();
        let list = match value {
            Value::Object(fields) if is_whole_file => unwrap_list(fields, key_names),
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

/// The one list of objects in an object that is no record itself, such as `{"data": […]}`.
fn unwrap_list(mut fields: Map<String, Value>, key_names: &[&str]) -> Value {
    let is_record =
        fields.keys().any(|name| key_names.iter().any(|wanted| key(wanted) == key(name)));
    let lists = fields.values_mut().filter(|value| value[0].is_object());
    match lists.exactly_one() {
        Ok(list) if !is_record => return list.take(),
        other => drop(other),
    }
    Value::Object(fields)
}

fn record(value: Value, place: String) -> Result<Record> {
    match value {
        Value::Object(fields) => Ok(Record { place, fields }),
        _ => bail!(
            "{place}: this is no JSON object\n  give an object with named fields for each question"
        ),
    }
}
