//! Rows of tables and records of JSON, each as one segment with its columns' names.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Form, MOST_CHARACTERS, Segment, lines_of, pattern, size, trimmed};

/// A value with more words is prose, and is split into its sentences.
const MOST_WORDS: usize = 20;
/// A record with more fields is cut into several rows.
const MOST_FIELDS: usize = 8;
/// What lies deeper is read as text.
const MOST_LEVELS: usize = 32;
const NAMING_KEYS: [&str; 6] = ["name", "title", "plan", "product", "model", "id"];

static WORD_STARTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\p{Ll}{2})(\p{Lu})"));

type Field<'a> = (String, &'a RawValue);

/// "Plan: Team; Price: $14." Neighbours with one value share it, as days with equal hours do.
pub fn row(columns: &[String], cells: &[String]) -> String {
    let columns =
        columns.iter().map(|column| in_words(column)).chain(std::iter::repeat(String::new()));
    let filled = columns.zip(cells.iter().map(|cell| cell_in_words(cell)));
    let filled = filled.filter(|(_, cell)| !cell.is_empty()).collect_vec();
    let mut parts = filled.chunk_by(|a, b| a.1 == b.1 && a.1.len() > 7).map(|run| {
        let names = run.iter().map(|(column, _)| column).join(", ");
        if names.is_empty() { run[0].1.to_owned() } else { format!("{names}: {}", run[0].1) }
    });
    parts.join("; ").trim_end_matches('.').to_owned() + "."
}

/// The models' vocabularies lack the ticks and crosses.
fn cell_in_words(cell: &str) -> &str {
    match cell.trim().trim_end_matches('\u{FE0F}') {
        "true" | "✅" | "✓" | "✔" | "☑" => "yes",
        "false" | "❌" | "✗" | "✘" | "✖" | "×" => "no",
        "null" => "unknown",
        other => other,
    }
}

/// "OutdoorSeating" becomes "Outdoor Seating".
fn in_words(key: &str) -> String {
    WORD_STARTS.replace_all(key, "$1 $2").replace('_', " ")
}

/// If the block ends in delimited lines under a header, as in CSV, gives what stands before
/// them, and those lines.
pub fn delimited(text: &str, block: &Range<usize>) -> Option<(Range<usize>, Vec<Segment>)> {
    b"\t|;,".iter().find_map(|&delimiter| delimited_by(delimiter, text, block))
}

fn delimited_by(
    delimiter: u8,
    text: &str,
    block: &Range<usize>,
) -> Option<(Range<usize>, Vec<Segment>)> {
    let first = block.start + text[block.clone()].find(char::from(delimiter))?;
    let start = text[block.start..first].rfind('\n').map_or(block.start, |at| block.start + at + 1);
    let table = text.get(start..block.end).filter(|table| table.contains('\n'))?.as_bytes();
    let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(table);
    let header = reader.headers().ok()?;
    let columns = header.iter().map(|name| name.trim().to_owned()).collect_vec();
    // Prose has a space after its commas, and a line of data has numbers other than years.
    let is_name = |name: &str| {
        let is_year = name.len() == 4 && name.parse::<u16>().is_ok();
        size(name) <= 5 && (is_year || name.starts_with(char::is_alphabetic))
    };
    let is_table = match delimiter {
        b'|' => first == start,
        // Two columns may as well be keys and their values, and read well as they are.
        _ => header.len() > 2 && header.iter().skip_while(|name| name.is_empty()).all(is_name),
    };
    if !is_table {
        return None;
    }
    let mut end = start + reader.position().byte() as usize;
    let mut rows = Vec::from_iter(Segment::of(
        trimmed(text, start..end),
        &columns.iter().filter(|name| !name.is_empty()).join(", "),
        Form::Header,
    ));
    let mut cells = csv::StringRecord::new();
    while reader.read_record(&mut cells).ok()? {
        let span = std::mem::replace(&mut end, start + reader.position().byte() as usize)..end;
        if span.len() > MOST_CHARACTERS {
            rows.extend(lines_of(text, &span));
        } else {
            let row = row(&columns, &cells.iter().map(String::from).collect_vec());
            rows.extend(Segment::of(trimmed(text, span), &row, Form::Row));
        }
    }
    (rows.len() > 1).then_some((block.start..start, rows))
}

/// Gives `None` unless that span of the text is one or more JSON objects or lists.
pub fn of_json(text: &str, span: Range<usize>) -> Option<Vec<Segment>> {
    let values = serde_json::Deserializer::from_str(&text[span]).into_iter::<&RawValue>();
    let values: Vec<_> = values.try_collect().ok()?;
    let mut walk = Walk { text, segments: Vec::new() };
    if values.iter().all(|value| value.get().starts_with(['{', '['])) {
        values.iter().for_each(|value| walk.value(value, &[], 0));
    }
    (!walk.segments.is_empty()).then_some(walk.segments)
}

struct Walk<'a> {
    text: &'a str,
    segments: Vec<Segment>,
}

impl Walk<'_> {
    fn span(&self, value: &RawValue) -> Range<usize> {
        let start = value.get().as_ptr().addr() - self.text.as_ptr().addr();
        start..start + value.get().len()
    }

    /// `path` holds the keys and the records' names above the value.
    fn value(&mut self, value: &RawValue, path: &[String], level: usize) {
        let json = if level < MOST_LEVELS { value.get() } else { "" };
        if let Some(cell) = cell(value) {
            self.add(self.span(value), path, &row(&[], &[cell]));
        } else if let Ok(fields) = serde_json::Deserializer::from_str(json).deserialize_map(InOrder)
        {
            self.object(&fields, path, level);
        } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) {
            items.into_iter().for_each(|item| self.value(item, path, level + 1));
        } else {
            self.prose(self.span(value));
        }
    }

    fn object(&mut self, fields: &[Field<'_>], path: &[String], level: usize) {
        let is_name = |(key, _): &&Field<'_>| NAMING_KEYS.contains(&key.as_str());
        let name = fields.iter().filter(is_name).find_map(|(_, value)| cell(value));
        let named = path.iter().cloned().chain(name).collect_vec();
        let runs = fields.chunk_by(|a, b| cell(a.1).is_some() && cell(b.1).is_some());
        for run in runs.flat_map(|run| run.chunks(MOST_FIELDS)) {
            let Some(cells) = run.iter().map(|field| cell(field.1)).collect::<Option<Vec<_>>>()
            else {
                self.value(run[0].1, &[&named[..], &[in_words(&run[0].0)]].concat(), level + 1);
                continue;
            };
            let (first, last) = (self.span(run[0].1), self.span(run[run.len() - 1].1));
            let key = self.text[..first.start].rmatch_indices('"').nth(1);
            let above = if run.iter().any(|field| is_name(&field)) { path } else { &named };
            let keys = run.iter().map(|(key, _)| key.clone()).collect_vec();
            self.add(key.map_or(first.start, |(at, _)| at)..last.end, above, &row(&keys, &cells));
        }
    }

    fn add(&mut self, span: Range<usize>, path: &[String], row: &str) {
        let nearest = path[path.len().saturating_sub(3)..].iter();
        let above = nearest.map(|name| name.chars().take(80).collect::<String>() + ": ").join("");
        self.segments.extend(Segment::of(span, &(above + row), Form::Row));
    }

    /// The text is split as it stands in the source, with each escaped line end as two spaces.
    fn prose(&mut self, span: Range<usize>) {
        let raw = self.text[span.start + 1..span.end - 1].replace("\\n", "  ");
        for line in lines_of(&raw, &(0..raw.len())) {
            let plain = serde_json::from_str(&format!("\"{}\"", line.plain)).unwrap_or(line.plain);
            let own = span.start + 1 + line.span.start..span.start + 1 + line.span.end;
            self.segments.push(Segment { span: own, plain, block: span.start, ..line });
        }
    }
}

/// A value that fits a table's cell: a number, a flag, a short text, or a short list of those.
fn cell(value: &RawValue) -> Option<String> {
    let json = Some(value.get()).filter(|json| json.len() <= 10 * MOST_WORDS)?;
    let scalar = |json: &str| match json {
        "{}" | "[]" => Some("none".to_owned()),
        _ if json.starts_with(['{', '[']) => None,
        _ => Some(serde_json::from_str(json).unwrap_or_else(|_| json.to_owned())),
    };
    let list = || {
        let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
        Some(items.iter().map(|item| scalar(item.get())).collect::<Option<Vec<_>>>()?.join(", "))
    };
    scalar(json).or_else(list).filter(|text| size(text) <= MOST_WORDS)
}

/// A map would hide the first of two fields with one key.
struct InOrder;

impl<'a> Visitor<'a> for InOrder {
    type Value = Vec<Field<'a>>;

    fn expecting(&self, to: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        to.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| fields.next_entry().transpose()).collect()
    }
}
