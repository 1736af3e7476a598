//! A file of scores that a user computed elsewhere: an id, and a column for each score.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cleanse_method::grade::Remark;
use cleanse_method::score::{MOST_ADDED, Score, checked_value};
use itertools::Itertools;
use serde_json::Value;

use super::fields::{Record, key};
use super::remarks;

/// `report --questions` writes these columns, and one for each built-in score.
const LISTED: [&str; 6] = ["references", "verdict", "clusters", "rougel", "error", "probability"];
/// These hold labels, or the row numbers that pandas and R write.
const NEVER_SCORES: [&str; 5] = ["correct", "label", "", "unnamed0", "index"];
const MISSING: [&str; 8] = ["", "-", "na", "n/a", "#n/a", "nan", "null", "none"];

pub struct ScoresFile {
    pub name: String,
    pub rows: Vec<Remark<BTreeMap<String, f64>>>,
    /// The columns that were left out because they hold no number.
    pub text_columns: Vec<String>,
}

/// A cell that is not blank, with the index of its record.
type Cell = (usize, String);

pub fn read(path: &Path) -> Result<ScoresFile> {
    let (records, name) = (remarks::records(path)?, path.display().to_string());
    // A number in a form that is not read must bring an error, and not pass for text.
    let holds_a_number = |cell: &Cell| {
        number(cell.1.replace([',', ' ', '(', ')'], "").trim_end_matches('-')).is_some()
    };
    let (scores, texts): (Vec<_>, Vec<_>) =
        columns(&records).into_iter().partition(|(_, cells)| cells.iter().any(holds_a_number));
    ensure!(
        !scores.is_empty(),
        "{name} holds no scores\n  give it a column named id, and a column of numbers for each score"
    );
    ensure!(
        scores.len() <= MOST_ADDED,
        "{name} has {} columns of numbers, and the limit is {MOST_ADDED}\n  remove some",
        scores.len()
    );
    let mut values = vec![BTreeMap::new(); records.len()];
    for (score, cells) in &scores {
        let has_decimal_commas = cells.iter().any(|(_, cell)| shows_decimal_comma(cell));
        for (index, cell) in cells {
            let value = parse(cell, has_decimal_commas)
                .with_context(|| format!("{}: {score}", remarks::place(path, &records[*index])))?;
            values[*index].insert(score.clone(), value);
        }
    }
    let scored = records.iter().zip(values).filter(|(_, values)| !values.is_empty());
    let row = |(record, values)| {
        remarks::remark(path, record, values).with_context(|| remarks::place(path, record))
    };
    let text_columns = texts.into_iter().map(|(name, _)| name).collect();
    Ok(ScoresFile { name, rows: scored.map(row).try_collect()?, text_columns })
}

/// Gathers the cells of every column that may be a score.
fn columns(records: &[Record]) -> BTreeMap<String, Vec<Cell>> {
    let mut columns = BTreeMap::<_, Vec<_>>::new();
    for (index, record) in records.iter().enumerate() {
        let nested = record.fields.get("scores").and_then(Value::as_object).into_iter().flatten();
        let outer =
            record.fields.iter().filter(|(name, value)| *name != "scores" || !value.is_object());
        for (name, value) in outer.chain(nested).filter(|(_, value)| !value.is_null()) {
            let cell = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().into());
            let cells = columns.entry(name.trim().to_owned()).or_default();
            cells.extend((!MISSING.contains(&&*cell.to_lowercase())).then_some((index, cell)));
        }
    }
    let is_listing = ["references", "verdict", "clusters"].iter().all(|n| columns.contains_key(*n));
    columns.retain(|name, _| {
        let is_listed = LISTED.contains(&&*key(name)) || Score::named(name).is_some();
        !(remarks::is_about_the_answer(name)
            || NEVER_SCORES.contains(&&*key(name))
            || is_listing && is_listed)
    });
    columns
}

/// 0,85 and 12,5 can only be decimals, whereas 1,250 may be over a thousand.
fn shows_decimal_comma(cell: &str) -> bool {
    let digits = cell.trim_start_matches(['-', '+', '−']);
    digits.split_once(',').is_some_and(|(whole, fraction)| {
        let may_group = (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        let decimals = fraction.bytes().take_while(u8::is_ascii_digit).count();
        !(cell.contains('.') || may_group && decimals == 3)
    })
}

fn parse(cell: &str, has_decimal_commas: bool) -> Result<f64> {
    ensure!(
        !(has_decimal_commas && cell.contains('.')),
        "{cell:?} has a point, and other rows have a decimal comma\n  write all with a decimal point"
    );
    let value = number(&if has_decimal_commas { cell.replace(',', ".") } else { cell.to_owned() });
    ensure!(
        value.is_some() || has_decimal_commas || !cell.contains(','),
        "the comma in {cell:?} may mark thousands or decimals\n  write it as 1250 or 1.250"
    );
    let advice = "write one such as 0.85, or leave the cell empty";
    checked_value(value.with_context(|| format!("{cell:?} is no number\n  {advice}"))?)
}

fn number(cell: &str) -> Option<f64> {
    match cell.to_lowercase().replace('−', "-").as_str() {
        "true" => Some(1.0),
        "false" => Some(0.0),
        text => match text.strip_suffix('%') {
            Some(percent) => format!("{}e-2", percent.trim_end()).parse().ok(),
            None => text.parse().ok(),
        },
    }
}
