//! The long jobs that load models and write logs.

pub mod checking;
pub mod compare;
pub mod contenders;
mod drift;
pub mod evaluate;
pub mod forecast;
mod memory;
pub mod progress;
pub mod request_line;
pub mod rewriting;
mod text_divergence;

use std::path::Path;

use anyhow::Result;
use cleanse_base::error::ErrorKind;
use cleanse_reports::log::{Reader, RunHeader, RunRow};

use crate::detector::files::Files;
use crate::detector::setup::WriterFacts;

pub fn rows(log: &Path) -> Result<impl Iterator<Item = Result<RunRow>> + use<>> {
    let mut reader = Reader::open(log)?;
    Ok(std::iter::from_fn(move || reader.next_row().transpose()))
}

fn hardware(device: &str) -> String {
    format!("{device} with {}", cleanse_llama::ggml::cpu_features().join(" "))
}

/// An upstream's model has no files, and goes by its name.
fn model_sha256(
    files: Option<&Files>,
    writer: &WriterFacts,
    earlier: Option<&RunHeader>,
) -> Result<String> {
    let earlier = earlier.map(|header| &header.identity.conditions);
    files.map_or_else(|| Ok(writer.sha256.clone()), |files| files.model_sha256(earlier))
}

/// An upstream's outage ends a run, since a row that is recorded as failed is never asked again.
fn unless_upstream_failed<T>(outcome: Result<T>, writer: &WriterFacts) -> Result<Result<T>> {
    match outcome {
        Err(error) if writer.is_upstream && ErrorKind::of(&error) == ErrorKind::Io => {
            Err(ErrorKind::Io.error(format!("{error:#}\n  the same command then resumes the run")))
        }
        other => Ok(other),
    }
}
