//! A row of any file, whose fields are found by name.

use anyhow::{Result, bail};
use itertools::Itertools;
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
    /// Looks through every field for the one whose [`key`] is `wanted`, and else gives null.
    pub fn get(&self, wanted: &str) -> Result<&Value> {
        let found = self.fields.iter().filter(|(name, _)| key(name) == wanted);
        only(found.map(|(_, value)| value), wanted)
    }

    pub fn text(&self, wanted: &str) -> Result<Option<String>> {
        text_in(wanted, self.get(wanted)?)
    }
}

/// The one field that was found under `name`, or null.
pub fn only<'a>(found: impl Iterator<Item = &'a Value>, name: &str) -> Result<&'a Value> {
    let Ok(field) = found.at_most_one() else {
        bail!("two fields are named {name:?}\n  rename one")
    };
    Ok(field.unwrap_or(&Value::Null))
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
