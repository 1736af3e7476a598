//! Reading a run log a row at a time.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;
use serde_json::Value;

use super::{FORMAT, KIND, RunHeader, RunRow};
use crate::text_file::{self, Line};

/// Room for 255 long samples and their Gram matrix.
const MAX_ROW: ByteSize = ByteSize::mib(64);

pub struct Reader {
    pub header: RunHeader,
    /// Whether the last line, once reached, was one whose writing had been interrupted.
    pub was_cut: bool,
    path: PathBuf,
    lines: Box<dyn Iterator<Item = io::Result<Line>>>,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let (header, lines) =
            open_lines(path, KIND, FORMAT, "run log\n  `cleanse eval` writes them")?;
        let header = serde_json::from_value(header)
            .with_context(|| format!("{} has a damaged header", path.display()))?;
        Ok(Self { header, was_cut: false, path: path.to_owned(), lines: Box::new(lines) })
    }

    pub fn next_row(&mut self) -> Result<Option<RunRow>> {
        let name = self.path.display();
        let Some(line) =
            self.lines.next().transpose().with_context(|| format!("cannot read {name}"))?
        else {
            return Ok(None);
        };
        match line.text.and_then(|text| parse(&text)) {
            Ok(row) => Ok(Some(row)),
            Err(_) if !line.is_ended => {
                self.was_cut = true;
                Ok(None)
            }
            Err(error) => Err(anyhow!(
                "{name}, line {}: this is no row of a run log ({error:#})\n  delete the line, and \
                 the command that wrote the log asks its question again",
                line.number
            )),
        }
    }
}

/// A log's header, and its other lines. `title` names what the file should be, and what to do if not.
pub(super) fn open_lines(
    path: &Path,
    kind: &str,
    newest_format: u32,
    title: &str,
) -> Result<(Value, impl Iterator<Item = io::Result<Line>> + use<>)> {
    let name = path.display();
    let mut lines = text_file::lines(text_file::open(path)?, MAX_ROW);
    let first = lines.next().transpose().with_context(|| format!("cannot read {name}"))?;
    let header = first.and_then(|line| serde_json::from_str::<Value>(&line.text.ok()?).ok());
    let header = header
        .filter(|header| header["kind"] == kind)
        .with_context(|| format!("{name} is no {title}"))?;
    ensure!(
        header["format"].as_u64() <= Some(newest_format.into()),
        "{name} has format {}, and this release reads up to {newest_format}\n  update cleanse",
        header["format"]
    );
    Ok((header, lines))
}

fn parse(line: &str) -> Result<RunRow> {
    ensure!(
        !line.starts_with(&super::writer::header_start()),
        "a second header; give each log as its own file"
    );
    let row: RunRow = serde_json::from_str(line)?;
    let answers = 1 + row.assessment.samples().len();
    ensure!(row.assessment.id.is_some(), "it has no id");
    ensure!(
        row.evidence.as_ref().is_none_or(|evidence| evidence.gram.nrows() == answers),
        "its Gram matrix does not fit its samples"
    );
    Ok(row)
}
