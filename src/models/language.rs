//! What a language model's name means, and where its GGUF file is or will be.

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use super::discovery::{self, Found, Tool};
use super::precision::{Derivation, derivation};
use super::shelf::Shelf;
use super::source::{Source, checkpoint_files};
use super::{Store, split_name};
use crate::engine::llama::ggml::Quant;
use crate::error::{is_near, require, unknown_with};

/// A language model whose name has been understood. It may not be on disk yet.
pub struct WantedLlm<'a> {
    pub(super) store: &'a Store<'a>,
    pub(super) base: String,
    pub(super) source: Source,
    /// `None` for a GGUF file which loads as it is.
    pub(super) quant: Option<String>,
    names_quant: bool,
    pub is_registered: bool,
    /// The already quantized file that it is made from, if it is.
    pub requantized_from: Option<String>,
    pub shelf: Shelf,
    /// Another tool's copy of the file that would be downloaded.
    borrowed: Option<PathBuf>,
}

impl Store<'_> {
    pub fn language_model(&self, name: &str) -> Result<WantedLlm<'_>> {
        let (mut base, mut asked) = split_name(name);
        let names_quant = asked.is_some();
        let tool = Tool::of(&base).filter(|_| !Path::new(&base).exists());
        let source = match tool {
            Some(tool) => {
                let (found, to_make) = tool.find(&base, asked)?;
                (base, asked) = (found.name, to_make);
                Source::Local(found.path)
            }
            None => Source::named(&base, &self.settings.models, "model")
                .map_err(|error| nearest_elsewhere(name, error))?,
        };
        let mut requantized_from = None;
        let quant = match &source {
            Source::Local(path) if path.is_dir() => Some(asked.unwrap_or(Quant::F16.to_string())),
            Source::Local(file) => {
                let wanted = asked.as_deref().map(Quant::named).transpose()?;
                match wanted.map(|wanted| derivation(file, wanted)).transpose()? {
                    None | Some(Derivation::Itself) => None,
                    Some(Derivation::FromFullPrecision) => asked,
                    Some(Derivation::Again(source)) => {
                        requantized_from = Some(source);
                        asked
                    }
                }
            }
            Source::Hub(entry) => {
                Some(asked.or(entry.quant.clone()).unwrap_or("Q4_K_M".into()).to_uppercase())
            }
        };
        // A repository of GGUF files may offer types that cannot be made here.
        let is_listed =
            matches!(&source, Source::Hub(entry) if checkpoint_files(&entry.files).is_none());
        let is_word = |text: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        if let Some(quant) = quant.as_deref().filter(|quant| !(is_listed && is_word(quant))) {
            Quant::named(quant)?;
        }
        let shelf = source.shelf(&self.home)?;
        let mut wanted = WantedLlm {
            store: self,
            is_registered: self.settings.models.contains_key(&base),
            base,
            source,
            quant,
            names_quant,
            requantized_from,
            shelf,
            borrowed: None,
        };
        if let (Source::Hub(entry), Some(quant)) = (&wanted.source, &wanted.quant)
            && entry.files.is_empty()
            && entry.revision.is_none()
            && !wanted.path().exists()
        {
            wanted.borrowed = discovery::copy_of(&entry.repo, quant);
        }
        Ok(wanted)
    }
}

/// People type `llama3:8b` for Ollama's model of that name, and a bare repository for the hub's.
fn nearest_elsewhere(name: &str, error: anyhow::Error) -> anyhow::Error {
    let is_meant = |found: &Found| {
        let own = found.name.strip_prefix(found.tool.prefix()).unwrap_or_default();
        is_near(name, own) || own.rsplit_once(':').is_some_and(|(base, _)| is_near(name, base))
    };
    match discovery::all().into_iter().find(is_meant) {
        Some(found) => unknown_with(&format!("did you mean {}?", found.name), "model", name),
        None => error,
    }
}

impl WantedLlm<'_> {
    /// Such as `smollm2-1.7b:Q4_K_M`. Of a path, only the last part.
    pub fn name(&self) -> String {
        let base = match &self.source {
            Source::Local(path) if Tool::of(&self.base).is_none() => {
                path.file_name().unwrap_or_default().to_string_lossy()
            }
            _ => self.base.as_str().into(),
        };
        std::iter::once(&*base).chain(self.quant.as_deref()).join(":")
    }

    /// Where the file is, or will be.
    pub fn path(&self) -> PathBuf {
        match (&self.source, &self.quant, &self.borrowed) {
            (Source::Local(path), None, _) | (.., Some(path)) => path.clone(),
            _ => first_part(&self.shelved()),
        }
    }

    /// Its place on the shelf: a file, or for a model in parts a folder.
    pub(super) fn shelved(&self) -> PathBuf {
        self.shelf.folder().join(format!("{}.gguf", self.quant.iter().format("")))
    }

    /// The quantizations that are on the shelf.
    pub fn present(&self) -> Vec<String> {
        let files = self.shelf.folder().read_dir().into_iter().flatten().flatten();
        let whole = files.filter(|file| first_part(&file.path()).exists());
        let names = whole.filter_map(|file| file.file_name().into_string().ok());
        names.filter_map(|name| Some(name.strip_suffix(".gguf")?.to_owned())).sorted().collect()
    }

    /// Removes the quantization that was named, or else all. Never a file of the user's own.
    pub fn remove(&self) -> Result<u64> {
        require!(
            self.quant.is_some() && !(self.names_quant && self.borrowed.is_some()),
            "{} is your own file, and is left alone",
            self.name()
        );
        self.shelf.remove(self.names_quant.then(|| self.shelved()).as_deref(), self.store.progress)
    }
}

/// Of a folder of parts, or else the file itself.
fn first_part(shelved: &Path) -> PathBuf {
    let parts = shelved.read_dir().into_iter().flatten().flatten().map(|part| part.path());
    parts.min().unwrap_or_else(|| shelved.to_owned())
}
