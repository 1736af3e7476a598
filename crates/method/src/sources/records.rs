//! JSON records as sentences, since the entailment model has learnt from prose.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde_json::value::RawValue;

use super::Piece;
use crate::grade::rouge;
use crate::terms::{Term, is_among};
use crate::text::{self, pattern};

/// A value with more words is prose, and is split into its sentences.
const MOST_WORDS: usize = 20;
/// What lies deeper is read as text.
const MOST_LEVELS: usize = 32;
const NAMING_KEYS: [&str; 6] = ["name", "title", "plan", "product", "model", "id"];

/// A key with one of these words says nothing of the fields under it.
const CONTAINERS: &str = "attributes properties info data details fields items";

static WORD_STARTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\p{Ll})(\p{Lu})"));
static HOURS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([0-9]{1,2}):([0-9]{1,2}) ?- ?([0-9]{1,2}):([0-9]{1,2})$"));

/// A field that says yes, no or nothing of what its key names.
pub struct Field {
    pub key: Vec<Term>,
    pub value: Option<bool>,
}

struct Walk<'a> {
    source: usize,
    text: &'a str,
    pieces: Vec<Piece>,
}

/// Where in the records a value stands.
#[derive(Clone, Default)]
struct Path {
    /// The name of the innermost record that has one.
    owner: Option<String>,
    keys: Vec<String>,
    level: usize,
}

/// Gives `None` unless the text is one or more JSON objects or lists.
pub fn pieces(source: usize, text: &str) -> Option<Vec<Piece>> {
    let values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let values: Vec<_> = values.try_collect().ok()?;
    let mut walk = Walk { source, text, pieces: Vec::new() };
    let are_records = values.iter().all(|value| value.get().starts_with(['{', '[']));
    values.iter().filter(|_| are_records).for_each(|value| walk.value(value, &Path::default()));
    (!walk.pieces.is_empty()).then_some(walk.pieces)
}

impl Walk<'_> {
    fn span(&self, value: &RawValue) -> Range<usize> {
        let start = value.get().as_ptr().addr() - self.text.as_ptr().addr();
        start..start + value.get().len()
    }

    fn value(&mut self, value: &RawValue, path: &Path) {
        let inner = Path { level: path.level + 1, ..path.clone() };
        let json = if path.level < MOST_LEVELS { value.get() } else { "" };
        if let Ok(fields) = serde_json::from_str(json) {
            self.object(fields, &inner);
        } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) {
            items.into_iter().for_each(|item| self.value(item, &inner));
        } else {
            self.scalar(value, self.span(value), path);
        }
    }

    /// Fields with one short text share a sentence, as the days of a week with equal hours do.
    fn object(&mut self, fields: BTreeMap<String, &RawValue>, path: &Path) {
        let short = |value: &RawValue| {
            serde_json::from_str::<String>(value.get()).ok().filter(|text| text.len() <= 60)
        };
        let name = NAMING_KEYS.iter().find_map(|&key| short(fields.get(key)?));
        let fields = fields.into_iter().sorted_by_key(|(_, value)| self.span(value).start);
        let fields = fields.collect_vec();
        let is_same = |a: &RawValue, b: &RawValue| short(a).is_some() && a.get() == b.get();
        for run in fields.chunk_by(|a, b| is_same(a.1, b.1)).flat_map(|run| run.chunks(7)) {
            let key =
                run.iter().map(|(key, _)| key.chars().take(80).collect::<String>()).join(", ");
            let keys = [&path.keys[..], &[key]].concat();
            let path = Path { owner: name.clone().or(path.owner.clone()), keys, ..*path };
            let (first, last) = (self.span(run[0].1), self.span(run[run.len() - 1].1));
            match run[0].1.get().starts_with(['{', '[']) {
                true => self.value(run[0].1, &path),
                false => self.scalar(run[0].1, self.start_of_key(first.start)..last.end, &path),
            }
        }
    }

    fn start_of_key(&self, value_start: usize) -> usize {
        self.text[..value_start].rmatch_indices('"').nth(1).map_or(value_start, |(at, _)| at)
    }

    fn scalar(&mut self, value: &RawValue, span: Range<usize>, path: &Path) {
        let keys = path.keys.iter().rev().take(2).map(|key| in_words(key));
        let keys = keys
            .enumerate()
            .filter(|(up, key)| *up == 0 || !key.split(' ').any(|word| is_among(CONTAINERS, word)));
        let keys = keys.map(|(_, key)| key).collect_vec();
        let owner = path.owner.as_deref().unwrap_or("It");
        let (source, thing) = (self.source, keys.join(" "));
        let said = serde_json::from_str::<String>(value.get()).unwrap_or(value.get().to_owned());
        if said.split_whitespace().nth(MOST_WORDS).is_some() || said.len() > 20 * MOST_WORDS {
            return self.prose(self.span(value));
        }
        let flag = match said.to_lowercase().as_str() {
            "true" | "yes" => Some(Some(true)),
            "false" | "no" => Some(Some(false)),
            "null" => Some(None),
            _ => None,
        };
        let text = match flag {
            Some(Some(true)) => format!("{owner} has {thing}."),
            Some(Some(false)) => format!("{owner} has no {thing}."),
            Some(None) => format!("Nothing is known about {thing}."),
            None if keys.is_empty() => format!("{said}."),
            None if path.owner.is_none() || said == owner => {
                format!("The {thing} is {}.", value_in_words(&said))
            }
            None => format!("{owner}'s {thing} is {}.", value_in_words(&said)),
        };
        let key = keys.first().map_or("", String::as_str);
        let key = rouge::split(key).into_iter().filter(|word| !is_among("is has for", word));
        let key = key.map(rouge::stem).collect();
        let field = flag.map(|value| Field { key, value });
        self.pieces.push(Piece { source, span, text, field });
    }

    /// The text is split as it stands in the source, with each escaped line end as two spaces.
    fn prose(&mut self, span: Range<usize>) {
        let raw = self.text[span.start + 1..span.end - 1].replace("\\n", "  ");
        for line in text::lines_of(&raw, &(0..raw.len())) {
            let unescaped = serde_json::from_str(&format!("\"{}\"", line.plain));
            let span = span.start + 1 + line.span.start..span.start + 1 + line.span.end;
            let text = unescaped.unwrap_or(line.plain);
            self.pieces.push(Piece { source: self.source, span, text, field: None });
        }
    }
}

/// "OutdoorSeating" becomes "outdoor seating". "WiFi" is too short to be two words.
fn in_words(key: &str) -> String {
    let joint = if key.len() <= 4 { "$1-$2" } else { "$1 $2" };
    WORD_STARTS.replace_all(key, joint).replace('_', " ").to_lowercase()
}

/// People say "5 PM" where a record has "17:0".
fn value_in_words(value: &str) -> String {
    let Some(found) = HOURS.captures(value) else { return value.to_owned() };
    let [a, b, c, d] = found.extract().1.map(|digits| digits.parse::<u8>().unwrap_or_default());
    let clock = |hour: u8, minute: u8| {
        let half = if hour % 24 < 12 { "AM" } else { "PM" };
        format!("{}:{minute:02} {half}", (hour + 11) % 12 + 1)
    };
    format!("{} to {} ({a}:{b:02}-{c}:{d:02})", clock(a, b), clock(c, d))
}
