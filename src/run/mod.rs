//! Long jobs that load models and write a run log. May import everything but `analysis/`,
//! `render/` and `cli/`.

pub mod check;
pub mod compare;
pub mod drift;
pub mod evaluate;
pub mod forecast;
mod memory;
pub mod recluster;
pub mod sweep;

use std::collections::HashSet;

use anyhow::Result;

use crate::log::{Claim, Header, Row, Writer};

/// Is told how a job goes.
pub trait Watcher {
    /// A row that an earlier run finished.
    fn recalled(&mut self, row: &Row);

    /// The work begins, with this many questions left.
    fn starting(&mut self, left: usize);

    fn finished(&mut self, row: &Row);

    fn warn(&mut self, message: &str);
}

/// Begins or resumes the log of the `wanted` ids, and gives those that it holds.
fn resume<'a>(
    claim: Claim,
    header: &Header,
    wanted: impl IntoIterator<Item = &'a String>,
    watcher: &mut dyn Watcher,
) -> Result<(Writer, HashSet<String>)> {
    let other_platform = claim.earlier_header().and_then(|earlier| earlier.other_platform(header));
    let mut done = HashSet::new();
    let writer = claim.start(header, |row| {
        done.insert(row.id());
        watcher.recalled(row);
    })?;
    let left = wanted.into_iter().filter(|id| !done.contains(*id)).count();
    other_platform.filter(|_| left > 0).inspect(|message| watcher.warn(message));
    Ok((writer, done))
}
