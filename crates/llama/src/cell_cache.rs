//! The KV cells of a prompt's instructions on disk, so that a new process need not read them again.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use cleanse_base::{atomic_file, digest};
use itertools::Itertools;

use super::device::Placement;
use crate::ggml;

/// Past this many files, those that were used longest ago are removed.
const MOST_FILES: usize = 8;

pub struct CellCache {
    folder: PathBuf,
    /// The names of the model's files start with this.
    owner: String,
    /// This names all that could change a bit of the cells, but for the tokens and the context.
    maker: String,
}

/// The file holds llama.cpp's bytes, and then their CRC-32.
pub struct CellFile {
    path: PathBuf,
}

impl CellCache {
    pub fn new(folder: &Path, model: &Path, placement: &Placement) -> Option<Self> {
        let identity = |path: PathBuf| {
            let facts = path.metadata().ok()?;
            Some((path.canonicalize().ok()?, facts.len(), facts.modified().ok()?))
        };
        // This code's own file stands for its build of llama.cpp and of the kernel.
        let files = ggml::parts(model).into_iter().chain([cleanse_base::own_file()?]);
        let files: Vec<_> = files.map(identity).collect::<Option<_>>()?;
        let Placement { threads, uses_own_kernel, cache, .. } = placement;
        let maker = format!("{files:?} {placement} {threads} {uses_own_kernel} {cache}");
        Some(Self { folder: folder.to_owned(), owner: owner(model), maker })
    }

    pub fn file(&self, tokens: &[u32], kind: [bool; 2]) -> CellFile {
        let name = digest::short([&self.maker, &format!("{tokens:?} {kind:?}")]);
        CellFile { path: self.folder.join(format!("{}{name}", self.owner)) }
    }

    /// Removes a model's files from `folder`, and gives the bytes freed.
    pub fn forget(folder: &Path, model: &Path) -> Result<u64> {
        let (owner, mut freed) = (owner(model), 0);
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&owner) {
                freed += entry.metadata().map_or(0, |facts| facts.len());
                atomic_file::remove(&entry.path())?;
            }
        }
        Ok(freed)
    }
}

/// Only the folder's links are followed, since the file may be a link whose target has gone.
fn owner(model: &Path) -> String {
    let folder = model.parent().and_then(|folder| folder.canonicalize().ok());
    format!("{}-", digest::short([format!("{folder:?} {:?}", model.file_name())]))
}

impl CellFile {
    /// Gives `None` if it is missing or damaged.
    pub fn read(&self) -> Option<Vec<u8>> {
        let mut state = fs::read(&self.path).ok()?;
        let checksum = state.split_off(state.len().checked_sub(size_of::<u32>())?);
        File::open(&self.path).and_then(|file| file.set_modified(SystemTime::now())).ok();
        (checksum == crc32fast::hash(&state).to_le_bytes()).then_some(state)
    }

    pub fn write(&self, state: &[u8]) -> Result<()> {
        let folder = self.path.parent().context("the file is in no folder")?;
        fs::create_dir_all(folder)?;
        atomic_file::write(&self.path, [state, &crc32fast::hash(state).to_le_bytes()].concat())?;
        let dated =
            |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
        let files = folder.read_dir()?.flatten().filter_map(dated);
        Ok(files.sorted().rev().skip(MOST_FILES).try_for_each(|(_, path)| fs::remove_file(path))?)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_file_that_was_used_longest_ago_makes_room() {
        let folder = tempfile::tempdir().unwrap();
        let (owner, maker) = Default::default();
        let cache = CellCache { folder: folder.path().to_owned(), owner, maker };
        let file = |token: u32| cache.file(&[token], [false; 2]);
        for token in 0..8 {
            file(token).write(b"cells").unwrap();
            let written = SystemTime::UNIX_EPOCH + Duration::from_secs(token.into());
            File::open(file(token).path).unwrap().set_modified(written).unwrap();
        }
        assert_eq!(file(0).read().unwrap(), b"cells");
        file(8).write(b"more").unwrap();
        let left = (0..=8).filter(|&token| file(token).read().is_some()).collect_vec();
        assert_eq!(left, [0, 2, 3, 4, 5, 6, 7, 8]);
    }
}
