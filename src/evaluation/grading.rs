//! Adding the verdict by meaning to a log's rows.

use std::path::Path;

use anyhow::Result;

use super::log::{Claim, RunHeader, RunRow};
use super::{Watcher, rewrite};
use crate::detector::entailers::Entailer;
use crate::method::grade::{self, meaning};

/// Copies a log, and grades each answer that has references.
pub fn run(
    source: &Path,
    header: RunHeader,
    nli: &mut Entailer,
    claim: Claim,
    watcher: &mut dyn Watcher,
) -> Result<()> {
    let first_reference_only = header.identity.conditions.prompt.first_reference_only;
    rewrite(source, header, claim, watcher, |mut row, watcher| {
        add_verdict(&mut row, first_reference_only, nli, watcher);
        row
    })
}

/// A failure of the grader costs only this verdict, and is told to the watcher.
pub fn add_verdict(
    row: &mut RunRow,
    first_reference_only: bool,
    nli: &mut Entailer,
    watcher: &mut dyn Watcher,
) {
    let Some(answer) = row.answer_text().filter(|_| !row.references.is_empty()) else { return };
    let references = grade::counted(&row.references, first_reference_only);
    match meaning::grade(row.assessment.question(), references, answer, nli.model.as_mut()) {
        Ok(grade) => row.correct_meaning = Some(grade.correct),
        Err(error) => {
            watcher.warn(&format!("question {} cannot be graded by meaning: {error:#}", row.id()))
        }
    }
}
