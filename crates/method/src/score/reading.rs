//! Scores from what the entailment model and the reader made of the passage.

use crate::evidence::Evidence;
use crate::passage::Reading;
use crate::terms::{self, share_in};

pub fn of(evidence: &Evidence) -> Option<&Reading> {
    evidence.measurements.reading.as_ref()
}

/// How far the answer is the reader's, whose spans count by their probabilities. An answer that
/// holds a whole span has all of its credit, and one that is only part of it has some.
pub fn reader_agreement(evidence: &Evidence) -> Option<f64> {
    let said = terms::content(&terms::of(&evidence.answer.text));
    let credit = |(span, probability): &(String, f32)| {
        let marked = terms::content(&terms::of(span));
        let (recall, precision) = (share_in(&marked, &said), share_in(&said, &marked));
        f64::from(*probability) * (recall + recall.max(precision)) / 2.0
    };
    Some(of(evidence)?.found.as_ref()?.spans.iter().map(credit).sum())
}
