//! The earlier turns of a conversation, in a cell.

use anyhow::{Context, Result};
use cleanse_method::question::Turn;
use serde_json::Value;

use super::cell::unfolded;
use super::fields::{is_blank, key, member};

/// Whether the cell is meant as a conversation. A column "history" may hold anything else.
pub fn is_in(cell: &Value) -> bool {
    unfolded(cell).is_ok_and(|cell| member(&cell[0], "role").is_some() || turns(&cell[0]).is_some())
}

/// A list of objects with `role` and `content`, or of pairs of a question and its answer.
pub fn in_cell(cell: &Value) -> Result<Vec<Turn>> {
    if is_blank(cell) {
        return Ok(Vec::new());
    }
    let cell = unfolded(cell)?;
    let turns: Option<Vec<_>> = cell.as_array().and_then(|items| items.iter().map(turns).collect());
    let turns = turns.context(
        "the history is no list of turns\n  \
         give each a \"role\", user or assistant, and a \"content\"; or use --ignore-column",
    )?;
    Ok(turns.concat())
}

fn turns(item: &Value) -> Option<Vec<Turn>> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    if let Some([question, answer]) = item.as_array().map(Vec::as_slice) {
        return Some(vec![Turn::User(text(question)?), Turn::Assistant(text(answer)?)]);
    }
    let content = text(member(item, "content")?)?;
    match &*key(member(item, "role")?.as_str()?) {
        "user" => Some(vec![Turn::User(content)]),
        "assistant" => Some(vec![Turn::Assistant(content)]),
        _ => None,
    }
}
