//! A text as the words and numbers that it says, however they are spelled.

mod numbers;

use itertools::Itertools;
use std::collections::HashSet;
use std::sync::LazyLock;
use text2num::{Language, replace_numbers_in_text};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::grade::rouge::is_unspaced;
use crate::sources::stems;
use crate::stats::share;

const FILLERS: &str = "of in on at to for by from with and or is are was were be been it its as that this his her their he she they s";
const QUESTION_WORDS: &str =
    "what who whom whose which where when why how did does do many much long has have had can i my";

const BEFORE_I: &str = "am will would shall should could may might must if but so because then \
    not yes no sorry afraid think hope once after before until however unfortunately";
const FUNCTION_WORDS: &str = "you your we our us them him me these those there here also but so if \
    than then will would could should may might being such into about up out over any some all \
    other more most very just both each while however additionally overall including a an the";
const MONTHS: &str =
    "january february march april may june july august september october november december";
const NUMERALS: &str = "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx";

/// A word in lower case and without accents, or a number in plain digits.
pub type Term = String;

pub fn of(text: &str) -> Vec<Term> {
    let plain = without_accents(text)
        .replace('%', " percent ")
        .replace('&', " and ")
        .replace("per cent", "percent");
    let terms = numbers::terms(&replace_numbers_in_text(&plain, &Language::english(), 0.0));
    let scaled = terms.into_iter().coalesce(|a, b| numbers::scaled(&a, &b).ok_or((a, b)));
    let pairs = [Term::new()].into_iter().chain(scaled).tuple_windows();
    let mut terms = pairs.map(|(before, term)| spelled_out(term, &before)).collect_vec();
    // An article is no term, but the A of "Vitamin A" is.
    let last = terms.pop();
    terms.retain(|term| !["a", "an", "the"].contains(&term.as_str()));
    terms.into_iter().chain(last).collect()
}

pub fn is_number(term: &str) -> bool {
    term.trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit())
}

/// The distinct terms that are no fillers.
pub fn content(all: &[Term]) -> Vec<Term> {
    all.iter().filter(|term| !is_among(FILLERS, term)).unique().cloned().collect()
}

/// The content that the question does not have in any form.
pub fn news(all: &[Term], question: &[Term]) -> Vec<Term> {
    content(all).into_iter().filter(|term| !holds(question, term)).collect()
}

pub fn only_in(these: &[Term], others: &[Term]) -> Vec<Term> {
    these.iter().filter(|term| !others.contains(term)).cloned().collect()
}

/// What a question is about: its content, without the words that only make it a question.
pub fn topic(question: &[Term]) -> Vec<Term> {
    content(question).into_iter().filter(|term| !is_among(QUESTION_WORDS, term)).collect()
}

/// Whether a word is one that any sentence may have, whatever it says.
pub fn is_function_word(term: &str) -> bool {
    // Indexing asks this of every word of a document.
    static ALL: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        [FILLERS, QUESTION_WORDS, FUNCTION_WORDS].iter().flat_map(|list| list.split(' ')).collect()
    });
    ALL.contains(term)
}

/// The terms of a text's capitalised words, but for its first, which may be any word.
pub fn names(text: &str) -> Vec<Term> {
    let words = text.split_whitespace().skip(1);
    let capitalised = words.filter(|word| {
        word.trim_start_matches(|letter: char| !letter.is_alphanumeric())
            .starts_with(char::is_uppercase)
    });
    topic(&capitalised.flat_map(of).filter(|term| !is_number(term)).collect_vec())
}

/// The numbers and names of a sentence, as stems and as they are written.
pub fn particulars(sentence: &str) -> impl Iterator<Item = (Term, String)> {
    let words = sentence.split(|letter: char| !letter.is_alphanumeric() && letter != '\'');
    let names = words.filter(|word| word.starts_with(char::is_uppercase) && *word != "Yes");
    let names = names.flat_map(|word| stems(word).into_iter().map(move |stem| (stem, word)));
    let names = names.collect_vec();
    let written = move |(at, stem): (usize, Term)| {
        if is_number(&stem) {
            // "One" is more often a pronoun, and 0 is the minutes of a full hour.
            return (stem != "0" && (stem != "1" || sentence.contains('1')))
                .then(|| (stem.clone(), stem));
        }
        // A sentence's first word is capitalised whatever it is.
        let (_, word) = names.iter().find(|(known, _)| at > 0 && *known == stem)?;
        Some((stem, (*word).to_owned()))
    };
    stems(sentence).into_iter().enumerate().filter_map(written).unique()
}

/// `list` has a space between its words.
pub fn is_among(list: &str, term: &str) -> bool {
    list.split(' ').contains(&term)
}

pub fn holds(all: &[Term], term: &str) -> bool {
    all.iter().any(|other| are_alike(other, term))
}

/// 0 if there are no `terms`.
pub fn share_in(terms: &[Term], all: &[Term]) -> f64 {
    share(terms, |term| holds(all, term))
}

/// Whether two terms are one word but for its ending or a letter or two.
fn are_alike(a: &str, b: &str) -> bool {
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

/// A Roman numeral counts only after a name, as in "World War I" and not in "Can I".
fn spelled_out(term: Term, before: &str) -> Term {
    let is_pronoun = term == "i"
        && [FILLERS, QUESTION_WORDS, BEFORE_I].iter().any(|list| is_among(list, before));
    let numeral = NUMERALS.split(' ').position(|numeral| numeral == term);
    if let Some(index) = numeral.filter(|_| !before.is_empty() && !is_pronoun) {
        return (index + 1).to_string();
    }
    let month = MONTHS.split(' ').find(|month| term.len() == 3 && month.starts_with(&term));
    let word = match term.as_str() {
        "st" => "saint",
        "mt" => "mount",
        "usa" => "us",
        "bce" => "bc",
        "ce" => "ad",
        "km" => "kilometres",
        "ft" => "feet",
        "sept" => "september",
        "true" => "yes",
        "false" => "no",
        other => month.unwrap_or(other),
    };
    word.to_owned()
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
            (&["Should I read of Otto I?"], "should i read of otto 1"),
            (&["F# and C++"], "f# and c++"),
            (&["東京"], "東 京"),
        ] {
            for spelling in spellings {
                assert_eq!(of(spelling).join(" "), expected, "{spelling}");
            }
        }
    }
}
