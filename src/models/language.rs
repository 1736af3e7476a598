//! A language model's name becomes a GGUF file.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::discovery::{self, Found, Keeper};
use super::machine::{check_disk, check_memory};
use super::precision::{Derivation, derivation};
use super::shelf::{Shelf, Workshop};
use super::source::{Source, checkpoint_files, total_bytes};
use super::{Store, gguf_name, size_of_folder, split_name};
use crate::convert::llama;
use crate::error::{is_near, require, unknown_with};
use crate::ggml::{self, Quant};
use crate::settings::{Entry, RemoteFile};

/// A language model whose name has been understood. It may not be on disk yet.
pub struct WantedLlm<'a> {
    pub(super) store: &'a Store<'a>,
    base: String,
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
        let keeper = Keeper::of(&base).filter(|_| !Path::new(&base).exists());
        let source = match keeper {
            Some(keeper) => {
                let (found, to_make) = keeper.find(&base, asked)?;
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
        let own = found.name.strip_prefix(found.keeper.prefix()).unwrap_or_default();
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
            Source::Local(path) if Keeper::of(&self.base).is_none() => {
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
    fn shelved(&self) -> PathBuf {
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

    fn is_here(&self) -> bool {
        self.quant.is_none() || ggml::parts(&self.path()).iter().all(|part| part.exists())
    }

    pub fn fetch(&self) -> Result<PathBuf> {
        Self::fetch_together(std::slice::from_ref(self)).map(|()| self.path())
    }

    /// Quantizations of one model that follow each other share one download and one conversion.
    pub fn fetch_together(models: &[Self]) -> Result<()> {
        let missing = models.iter().filter(|model| !model.is_here()).collect_vec();
        for siblings in missing.chunk_by(|a, b| a.shelf.folder() == b.shelf.folder()) {
            let workshop = siblings[0].shelf.workshop(siblings[0].store.progress)?;
            for model in siblings {
                // Another process may have made it while this one waited.
                if let Some(quant) = model.quant.as_ref().filter(|_| !model.is_here()) {
                    model.make(quant, &workshop)?;
                }
            }
            workshop.tidy()?;
        }
        Ok(())
    }

    fn make(&self, quant: &str, workshop: &Workshop) -> Result<()> {
        // Links to another tool's files, which it has removed since.
        workshop.clear(&self.shelved())?;
        if let Source::Local(file) = &self.source
            && file.is_file()
        {
            return self.quantize(file, Quant::named(quant)?, workshop);
        }
        let entry = match &self.source {
            Source::Hub(entry) if checkpoint_files(&entry.files).is_none() => Some(entry),
            _ => None,
        };
        // A publisher's own GGUF files differ from ones made here, and one name means one file.
        let listing = entry.map(|entry| self.store.files_of(&self.name(), entry)).transpose()?;
        if let (Some(entry), Some(files)) = (entry, &listing)
            && checkpoint_files(files).is_none()
        {
            return self.download_gguf(
                entry,
                &gguf_name::pick(files, quant, &entry.repo)?,
                workshop,
            );
        }
        let quant = Quant::named(quant)?;
        let f16 = self.full_precision(workshop);
        if !f16.exists() {
            self.convert(listing, &f16, quant, workshop)?;
        }
        match quant == Quant::F16 {
            true => Ok(fs::rename(f16, self.path())?),
            false => self.quantize(&f16, quant, workshop),
        }
    }

    /// The kept F16 file, or else where one is made on the way.
    fn full_precision(&self, workshop: &Workshop) -> PathBuf {
        let kept = self.shelf.folder().join("F16.gguf");
        if kept.exists() { kept } else { workshop.intermediate("F16.gguf") }
    }

    fn download_gguf(
        &self,
        entry: &Entry,
        parts: &[RemoteFile],
        workshop: &Workshop,
    ) -> Result<()> {
        check_memory(&self.name(), total_bytes(parts))?;
        let folder = self.store.download(&self.name(), entry, parts, workshop, 0)?;
        if let [whole] = parts {
            return Ok(fs::rename(folder.join(&whole.name), self.shelved())?);
        }
        workshop.make(&self.shelved(), |draft| {
            fs::create_dir(draft)?;
            for (number, part) in (1..).zip(parts) {
                let name = format!("model-{number:05}-of-{:05}.gguf", parts.len());
                fs::rename(folder.join(&part.name), draft.join(name))?;
            }
            Ok(())
        })
    }

    fn convert(
        &self,
        listing: Option<Vec<RemoteFile>>,
        target: &Path,
        quant: Quant,
        workshop: &Workshop,
    ) -> Result<()> {
        let name = self.name();
        let folder = match &self.source {
            Source::Local(folder) => {
                check_disk(&name, self.shelf.folder(), size_of_folder(folder))?;
                folder.clone()
            }
            Source::Hub(entry) => {
                let files =
                    checkpoint_files(listing.as_ref().unwrap_or(&entry.files)).unwrap_or_default();
                let bytes = total_bytes(&files);
                check_memory(&name, quant.estimate_bytes(bytes))?;
                // The most is needed while the download and its conversion stand side by side.
                self.store.download(&self.base, entry, &files, workshop, bytes)?
            }
        };
        self.store.progress.say(&format!("Converting {} to GGUF", self.base));
        workshop
            .make(target, |draft| llama::to_gguf(&folder, draft))
            .with_context(|| format!("cannot convert {}", self.base))?;
        workshop.drop_downloads()
    }

    fn quantize(&self, source: &Path, quant: Quant, workshop: &Workshop) -> Result<()> {
        let bytes = quant.estimate_bytes(2 * ggml::facts(source)?.parameters);
        check_disk(&self.name(), self.shelf.folder(), bytes)?;
        self.store.progress.say(&match &self.requantized_from {
            None => format!("Quantizing {} to {quant}", self.base),
            Some(source) => format!(
                "Quantizing {source} to {quant}. It is already quantized, so the result is \
                 worse than one made from F16"
            ),
        });
        workshop.make(&self.path(), |draft| ggml::quantize(source, draft, quant))
    }
}

/// Of a folder of parts, or else the file itself.
fn first_part(shelved: &Path) -> PathBuf {
    let parts = shelved.read_dir().into_iter().flatten().flatten().map(|part| part.path());
    parts.min().unwrap_or_else(|| shelved.to_owned())
}
