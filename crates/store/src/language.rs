//! What a language model's name means, and where its GGUF file is or will be.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use cleanse_base::error::{ensure_or, is_near, unknown_with};
use cleanse_llama::cell_cache::CellCache;
use cleanse_llama::ggml::{self, GgufHeader, Quant};
use itertools::Itertools;

use super::discovery::{self, Found};
use super::gguf_name::has_gguf;
use super::importance::{ImportanceSource, split};
use super::reference::{ModelReference, Origin};
use super::shelf::Shelf;
use super::source::{Source, checkpoint_files};
use super::{Store, ollama_format};

/// A language model whose name has been understood, but which may not be on disk yet.
pub struct WantedLlm<'a> {
    pub(super) store: &'a Store<'a>,
    pub(super) base: String,
    pub(super) source: Source,
    /// This is set for a model that goes by another tool's name.
    pub(super) found: Option<Found>,
    /// A GGUF file which loads as it is has none.
    pub(super) quant: Option<String>,
    names_quant: bool,
    pub is_registered: bool,
    /// The already quantized file that it is made from, if it is.
    pub requantized_from: Option<String>,
    pub shelf: Shelf,
    /// Another tool's copy of the file that would be downloaded.
    pub(super) borrowed: Option<PathBuf>,
    pub(super) importance: Option<Arc<ImportanceSource>>,
}

impl Store<'_> {
    pub fn language_model(&self, name: &str) -> Result<WantedLlm<'_>> {
        let registry = &self.settings.models;
        let reference = ModelReference::parse(name, registry);
        let (source, found, asked) = match reference.origin {
            Origin::Tool(tool) => {
                let (found, to_make) = tool.find(&reference.base, reference.quant.clone())?;
                (Source::Local(found.path.clone()), Some(found), to_make)
            }
            _ => {
                let source = Source::of(&reference, registry, "model");
                let source = source.map_err(|error| nearest_elsewhere(name, error))?;
                (source, None, reference.quant.clone())
            }
        };
        let base = found.as_ref().map_or(&reference.base, |found| &found.name).clone();
        let mut requantized_from = None;
        let quant = match (&source, asked) {
            (Source::Hub(entry), asked) => {
                Some(asked.or(entry.quant.clone()).unwrap_or("Q4_K_M".into()).to_uppercase())
            }
            (Source::Local(path), asked) if path.is_dir() => asked.or(Some(Quant::F16.to_string())),
            (Source::Local(_), None) => None,
            (Source::Local(file), Some(asked)) => {
                let wanted = Quant::named(split(&asked).0)?;
                ollama_format::refuse(&base, file, found.as_ref().and_then(Found::family))?;
                let stated = GgufHeader::of_decoder(file)?.quant();
                if stated != Some(wanted) {
                    requantized_from = lossy_source(file, stated, wanted)?;
                }
                (stated != Some(wanted)).then_some(asked)
            }
        };
        // A repository of GGUF files may offer types that cannot be made here.
        let lists_types = |files| has_gguf(files) || checkpoint_files(files).is_none();
        let is_listed = matches!(&source, Source::Hub(entry) if lists_types(&entry.files));
        let is_word = |text: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        if let Some(quant) = quant.as_deref().filter(|quant| !(is_listed && is_word(quant))) {
            Quant::named(split(quant).0)?;
        }
        let shelf = source.shelf(&self.home)?;
        let mut wanted = WantedLlm {
            store: self,
            is_registered: reference.origin == Origin::Registry,
            base,
            source,
            found,
            quant,
            names_quant: reference.quant.is_some(),
            requantized_from,
            shelf,
            borrowed: None,
            importance: None,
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

/// Describes a file that is already quantized, since the errors of both steps add up. Refuses one
/// that has less precision than is wanted.
fn lossy_source(file: &Path, stated: Option<Quant>, wanted: Quant) -> Result<Option<String>> {
    let bits = match stated {
        Some(stated) => stated.bits,
        None => ggml::facts(file)?.bits_per_weight,
    };
    let kind = stated.map_or(format!("{bits:.1} bits a weight"), |stated| stated.to_string());
    let source = format!("{} ({kind})", file.file_name().unwrap_or_default().display());
    ensure_or!(
        Usage,
        wanted.bits <= bits,
        "{wanted} cannot be made from {source}, which has already lost that precision\n  \
         start from an F16 or BF16 file, a safetensors folder or a name from the registry"
    );
    Ok((bits < Quant::F16.bits).then_some(source))
}

/// People type `llama3:8b` for Ollama's model of that name, and a bare repository for the hub's.
fn nearest_elsewhere(name: &str, error: anyhow::Error) -> anyhow::Error {
    let is_meant = |found: &Found| {
        let bare = found.name.strip_prefix(found.tool.prefix()).unwrap_or_default();
        is_near(name, bare) || bare.rsplit_once(':').is_some_and(|(base, _)| is_near(name, base))
    };
    match discovery::all().into_iter().find(is_meant) {
        Some(found) => unknown_with(&format!("did you mean {}?", found.name), "model", name),
        None => error,
    }
}

impl WantedLlm<'_> {
    /// An example is `smollm2-1.7b:Q4_K_M`. A path is shortened to its last part.
    pub fn name(&self) -> String {
        let base = match &self.source {
            Source::Local(path) if self.found.is_none() => {
                path.file_name().unwrap_or_default().to_string_lossy()
            }
            _ => self.base.as_str().into(),
        };
        std::iter::once(&*base).chain(self.quant.as_deref()).join(":")
    }

    /// Whether it is a GGUF file that loads as it is.
    pub fn is_users_file(&self) -> bool {
        self.quant.is_none()
    }

    /// Where the file is, or will be.
    pub fn path(&self) -> PathBuf {
        match (&self.source, &self.quant, &self.borrowed) {
            (Source::Local(path), None, _) | (.., Some(path)) => path.clone(),
            _ => first_part(&self.shelved()),
        }
    }

    /// A model's place on the shelf is a file, or for a model in parts a folder.
    pub(super) fn shelved(&self) -> PathBuf {
        self.shelved_as(self.quant.as_deref().unwrap_or_default())
    }

    pub(super) fn shelved_as(&self, quant: &str) -> PathBuf {
        self.shelf.folder().join(format!("{quant}.gguf"))
    }

    /// The quantizations that are on the shelf.
    pub fn present(&self) -> Vec<String> {
        let files = self.shelf.folder().read_dir().into_iter().flatten().flatten();
        let whole = files.filter(|file| first_part(&file.path()).exists());
        let names = whole.filter_map(|file| file.file_name().into_string().ok());
        names.filter_map(|name| Some(name.strip_suffix(".gguf")?.to_owned())).sorted().collect()
    }

    /// Removes the quantization that was named, or else all, with their kept instructions, and
    /// gives the bytes freed. A file of the user's own is never removed.
    pub fn remove(&self) -> Result<u64> {
        ensure_or!(
            Usage,
            self.quant.is_some() && !(self.names_quant && self.borrowed.is_some()),
            "{} is your own file, and is left alone",
            self.name()
        );
        let item = self.names_quant.then(|| self.shelved());
        let siblings = if item.is_some() { Vec::new() } else { self.present() };
        let files = siblings.iter().map(|quant| first_part(&self.shelved_as(quant)));
        let mut freed = 0;
        for file in files.chain([self.path()]) {
            freed += CellCache::forget(&self.store.instructions(), &file)?;
        }
        Ok(freed + self.shelf.remove(item.as_deref())?)
    }
}

/// A folder of parts stands for its first part, and a file for itself.
fn first_part(shelved: &Path) -> PathBuf {
    let parts = shelved.read_dir().into_iter().flatten().flatten().map(|part| part.path());
    parts.min().unwrap_or_else(|| shelved.to_owned())
}
