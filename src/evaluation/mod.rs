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
use cleanse_reports::log::{Reader, RunRow};

fn rows(log: &Path) -> Result<impl Iterator<Item = Result<RunRow>> + use<>> {
    let mut reader = Reader::open(log)?;
    Ok(std::iter::from_fn(move || reader.next_row().transpose()))
}

fn hardware(device: &str) -> String {
    format!("{device} with {}", cleanse_llama::ggml::cpu_features().join(" "))
}
