//! Grading answers by a user's own verdicts.

use anyhow::{Result, bail};
use cleanse_method::grade::Remark;

use super::Run;
use super::placement::place;

/// The answers that have no label keep the rule's grade.
pub fn apply(labels: &[Remark<bool>], runs: &mut [Run]) -> Result<()> {
    if labels.is_empty() {
        return Ok(());
    }
    let placements = place(labels, runs, "labels")?;
    for (run, placement) in runs.iter_mut().zip(placements) {
        let mut labelled = 0;
        for (case, labels) in run.cases.iter_mut().zip(&placement.by_case) {
            let Some(first) = labels.first().filter(|_| case.answer.is_some()) else { continue };
            if let Some(other) = labels.iter().find(|other| other.value != first.value) {
                bail!(
                    "{}: {:?} is labelled both right and wrong\n  make it agree with {}",
                    other.place,
                    case.id,
                    first.place
                );
            }
            case.correct = Some(first.value);
            labelled += 1;
        }
        run.notes.push(format!("Labels grade {labelled} of {} questions.", run.cases.len()));
        run.warnings.extend(placement.warnings("labels"));
    }
    Ok(())
}
