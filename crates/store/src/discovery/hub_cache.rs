//! The Hugging Face cache: `models--OWNER--REPO/snapshots/COMMIT/FILE`, with `refs/main` naming a
//! commit. Newer releases of llama.cpp keep their downloads in the same way.

use std::fs;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use cleanse_base::settings::{Entry, RemoteFile};
use cleanse_base::text_file;
use itertools::Itertools;

use super::{Found, Tool, files_in, folder_from, models_of_repo};
use crate::source::revision;
use crate::variable;

fn home() -> Option<PathBuf> {
    let cache = || folder_from("XDG_CACHE_HOME").or_else(|| Some(dirs::home_dir()?.join(".cache")));
    folder_from("HF_HOME").or_else(|| Some(cache()?.join("huggingface")))
}

/// The environment wins over what `hf auth login` saved.
pub fn token() -> Option<String> {
    let file = || folder_from("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")));
    let given = variable("HF_TOKEN").or_else(|| variable("HUGGING_FACE_HUB_TOKEN"));
    let token = given.or_else(|| text_file::read(&file()?, ByteSize::kib(16)).ok())?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

pub(super) fn folders() -> Vec<PathBuf> {
    let named = folder_from("HF_HUB_CACHE").or_else(|| folder_from("HUGGINGFACE_HUB_CACHE"));
    let hub = named.or_else(|| Some(home()?.join("hub")));
    hub.into_iter().chain(folder_from("LLAMA_CACHE")).collect()
}

pub(super) fn models_in(cache: &Path) -> Vec<Found> {
    let of_repo = |folder: PathBuf| {
        let repo = folder.file_name()?.to_str()?.strip_prefix("models--")?.replacen("--", "/", 1);
        // A file that was fetched earlier lies only in the snapshot of that day.
        let snapshots =
            snapshot(&folder, "main").into_iter().chain(subfolders(&folder.join("snapshots")));
        let models = snapshots.flat_map(|one| models_of_repo(Tool::HubCache, &repo, &one));
        Some(models.collect_vec())
    };
    subfolders(cache).filter_map(of_repo).flatten().collect()
}

/// The cached files of an entry's revision, which may be only some of them.
pub fn files_of(entry: &Entry) -> Vec<(RemoteFile, PathBuf)> {
    let repo = format!("models--{}", entry.repo.replace('/', "--"));
    let snapshots = folders().into_iter().filter_map(|c| snapshot(&c.join(&repo), revision(entry)));
    let described = |(name, path): (String, PathBuf)| {
        Some((RemoteFile { name, bytes: path.metadata().ok()?.len(), sha256: None }, path))
    };
    snapshots.flat_map(|folder| files_in(&folder, 1..=3)).filter_map(described).collect()
}

/// Where a large file would be, whatever revision it was fetched from.
pub fn blobs(entry: &Entry, sha256: &str) -> Vec<PathBuf> {
    let blob = format!("models--{}/blobs/{sha256}", entry.repo.replace('/', "--"));
    folders().into_iter().map(|cache| cache.join(&blob)).collect()
}

fn snapshot(repo: &Path, revision: &str) -> Option<PathBuf> {
    let commit = fs::read_to_string(repo.join("refs").join(revision));
    let folder = repo.join("snapshots").join(commit.as_deref().unwrap_or(revision).trim());
    folder.is_dir().then_some(folder)
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).sorted()
}
