//! The reference answers in a cell, in the shapes that data sets give them.

use anyhow::{Result, ensure};
use cleanse_method::grade::rouge;
use itertools::Itertools;
use serde_json::Value;

use super::cell::unfolded;
use super::fields::{member, scalar};

/// The members of an object that hold references. The first is SQuAD's, the others TriviaQA's.
const MEMBERS: [&str; 3] = ["text", "value", "aliases"];
/// TriviaQA's test set has this in place of each answer.
const WITHHELD: &str = "<unk>";

/// The references in a cell, which may spell out a list. `separator` splits any other text.
pub fn in_cell(cell: &Value, separator: Option<&str>) -> Result<Vec<String>> {
    let Value::String(text) = cell else {
        return flattened(cell);
    };
    let (text, nested) = (text.trim(), unfolded(cell)?);
    // An answer about Python may itself be a dict.
    let is_answer_itself =
        text.starts_with("{'") && nested.is_object() && parts(&nested).is_empty();
    if !nested.is_string() && !is_answer_itself {
        return flattened(&nested);
    }
    ensure!(
        !(text.starts_with("['") && text.ends_with("']") || text.starts_with("{'text'")),
        "the references look like a Python list, but one with a stray quote or bracket\n  \
         write a JSON list, such as [\"a\", \"b\"]"
    );
    Ok(match separator {
        Some(separator) => text.split(separator).map(str::to_owned).collect(),
        None => vec![text.to_owned()],
    })
}

/// A string, a number, a list of references, or an object with `text`, or `value` and `aliases`.
pub fn flattened(value: &Value) -> Result<Vec<String>> {
    let parts = match value {
        Value::Array(items) => items.iter().collect_vec(),
        Value::Object(_) => parts(value),
        other => return Ok(scalar(other).into_iter().collect()),
    };
    ensure!(
        value.is_array() || !parts.is_empty(),
        "a reference is an object with no \"text\"\n  give a string or a list of strings"
    );
    parts.into_iter().map(flattened).flatten_ok().collect()
}

fn parts(object: &Value) -> Vec<&Value> {
    MEMBERS.into_iter().filter_map(|name| member(object, name)).collect()
}

/// The hub's copy of SQuAD 2.0 marks a question that has no answer with an empty list of texts.
pub fn marks_no_answer(cell: &Value) -> bool {
    unfolded(cell).is_ok_and(|cell| cell["text"].as_array().is_some_and(Vec::is_empty))
}

/// The answers that a question's references stand for, where a data set follows a convention.
pub fn meant_by(references: Vec<String>, question: &str) -> Vec<String> {
    if let [only] = &references[..]
        && let Some(synonyms) = yes_or_no(only.trim(), question)
    {
        return synonyms.map(str::to_owned).into();
    }
    let meant = |reference: String| match final_result(&reference) {
        Some(result) => vec![result.to_owned(), result.replace(',', "")],
        None if reference.trim() == WITHHELD => Vec::new(),
        None => vec![reference],
    };
    references.into_iter().flat_map(meant).collect()
}

/// A boolean answers "yes" or "no", unless the question asks "true or false?" or for a name.
fn yes_or_no(reference: &str, question: &str) -> Option<[&'static str; 2]> {
    let is_named = |[_, word]: &[&str; 2]| reference.eq_ignore_ascii_case(word);
    let synonyms = [["yes", "true"], ["no", "false"]].into_iter().find(is_named)?;
    let words = rouge::split(question);
    let has = |word: &str| words.iter().any(|other| other == word);
    let asks_for_name = words.first().is_some_and(|first| ["what", "which"].contains(&&**first));
    (!(asks_for_name || has("true") && has("false"))).then_some(synonyms)
}

/// GSM8K ends each worked solution with `####` and the number.
fn final_result(solution: &str) -> Option<&str> {
    let result = solution.rsplit_once("####")?.1.trim();
    let is_number = result.contains(|letter: char| letter.is_ascii_digit())
        && result.chars().all(|letter| letter.is_ascii_digit() || ",.-/$%".contains(letter));
    is_number.then_some(result)
}

/// Whether pandas would write a float so in CSV. It never writes 3.10, which must be a version.
pub fn is_float(cell: &str) -> bool {
    cell.parse::<f64>().is_ok_and(|number| number.is_finite() && format!("{number:?}") == cell)
}

/// 1989 for `1989.0`. Among cells of text, only four digits count, so that version 2.0 stays.
pub fn whole_number(cell: &str, is_among_floats: bool) -> Option<&str> {
    let digits = cell.strip_suffix(".0").filter(|_| is_float(cell))?;
    (is_among_floats || digits.len() == 4).then_some(digits)
}
