//! The text log: how other models take a text, beside the reference. `docs/formats.md` describes it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cleanse_method::divergence::Deviations;
use cleanse_method::model_facts::ModelFacts;
use serde::{Deserialize, Serialize};

use crate::log::side::{AGAIN, FORMAT, ModelId, SideLog, parsed};

const KIND: &str = "cleanse-text";

pub type TextLog = SideLog<TextHeader, TextRow>;

#[derive(Serialize, Deserialize)]
pub struct TextHeader {
    kind: String,
    format: u32,
    /// The name of the text's file.
    pub text: String,
    pub text_sha256: String,
    pub window: usize,
    pub windows: usize,
    pub reference: MeasuredModel,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MeasuredModel {
    #[serde(flatten)]
    pub id: ModelId,
    pub model_facts: ModelFacts,
    pub tokens_per_second: Option<f64>,
}

/// The whole text, read by one other model.
#[derive(Serialize, Deserialize)]
pub struct TextRow {
    #[serde(flatten)]
    pub model: MeasuredModel,
    /// There are none if the model has other tokens than the reference.
    pub windows: Vec<Deviations>,
}

/// The ending keeps a text log out of `DIR/*.jsonl`.
pub fn path_for(reference_log: &Path) -> PathBuf {
    reference_log.with_extension("text.ndjson")
}

impl MeasuredModel {
    pub fn is(&self, other: &Self) -> bool {
        self.id.model_sha256 == other.id.model_sha256 && self.id.cache == other.id.cache
    }
}

impl TextLog {
    pub fn new(
        text: &str,
        text_sha256: String,
        [window, windows]: [usize; 2],
        reference: MeasuredModel,
    ) -> Self {
        let (kind, text) = (KIND.to_owned(), text.to_owned());
        let header =
            TextHeader { kind, format: FORMAT, text, text_sha256, window, windows, reference };
        Self { header, rows: Vec::new() }
    }

    /// The reference comes first.
    pub fn models(&self) -> impl Iterator<Item = &MeasuredModel> + Clone {
        [&self.header.reference].into_iter().chain(self.rows.iter().map(|row| &row.model))
    }

    /// Gives `None` if there is no such file.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let damaged = || format!("{} is damaged\n  {AGAIN}", path.display());
        let header = |header| serde_json::from_value(header).ok().with_context(damaged);
        let is_whole = |window: &Deviations| window.is_whole() && window.has_divergence();
        Self::read(path, KIND, header, |line| {
            let row = parsed::<TextRow>(line?).filter(|row| row.windows.iter().all(is_whole));
            row.with_context(damaged)
        })
    }
}
