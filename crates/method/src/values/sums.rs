//! An amount that follows from others by one step of arithmetic.

use itertools::Itertools;

use super::{Sense, Unit, Value, reading};

/// Among more amounts than this, some sum would fit any number.
const MOST_TERMS: usize = 12;
const LEAST_PLAIN: f64 = 10.0;
const MOST_COUNT: f64 = 60.0;

/// An amount, or a count times an amount, and how it is written.
type Term = (f64, String);

/// Gives a sentence such as " 2 x $40 + $25 = $105."
pub fn find(value: &Value<'_>, stated: &[Value<'_>], counts: &str) -> Option<String> {
    let Sense::Amount { number: total, unit, .. } = value.sense else { return None };
    let of_its_kind = |other: &Value<'_>| match (other.sense, unit) {
        (Sense::Amount { unit: Unit::Sign(theirs), .. }, _) if unit != Unit::Sign(theirs) => None,
        (Sense::Amount { number, .. }, _) => Some((number, other.written.to_owned())),
        _ => None,
    };
    let is_alike = |other: &&Value<'_>| matches!(other.sense, Sense::Amount { unit: theirs, .. } if theirs == unit);
    // A table's cells have no units, so any may serve where too few have the same.
    let alike = stated.iter().filter(is_alike).filter_map(of_its_kind).collect_vec();
    let amounts = if alike.is_empty() || alike.len() == 1 && matches!(unit, Unit::Word(_)) {
        stated.iter().filter_map(of_its_kind).collect()
    } else {
        alike
    };
    // Some sum gives any small count.
    if amounts.len() > MOST_TERMS || total < LEAST_PLAIN && matches!(unit, Unit::Word(_)) {
        return None;
    }
    let count = |count: Value<'_>| match count.sense {
        Sense::Amount { number, unit: Unit::Word(_), .. } if number != total => Some(number),
        _ => None,
    };
    let counts =
        reading::of(counts).filter_map(count).filter(|count| (2.0..=MOST_COUNT).contains(count));
    let counts = counts.dedup().take(3).collect_vec();
    let times = |(number, written): &Term| {
        let products = counts.iter().map(|count| (count * number, format!("{count} x {written}")));
        [(*number, written.clone())].into_iter().chain(products).collect_vec()
    };
    let terms = amounts.iter().map(times).collect_vec();
    let pairs = terms.iter().array_combinations().flat_map(|[a, b]| a.iter().cartesian_product(b));
    let sums = pairs.map(|(a, b)| (a.0 + b.0, format!("{} + {}", a.1, b.1)));
    let differences = amounts
        .iter()
        .cartesian_product(&amounts)
        .map(|(a, b)| (a.0 - b.0, format!("{} - {}", a.1, b.1)));
    let triples = amounts.iter().array_combinations().filter(|_| amounts.len() <= MOST_TERMS / 2);
    let triples =
        triples.map(|[a, b, c]| (a.0 + b.0 + c.0, format!("{} + {} + {}", a.1, b.1, c.1)));
    let mut all = terms
        .iter()
        .flat_map(|term| term[1..].to_vec())
        .chain(sums)
        .chain(differences)
        .chain(triples);
    let (_, sum) = all.find(|(result, _)| total > 0.0 && (result - total).abs() <= 1e-9 * total)?;
    Some(format!(" {sum} = {}.", value.written))
}
