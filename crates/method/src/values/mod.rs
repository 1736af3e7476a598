//! Amounts, times and dates, compared exactly. The entailment models are weak at this, so they are
//! told which values are equal, and left to judge only what is said of them.

mod reading;
mod sums;

use std::ops::Range;
use std::sync::OnceLock;

use itertools::Itertools;

#[derive(Debug, Clone)]
pub struct Value<'a> {
    /// Counts bytes. A unit that is a word is not within it.
    pub span: Range<usize>,
    written: &'a str,
    /// The same, with any word that follows it.
    with_unit: &'a str,
    sense: Sense<'a>,
    /// Whether the word after it is a unit, which is slow to find out.
    is_measure: OnceLock<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Sense<'a> {
    /// Minutes since midnight.
    Clock(u32),
    Day {
        year: Option<i32>,
        month: u32,
        day: u32,
    },
    /// `step` is the worth of its last digit.
    Amount {
        number: f64,
        step: f64,
        unit: Unit<'a>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Unit<'a> {
    /// A currency's symbol, or that for per cent.
    Sign(char),
    /// Whatever word follows the number, if any.
    Word(&'a str),
}

/// What a claim's values are to some passages.
pub struct Compared<'a> {
    /// The passages, with the claim's spelling after each value that it has in another form, and
    /// with the sum that gives any other.
    pub passages: String,

    /// The values that neither stand there nor follow from what does.
    pub new: Vec<Value<'a>>,
}

/// `counts` is a text whose small numbers may multiply, as in "two tickets".
pub fn compare<'a>(claim: &'a str, passages: &str, counts: &str) -> Compared<'a> {
    // "One" is more often a pronoun.
    let said = reading::of(claim).filter(|value| !value.written.eq_ignore_ascii_case("one"));
    let stated = reading::of(passages).collect_vec();
    let (mut notes, mut sums, mut new) = (Vec::new(), Vec::new(), Vec::new());
    let said = said.unique_by(|value| value.with_unit).collect_vec();
    for (at, value) in said.iter().enumerate() {
        let equal = stated.iter().filter_map(|other| Some((other, value.relation(other)?)));
        // In "110 °F (43 °C)", the first stands for both.
        let mut is_known =
            said[..at].iter().any(|other| value.relation(other) == Some(Relation::Converted));
        for (other, relation) in equal {
            is_known |= relation != Relation::Rival;
            notes.extend(match relation {
                Relation::Converted => {
                    Some((other.span.start + other.with_unit.len(), value.with_unit))
                }
                Relation::Respelled => Some((other.span.end, value.written)),
                Relation::Same | Relation::Rival => None,
            });
        }
        if is_known || value.stands_in_parts(&stated) {
            continue;
        }
        match sums::find(value, &stated, counts) {
            Some(sum) => sums.push(sum),
            None => new.push(value.clone()),
        }
    }
    let mut passages = passages.to_owned();
    for (at, form) in notes.into_iter().sorted().rev().dedup_by(|a, b| a.0 == b.0) {
        passages.insert_str(at, &format!(" ({form})"));
    }
    Compared { passages: passages + &sums.concat(), new }
}

#[derive(Clone, Copy, PartialEq)]
enum Relation {
    Same,
    Respelled,
    Converted,
    /// Of one kind, and not equal.
    Rival,
}

impl<'a> Value<'a> {
    /// The one value of its kind in the piece that the claim lacks, and itself, as people would name them.
    pub fn beside_rival<'p>(&self, claim: &str, piece: &'p str) -> Option<(&'a str, &'p str)> {
        let is_said = |other: &Value<'_>| {
            reading::of(claim)
                .any(|said| said.relation(other).is_some_and(|found| found != Relation::Rival))
        };
        let rivals =
            reading::of(piece).filter(|other| self.relation(other) == Some(Relation::Rival));
        let rival = rivals.filter(|other| !is_said(other)).exactly_one().ok()?;
        let has_word =
            matches!(self.sense, Sense::Amount { unit: Unit::Word(word), .. } if !word.is_empty());
        Some(if has_word {
            (self.with_unit, rival.with_unit)
        } else {
            (self.written, rival.written)
        })
    }

    pub fn written(&self) -> &'a str {
        self.written
    }

    /// Gives `None` for values that have nothing to do with each other.
    fn relation(&self, other: &Value<'_>) -> Option<Relation> {
        let spelled = |is_equal: bool| match is_equal {
            false => Relation::Rival,
            true if self.digits().eq(other.digits()) => Relation::Same,
            true => Relation::Respelled,
        };
        match (self.sense, other.sense) {
            (Sense::Clock(ours), Sense::Clock(theirs)) => {
                // "5:30" may be what the other calls "5:30 PM".
                let is_short_for = other.written.starts_with(self.written);
                Some(spelled(ours == theirs || is_short_for))
            }
            (
                Sense::Day { year, month, day },
                Sense::Day { year: their_year, month: their_month, day: their_day },
            ) => {
                let is_that_year = year.zip(their_year).is_none_or(|(a, b)| a == b);
                Some(spelled(is_that_year && (month, day) == (their_month, their_day)))
            }
            (
                Sense::Amount { number, step, unit },
                Sense::Amount { number: theirs, unit: their_unit, .. },
            ) => {
                let rounds = |exact: f64, step: f64| {
                    (exact - number).abs()
                        <= (step / 2.0).min(0.05 * number.abs()).max(1e-9 * number.abs())
                };
                // A whole number such as a year is no rounding of its neighbour.
                let is_equal = rounds(theirs, if step == 1.0 { 0.0 } else { step });
                match (unit, their_unit) {
                    (Unit::Sign(ours), Unit::Sign(theirs)) if ours != theirs => {
                        (![ours, theirs].contains(&'%')).then_some(Relation::Rival)
                    }
                    (Unit::Word(ours), _)
                        if unit == their_unit
                            && is_equal
                            && self.with_unit.ends_with(ours)
                                != other.with_unit.ends_with(ours) =>
                    {
                        Some(Relation::Converted)
                    }
                    _ if unit == their_unit => Some(spelled(is_equal)),
                    (Unit::Word(ours), Unit::Word(word))
                        if self.is_measure(ours)
                            && other.is_measure(word)
                            && let Some(exact) = converted(theirs, word, ours) =>
                    {
                        Some(if !rounds(exact, step) {
                            Relation::Rival
                        } else if is_equal {
                            spelled(true)
                        } else {
                            Relation::Converted
                        })
                    }
                    _ => is_equal.then(|| spelled(true)),
                }
            }
            _ => None,
        }
    }

    /// "2026" stands in "2026-03-09", and "9 March" may in a language whose months are not read.
    fn stands_in_parts(&self, stated: &[Value<'_>]) -> bool {
        let is_amount = |value: &Value<'_>| matches!(value.sense, Sense::Amount { .. });
        let holders = stated.iter().filter(|other| is_amount(other) != is_amount(self));
        let parts = holders.flat_map(Value::digits).collect_vec();
        let has_rival =
            !is_amount(self) && stated.iter().any(|other| self.relation(other).is_some());
        let is_plain = !matches!(self.sense, Sense::Amount { unit: Unit::Sign(_), .. });
        is_plain
            && !has_rival
            && self.digits().next().is_some()
            && self.digits().all(|part| parts.contains(&part))
    }

    fn is_measure(&self, word: &str) -> bool {
        *self.is_measure.get_or_init(|| {
            !word.is_empty() && word.len() <= 16 && converted(1.0, word, word).is_some()
        })
    }

    fn digits(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let runs = self.written.split(|letter: char| !letter.is_ascii_digit());
        runs.map(|run| run.trim_start_matches('0')).filter(|run| !run.is_empty())
    }
}

/// Whether the text has a time, a date, a price or a share.
pub fn has_figure(text: &str) -> bool {
    reading::of(text).any(|value| !matches!(value.sense, Sense::Amount { unit: Unit::Word(_), .. }))
}

/// Gives `None` unless both words are units of one dimension.
fn converted(number: f64, from: &str, to: &str) -> Option<f64> {
    let evaluate = |sum: String| fend_core::evaluate(&sum, &mut fend_core::Context::new()).ok();
    // Words such as "dozen" and "pi" are plain numbers to the calculator.
    let result = evaluate(format!("({number} {from} to {to}) to 9 dp"))?;
    let (number, _unit) =
        result.get_main_result().trim_start_matches("approx. ").split_once(' ')?;
    number.parse().ok()
}

#[cfg(test)]
mod tests;
