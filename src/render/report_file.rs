//! Writing a report to a file, whole or not at all, and never over a user's work unasked.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, bail};
use bytesize::ByteSize;

use super::{FORMATS, csv};
use crate::atomic_file::{self, Target};
use crate::evaluation::log::{Reader, drift};
use crate::text_file;

/// A larger file is not read, and is taken to be no report.
const LARGEST: ByteSize = ByteSize::mib(512);

/// Without `force`, it replaces only a report, or a file whose every line is in `text` too.
pub fn write(path: &Path, text: &str, force: bool) -> Result<()> {
    if !force {
        check_nothing_is_lost(path, text)?;
    }
    atomic_file::write(path, format!("{text}\n"))
}

/// Lets a long job find out at its start whether [`write`] will refuse.
pub fn check(path: &Path, force: bool) -> Result<()> {
    if force { Ok(()) } else { check_nothing_is_lost(path, "") }
}

fn check_nothing_is_lost(path: &Path, new: &str) -> Result<()> {
    if !path.is_file() || !matches!(Target::of(path)?, Target::File(_)) {
        return Ok(());
    }
    let kept: HashSet<&str> = new.lines().chain([""]).collect();
    let what = match text_file::read(path, LARGEST) {
        Ok(old) if old.lines().all(|line| kept.contains(line)) => return Ok(()),
        Ok(old) if FORMATS.iter().any(|format| format.wrote(&old)) => return Ok(()),
        Ok(old) if csv::is_listing(&old) => "may hold your labels",
        _ if Reader::open(path).is_ok() || drift::is_named_as_one(path) => "is a run log",
        _ => "is no report",
    };
    bail!(
        "{} {what}, so it is left alone\n  give --out another name, or add --force to replace it",
        path.display()
    )
}
