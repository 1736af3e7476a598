//! A row of any file, whose fields are found by name.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

/// A row of a table, or an object in a JSON file.
pub struct Record {
    /// Where it stands in the file, such as "row 14".
    pub place: String,
    pub fields: Map<String, Value>,
}

/// Letter case, spaces and punctuation in a name do not count.
pub fn key(name: &str) -> String {
    name.to_lowercase().chars().filter(|letter| letter.is_alphanumeric()).collect()
}

impl Record {
    /// The field whose [`key`] is `wanted`, or null. It looks through every field.
    pub fn get(&self, wanted: &str) -> Result<&Value> {
        let mut found = self.fields.iter().filter(|(name, _)| key(name) == wanted);
        let first = found.next();
        ensure!(found.next().is_none(), "two fields are named {wanted:?}\n  rename one");
        Ok(first.map_or(&Value::Null, |(_, value)| value))
    }

    pub fn text(&self, wanted: &str) -> Result<Option<String>> {
        text_in(wanted, self.get(wanted)?)
    }
}

/// The text of the field `name`, which may hold only a single value.
pub fn text_in(name: &str, value: &Value) -> Result<Option<String>> {
    if value.is_array() || value.is_object() {
        bail!("{name:?} must be text, not a list or an object\n  give it a single value");
    }
    Ok(scalar(value))
}

/// A string, a number or a boolean as text.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        // pandas writes 1945 as 1945.0 once a column has a gap.
        Value::Number(number) => Some(number.to_string().trim_end_matches(".0").to_owned()),
        Value::Bool(flag) => Some(flag.to_string()),
        _ => None,
    }
}

/// The member of an object whose [`key`] is `wanted`.
pub fn member<'a>(object: &'a Value, wanted: &str) -> Option<&'a Value> {
    object.as_object()?.iter().find(|(name, _)| key(name) == wanted).map(|(_, value)| value)
}

pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => ["", "[]"].contains(&text.trim()),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}
