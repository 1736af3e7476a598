//! Documents as they were last read and indexed, on disk. Losing one costs only time.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cleanse_base::digest;
use cleanse_method::sources::library::Document;

/// A copy of a file that is gone must not stay for ever.
const LIFE: Duration = Duration::from_secs(30 * 86_400);

/// A document, and what of its file it lacks.
pub type Entry = (Document, Option<String>);

/// The place for one file's entry. That holds the stamp, the entry and their CRC-32.
pub struct Slot {
    path: PathBuf,
    /// It changes with the file, and with the code that reads it.
    stamp: [u8; 32],
}

impl Slot {
    pub fn of(folder: &Path, file: &Path) -> Option<Self> {
        let real = file.canonicalize().ok().filter(|real| real.is_file())?;
        let stamp = digest::of_parts([version_of(&real)?, version_of(&cleanse_base::own_file()?)?]);
        Some(Self {
            path: folder.join(digest::short([real.as_os_str().as_encoded_bytes()])),
            stamp,
        })
    }

    pub fn read(&self) -> Option<Entry> {
        let bytes = fs::read(&self.path).ok()?;
        let (body, sum) = bytes.split_last_chunk()?;
        postcard::from_bytes(
            body.strip_prefix(&self.stamp)
                .filter(|_| crc32fast::hash(body).to_le_bytes() == *sum)?,
        )
        .ok()
    }

    /// Only its owner can read the file.
    pub fn write(&self, entry: &Entry) -> Option<()> {
        let (folder, body) =
            (self.path.parent()?, postcard::to_extend(entry, self.stamp.to_vec()).ok()?);
        let mut draft = fs::create_dir_all(folder)
            .and_then(|()| tempfile::NamedTempFile::new_in(folder))
            .ok()?;
        draft
            .write_all(&body)
            .and_then(|()| draft.write_all(&crc32fast::hash(&body).to_le_bytes()))
            .ok()?;
        draft.persist(&self.path).ok().map(drop)
    }
}

pub fn forget_old(folder: &Path) {
    let is_old = |entry: &fs::DirEntry| {
        entry.metadata().ok().and_then(|facts| facts.modified().ok()?.elapsed().ok()) > Some(LIFE)
    };
    for entry in folder.read_dir().into_iter().flatten().flatten().filter(is_old) {
        fs::remove_file(entry.path()).ok();
    }
}

fn version_of(path: &Path) -> Option<String> {
    let facts = path.metadata().ok()?;
    // A copy may keep the old time of modification, and never that of its inode's change.
    #[cfg(unix)]
    let changed = (
        std::os::unix::fs::MetadataExt::ctime(&facts),
        std::os::unix::fs::MetadataExt::ctime_nsec(&facts),
    );
    #[cfg(not(unix))]
    let changed = facts.created().ok();
    Some(format!("{} {:?} {changed:?}", facts.len(), facts.modified().ok()?))
}
