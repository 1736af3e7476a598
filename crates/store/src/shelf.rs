//! The folder of one model. A file appears in it whole or not at all.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cleanse_base::atomic_file;

pub struct Shelf {
    folder: PathBuf,
}

/// The right to change a shelf, with room for unfinished work. One process holds it at a time.
pub struct LockedShelf {
    folder: PathBuf,
    _lock: File,
}

impl Shelf {
    pub(super) fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Waits for any other process that is at work here.
    pub(super) fn lock(&self) -> Result<LockedShelf> {
        let cannot_write =
            || format!("cannot write to {} (CLEANSE_HOME moves it)", self.folder.display());
        fs::create_dir_all(&self.folder).with_context(cannot_write)?;
        // The lock lies beside the folder, so that removing that cannot hand it to two processes.
        let lock =
            File::create(self.folder.with_added_extension("lock")).with_context(cannot_write)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                tracing::info!("Waiting for another cleanse that is fetching the same files");
                lock.lock()?;
            }
            other => other?,
        }
        Ok(LockedShelf { folder: self.folder.join("unfinished"), _lock: lock })
    }

    /// Removes one item, or the whole shelf, and gives the bytes freed.
    pub(super) fn remove(&self, item: Option<&Path>) -> Result<u64> {
        if !self.folder.exists() {
            return Ok(0);
        }
        let _locked = self.lock()?;
        let before = size_of_folder(&self.folder);
        atomic_file::remove(item.unwrap_or(&self.folder))?;
        Ok(before.saturating_sub(size_of_folder(&self.folder)))
    }
}

impl LockedShelf {
    /// Downloads outlive a failure, so that the next run resumes them.
    pub fn downloads(&self) -> Result<PathBuf> {
        let folder = self.folder.join("downloads");
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    pub fn drop_downloads(&self) -> Result<()> {
        atomic_file::remove(&self.folder.join("downloads"))
    }

    /// Gives a place to a file that is whole, but is only a step towards another.
    pub fn intermediate(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Lets `write` make a file or a folder under another name, and moves it to `target` if it succeeds.
    pub fn make(&self, target: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let draft = self.folder.join("draft");
        atomic_file::remove(&draft)?;
        fs::create_dir_all(&self.folder)?;
        atomic_file::make(target, &draft, write)
    }

    /// Removes all that was needed only on the way.
    pub fn tidy(self) -> Result<()> {
        atomic_file::remove(&self.folder)
    }
}

pub fn size_of_folder(folder: &Path) -> u64 {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(facts) if facts.is_dir() => size_of_folder(&entry.path()),
        facts => facts.map_or(0, |facts| facts.len()),
    };
    entries.map(size).sum()
}
