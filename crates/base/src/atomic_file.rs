//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::error::{ErrorKind, ensure_or, explain_full_disk};

/// Linux gives up on a chain of symbolic links at this length.
const MOST_LINKS: usize = 40;

/// What a path leads to, once its symbolic links are followed.
#[derive(PartialEq)]
pub enum Target {
    /// An ordinary file or a folder, which need not exist yet.
    File(PathBuf),
    Stdout,
    /// A pipe, a device or an open descriptor, which is added to and never replaced.
    Stream,
}

impl Target {
    pub fn of(path: &Path) -> Result<Self> {
        let mut end = std::path::absolute(path)?;
        for _ in 0..MOST_LINKS {
            let folder = end.parent().unwrap_or(&end).to_owned();
            if folder.canonicalize().is_ok_and(|folder| lists_descriptors(&folder)) {
                return Ok(if end.ends_with("1") { Self::Stdout } else { Self::Stream });
            }
            let Ok(next) = end.read_link() else {
                let is_special = end.exists() && !end.is_file() && !end.is_dir();
                return Ok(if is_special { Self::Stream } else { Self::File(end) });
            };
            end = folder.join(next);
        }
        let message =
            format!("{} is a loop of symbolic links\n  give another name", path.display());
        Err(ErrorKind::Io.error(message))
    }
}

fn lists_descriptors(folder: &Path) -> bool {
    folder == Path::new("/dev/fd") || folder.starts_with("/proc") && folder.ends_with("fd")
}

/// An interruption or a full disk leaves the earlier file as it was. A symbolic link stays a link,
/// and the file keeps its permissions.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let contents = contents.as_ref();
    let write = || match Target::of(path)? {
        Target::File(path) => replace(&path, contents),
        Target::Stdout => {
            Ok(io::stdout().write_all(contents).and_then(|()| io::stdout().flush())?)
        }
        Target::Stream => Ok(File::options().append(true).open(path)?.write_all(contents)?),
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    ensure_or!(Io, !path.is_dir(), "it is a folder\n  give the name of a file");
    ensure_or!(Io, folder.is_dir(), "there is no folder {}\n  make it first", folder.display());
    let permissions = path.metadata().ok().map(|facts| facts.permissions());
    ensure_or!(
        Io,
        !permissions.as_ref().is_some_and(fs::Permissions::readonly),
        "it is read-only\n  make it writable, or give another name"
    );
    let mut draft = tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?;
    let draft_path = draft.path().to_owned();
    make(path, &draft_path, |_| {
        permissions.map(|kept| draft.as_file().set_permissions(kept)).transpose()?;
        Ok(draft.as_file_mut().write_all(contents)?)
    })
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
