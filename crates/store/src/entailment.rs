//! The name of an entailment model, a reader or the embedder becomes a folder with an ONNX graph, `tokenizer.json`
//! and `config.json`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use cleanse_base::digest;
use cleanse_base::error::ensure_or;
use cleanse_base::settings::{EMBEDDER, RemoteFile};
use cleanse_onnx::convert::{SOURCE_HASH, bert, deberta};
use itertools::Itertools;

use super::machine::check_disk;
use super::shelf::{LockedShelf, Shelf};
use super::source::{Source, checkpoint_files, total_bytes};
use super::{ModelReference, Store, quietly, size_of_folder};

/// Publishers put the unquantized graph in one of these places.
const GRAPHS: [&str; 2] = ["model.onnx", "onnx/model.onnx"];
const COMPANIONS: [&str; 2] = ["config.json", "tokenizer.json"];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Entailment,
    Reader,
    Embedder,
}

/// A model whose name has been understood, but which may not be on disk yet.
pub struct WantedNli<'a> {
    role: Role,
    store: &'a Store<'a>,
    given: String,
    source: Source,
    pub shelf: Shelf,
}

impl Store<'_> {
    pub fn entailment_model(&self, name: &str) -> Result<WantedNli<'_>> {
        self.small_model(name, Role::Entailment)
    }

    pub fn reader(&self, name: &str) -> Result<WantedNli<'_>> {
        self.small_model(name, Role::Reader)
    }

    pub fn embedder(&self) -> Result<WantedNli<'_>> {
        self.small_model(EMBEDDER, Role::Embedder)
    }

    fn small_model(&self, name: &str, role: Role) -> Result<WantedNli<'_>> {
        let (registry, kind) = match role {
            Role::Entailment => (&self.settings.nli_models, "entailment model"),
            Role::Reader => (&self.settings.readers, "reader"),
            Role::Embedder => (&self.settings.embedders, "embedder"),
        };
        let source = Source::of(&ModelReference::whole(name, registry), registry, kind)?;
        ensure_or!(
            Usage,
            !matches!(&source, Source::Local(path) if !path.is_dir()),
            "{name} is a file\n  name the folder that holds model.onnx, tokenizer.json and config.json"
        );
        let shelf = source.shelf(&self.home)?;
        Ok(WantedNli { role, store: self, given: name.to_owned(), source, shelf })
    }
}

impl WantedNli<'_> {
    /// A path is shortened to its last part.
    pub fn name(&self) -> String {
        match &self.source {
            Source::Local(path) => path.file_name().unwrap_or_default().to_string_lossy().into(),
            Source::Hub(_) => self.given.clone(),
        }
    }

    /// Where the folder is, or will be.
    pub fn path(&self) -> PathBuf {
        match &self.source {
            Source::Local(folder) if graph_in(folder).is_some() => folder.clone(),
            _ => self.shelf.folder().join("onnx"),
        }
    }

    /// A folder of the user's own is never removed.
    pub fn remove(&self) -> Result<u64> {
        self.shelf.remove(None)
    }

    /// The folder and the graph in it.
    pub fn fetch(&self) -> Result<(PathBuf, PathBuf)> {
        let folder = self.path();
        if !folder.exists() {
            let locked = self.shelf.lock()?;
            // Another process may have made it while this one waited.
            if !folder.exists() {
                self.make(&locked)?;
            }
            locked.tidy()?;
        }
        let (place, name) = (folder.display(), &self.given);
        let lost =
            || format!("{place} has lost its model.onnx\n  run `cleanse models remove {name}`");
        let graph = graph_in(&folder).with_context(lost)?;
        Ok((folder, graph))
    }

    fn make(&self, locked: &LockedShelf) -> Result<()> {
        let entry = match &self.source {
            Source::Hub(entry) => entry,
            Source::Local(folder) => {
                check_disk(&self.given, self.shelf.folder(), size_of_folder(folder))?;
                return self.convert(folder, locked);
            }
        };
        ensure!(!entry.export, self.needs_export());
        let files = self.store.files_of(&self.given, entry)?;
        let download = |files: &[RemoteFile], extra_bytes| {
            self.store.download(&self.given, entry, files, locked, extra_bytes)
        };
        if let Some(files) = onnx_files(&files).filter(|_| self.role == Role::Entailment) {
            return Ok(fs::rename(download(&files, 0)?, self.path())?);
        }
        let files = checkpoint_files(&files).ok_or_else(|| self.needs_export())?;
        // `config.json` comes alone first, so that no weights are fetched only to be refused.
        let config = files.iter().find(|file| file.name == "config.json");
        let config = config.ok_or_else(|| self.needs_export())?;
        self.converter(&quietly(|| download(std::slice::from_ref(config), 0))?)?;
        self.convert(&download(&files, total_bytes(&files))?, locked)
    }

    fn converter(&self, folder: &Path) -> Result<fn(&Path, &Path) -> Result<()>> {
        match (self.role, cleanse_base::checkpoint::model_type(folder)?.as_str()) {
            (Role::Entailment, deberta::MODEL_TYPE) => Ok(deberta::to_onnx),
            (Role::Reader, bert::READER_TYPE) => Ok(bert::reader_to_onnx),
            (Role::Embedder, bert::EMBEDDER_TYPE) => Ok(bert::embedder_to_onnx),
            _ => Err(self.needs_export()),
        }
    }

    fn convert(&self, folder: &Path, locked: &LockedShelf) -> Result<()> {
        let to_onnx = self.converter(folder)?;
        tracing::info!("Building the ONNX graph of {}", self.given);
        let write = |draft: &Path| {
            fs::create_dir(draft)?;
            for name in COMPANIONS {
                fs::copy(folder.join(name), draft.join(name))
                    .with_context(|| format!("cannot copy {name}"))?;
            }
            fs::write(draft.join(SOURCE_HASH), hash_of_model(folder, ".safetensors")?)?;
            to_onnx(folder, draft)
        };
        locked.make(&self.path(), write).with_context(|| format!("cannot convert {}", self.given))
    }

    fn needs_export(&self) -> anyhow::Error {
        let name = &self.given;
        match self.role {
            Role::Entailment => {
                anyhow!("{name} has no ONNX file\n  make one with `scripts/export-nli {name}`")
            }
            Role::Reader => anyhow!("{name} is no RoBERTa in safetensors\n  choose another reader"),
            Role::Embedder => {
                anyhow!("{name} is no BERT in safetensors\n  remove it from your settings")
            }
        }
    }
}

/// Identifies the model in a fetched folder.
pub fn nli_sha256(folder: &Path) -> Result<String> {
    match folder.join(SOURCE_HASH) {
        recorded if recorded.exists() => Ok(fs::read_to_string(recorded)?),
        _ => hash_of_model(folder, "model.onnx"),
    }
}

/// Hashes the companions and the weights, which are the files with `mark` in their names.
fn hash_of_model(folder: &Path, mark: &str) -> Result<String> {
    let near = [folder.to_owned(), folder.join("onnx")];
    let files = near.iter().flat_map(fs::read_dir).flatten().flatten();
    let weights = files.filter(|file| file.file_name().to_string_lossy().contains(mark));
    let paths =
        weights.map(|file| file.path()).sorted().chain(COMPANIONS.map(|name| folder.join(name)));
    let hashes: Vec<String> = paths.map(|path| digest::of_file(&path)).try_collect()?;
    Ok(hex::encode(digest::of_parts(hashes)))
}

fn graph_in(folder: &Path) -> Option<PathBuf> {
    GRAPHS.iter().map(|name| folder.join(name)).find(|path| path.exists())
}

/// A published graph, with any weights beside it, if the repository has one.
fn onnx_files(files: &[RemoteFile]) -> Option<Vec<RemoteFile>> {
    let graph = GRAPHS.into_iter().find(|graph| files.iter().any(|file| file.name == *graph))?;
    let is_needed =
        |file: &&RemoteFile| file.name.starts_with(graph) || COMPANIONS.contains(&&*file.name);
    Some(files.iter().filter(is_needed).cloned().collect())
}
