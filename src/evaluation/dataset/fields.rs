//! Finding the question, the passage and the references among a user's own fields.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use serde_json::{Map, Value};

use super::Raw;

// The names that are tried, in order, where no flag gives one.
const QUESTION: &[&str] = &["question", "query", "prompt"];
const CONTEXT: &[&str] = &["context", "passage", "story", "paragraph"];
const ID: &[&str] = &["id", "question id", "qid"];
const REFERENCES: &[&[&str]] = &[
    &["references", "reference"],
    &["ground truth", "gold", "expected answer"],
    &["answers", "answer"],
    &["best answer"],
    &["correct answers", "correct answer"],
];

/// A row of a table, or an object in a JSON file.
pub struct Record {
    /// Such as "row 14".
    pub place: String,
    pub fields: Map<String, Value>,
}

/// The names that the user has given.
#[derive(Default)]
pub struct Columns {
    pub question: Option<String>,
    pub context: Option<String>,
    pub id: Option<String>,
    pub references: Vec<String>,
    /// Splits one cell into several references.
    pub separator: Option<String>,
    /// Asks each turn of a CoQA story with the turns before it.
    pub earlier_turns: bool,
}

/// The fields that were found, each as its [`key`].
pub struct Layout<'a> {
    question: Option<String>,
    context: Option<String>,
    id: Option<String>,
    references: Vec<String>,
    separator: Option<&'a str>,
}

/// Letter case, spaces and punctuation in a name do not count.
pub fn key(name: &str) -> String {
    name.to_lowercase().chars().filter(|letter| letter.is_alphanumeric()).collect()
}

impl Record {
    pub fn get(&self, wanted: &str) -> Result<&Value> {
        let mut found = self.fields.iter().filter(|(name, _)| key(name) == wanted);
        let first = found.next();
        ensure!(found.next().is_none(), "two fields are named {wanted:?}\n  rename one");
        Ok(first.map_or(&Value::Null, |(_, value)| value))
    }

    pub fn text(&self, wanted: &str) -> Result<Option<String>> {
        match self.get(wanted)? {
            Value::Array(_) | Value::Object(_) => {
                bail!("{wanted:?} must be text, not a list or an object")
            }
            value => Ok(scalar(value)),
        }
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        // pandas writes 1945 as 1945.0 once a column has a gap.
        Value::Number(number) => Some(number.to_string().trim_end_matches(".0").to_owned()),
        Value::Bool(flag) => Some(flag.to_string()),
        _ => None,
    }
}

impl Columns {
    pub(super) fn question_names(&self) -> Vec<&str> {
        self.question.as_deref().map_or(QUESTION.to_vec(), |name| vec![name])
    }

    pub(super) fn find_in(&self, records: &[&Record]) -> Result<Layout<'_>> {
        let names = records.iter().flat_map(|record| record.fields.keys()).unique().collect_vec();
        let keys = names.iter().map(|name| key(name)).unique().collect_vec();
        let first_of =
            |usual: &[&str]| usual.iter().map(|name| key(name)).find(|name| keys.contains(name));
        let named = |name: &String| {
            let there_are = names.iter().take(30).join(", ");
            ensure!(
                keys.contains(&key(name)) || records.is_empty(),
                "there is no column {name:?}\n  choose from {there_are}"
            );
            Ok(key(name))
        };
        let find = |given: &Option<String>, usual| {
            given.as_ref().map(named).transpose().map(|k| k.or(first_of(usual)))
        };
        // "answer", "answer 2" and "answer_3" are all references.
        let numbered = |group: &&[&str]| {
            let is_in_group = |name: &&String| {
                group.iter().any(|usual| key(usual) == name.trim_end_matches(char::is_numeric))
            };
            Some(keys.iter().filter(is_in_group).cloned().collect_vec())
                .filter(|found| !found.is_empty())
        };
        let question = find(&self.question, QUESTION)?;
        ensure!(
            question.is_some() || records.is_empty(),
            "no field is named \"question\"\n  name one of {} with --question-column",
            names.iter().take(30).join(", ")
        );
        Ok(Layout {
            question,
            context: find(&self.context, CONTEXT)?,
            id: find(&self.id, ID)?,
            references: match self.references.is_empty() {
                true => REFERENCES.iter().find_map(numbered).unwrap_or_default(),
                false => self.references.iter().map(named).try_collect()?,
            },
            separator: self.separator.as_deref().filter(|text| !text.is_empty()),
        })
    }
}

impl Layout<'_> {
    /// Names the columns as `record` spells them.
    pub fn describe(&self, record: &Record) -> String {
        let spelled = |wanted: &String| {
            let name = record.fields.keys().find(|name| key(name) == *wanted);
            format!("{:?}", name.unwrap_or(wanted).trim())
        };
        let references = match &self.references[..] {
            [] => "no references (--answer-column names them)".to_owned(),
            names => format!("references from {}", names.iter().map(spelled).join(", ")),
        };
        let passages = self.context.iter().map(|name| format!("passages from {}", spelled(name)));
        passages.chain([references]).join(", ")
    }

    pub(super) fn read(&self, record: &Record) -> Result<Raw> {
        let text = |name: &Option<String>| name.as_ref().map_or(Ok(None), |name| record.text(name));
        let mut raw = Raw {
            id: text(&self.id)?,
            question: text(&self.question)?.unwrap_or_default(),
            passages: match &self.context {
                Some(name) => references(record.get(name)?)?,
                None => Vec::new(),
            },
            history: match record.get("history")? {
                Value::Null => Vec::new(),
                turns => serde_json::from_value(turns.clone())?,
            },
            is_unanswerable: record.text("isimpossible")?.is_some_and(|flag| key(&flag) == "true"),
            references: Vec::new(),
        };
        for name in &self.references {
            let value = record.get(name)?;
            // How the Hugging Face copy of SQuAD 2.0 marks them.
            raw.is_unanswerable |= value["text"].as_array().is_some_and(Vec::is_empty);
            raw.references.extend(self.references_in(value)?);
        }
        Ok(raw)
    }

    fn references_in(&self, value: &Value) -> Result<Vec<String>> {
        let Value::String(cell) = value else {
            return references(value);
        };
        let cell = cell.trim();
        if let Ok(nested @ (Value::Array(_) | Value::Object(_))) = serde_json::from_str(cell) {
            return references(&nested);
        }
        ensure!(
            !(cell.starts_with("['") && cell.ends_with("']") || cell.starts_with("{'text'")),
            "the references are written as Python writes them\n  write a JSON list, such as [\"a\", \"b\"]"
        );
        Ok(match self.separator {
            Some(separator) => cell.split(separator).map(str::to_owned).collect(),
            None => vec![cell.to_owned()],
        })
    }
}

/// A string, a number, a list of references, or an object with `text`, or `value` and `aliases`.
pub fn references(value: &Value) -> Result<Vec<String>> {
    let parts = match value {
        Value::Array(parts) => parts.iter().collect_vec(),
        Value::Object(fields) => {
            let field = |wanted| {
                fields.iter().find(|(name, _)| key(name) == wanted).map(|(_, value)| value)
            };
            let parts = ["text", "value", "aliases"].into_iter().filter_map(field).collect_vec();
            ensure!(
                !parts.is_empty(),
                "a reference is an object with no \"text\"\n  give a string or a list of strings"
            );
            parts
        }
        other => return Ok(scalar(other).into_iter().collect()),
    };
    parts.into_iter().map(references).flatten_ok().collect()
}
