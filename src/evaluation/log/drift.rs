//! The drift log: how other models take a reference run's greedy answers. `docs/formats.md`
//! describes it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Identity;
use super::reader::open_lines;
use crate::method::conditions::Conditions;
use crate::method::divergence::Deviations;
use crate::settings::CacheTypes;

const FORMAT: u32 = 1;
const KIND: &str = "cleanse-drift";
const ENDING: &str = "drift.jsonl";

pub struct DriftLog {
    pub reference: Identity,
    pub rows: Vec<DriftRow>,
}

#[derive(Serialize, Deserialize)]
struct DriftHeader {
    kind: String,
    format: u32,
    reference: Identity,
}

/// One answer of the reference, read by one other model.
#[derive(Serialize, Deserialize)]
pub struct DriftRow {
    pub model: String,
    pub model_sha256: String,
    #[serde(flatten)]
    pub cache: CacheTypes,
    pub id: String,
    /// The cosines to the reference's vector at the answer's last token, from layer 1 on. It is `None`
    /// if the models differ in depth or width.
    pub cosines: Option<Vec<f64>>,
    #[serde(flatten)]
    pub tokens: Deviations,
}

impl DriftRow {
    pub fn is_of(&self, run: &Conditions) -> bool {
        self.model_sha256 == run.model_sha256 && self.cache == run.cache
    }
}

/// It lies beside the reference's run log.
pub fn path_for(reference_log: &Path) -> PathBuf {
    reference_log.with_extension(ENDING)
}

pub fn is_named_as_one(path: &Path) -> bool {
    path.to_string_lossy().ends_with(&format!(".{ENDING}"))
}

impl DriftLog {
    /// The log is empty if there is no such file.
    pub fn open(path: &Path, reference: &Identity) -> Result<Self> {
        let mut log = Self { reference: reference.clone(), rows: Vec::new() };
        if !path.exists() {
            return Ok(log);
        }
        let (name, again) = (path.display(), "move it away, and `cleanse compare` measures again");
        let (header, lines) = open_lines(path, KIND, FORMAT, &format!("drift log\n  {again}"))?;
        ensure!(
            DriftHeader::deserialize(header)
                .is_ok_and(|header| header.reference.writes_like(reference)),
            "{name} was measured against another run\n  {again}"
        );
        for line in lines {
            let line = line.with_context(|| format!("cannot read {name}"))?;
            let row = line.text.and_then(|text| Ok(serde_json::from_str::<DriftRow>(&text)?));
            let row = row.ok().filter(|row| row.tokens.is_whole());
            log.rows.push(row.with_context(|| {
                format!("{name}, line {}: this is no row of a drift log\n  {again}", line.number)
            })?);
        }
        Ok(log)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let header = DriftHeader {
            kind: KIND.to_owned(),
            format: FORMAT,
            reference: self.reference.clone(),
        };
        let mut text = serde_json::to_string(&header)? + "\n";
        for row in &self.rows {
            text += &(serde_json::to_string(row)? + "\n");
        }
        crate::atomic_file::write(path, &text)
    }
}
