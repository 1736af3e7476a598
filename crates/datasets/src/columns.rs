//! Which of a file's columns hold the question, the passages, the choices and the references.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::Value;

use super::Options;
use super::cell::unfolded;
use super::fields::{Record, is_blank, key, only};
use super::history;
use super::names::{CHOICES, HISTORY, ID, PASSAGES, QUESTION, REFERENCES, RIGHT_CHOICE};

/// A message names at most this many columns.
const MAX_NAMED: usize = 30;

/// A column, under every spelling that the records give its name.
#[derive(Clone)]
pub struct Column<'a> {
    pub key: String,
    spellings: Vec<&'a str>,
}

impl<'a> Column<'a> {
    pub fn name(&self) -> &'a str {
        self.spellings[0].trim()
    }

    pub fn of<'r>(&self, record: &'r Record) -> Result<&'r Value> {
        only(self.spellings.iter().filter_map(|name| record.fields.get(*name)), &self.key)
    }

    /// The cells that are not blank.
    pub fn cells<'r>(&self, records: &[&'r Record]) -> impl Iterator<Item = &'r Value> {
        records.iter().filter_map(|record| self.of(record).ok()).filter(|cell| !is_blank(cell))
    }
}

pub struct Columns<'a> {
    pub question: Column<'a>,
    pub id: Option<Column<'a>>,
    pub passages: Vec<Column<'a>>,
    pub history: Option<Column<'a>>,
    /// One column holds a list of choices, or several hold one each.
    pub choices: Vec<Column<'a>>,
    pub references: Vec<Column<'a>>,
    /// SQuAD 2.0 marks its unanswerable questions with this.
    pub is_impossible: Option<Column<'a>>,
    pub unused: Vec<Column<'a>>,
}

/// The columns that have no part yet, in the file's order.
struct Unclaimed<'a> {
    all: Vec<Column<'a>>,
    places: HashMap<String, usize>,
    claimed: HashSet<String>,
}

impl<'a> Columns<'a> {
    /// Unless `seeks_choices`, only a flag makes a column one of choices.
    pub fn find(records: &[&'a Record], options: &Options, seeks_choices: bool) -> Result<Self> {
        let mut free = Unclaimed::among(records);
        // The flags come first, so that no usual name takes a column that one of them gives.
        let ignored = free.named(&options.ignored)?;
        let question = free.named(options.question.as_slice())?;
        let id = free.named(options.id.as_slice())?;
        let (passages, choices) = (free.named(&options.passages)?, free.named(&options.choices)?);
        let references = free.named(&options.references)?;

        let is_filled = |column: &Column<'_>| column.cells(records).next().is_some();
        let holds_lists = |column: &Column<'_>| {
            let is_nested = |cell: &Value| cell.is_array() || cell.is_object();
            column.cells(records).any(|cell| unfolded(cell).is_ok_and(|cell| is_nested(&cell)))
        };
        let question = question.into_iter().next().or_else(|| free.first(QUESTION, |_| true));
        let question = question.with_context(|| {
            let names = listed(&free.all, str::to_owned);
            format!("no field is named \"question\"\n  name one of {names} with --question-column")
        })?;
        let passages = or_else(passages, || {
            PASSAGES.iter().find_map(|name| free.numbered(&[name], is_filled))
        });
        let choices = or_else(choices, || {
            seeks_choices.then_some(())?;
            free.first(CHOICES, holds_lists).map(|column| vec![column]).or_else(|| free.lettered())
        });
        let references = or_else(references, || {
            let usual = REFERENCES.iter().find_map(|names| free.numbered(names, |_| true));
            usual.or_else(|| Some(vec![free.first(RIGHT_CHOICE, |_| !choices.is_empty())?]))
        });
        let id = id.into_iter().next().or_else(|| free.first(ID, |_| true));
        let history = free.first(HISTORY, |column| column.cells(records).any(history::is_in));
        let is_impossible = free.first(&["is impossible"], |_| true);
        let unused = free.rest().filter(|&column| is_filled(column) && !column.key.is_empty());
        let unused = unused.cloned().chain(ignored).collect();
        Ok(Self { question, id, passages, history, choices, references, is_impossible, unused })
    }

    /// Says which columns were read, and on a second line which were not.
    pub fn describe(&self, answer_form: Option<&str>) -> String {
        let quoted = |columns: &[Column<'_>]| listed(columns, |name| format!("{name:?}"));
        let part = |what: &str, columns: &[Column<'_>]| {
            (!columns.is_empty()).then(|| format!("{what} from {}", quoted(columns)))
        };
        let references = match (part("references", &self.references), answer_form) {
            (Some(references), Some(form)) => format!("{references} as {form}"),
            (Some(references), None) => references,
            (None, _) => "no references (--answer-column names them)".to_owned(),
        };
        let used = [
            part("questions", std::slice::from_ref(&self.question)),
            part("ids", self.id.as_slice()),
            part("passages", &self.passages),
            part("history", self.history.as_slice()),
            part("choices", &self.choices),
            Some(references),
        ];
        let hint =
            if self.passages.is_empty() { " (--context-column names a passage)" } else { "" };
        let unused =
            (!self.unused.is_empty()).then(|| format!("not used: {}{hint}", quoted(&self.unused)));
        [used.iter().flatten().join(", ")].into_iter().chain(unused).join("\n  ")
    }
}

impl<'a> Unclaimed<'a> {
    fn among(records: &[&'a Record]) -> Self {
        let (mut all, mut places) = (Vec::<Column<'a>>::new(), HashMap::new());
        for name in records.iter().flat_map(|record| record.fields.keys()).unique() {
            let place = *places.entry(key(name)).or_insert(all.len());
            match all.get_mut(place) {
                Some(column) => column.spellings.push(name),
                None => all.push(Column { key: key(name), spellings: vec![name] }),
            }
        }
        Self { all, places, claimed: HashSet::new() }
    }

    fn rest(&self) -> impl Iterator<Item = &Column<'a>> {
        self.all.iter().filter(|column| !self.claimed.contains(&column.key))
    }

    fn get(&self, name: &str) -> Option<&Column<'a>> {
        self.places.get(&key(name)).map(|&place| &self.all[place])
    }

    fn free(&self, name: &str) -> Option<Column<'a>> {
        self.get(name).filter(|column| !self.claimed.contains(&column.key)).cloned()
    }

    fn claim(&mut self, columns: Vec<Column<'a>>) -> Vec<Column<'a>> {
        self.claimed.extend(columns.iter().map(|column| column.key.clone()));
        columns
    }

    fn named(&mut self, names: &[String]) -> Result<Vec<Column<'a>>> {
        let find = |name: &String| {
            self.get(name).cloned().with_context(|| {
                let names = listed(&self.all, str::to_owned);
                format!("there is no column {name:?}\n  choose from {names}")
            })
        };
        let columns = names.iter().map(find).try_collect()?;
        Ok(self.claim(columns))
    }

    fn first(&mut self, names: &[&str], fits: impl Fn(&Column<'a>) -> bool) -> Option<Column<'a>> {
        let column = names.iter().filter_map(|name| self.free(name)).find(fits)?;
        self.claim(vec![column]).pop()
    }

    /// The columns with one of these names and any number, such as "answer" and "answer 2".
    fn numbered(
        &mut self,
        names: &[&str],
        fits: impl Fn(&Column<'a>) -> bool,
    ) -> Option<Vec<Column<'a>>> {
        let keys = names.iter().map(|name| key(name)).collect_vec();
        let is_named = |column: &&Column<'a>| {
            keys.iter().any(|key| key == column.key.trim_end_matches(char::is_numeric))
        };
        let columns = self.rest().filter(is_named).cloned().collect_vec();
        columns.iter().any(fits).then(|| self.claim(columns))
    }

    /// A column for each choice: "A", "B" and so on, or "option A", or "choice 1".
    fn lettered(&mut self) -> Option<Vec<Column<'a>>> {
        let (letters, prefixes) = ('a'..='z', ["option", "choice"]);
        let series =
            prefixes.into_iter().cartesian_product([letters.clone(), '0'..='9', '1'..='9']);
        let columns = series.chain([("", letters)]).find_map(|(prefix, labels)| {
            let columns =
                labels.map_while(|label| self.free(&format!("{prefix}{label}"))).collect_vec();
            // Two columns named only A and B could be anything.
            (columns.len() >= if prefix.is_empty() { 3 } else { 2 }).then_some(columns)
        })?;
        Some(self.claim(columns))
    }
}

fn or_else<T>(given: Vec<T>, usual: impl FnOnce() -> Option<Vec<T>>) -> Vec<T> {
    if given.is_empty() { usual().unwrap_or_default() } else { given }
}

fn listed(columns: &[Column<'_>], spell: impl Fn(&str) -> String) -> String {
    let names = columns.iter().take(MAX_NAMED).map(|column| spell(column.name())).join(", ");
    match columns.len().saturating_sub(MAX_NAMED) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}
