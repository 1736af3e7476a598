//! Finding the values in a text.

use std::sync::LazyLock;

use chrono::{Datelike, NaiveDate};
use regex::{Captures, Regex};
use text2num::{Language, text2digits};

use super::{Sense, Unit, Value};
use crate::terms::is_function_word;
use crate::text::pattern;

/// A date with no year is read in this one, which has every day.
const LEAP_YEAR: i32 = 2000;

static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let month = r"\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b";
    let day = r"[0-9]{1,2}(?:st|nd|rd|th)?\b";
    let word = "(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)";
    pattern(&format!(
        r"(?<numeric>[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}|[0-9]{{1,2}}[./][0-9]{{1,2}}[./][0-9]{{4}})
        |(?<date>(?:{day} (?:of )?{month}|{month}\.? {day}))(?:,? (?<year>[0-9]{{4}})\b)?
        |(?<hour>[0-9]{{1,2}})(?:(?:[:.](?<minute>[0-9]{{2}}))? ?(?<half>(?i:[ap]))(?i:m\b|\.m\.)|:(?<sharp>[0-9]{{1,2}})\b(?::[0-9]{{2}})?)
        |\b(?<named>(?i:noon|midday|midnight))\b
        |(?<sign>[$€£¥₹] ?|\b(?:USD|EUR|GBP) ?)?
        (?<number>[0-9]+(?:[.,][0-9]+)*|\b(?i:{word}(?:[ -](?:{word}|hundred(?: and)?))*)\b)
        (?:(?<scale> ?(?i:thousand|million|billion|trillion|bn|mio)\b|[kK]\b|[万亿])|(?<short>[mMbB]\b))?
        (?<after> ?(?:[%€£$]|(?i:per ?cent|dollars?|euros?|cents|USD|EUR|GBP)\b))?",
    ))
});
static UNIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[ -]?((?:° ?|degrees? )(?i:[cf]|celsius|fahrenheit)\b|°?[A-Za-zµ]+(?:/[a-z]+)?)")
});

pub fn of(text: &str) -> impl Iterator<Item = Value<'_>> {
    VALUE.captures_iter(text).filter_map(move |found| {
        let mut span = found.get_match().range();
        // "5m" is metres, and only "$5m" is millions.
        if let Some(short) = found.name("short").filter(|_| found.name("sign").is_none()) {
            span.end = short.start();
        }
        let unit = UNIT.captures(&text[span.end..]).and_then(|found| found.get(1));
        let unit = unit.filter(|word| !is_function_word(word.as_str()));
        let sense = day(&found).or_else(|| clock(&found));
        let sense =
            sense.or_else(|| amount(&found, unit.map_or("", |word| symbol(word.as_str()))))?;
        let has_word = matches!(sense, Sense::Amount { unit: Unit::Word(_), .. });
        let end = span.end + unit.filter(|_| has_word).map_or(0, |word| word.end());
        Some(Value {
            is_measure: Default::default(),
            written: &text[span.clone()],
            with_unit: &text[span.start..end],
            span,
            sense,
        })
    })
}

/// The calculator takes "degrees" for an angle.
fn symbol(unit: &str) -> &str {
    match unit.split_once([' ', '°']).and_then(|(_, scale)| scale.trim().get(..1)) {
        Some("C" | "c") => "°C",
        Some("F" | "f") => "°F",
        _ => unit,
    }
}

/// A date such as 3/4/2026, which has two readings, is none.
fn day(found: &Captures<'_>) -> Option<Sense<'static>> {
    let (text, formats): (_, &[_]) = match found.name("numeric") {
        Some(numeric) => (numeric.as_str().to_owned(), &["%F", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y"]),
        None => {
            let words = found.name("date")?.as_str().split(' ').filter(|&word| word != "of");
            let bare = |word: &str| match word
                .get(..3)
                .filter(|_| word.starts_with(char::is_alphabetic))
            {
                Some(month) => format!("{month} "),
                None => format!("{} ", word.trim_end_matches(char::is_alphabetic)),
            };
            (
                format!("{}{LEAP_YEAR}", words.map(bare).collect::<String>()),
                &["%d %b %Y", "%b %d %Y"],
            )
        }
    };
    let mut readings =
        formats.iter().filter_map(|format| NaiveDate::parse_from_str(&text, format).ok());
    let date = readings.next().filter(|&first| readings.all(|other| other == first))?;
    let year = found.name("numeric").map(|_| date.year());
    let year = year.or_else(|| found.name("year")?.as_str().parse().ok());
    Some(Sense::Day { year, month: date.month(), day: date.day() })
}

fn clock(found: &Captures<'_>) -> Option<Sense<'static>> {
    if let Some(named) = found.name("named") {
        return Some(Sense::Clock(if named.as_str().ends_with('t') { 0 } else { 12 * 60 }));
    }
    let number = |name: &str| found.name(name)?.as_str().parse::<u32>().ok();
    let hour = match found.name("half") {
        Some(half) => {
            number("hour")? % 12 + if half.as_str().eq_ignore_ascii_case("p") { 12 } else { 0 }
        }
        None => number("hour")? % 24,
    };
    Some(Sense::Clock(60 * hour + number("minute").or(number("sharp")).unwrap_or(0)))
}

fn amount<'a>(found: &Captures<'_>, word: &'a str) -> Option<Sense<'a>> {
    let part = |name: &str| found.name(name).map(|part| part.as_str().trim().to_lowercase());
    let digits = plain_digits(&part("number")?)?;
    let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let (sign, short) = (part("sign").or(part("after")), part("sign").and(part("short")));
    let scale = match part("scale").or(short).as_deref() {
        Some("thousand" | "k") => 1e3,
        Some("万") => 1e4,
        Some("million" | "mio" | "m") => 1e6,
        Some("亿") => 1e8,
        Some("billion" | "bn" | "b") => 1e9,
        Some(_) => 1e12,
        None if sign.as_deref() == Some("cents") => 0.01,
        None => 1.0,
    };
    let unit = sign.map_or(Unit::Word(word), |sign| match sign.chars().next() {
        Some('u' | 'd' | 'c') => Unit::Sign('$'),
        Some('e') => Unit::Sign('€'),
        Some('g') => Unit::Sign('£'),
        Some('p') | None => Unit::Sign('%'),
        Some(symbol) => Unit::Sign(symbol),
    });
    let step = scale / 10_f64.powi(decimals.min(12) as i32);
    Some(Sense::Amount {
        number: digits.parse::<f64>().ok().filter(|x| *x < 1e30)? * scale,
        step,
        unit,
    })
}

/// The last mark is the decimal one, unless it only parts the thousands, as in 1,250 and 1.250.000.
fn plain_digits(number: &str) -> Option<String> {
    if number.starts_with(char::is_alphabetic) {
        return text2digits(number.trim_end_matches(" and"), &Language::english()).ok();
    }
    let Some(at) = number.rfind(['.', ',']) else { return Some(number.to_owned()) };
    let (whole, mark, rest) = (&number[..at], &number[at..=at], &number[at + 1..]);
    let parts_thousands =
        whole.contains(mark) || mark == "," && rest.len() == 3 && !whole.contains('.');
    Some(format!(
        "{}{}{rest}",
        whole.replace(['.', ','], ""),
        if parts_thousands { "" } else { "." }
    ))
}
