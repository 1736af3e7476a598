//! Bringing a repository's files onto a locked shelf, from this machine where it has them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cleanse_base::settings::{Entry, RemoteFile};
use cleanse_base::{atomic_file, digest};
use cleanse_llama::ggml;
use itertools::Itertools;

use super::Store;
use super::discovery::{self, hub_cache};
use super::hub::Hub;
use super::machine::{self, size};
use super::shelf::LockedShelf;
use super::source::{checkpoint_files, total_bytes};

impl Store<'_> {
    /// The entry's pinned files, or else the hub's listing. With downloads off, a checkpoint in
    /// the Hugging Face cache stands in for that.
    pub(super) fn files_of(&self, name: &str, entry: &Entry) -> Result<Vec<RemoteFile>> {
        if !entry.files.is_empty() {
            return Ok(entry.files.clone());
        }
        let Err(refusal) = self.may_download(name) else {
            return Hub::of(entry).list();
        };
        let cached = hub_cache::files_of(entry).into_iter().map(|(file, _)| file);
        checkpoint_files(&cached.unique_by(|file| file.name.clone()).collect_vec()).ok_or(refusal)
    }

    /// Gives the folder with the files, if the disk has room for them and for `extra_bytes` more.
    pub(super) fn download(
        &self,
        name: &str,
        entry: &Entry,
        files: &[RemoteFile],
        locked: &LockedShelf,
        extra_bytes: u64,
    ) -> Result<PathBuf> {
        let folder = locked.downloads()?;
        let mut missing = Vec::new();
        for file in files {
            let target = place_in(file, &folder)?;
            // scripts/run begins some downloads while it compiles. They are resumed and checked like any other.
            if let Some(sha256) = file
                .sha256
                .as_ref()
                .filter(|hash| hash.chars().all(|digit| digit.is_ascii_hexdigit()))
            {
                fs::rename(
                    self.home.join("begun").join(sha256),
                    target.with_added_extension("part"),
                )
                .ok();
            }
            match (!target.exists()).then(|| local_copy(entry, file)).flatten() {
                Some(copy) => self.reuse(&copy, &target)?,
                None => missing.push(file.clone()),
            }
        }
        let bytes = total_bytes(&missing);
        let needs_hub = missing.iter().any(|file| !folder.join(&file.name).exists());
        if needs_hub {
            self.may_download(name)?;
        }
        let to_come = bytes.saturating_sub(super::size_of_folder(&folder));
        machine::check_disk(name, &folder, to_come.saturating_add(extra_bytes))?;
        if needs_hub {
            let untested = if entry.untested { "; this entry is untested" } else { "" };
            let (bytes, repo) = (size(bytes), &entry.repo);
            tracing::info!("Downloading {name} ({bytes}) from {repo}{untested}");
        }
        let hub = Hub::of(entry);
        missing.iter().try_for_each(|file| hub.download(file, &folder))?;
        Ok(folder)
    }

    /// Weights are linked. The rest is copied, since ONNX Runtime follows no link out of a folder.
    fn reuse(&self, copy: &Path, target: &Path) -> Result<()> {
        // This may be a link whose file has gone since.
        let _ = fs::remove_file(target);
        #[cfg(unix)]
        if target.extension().is_some_and(|ending| ending == "safetensors" || ending == "gguf") {
            tracing::info!("Using {}", copy.display());
            return Ok(std::os::unix::fs::symlink(copy, target)?);
        }
        let draft = target.with_added_extension("copy");
        atomic_file::make(target, &draft, |draft| Ok(fs::copy(copy, draft).map(drop)?))
    }
}

/// The copy passes the checks of a download. One with no hash must be of the same revision.
fn local_copy(entry: &Entry, file: &RemoteFile) -> Option<PathBuf> {
    let cached = hub_cache::files_of(entry).into_iter().filter(|(kept, _)| kept.name == file.name);
    let mut places = cached.map(|(_, path)| path).collect_vec();
    if let Some(sha256) = &file.sha256 {
        places.extend(hub_cache::blobs(entry, sha256));
        places.extend(discovery::all().iter().flat_map(|found| ggml::parts(&found.path)));
    }
    let has_size = |path: &Path| path.metadata().is_ok_and(|facts| facts.len() == file.bytes);
    let has_hash = |path: &Path| file.sha256.is_none() || digest::of_file(path).ok() == file.sha256;
    places.into_iter().find(|path| has_size(path) && has_hash(path))
}

/// The file's path in `folder`, with the folders on the way made.
pub fn place_in(RemoteFile { name, .. }: &RemoteFile, folder: &Path) -> Result<PathBuf> {
    let is_plain = |step| matches!(step, std::path::Component::Normal(_));
    anyhow::ensure!(
        Path::new(name).components().all(is_plain),
        "the repository lists a file named {name:?}, which is no plain path"
    );
    let target = folder.join(name);
    fs::create_dir_all(target.parent().unwrap_or(folder))?;
    Ok(target)
}
