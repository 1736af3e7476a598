//! Reading a run log a row at a time.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use cleanse_base::text_file::Line;
use cleanse_datasets::python_json;
use cleanse_method::score::{Score, checked_value};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{FORMAT, KIND, RunHeader, RunRow};
use crate::log::side::open_lines;

pub struct Reader {
    pub header: RunHeader,
    /// Whether the last line, once reached, was one whose writing had been interrupted.
    pub was_cut: bool,
    /// The fields of the rows so far that hold a number and are unknown. They may be meant as scores.
    pub unread_numbers: Vec<String>,
    met_numbers: HashSet<String>,
    path: PathBuf,
    lines: Box<dyn Iterator<Item = io::Result<Line>>>,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let (header, lines) =
            open_lines(path, KIND, FORMAT, "run log\n  `cleanse eval` writes them")?;
        let header = serde_json::from_value(header)
            .with_context(|| format!("{} has a damaged header", path.display()))?;
        Ok(Self {
            header,
            was_cut: false,
            unread_numbers: Vec::new(),
            met_numbers: HashSet::new(),
            path: path.to_owned(),
            lines: Box::new(lines),
        })
    }

    pub fn next_row(&mut self) -> Result<Option<RunRow>> {
        let name = self.path.display().to_string();
        let Some(line) =
            self.lines.next().transpose().with_context(|| format!("cannot read {name}"))?
        else {
            return Ok(None);
        };
        match line.text.and_then(|text| self.parse(&text)) {
            Ok((row, added)) => {
                let place = || format!("{name}, line {}", line.number);
                Ok(Some(RunRow { added: numbers(added).with_context(place)?, ..row }))
            }
            Err(_) if !line.is_ended => {
                self.was_cut = true;
                Ok(None)
            }
            Err(error) => Err(anyhow!(
                "{name}, line {}: this is no row of a run log ({error:#})\n  delete the line, and \
                 the command that wrote the log asks its question again",
                line.number
            )),
        }
    }

    fn parse(&mut self, line: &str) -> Result<(RunRow, Map<String, Value>)> {
        let mut fields: Map<String, Value> = match serde_json::from_str(line) {
            Ok(fields) => fields,
            // A script that adds a score writes NaN where it has none.
            Err(error) => Map::deserialize(python_json(line).ok_or(error)?)?,
        };
        ensure!(
            fields.get("kind").is_none_or(|kind| kind != KIND),
            "a second header; give each log as its own file"
        );
        let mut added = Map::new();
        if let Some(Value::Object(scores)) = fields.get_mut("scores") {
            let all = std::mem::take(scores).into_iter();
            (*scores, added) = all.partition(|(name, _)| Score::named(name).is_some());
        }
        let numbers = fields.iter().filter(|(_, value)| value.is_number()).map(|(name, _)| name);
        let unmet =
            numbers.filter(|&name| self.met_numbers.insert(name.clone())).cloned().collect_vec();

        let row = RunRow::deserialize(Value::Object(fields))?;
        let answers = 1 + row.assessment.samples().len();
        ensure!(row.assessment.id.is_some(), "it has no id");
        ensure!(
            row.evidence.as_ref().is_none_or(
                |evidence| evidence.by_sentence.is_some() || evidence.gram.nrows() == answers
            ),
            "its Gram matrix does not fit its samples"
        );
        if !unmet.is_empty() {
            let read = serde_json::to_value(&row)?;
            self.unread_numbers.extend(unmet.into_iter().filter(|name| read.get(name).is_none()));
        }
        Ok((row, added))
    }
}

fn numbers(added: Map<String, Value>) -> Result<Vec<(String, Option<f64>)>> {
    let number = |(name, value): (String, Value)| {
        let number = value.as_f64().or(value.as_bool().map(f64::from));
        ensure!(
            number.is_some() || value.is_null(),
            "the score {name:?} is no number\n  write a number without quotes, or null"
        );
        let number = number.map(checked_value).transpose().with_context(|| name.clone())?;
        Ok((name, number))
    };
    added.into_iter().map(number).collect()
}
