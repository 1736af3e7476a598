//! A text as the words and numbers that it says, however they are spelled.

use itertools::Itertools;
use text2num::{Language, replace_numbers_in_text};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::numbers::{self, Piece};
use super::rouge::is_unspaced;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const NUMERALS: [&str; 20] = [
    "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii", "xiii", "xiv", "xv",
    "xvi", "xvii", "xviii", "xix", "xx",
];
const SAME_WORDS: [(&str, &str); 9] = [
    ("st", "saint"),
    ("mt", "mount"),
    ("usa", "us"),
    ("bce", "bc"),
    ("ce", "ad"),
    ("km", "kilometres"),
    ("ft", "feet"),
    ("sept", "september"),
    ("true", "yes"),
];

/// A word in lower case and without accents, or a number in plain digits.
pub type Term = String;

pub fn of(text: &str) -> Vec<Term> {
    let plain = without_accents(text)
        .replace('%', " percent ")
        .replace('&', " and ")
        .replace("per cent", "percent");
    let mut terms = Vec::new();
    for piece in numbers::pieces(&replace_numbers_in_text(&plain, &Language::english(), 0.0)) {
        match piece {
            Piece::Number(number) => terms.push(number),
            Piece::Text(text) => terms.extend(words(text)),
        }
    }
    let terms = terms.into_iter().coalesce(|a, b| numbers::scaled(&a, &b).ok_or((a, b)));
    let mut terms =
        terms.enumerate().map(|(index, term)| spelled_out(term, index > 0)).collect_vec();
    // An article is no term, but the A of "Vitamin A" is.
    let last = terms.pop();
    terms.retain(|term| !["a", "an", "the"].contains(&term.as_str()));
    terms.into_iter().chain(last).collect()
}

pub fn is_number(term: &str) -> bool {
    term.trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit())
}

/// Whether two terms are one word but for its ending or a letter or two.
pub fn are_alike(a: &str, b: &str) -> bool {
    let shorter = a.len().min(b.len());
    let is_plain = |word: &str| word.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_inflected = |stem: &str, word: &str| {
        let ending =
            word.strip_prefix(stem).or_else(|| word.strip_prefix(stem.strip_suffix(['e', 'y'])?));
        ending.is_some_and(|ending| ["s", "es", "ies", "ed", "ing"].contains(&ending))
    };
    a == b
        || is_plain(a)
            && is_plain(b)
            && shorter >= 3
            && (is_inflected(a, b)
                || is_inflected(b, a)
                || shorter >= 6 && strsim::damerau_levenshtein(a, b) <= 1)
}

/// Accents on Latin, Greek and Cyrillic letters go. The marks of other scripts tell words apart.
fn without_accents(text: &str) -> String {
    let plain = |letter| match letter {
        '\u{300}'..='\u{36F}' => None,
        '’' | '‘' | '`' => Some('\''),
        '−' | '–' => Some('-'),
        '⁄' => Some('/'),
        'ø' | 'Ø' => Some('o'),
        'ł' | 'Ł' => Some('l'),
        other => Some(other),
    };
    text.nfkd().filter_map(plain).nfc().collect()
}

/// "U.S." is one word, and "C#" and "C++" keep their signs.
fn words(text: &str) -> Vec<Term> {
    let text = text.to_lowercase().replace("n't", " not").replace("'s", "s");
    let is_inside = |letter: char| {
        letter.is_alphanumeric() || is_combining_mark(letter) || "#+.'".contains(letter)
    };
    let mut words = Vec::new();
    for run in text.split(|letter| !is_inside(letter)).map(|run| run.replace('\'', "")) {
        let parts = run.split('.').filter(|part| !part.is_empty()).collect_vec();
        match parts.iter().all(|part| part.len() == 1) {
            true => words.push(parts.concat()),
            false => words.extend(parts.into_iter().flat_map(characters_if_unspaced)),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

/// In a script with no spaces each character is a word, together with its marks.
fn characters_if_unspaced(run: &str) -> Vec<Term> {
    let joins = |before: &str, next: &str| {
        next.starts_with(is_combining_mark)
            || !(before.ends_with(is_unspaced) || next.starts_with(is_unspaced))
    };
    let letters = run.chars().map(String::from);
    letters.coalesce(|a, b| if joins(&a, &b) { Ok(a + &b) } else { Err((a, b)) }).collect()
}

/// A Roman numeral counts only after a name, as in "World War II".
fn spelled_out(term: Term, is_after_a_word: bool) -> Term {
    let numeral = NUMERALS.iter().position(|numeral| *numeral == term).filter(|_| is_after_a_word);
    let month = MONTHS.iter().find(|month| term.len() == 3 && month.starts_with(&term));
    let same = SAME_WORDS.iter().find(|(short, _)| *short == term).map(|(_, long)| long);
    match (numeral, month.or(same)) {
        (Some(index), _) => (index + 1).to_string(),
        (_, Some(word)) => (*word).to_owned(),
        _ if term == "false" => "no".to_owned(),
        _ => term,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_thing_has_the_same_terms_in_every_spelling() {
        for (spellings, expected) in [
            (&["2,500,000", "2.5 million", "two million five hundred thousand"][..], "2500000"),
            (&["−3.50 °C", "minus 3.5 C"], "-3.5 c"),
            (&["Henry the Eighth", "Henry VIII", "Henry 8th"], "henry 8"),
            (&["12 per cent", "twelve percent", "12%"], "12 percent"),
            (&["3 Oct. 1990", "the 3rd October, 1990"], "3 october 1990"),
            (&["the U.S.A.", "US"], "us"),
            (&["São Tomé’s ﬂag", "Sao Tome's flag"], "sao tomes flag"),
            (&["1914-1918", "1914–1918"], "1914 1918"),
            (&["a vitamin A"], "vitamin a"),
            (&["F# and C++"], "f# and c++"),
            (&["東京"], "東 京"),
        ] {
            for spelling in spellings {
                assert_eq!(of(spelling).join(" "), expected, "{spelling}");
            }
        }
    }
}
