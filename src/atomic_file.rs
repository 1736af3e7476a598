//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};

use crate::error::explain_full_disk;

/// An interruption or a full disk leaves the earlier file as it was.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        let path = std::path::absolute(path)?;
        let reserve = |draft: &Path| File::create_new(draft);
        let draft = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), reserve)?;
        make(&path, draft.path(), |draft| Ok(fs::write(draft, contents)?))
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Lets `fill` make a file or a folder at `draft`, on the same disk, and then moves it to `target`.
pub fn make(target: &Path, draft: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let made = fill(draft).and_then(|()| {
        File::open(draft)?.sync_all()?;
        Ok(fs::rename(draft, target)?)
    });
    remove(draft)?;
    made.map_err(explain_full_disk)
}

/// Removes a file or a whole folder, if there is one.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(facts) if facts.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}
