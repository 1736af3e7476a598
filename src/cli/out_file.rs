//! Writing the file of `--out`, whole or not at all, and never over a user's work unasked.
//!
//! No mark could stand in every format, so the hash of what was written to each path is kept in
//! `CLEANSE_HOME`. A file is the program's own only while it still has that hash.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cleanse_base::atomic_file::{self, Target};
use cleanse_base::digest;
use cleanse_base::error::ensure_or;

pub fn write(path: &Path, contents: &str, force: bool) -> Result<()> {
    let is_unchanged = || fs::read(path).is_ok_and(|old| old == contents.as_bytes());
    check(path, force || path.is_file() && is_unchanged())?;
    atomic_file::write(path, contents)?;
    // Without its record, the file only needs --force next time.
    remember(path).ok();
    Ok(())
}

/// Lets a long job find out at its start whether [`write`] will refuse.
pub fn check(path: &Path, force: bool) -> Result<()> {
    let is_as_written =
        || Some(fs::read_to_string(record_of(path).ok()?).ok()? == digest::of_file(path).ok()?);
    ensure!(
        force || !holds_something(path)? || is_as_written() == Some(true),
        "{} is not as cleanse last wrote it, so it is left alone\n  \
         give --out another name, or add --force to replace it",
        path.display()
    );
    Ok(())
}

pub fn refuse_overwriting(out: &Path, inputs: impl IntoIterator<Item: AsRef<Path>>) -> Result<()> {
    let Ok(out) = out.canonicalize() else { return Ok(()) };
    for input in inputs {
        let (name, real) = (input.as_ref().display(), input.as_ref().canonicalize());
        let is_out = real.is_ok_and(|real| real == out);
        ensure_or!(Usage, !is_out, "--out names the input, {name}\n  give it another name");
    }
    Ok(())
}

fn holds_something(path: &Path) -> Result<bool> {
    let is_filled = path.metadata().is_ok_and(|facts| facts.is_file() && facts.len() > 0);
    Ok(is_filled && matches!(Target::of(path)?, Target::File(_)))
}

fn remember(path: &Path) -> Result<()> {
    if holds_something(path)? {
        let record = record_of(path)?;
        record.parent().map(fs::create_dir_all).transpose()?;
        atomic_file::write(&record, digest::of_file(path)?)?;
    }
    Ok(())
}

fn record_of(path: &Path) -> Result<PathBuf> {
    let name = digest::short([path.canonicalize()?.as_os_str().as_encoded_bytes()]);
    Ok(cleanse_store::usual_home()?.join("written").join(name))
}
