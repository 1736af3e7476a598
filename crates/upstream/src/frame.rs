//! JSON that passes through as it was written.

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// A whole body, or one event of a stream.
#[derive(Debug, Clone)]
pub struct Frame {
    pub event: Option<String>,
    pub data: String,
    /// This is null where the data is no JSON.
    pub json: Value,
}

impl Frame {
    const DONE: &str = "[DONE]";

    pub fn read(event: Option<String>, data: String) -> Self {
        Self { event, json: serde_json::from_str(&data).unwrap_or_default(), data }
    }

    /// An event of `/v1/responses` is named after its type.
    pub fn of(json: Value) -> Self {
        Self { event: json["type"].as_str().map(str::to_owned), data: json.to_string(), json }
    }

    pub fn done() -> Self {
        Self::read(None, Self::DONE.to_owned())
    }

    pub fn is_done(&self) -> bool {
        self.data.trim() == Self::DONE
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Value)) {
        let before = self.json.clone();
        change(&mut self.json);
        self.data = edited(&self.data, &before, &self.json);
    }
}

/// Writes `after`, with each member that `before` had too as it stands in `text`, which is that
/// one's. Parsing alone would round a long number.
pub fn edited(text: &str, before: &Value, after: &Value) -> String {
    let Some(members) = after.as_object().filter(|_| before != after) else {
        return text.to_owned();
    };
    let written: IndexMap<String, &RawValue> = serde_json::from_str(text).unwrap_or_default();
    let member = |(key, value): (&String, &Value)| {
        let kept = written.get(key).filter(|_| before[key] == *value).map(|&raw| raw.to_owned());
        (key.clone(), kept.or_else(|| to_raw_value(value).ok()))
    };
    serde_json::to_string(&members.iter().map(member).collect::<IndexMap<_, _>>())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_changed_keeps_its_order_and_its_digits() {
        let text = r#"{"z": 123456789012345678901234567890, "cleanse": {}, "a": [1.10, "\u00e9"]}"#;
        let mut frame = Frame::read(None, text.to_owned());
        frame.edit(|_| {});
        assert_eq!(frame.data, text);
        frame.edit(|json| json["cleanse"] = 7.into());
        assert_eq!(
            frame.data,
            r#"{"z":123456789012345678901234567890,"cleanse":7,"a":[1.10, "\u00e9"]}"#
        );
    }
}
