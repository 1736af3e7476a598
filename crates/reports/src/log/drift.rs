//! The drift log: how other models take a reference run's greedy answers. `docs/formats.md`
//! describes it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cleanse_method::divergence::Deviations;
use serde::{Deserialize, Serialize};

use super::Identity;
use crate::log::side::{AGAIN, FORMAT, ModelId, SideLog, parsed};

const KIND: &str = "cleanse-drift";
const ENDING: &str = "drift.jsonl";

pub type DriftLog = SideLog<DriftHeader, DriftRow>;

#[derive(Serialize, Deserialize)]
pub struct DriftHeader {
    kind: String,
    format: u32,
    reference: Identity,
}

/// One answer of the reference, read by one other model.
#[derive(Serialize, Deserialize)]
pub struct DriftRow {
    #[serde(flatten)]
    pub model: ModelId,
    pub id: String,
    /// The cosines to the reference's vector at the answer's last token, from layer 1 on. There are
    /// none if the models differ in depth or width.
    pub cosines: Option<Vec<f64>>,
    #[serde(flatten)]
    pub tokens: Deviations,
}

/// A drift log lies beside the reference's run log.
pub fn path_for(reference_log: &Path) -> PathBuf {
    reference_log.with_extension(ENDING)
}

pub fn is_named_as_one(path: &Path) -> bool {
    path.to_string_lossy().ends_with(&format!(".{ENDING}"))
}

impl DriftLog {
    /// The log is empty if there is no such file.
    pub fn open(path: &Path, reference: &Identity) -> Result<Self> {
        let name = path.display();
        let ours =
            || DriftHeader { kind: KIND.into(), format: FORMAT, reference: reference.clone() };
        let header = |header| {
            let found = DriftHeader::deserialize(header);
            let is_alike = found.is_ok_and(|found| found.reference.writes_like(reference));
            ensure!(is_alike, "{name} was measured against another run\n  {AGAIN}");
            Ok(ours())
        };
        let log = Self::read(path, KIND, header, |line| {
            let line = line.with_context(|| format!("cannot read {name}"))?;
            let place = format!("{name}, line {}", line.number);
            let row = parsed::<DriftRow>(line).filter(|row| row.tokens.is_whole());
            row.with_context(|| format!("{place}: this is no row of a drift log\n  {AGAIN}"))
        })?;
        Ok(log.unwrap_or_else(|| Self { header: ours(), rows: Vec::new() }))
    }
}
