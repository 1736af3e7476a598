//! A name becomes a file on disk: the registry, other tools' stores, the hub and the ONNX Runtime library.

#![forbid(unsafe_code)]

mod caveats;
mod data_sets;
pub mod discovery;
mod entailment;
mod expected_size;
mod fetching;
mod gguf_name;
pub mod graphics;
mod hub;
mod importance;
mod language;
pub mod machine;
mod making;
mod ollama_format;
mod proxy;
mod reference;
mod runtime;
mod shelf;
mod source;

use std::path::PathBuf;

use anyhow::{Context, Result};
use cleanse_base::error::ensure_or;
use cleanse_base::settings::Settings;

pub use entailment::{WantedNli, nli_sha256};
pub use expected_size::ExpectedSize;
pub use importance::ImportanceSource;
pub use language::WantedLlm;
pub use reference::ModelReference;
pub use runtime::INSTALLED_RUNTIME;
pub use shelf::{Shelf, size_of_folder};

/// The target of the `tracing` events that say how far a download is, by `file`, `done` and `total`.
pub const DOWNLOADS: &str = "cleanse::download";

/// The program's own files, and the means to fetch those that are missing.
pub struct Store<'a> {
    home: PathBuf,
    settings: &'a Settings,
}

impl<'a> Store<'a> {
    /// Without `home`, `CLEANSE_HOME` or else the platform's cache folder is used.
    pub fn new(home: Option<PathBuf>, settings: &'a Settings) -> Result<Self> {
        let home = home.map_or_else(usual_home, Ok)?;
        Ok(Self { home: std::path::absolute(home)?, settings })
    }

    pub fn home(&self) -> &std::path::Path {
        &self.home
    }

    /// The folder for the KV cells of prompts' instructions.
    pub fn instructions(&self) -> PathBuf {
        self.home.join("instructions")
    }

    fn may_download(&self, what: &str) -> Result<()> {
        let hub_offline = variable("HF_HUB_OFFLINE")
            .is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()));
        ensure_or!(
            Io,
            !self.settings.engine.offline && !hub_offline,
            "{what} is not on this machine, and downloads are off\n  \
             run once without --offline or HF_HUB_OFFLINE"
        );
        Ok(())
    }
}

pub fn usual_home() -> Result<PathBuf> {
    let chosen = variable("CLEANSE_HOME").map(PathBuf::from);
    let home = chosen.or_else(|| Some(dirs::cache_dir()?.join("cleanse")));
    home.context("there is no cache folder for the models\n  set CLEANSE_HOME")
}

/// Small files that are fetched only to be looked at get no announcement.
fn quietly<T>(fetch: impl FnOnce() -> T) -> T {
    tracing::subscriber::with_default(tracing::subscriber::NoSubscriber::new(), fetch)
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Where documents are kept as they were last read.
pub fn index_folder() -> Option<PathBuf> {
    Some(usual_home().ok()?.join("index"))
}
