//! What the drift log and the text log share. Both lie beside a run log, and are saved whole.

use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use cleanse_base::settings::CacheTypes;
use cleanse_base::text_file::{self, Line};
use cleanse_method::conditions::Conditions;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) const FORMAT: u32 = 1;
pub(crate) const AGAIN: &str = "move it away, and `cleanse compare` measures again";
/// This leaves room for a run log's 255 long samples and their Gram matrix.
const MAX_ROW: ByteSize = ByteSize::mib(64);

pub struct SideLog<H, R> {
    pub header: H,
    pub rows: Vec<R>,
}

/// A model's file, with the cache that it ran with.
#[derive(Clone, Serialize, Deserialize)]
pub struct ModelId {
    pub model: String,
    pub model_sha256: String,
    #[serde(flatten)]
    pub cache: CacheTypes,
}

impl ModelId {
    pub fn is_of(&self, run: &Conditions) -> bool {
        self.model_sha256 == run.model_sha256 && self.cache == run.cache
    }
}

impl<H: Serialize, R: Serialize> SideLog<H, R> {
    /// Gives `None` if there is no such file.
    pub(crate) fn read(
        path: &Path,
        kind: &str,
        header: impl FnOnce(Value) -> Result<H>,
        row: impl Fn(io::Result<Line>) -> Result<R>,
    ) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        let title = format!("{} log\n  {AGAIN}", kind.trim_start_matches("cleanse-"));
        let (first, lines) = open_lines(path, kind, FORMAT, &title)?;
        Ok(Some(Self { header: header(first)?, rows: lines.map(row).try_collect()? }))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let mut text = serde_json::to_string(&self.header)? + "\n";
        for row in &self.rows {
            text += &(serde_json::to_string(row)? + "\n");
        }
        cleanse_base::atomic_file::write(path, &text)
    }
}

pub(crate) fn parsed<T: DeserializeOwned>(line: Line) -> Option<T> {
    serde_json::from_str(&line.text.ok()?).ok()
}

/// A log's header, and its other lines. `title` names what the file should be, and what to do if not.
pub(crate) fn open_lines(
    path: &Path,
    kind: &str,
    newest_format: u32,
    title: &str,
) -> Result<(Value, impl Iterator<Item = io::Result<Line>> + use<>)> {
    let name = path.display();
    let mut lines = text_file::lines(text_file::open(path)?, MAX_ROW);
    let first = lines.next().transpose().with_context(|| format!("cannot read {name}"))?;
    let header = first.and_then(parsed::<Value>).filter(|header| header["kind"] == kind);
    let header = header.with_context(|| format!("{name} is no {title}"))?;
    ensure!(
        header["format"].as_u64() <= Some(newest_format.into()),
        "{name} has format {}, and this release reads up to {newest_format}\n  update cleanse",
        header["format"]
    );
    Ok((header, lines))
}
