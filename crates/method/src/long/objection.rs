//! What is said of a claim that its sources do not bear out. It says no more than is known.

use itertools::Itertools;

use super::evidence::{Objection, SentenceScore as Score, SentenceScores};
use super::sentence::{Place, Support};
use super::user;
use crate::sources::{Sources, stems};
use crate::values::Value;

/// A piece with this share of a claim's words is about the same thing. The second share is enough
/// if the model finds a contradiction too.
const SAME_THING: [f64; 2] = [0.7, 0.3];

pub struct Doubt<'a> {
    pub claim: &'a str,
    /// The closest piece's text, and its place.
    pub closest: Option<(&'a str, Place)>,
    pub scores: &'a SentenceScores,
    pub new_values: &'a [Value<'a>],
    pub cited: &'a [usize],
    /// A number that it cites, and no source has.
    pub missing: Option<usize>,
    /// Its names of code that no source has.
    pub unknown: &'a [String],
}

impl Doubt<'_> {
    pub fn objection(&self, sources: &Sources) -> Objection {
        let unsupported =
            |source, reason| Objection { support: Some(Support::Unsupported), source, reason };
        let Some((piece, place)) = self.closest else {
            return unsupported(None, "the sources are empty".to_owned());
        };
        let contradicted = |reason| Objection {
            support: Some(Support::Contradicted),
            source: Some(place),
            reason,
        };
        let (is_opposed, closeness) =
            (self.scores[Score::Conflict] > 0.5, self.scores[Score::Closeness]);
        let near = (closeness > 0.0).then_some(place);
        let rival = self
            .new_values
            .iter()
            .find_map(|value| value.beside_rival(self.claim, piece))
            .filter(|_| !user::is_recalled(self.claim));
        // A number in words is mostly a count of the reply's own.
        let is_nowhere = |written: &&str| {
            written.contains(char::is_numeric)
                && stems(written).iter().all(|stem| !sources.holds(stem))
        };
        let nowhere =
            self.new_values.iter().map(Value::written).filter(is_nowhere).take(5).join(", ");
        if let Some(number) = self.missing {
            unsupported(None, format!("it cites source {number}, and there is none"))
        } else if !self.unknown.is_empty() {
            unsupported(near, format!("no source has {}", self.unknown.iter().take(5).join(", ")))
        } else if let Some((said, stated)) =
            rival.filter(|_| closeness >= SAME_THING[usize::from(is_opposed)])
        {
            contradicted(format!("it has {said} where the source has {stated}"))
        } else if is_opposed && near.is_some() {
            contradicted("the source says otherwise".to_owned())
        } else if !self.cited.is_empty() {
            let cited = self.cited.iter().join(" or ");
            unsupported(
                near,
                format!("source {cited}, which it cites, does not say this, or not all of it"),
            )
        } else if !nowhere.is_empty() {
            unsupported(near, format!("no source has {nowhere}"))
        } else {
            unsupported(near, "the sources do not say this, or not all of it".to_owned())
        }
    }
}
