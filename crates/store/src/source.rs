//! Where a model comes from, and where what is made of it is kept.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cleanse_base::digest;
use cleanse_base::error::{ErrorKind, ensure_or, unknown_name};
use cleanse_base::settings::{Entry, RemoteFile};
use cleanse_llama::ggml;
use itertools::Itertools;

use super::reference::{ModelReference, Origin};
use super::shelf::Shelf;

/// Conversion reads the files with these endings.
const READ: [&str; 4] = ["safetensors", "json", "model", "jinja"];

pub enum Source {
    Local(PathBuf),
    Hub(Entry),
}

impl Source {
    /// `kind` says, for an error, what sort of model was meant.
    pub fn of(
        reference: &ModelReference,
        registry: &BTreeMap<String, Entry>,
        kind: &str,
    ) -> Result<Self> {
        let name = &reference.base;
        match (&reference.origin, registry.get(name)) {
            (_, Some(entry)) => Ok(Self::Hub(entry.clone())),
            // The path is not canonicalised, since a split GGUF is found by the names of its links.
            (Origin::Path, _) => Ok(Self::Local(std::path::absolute(name)?)),
            (Origin::Repository(repo), _) => {
                let is_part = |part: &str| {
                    part.starts_with(|c: char| c.is_ascii_alphanumeric())
                        && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
                };
                let is_named = repo.split('/').count() == 2 && repo.split('/').all(is_part);
ensure_or!(Usage, is_named, "{name:?} is no repository\n  write it as hf.co/OWNER/REPO");
                Ok(Self::Hub(Entry { repo: repo.clone(), ..Entry::default() }))
            }
            (Origin::MissingPath, _) => Err(ErrorKind::Io.error(format!(
                "there is no file or folder {name}\n  for a model on the hub, write hf.co/OWNER/REPO"
            ))),
            _ => Err(unknown_name(kind, name, registry.keys().map(String::as_str))),
        }
    }

    /// A shelf is named for the source and not for the registry's entry, so that a changed entry or
    /// a changed file can never meet the old weights.
    pub fn shelf(&self, home: &Path) -> Result<Shelf> {
        let (label, parts) = match self {
            Self::Hub(entry) => {
                (Path::new(&entry.repo), vec![entry.repo.clone(), revision(entry).into()])
            }
            Self::Local(path) => (path.as_path(), fingerprint(path)?),
        };
        let label = label.file_name().unwrap_or_default().to_string_lossy();
        Ok(Shelf::at(home.join("models").join(format!("{label}-{}", digest::short(parts)))))
    }
}

fn fingerprint(path: &Path) -> Result<Vec<String>> {
    let version = |file: &Path| -> Result<String> {
        let facts = file.metadata()?;
        Ok(format!("{} {} {:?}", file.display(), facts.len(), facts.modified()?))
    };
    let mut parts = vec![path.display().to_string()];
    if path.is_file() {
        // A part that is missing is reported when the model is read.
        parts.extend(ggml::parts(path).iter().filter_map(|part| version(part).ok()));
    } else if path.is_dir() {
        for entry in path.read_dir()? {
            let path = entry?.path();
            if path.extension().is_some_and(|ending| READ.iter().any(|read| ending == *read)) {
                parts.push(version(&path)?);
            }
        }
    }
    Ok(parts.into_iter().sorted().collect())
}

pub fn revision(entry: &Entry) -> &str {
    entry.revision.as_deref().unwrap_or("main")
}

pub fn total_bytes(files: &[RemoteFile]) -> u64 {
    files.iter().map(|file| file.bytes).sum()
}

/// The files of a safetensors checkpoint that conversion reads, if there is one.
pub fn checkpoint_files(files: &[RemoteFile]) -> Option<Vec<RemoteFile>> {
    let is_weights = |name: &str| name.starts_with("model") && name.ends_with(".safetensors");
    let companions = [
        "config.json",
        "model.safetensors.index.json",
        "tokenizer.json",
        "tokenizer.model",
        "tokenizer_config.json",
        "chat_template.jinja",
    ];
    let needed =
        files.iter().filter(|file| is_weights(&file.name) || companions.contains(&&*file.name));
    files.iter().any(|file| is_weights(&file.name)).then(|| needed.cloned().collect())
}
