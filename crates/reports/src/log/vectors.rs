//! The file beside a run log that holds what a probe reads of each answer. `docs/formats.md` describes it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cleanse_base::digest;
use cleanse_base::error::explain_full_disk;
use cleanse_method::probe::Readout;
use half::bf16;

use super::{RunHeader, RunRow};

/// It ends with the format's version. The count of an answer's values follows it.
const SIGNATURE: &[u8; 20] = b"cleanse-vectors-0001";
const HEADER_BYTES: u64 = SIGNATURE.len() as u64 + 4;

/// Ties a record to one model's answer to one question, so that a stray file is never misread.
pub type Key = [u8; 8];

pub fn key(header: &RunHeader, row: &RunRow) -> Key {
    let (model, answer) =
        (&header.identity.conditions.model_sha256, row.answer_text().unwrap_or_default());
    let hash = digest::of_parts([model, &row.id(), row.assessment.question(), answer]);
    std::array::from_fn(|at| hash[at])
}

pub fn beside(log: &Path) -> PathBuf {
    log.with_added_extension("vectors")
}

/// Gives nothing if the log has no such file. A record that was cut short is left out.
pub fn read(log: &Path) -> Result<HashMap<Key, Readout>> {
    let (path, mut found) = (beside(log), HashMap::new());
    let Some((mut file, bytes)) = opened(&path)? else { return Ok(found) };
    let records = (fs::metadata(&path)?.len() - HEADER_BYTES) / bytes;
    for _ in 0..records {
        let (mut key, mut values) = (Key::default(), vec![0; bytes as usize - size_of::<Key>()]);
        file.read_exact(&mut key).and_then(|()| file.read_exact(&mut values))?;
        found.insert(
            key,
            Readout(values.as_chunks().0.iter().map(|&value| bf16::from_le_bytes(value)).collect()),
        );
    }
    Ok(found)
}

/// Gives the file at its first record, and a record's length. One with no whole header counts as missing.
fn opened(path: &Path) -> Result<Option<(BufReader<File>, u64)>> {
    if !fs::metadata(path).is_ok_and(|facts| facts.len() >= HEADER_BYTES) {
        return Ok(None);
    }
    let (name, mut signature, mut count) = (path.display(), [0; SIGNATURE.len()], [0; 4]);
    let mut file = BufReader::new(File::open(path).with_context(|| format!("cannot read {name}"))?);
    file.read_exact(&mut signature)
        .and_then(|()| file.read_exact(&mut count))
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(
        signature == *SIGNATURE,
        "{name} does not hold a log's vectors as this release writes them, so it is left alone\n  move it away, or update cleanse"
    );
    Ok(Some((file, size_of::<Key>() as u64 + 2 * u64::from(u32::from_le_bytes(count)))))
}

/// Readies the file of a log that is begun or resumed: it keeps nothing, or else its whole records.
pub(super) fn prepare(log: &Path, is_resumed: bool) -> Result<()> {
    let path = beside(log);
    if path.exists() {
        let (length, record) = (fs::metadata(&path)?.len(), opened(&path)?.filter(|_| is_resumed));
        let kept = record.map_or(0, |(_, bytes)| length - (length - HEADER_BYTES) % bytes);
        File::options()
            .write(true)
            .open(&path)
            .and_then(|file| file.set_len(kept))
            .with_context(|| format!("cannot write to {}", path.display()))?;
    }
    Ok(())
}

pub(super) fn append(log: &Path, key: Key, Readout(values): &Readout) -> Result<()> {
    let path = beside(log);
    let write = || {
        let mut file = File::options().append(true).create(true).open(&path)?;
        let header = [&SIGNATURE[..], &(values.len() as u32).to_le_bytes()].concat();
        let mut bytes = if file.metadata()?.len() == 0 { header } else { Vec::new() };
        bytes.extend(key.into_iter().chain(values.iter().flat_map(|value| value.to_le_bytes())));
        file.write_all(&bytes)
    };
    write()
        .with_context(|| format!("cannot write to {}", path.display()))
        .map_err(explain_full_disk)
}
