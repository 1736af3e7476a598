//! Numbers in a text, with their signs, decimals and fractions.

use super::{Term, words};

const SCALES: [(&str, usize); 3] = [("1000", 3), ("1000000", 6), ("1000000000", 9)];

/// A text's numbers, and the words between them. Digits are plain, so that 1,250.0 and 1250 are equal.
pub fn terms(mut text: &str) -> Vec<Term> {
    let mut terms = Vec::new();
    while let Some(start) = text.find(|letter: char| letter.is_ascii_digit()) {
        let (before, rest) = text.split_at(start);
        let (before, is_negative) = without_sign(before, terms.is_empty());
        let (before, lead) = match before.strip_suffix('.') {
            Some(rest) if rest.ends_with(' ') || rest.is_empty() && terms.is_empty() => {
                (rest, "0.")
            }
            _ => (before, ""),
        };
        let (number, after) = rest.split_at(length_of_number(rest));
        let digits =
            format!("{}{lead}{}", if is_negative { "-" } else { "" }, number.replace(',', ""));
        terms.extend(words(before).into_iter().chain([without_idle_zeros(&digits)]));
        text = without_ordinal_ending(after);
    }
    terms.extend(words(text));
    terms
}

/// Multiplies a number by the thousand, million or billion after it.
pub fn scaled(number: &str, scale: &str) -> Option<String> {
    let (_, zeros) = SCALES.iter().find(|(digits, _)| *digits == scale)?;
    number.parse::<f64>().ok().filter(|value| value.abs() < 1000.0)?;
    Some(format!("{number}e{zeros}").parse::<f64>().ok()?.to_string())
}

/// A hyphen is a sign only where it joins nothing, unlike those of "1914-18" and "B-52".
fn without_sign(before: &str, is_first: bool) -> (&str, bool) {
    let is_apart = |rest: &&str| {
        rest.ends_with([' ', '(']) && (is_first || rest.len() > 1) || rest.is_empty() && is_first
    };
    let signed =
        before.strip_suffix('-').filter(is_apart).or_else(|| before.strip_suffix("minus "));
    (signed.unwrap_or(before), signed.is_some())
}

fn length_of_number(text: &str) -> usize {
    let digits_at = |at: usize| text.bytes().skip(at).take_while(u8::is_ascii_digit).count();
    let mut end = digits_at(0);
    while text[end..].starts_with(',') && digits_at(end + 1) == 3 {
        end += 4;
    }
    if text[end..].starts_with(['.', '/']) && digits_at(end + 1) > 0 {
        end += 1 + digits_at(end + 1);
    }
    end
}

fn without_idle_zeros(digits: &str) -> String {
    if digits.contains('.') {
        return digits.trim_end_matches('0').trim_end_matches('.').to_owned();
    }
    digits.strip_prefix('0').filter(|rest| rest.len() == 1).unwrap_or(digits).to_owned()
}

fn without_ordinal_ending(after: &str) -> &str {
    let rest = ["st", "nd", "rd", "th"].iter().find_map(|ending| after.strip_prefix(ending));
    rest.filter(|rest| !rest.starts_with(char::is_alphabetic)).unwrap_or(after)
}
