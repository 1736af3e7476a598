//! The text log: how other models take a text, beside the reference. `docs/formats.md` describes it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::reader::open_lines;
use crate::method::conditions::Conditions;
use crate::method::divergence::Deviations;
use crate::method::model_facts::ModelFacts;
use crate::settings::CacheTypes;

const FORMAT: u32 = 1;
const KIND: &str = "cleanse-text";

pub struct TextLog {
    pub header: TextHeader,
    pub rows: Vec<TextRow>,
}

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
    pub model: String,
    pub model_sha256: String,
    #[serde(flatten)]
    pub cache: CacheTypes,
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

/// It lies where the reference's run log does or would. Its ending keeps it out of `DIR/*.jsonl`.
pub fn path_for(reference_log: &Path) -> PathBuf {
    reference_log.with_extension("text.ndjson")
}

impl MeasuredModel {
    pub fn is_of(&self, run: &Conditions) -> bool {
        self.model_sha256 == run.model_sha256 && self.cache == run.cache
    }

    pub fn is(&self, other: &Self) -> bool {
        self.model_sha256 == other.model_sha256 && self.cache == other.cache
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

    /// Gives `None` if there is no such file.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        let (name, again) = (path.display(), "move it away, and `cleanse compare` measures again");
        let (header, lines) = open_lines(path, KIND, FORMAT, &format!("text log\n  {again}"))?;
        let damaged = || format!("{name} is damaged\n  {again}");
        let mut log = Self {
            header: serde_json::from_value(header).ok().with_context(damaged)?,
            rows: Vec::new(),
        };
        for line in lines {
            let row = line?.text.ok().and_then(|text| serde_json::from_str::<TextRow>(&text).ok());
            let row = row.with_context(damaged)?;
            ensure!(
                row.windows.iter().all(|own| own.is_whole() && own.has_divergence()),
                damaged()
            );
            log.rows.push(row);
        }
        Ok(Some(log))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let mut text = serde_json::to_string(&self.header)? + "\n";
        for row in &self.rows {
            text += &(serde_json::to_string(row)? + "\n");
        }
        crate::atomic_file::write(path, &text)
    }
}
