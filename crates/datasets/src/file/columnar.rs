//! What the readers of typed files share: a count of what they unpack, and the spelling of values.

use anyhow::Result;
use serde_json::{Map, Value};

use super::check_size;
use crate::fields::Record;

/// A file can store one long text once and use it in every row, so its own size bounds nothing.
#[derive(Default)]
pub struct UnpackedSize(u64);

impl UnpackedSize {
    /// A value that is no text counts as this many bytes, about what it would take in JSON.
    const OF_ANY_VALUE: u64 = 16;

    /// Counts a value. The members of a list or an object have been counted when they were made.
    pub fn count(&mut self, value: Value) -> Result<Value> {
        let length = match &value {
            Value::String(text) => text.len(),
            Value::Object(members) => members.keys().map(String::len).sum(),
            _ => 0,
        };
        self.0 += Self::OF_ANY_VALUE + length as u64;
        check_size(self.0).map(|()| value)
    }

    /// Counts a row, and adds it to `records`.
    pub fn add_row(&mut self, fields: Map<String, Value>, records: &mut Vec<Record>) -> Result<()> {
        if let Value::Object(fields) = self.count(fields.into())? {
            records.push(Record { place: format!("row {}", records.len() + 1), fields });
        }
        Ok(())
    }
}

/// The stand-in for a value that is no text, such as an image. It is an error only if it is used.
pub fn unreadable() -> Value {
    Map::new().into()
}

pub fn bytes(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).map_or_else(|_| unreadable(), Value::from)
}

/// A 32-bit float gets the digits that it prints with: 0.1, and not 0.10000000149.
pub fn short_float(number: f32) -> Value {
    number.to_string().parse::<f64>().ok().into()
}

/// A moment such as `1989-11-09 00:00:00.000`, without the parts that are zero.
pub fn moment(written: &str) -> Value {
    let mut written = written.trim_end_matches(" +00:00");
    if written.contains('.') {
        written = written.trim_end_matches('0').trim_end_matches('.');
    }
    written.trim_end_matches(" 00:00:00").into()
}
