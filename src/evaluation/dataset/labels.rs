//! A user's own verdicts on answers, by question id.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::fields::Record;

/// Reads the `id` and `correct` fields. A row whose `correct` is blank has no label.
pub fn read(path: &Path) -> Result<HashMap<String, bool>> {
    let mut labels = HashMap::new();
    for record in super::records(path, &["id"])? {
        add(&record, &mut labels)
            .with_context(|| format!("{}, {}", path.display(), record.place))?;
    }
    ensure!(
        !labels.is_empty(),
        "{} holds no labels\n  give it the columns id and correct",
        path.display()
    );
    Ok(labels)
}

fn add(record: &Record, labels: &mut HashMap<String, bool>) -> Result<()> {
    let written = record.text("correct")?.or(record.text("label")?).unwrap_or_default();
    let label = match written.trim().to_lowercase().as_str() {
        "" => return Ok(()),
        "true" | "1" | "1.0" | "yes" | "y" | "right" | "correct" => true,
        "false" | "0" | "0.0" | "no" | "n" | "wrong" | "incorrect" => false,
        _ => bail!("{written:?} is no verdict\n  write true or false"),
    };
    let id = record.text("id")?.filter(|id| !id.trim().is_empty()).context("the id is empty")?;
    let earlier = labels.insert(id.trim().to_owned(), label);
    ensure!(
        earlier.is_none_or(|earlier| earlier == label),
        "{id:?} is labelled both right and wrong"
    );
    Ok(())
}
