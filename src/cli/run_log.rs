//! What the commands that write a run log share.

use std::path::Path;

use anyhow::Result;
use cleanse_base::settings::Settings;
use cleanse_reports::log::{Claim, Reader};

use super::{Outcome, messages, out_file};
use crate::detector::Detector;
use crate::detector::loading::settle_language;
use crate::evaluation::progress::Progress;
use crate::evaluation::rewriting::Rewriting;

pub fn claim(out: &Path, input: &Path) -> Result<Claim> {
    out_file::refuse_overwriting(out, [input])?;
    Claim::on(out)
}

/// Prepares to copy a log of `eval` to `out`, with an entailment model for the log's language.
pub fn rewriting<'a>(
    source: &'a Path,
    out: &Path,
    mut settings: Settings,
) -> Result<Rewriting<'a>> {
    let header = Reader::open(source)?.header;
    header.ensure_is_of_eval()?;
    settle_language(&mut settings, Some(header.scope()), &[])?;
    let claim = claim(out, source)?;
    Ok(Rewriting { source, header, claim, detector: Detector::without_writer(None, &settings)? })
}

/// Sums the run up, and names the next step.
pub fn conclude(progress: Progress, out: &Path) -> Outcome {
    progress.sum_up(out);
    if progress.has_failed() {
        return Outcome::Failed;
    }
    messages::note(&format!("Next: cleanse report {}", out.display()));
    Outcome::Done
}
