//! Finding a table's header below its titles and notes.

use std::cmp::Reverse;

use anyhow::{Result, bail};
use itertools::Itertools;

use crate::fields::key;
use crate::names;

/// The header is among this many rows at the top.
const WITHIN: usize = 20;

/// The header has one of `key_names`. A note such as "Input, quiz.doc" may have one too, so the
/// first row with the most usual names is taken.
pub fn find(
    rows: impl Iterator<Item = Vec<String>>,
    key_names: &[&str],
) -> Option<(usize, Vec<String>)> {
    let keys = key_names.iter().map(|name| key(name)).collect_vec();
    let is_key = |cell: &String| !cell.contains(['\t', ';', ',', '|']) && keys.contains(&key(cell));
    let usual =
        |row: &[String]| row.iter().filter(|cell| is_key(cell) || names::is_usual(cell)).count();
    let candidates = rows.take(WITHIN).enumerate().filter(|(_, row)| row.iter().any(is_key));
    candidates.min_by_key(|(_, row)| Reverse(usual(row)))
}

/// The message for a table in which [`find`] finds nothing.
pub fn missing(key_names: &[&str], searched: &str) -> String {
    let advice = match key_names[0] {
        "id" => "add a header row",
        _ => "add a header row, or name the column with --question-column",
    };
    format!("no column is named {:?} in {searched}\n  {advice}", key_names[0])
}

pub fn check(names: &[String]) -> Result<()> {
    let named = names.iter().filter(|name| !key(name).is_empty());
    match named.duplicates_by(|name| key(name)).next() {
        Some(name) => bail!("the header: two columns are named {name:?}\n  rename one"),
        None => Ok(()),
    }
}
