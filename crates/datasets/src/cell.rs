//! Lists and structs inside a cell of text, as JSON or as Python and numpy print them.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use serde_json::{Map, Number, Value};

use super::file::json;

const MAX_DEPTH: usize = 32;

/// The list or struct that a cell spells out, or else the value as it is.
pub fn unfolded(value: &Value) -> Result<Cow<'_, Value>> {
    let text = value.as_str().unwrap_or_default().trim();
    // Without a quote, round and curly brackets are more likely mathematics than Python.
    let openings = ["[", "{'", "('", "(\"", "array(["];
    let as_json = || text.starts_with(['[', '{']).then(|| json::value(text)).flatten();
    let mut parser = Parser { rest: text, has_gap: false };
    let as_python = || {
        openings.iter().find(|opening| text.starts_with(**opening))?;
        parser.value(0).filter(|_| parser.rest.is_empty())
    };
    let Some(nested) = as_json().or_else(as_python) else {
        return Ok(Cow::Borrowed(value));
    };
    ensure!(
        !parser.has_gap,
        "numpy has left out part of a list, and written \"...\"\n  \
         save the table as Parquet or JSON Lines"
    );
    Ok(Cow::Owned(nested))
}

struct Parser<'a> {
    rest: &'a str,
    /// numpy prints only the ends of a long array.
    has_gap: bool,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, mark: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            return None;
        }
        for (opening, closing) in [("[", "]"), ("(", ")"), ("{", "}")] {
            if self.eat(opening) {
                return self.collection(closing, depth + 1);
            }
        }
        let word = self.word();
        if self.rest.starts_with(['\'', '"']) && ["", "u"].contains(&word) {
            return self.string().map(Value::from);
        }
        let is_wrapper = ["array", "list"].contains(&word) || word.starts_with("np.");
        if is_wrapper && self.eat("(") {
            let wrapped = self.value(depth + 1)?;
            return self.skip_arguments().map(|()| wrapped);
        }
        match word {
            "None" | "nan" | "NaN" => Some(Value::Null),
            "True" | "np.True_" => Some(true.into()),
            "False" | "np.False_" => Some(false.into()),
            // numpy prints the float 1989 as "1989.".
            _ if word.strip_suffix('.').unwrap_or(word).parse::<Number>().is_ok() => {
                json::value(word.trim_end_matches('.'))
            }
            _ => None,
        }
    }

    fn word(&mut self) -> &'a str {
        let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || "_.+-".contains(letter);
        let word = self.rest.split(|letter| !is_in_word(letter)).next().unwrap_or_default();
        self.rest = &self.rest[word.len()..];
        word
    }

    /// A list, a tuple, a set or a dict. Commas are optional, since numpy prints none.
    fn collection(&mut self, closing: &str, depth: usize) -> Option<Value> {
        let (mut items, mut members) = (Vec::new(), Map::new());
        while !self.eat(closing) {
            if !items.is_empty() && self.eat("...") {
                self.has_gap |= items.iter().any(Value::is_string);
                self.has_gap.then_some(())?;
            } else {
                let item = self.value(depth)?;
                if closing == "}" && self.eat(":") {
                    members.insert(super::fields::scalar(&item)?, self.value(depth)?);
                } else {
                    items.push(item);
                }
            }
            self.eat(",");
        }
        Some(if members.is_empty() { items.into() } else { members.into() })
    }

    /// Passes over the rest of a call, such as `, shape=(2,), dtype=object)`.
    fn skip_arguments(&mut self) -> Option<()> {
        let mut open = 1;
        let end = self.rest.find(|letter| {
            open += i32::from(letter == '(') - i32::from(letter == ')');
            open == 0
        })?;
        self.rest = &self.rest[end + 1..];
        Some(())
    }

    fn string(&mut self) -> Option<String> {
        let mut letters = self.rest.chars();
        let (quote, mut text) = (letters.next()?, String::new());
        loop {
            match letters.next()? {
                '\\' => text.push(escaped(&mut letters)?),
                letter if letter == quote => break,
                letter => text.push(letter),
            }
        }
        self.rest = letters.as_str();
        Some(text)
    }
}

/// The character that Python means by what follows a backslash.
fn escaped(letters: &mut std::str::Chars<'_>) -> Option<char> {
    let digits = match letters.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        other => return ['\\', '\'', '"'].contains(&other).then_some(other),
    };
    char::from_u32(u32::from_str_radix(&letters.take(digits).collect::<String>(), 16).ok()?)
}
