//! Data files, run logs, and the long jobs that load models to write them. Imports `detector/`
//! and all that it does.

pub mod checking;
pub mod compare;
pub mod contenders;
pub mod dataset;
pub mod drift;
pub mod evaluate;
pub mod forecast;
pub mod grading;
pub mod log;
mod memory;
pub mod recluster;
pub mod request_line;
pub mod sweep;
pub mod text_divergence;

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use crate::evaluation::log::{Claim, Reader, RunHeader, RunRow, Writer};

/// Is told how a job goes.
pub trait Watcher {
    /// A row that an earlier run finished.
    fn recalled(&mut self, row: &RunRow);

    /// The work begins, with this many questions left.
    fn starting(&mut self, left: usize);

    fn finished(&mut self, row: &RunRow);

    fn warn(&mut self, message: &str);
}

/// Writes each row of the `source` log, as `change` makes it, to a log that resumes.
fn rewrite(
    source: &Path,
    mut header: RunHeader,
    claim: Claim,
    watcher: &mut dyn Watcher,
    mut change: impl FnMut(RunRow, &mut dyn Watcher) -> RunRow,
) -> Result<()> {
    let (mut reader, mut ids) = (Reader::open(source)?, Vec::new());
    while let Some(row) = reader.next_row()? {
        ids.push(row.id());
    }
    header.planned = header.planned.max(ids.len());
    let (mut writer, mut done) = resume(claim, &header, &ids, watcher)?;
    watcher.starting(ids.iter().filter(|id| !done.contains(*id)).count());
    let mut reader = Reader::open(source)?;
    while let Some(row) = reader.next_row()? {
        if done.insert(row.id()) {
            let row = change(row, watcher);
            writer.append(&row)?;
            watcher.finished(&row);
        }
    }
    Ok(())
}

/// Begins or resumes the log of the `wanted` ids, and gives those that it holds.
fn resume<'a>(
    claim: Claim,
    header: &RunHeader,
    wanted: impl IntoIterator<Item = &'a String>,
    watcher: &mut dyn Watcher,
) -> Result<(Writer, HashSet<String>)> {
    let other_arithmetic =
        claim.earlier_header().and_then(|earlier| earlier.other_arithmetic(header));
    let mut done = HashSet::new();
    let writer = claim.start(header, |row| {
        done.insert(row.id());
        watcher.recalled(row);
    })?;
    let left = wanted.into_iter().filter(|id| !done.contains(*id)).count();
    other_arithmetic.filter(|_| left > 0).inspect(|message| watcher.warn(message));
    Ok((writer, done))
}
