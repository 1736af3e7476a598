//! A user's own verdicts on answers.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cleanse_method::grade::Remark;

use super::fields::Record;
use super::remarks;

/// Reads the `correct` field of each row. A row in which it is blank has no label.
pub fn read(path: &Path) -> Result<Vec<Remark<bool>>> {
    let mut labels = Vec::new();
    for record in remarks::records(path)? {
        labels.extend(label(path, &record).with_context(|| remarks::place(path, &record))?);
    }
    ensure!(
        !labels.is_empty(),
        "{} holds no labels\n  give it the columns id and correct",
        path.display()
    );
    Ok(labels)
}

fn label(path: &Path, record: &Record) -> Result<Option<Remark<bool>>> {
    let written = record.text("correct")?.or(record.text("label")?).unwrap_or_default();
    let is_right = match written.trim().to_lowercase().as_str() {
        "" => return Ok(None),
        "true" | "1" | "1.0" | "yes" | "y" | "right" | "correct" => true,
        "false" | "0" | "0.0" | "no" | "n" | "wrong" | "incorrect" => false,
        _ => bail!("{written:?} is no verdict\n  write true or false"),
    };
    remarks::remark(path, record, is_right).map(Some)
}
