//! A language model's name becomes a GGUF file.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::machine::{check_disk, check_memory};
use super::shelf::{Shelf, Workshop};
use super::source::{Source, checkpoint_files, total_bytes};
use super::{Store, size_of_folder};
use crate::convert::llama;
use crate::error::require;
use crate::ggml::{self, Quant};
use crate::settings::{Entry, RemoteFile};

/// A language model whose name has been understood. It may not be on disk yet.
pub struct WantedLlm<'a> {
    store: &'a Store<'a>,
    base: String,
    source: Source,
    /// `None` for a GGUF file, which loads as it is.
    quant: Option<String>,
    names_quant: bool,
    pub shelf: Shelf,
}

impl Store<'_> {
    pub fn language_model(&self, name: &str) -> Result<WantedLlm<'_>> {
        let (base, asked) = match name.rsplit_once(':') {
            Some((base, quant)) if !Path::new(name).exists() => (base, Some(quant.to_uppercase())),
            _ => (name, None),
        };
        let names_quant = asked.is_some();
        let source = Source::named(base, &self.settings.models, "model")?;
        let quant = match &source {
            Source::Local(path) if path.is_dir() => Some(asked.unwrap_or(Quant::F16.to_string())),
            Source::Local(_) => {
                require!(!names_quant, "a GGUF file loads as it is\n  leave the :QUANT out");
                None
            }
            Source::Hub(entry) => {
                Some(asked.or(entry.quant.clone()).unwrap_or("Q4_K_M".into()).to_uppercase())
            }
        };
        // A repository of GGUF files may offer types that cannot be made here.
        let is_listed =
            matches!(&source, Source::Hub(entry) if checkpoint_files(&entry.files).is_none());
        let is_word = |text: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if let Some(quant) = quant.as_deref().filter(|quant| !(is_listed && is_word(quant))) {
            Quant::named(quant)?;
        }
        let shelf = source.shelf(&self.home)?;
        Ok(WantedLlm { store: self, base: base.to_owned(), source, quant, names_quant, shelf })
    }
}

impl WantedLlm<'_> {
    /// Such as `smollm2-1.7b:Q4_K_M`. Of a path, only the last part.
    pub fn name(&self) -> String {
        let base = match &self.source {
            Source::Local(path) => path.file_name().unwrap_or_default().to_string_lossy(),
            Source::Hub(_) => self.base.as_str().into(),
        };
        std::iter::once(&*base).chain(self.quant.as_deref()).join(":")
    }

    /// Where the file is, or will be.
    pub fn path(&self) -> PathBuf {
        match (&self.source, &self.quant) {
            (Source::Local(path), None) => path.clone(),
            (_, quant) => self.shelf.folder().join(format!("{}.gguf", quant.iter().format(""))),
        }
    }

    /// The quantizations that are on disk.
    pub fn present(&self) -> Vec<String> {
        let files = self.shelf.folder().read_dir().into_iter().flatten().flatten();
        let names = files.filter_map(|file| file.file_name().into_string().ok());
        names.filter_map(|name| Some(name.strip_suffix(".gguf")?.to_owned())).sorted().collect()
    }

    /// Removes the quantization that was named, or else all. Never a file of the user's own.
    pub fn remove(&self) -> Result<u64> {
        require!(self.quant.is_some(), "{} is your own file, and is left alone", self.base);
        self.shelf.remove(self.names_quant.then(|| self.path()).as_deref(), self.store.progress)
    }

    pub fn fetch(&self) -> Result<PathBuf> {
        let path = self.path();
        if let Some(quant) = self.quant.as_ref().filter(|_| !path.exists()) {
            let workshop = self.shelf.workshop(self.store.progress)?;
            // Another process may have made it while this one waited.
            if !path.exists() {
                self.make(quant, &workshop)?;
            }
            workshop.tidy()?;
        }
        Ok(path)
    }

    fn make(&self, quant: &str, workshop: &Workshop) -> Result<()> {
        let full_precision =
            [self.shelf.folder().join("F16.gguf"), workshop.intermediate("F16.gguf")];
        let entry = match &self.source {
            Source::Hub(entry) if checkpoint_files(&entry.files).is_none() => Some(entry),
            _ => None,
        };
        // A publisher's own GGUF files differ from ones made here, and one name means one file.
        let listing = entry.map(|entry| self.store.files_of(&self.name(), entry)).transpose()?;
        if let (Some(entry), Some(files)) = (entry, &listing)
            && checkpoint_files(files).is_none()
        {
            return self.download_gguf(entry, pick_gguf(files, quant, &entry.repo)?, workshop);
        }
        let quant = Quant::named(quant)?;
        match full_precision.iter().find(|path| path.exists()) {
            Some(f16) => self.quantize(f16, quant, workshop),
            None => {
                let f16 = workshop.intermediate("F16.gguf");
                self.convert(listing, &f16, quant, workshop)?;
                self.quantize(&f16, quant, workshop)
            }
        }
    }

    fn download_gguf(&self, entry: &Entry, file: &RemoteFile, workshop: &Workshop) -> Result<()> {
        check_memory(&self.name(), file.bytes)?;
        let folder =
            self.store.download(&self.name(), entry, std::slice::from_ref(file), workshop, 0)?;
        Ok(fs::rename(folder.join(&file.name), self.path())?)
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
                self.store.may_download(&name)?;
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

    fn quantize(&self, f16: &Path, quant: Quant, workshop: &Workshop) -> Result<()> {
        if quant == Quant::F16 {
            return Ok(fs::rename(f16, self.path())?);
        }
        check_disk(&self.name(), self.shelf.folder(), quant.estimate_bytes(f16.metadata()?.len()))?;
        self.store.progress.say(&format!("Quantizing {} to {quant}", self.base));
        workshop.make(&self.path(), |draft| ggml::quantize(f16, draft, quant))
    }
}

/// The file whose name ends in the quantization, so that `F16` is not `BF16`.
fn pick_gguf<'a>(files: &'a [RemoteFile], quant: &str, repo: &str) -> Result<&'a RemoteFile> {
    let models =
        files.iter().filter(|file| file.name.ends_with(".gguf") && !file.name.contains("mmproj"));
    let last_word = |file: &RemoteFile| {
        let stem = file.name.trim_end_matches(".gguf");
        stem.rsplit(['.', '-', '/']).next().unwrap_or(stem).to_uppercase()
    };
    let (split, whole): (Vec<_>, Vec<_>) = models.partition(|file| file.name.contains("-of-0"));
    match whole.iter().filter(|file| last_word(file) == quant).min_by_key(|file| file.name.len()) {
        Some(file) => Ok(file),
        None if split.iter().any(|file| file.name.to_uppercase().contains(quant)) => {
            bail!("{repo} has {quant} only in parts\n  download them, and name the first with -m")
        }
        None if whole.is_empty() => bail!("{repo} has neither GGUF nor safetensors files"),
        None => {
            let offered = whole.into_iter().map(last_word).unique().join(", ");
            bail!("{repo} has no {quant} file\n  choose from {offered}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quantization_is_matched_as_a_whole_word_and_never_in_a_projector() {
        let files = ["m-BF16.gguf", "mmproj-F16.gguf", "model-name.f16.gguf", "m.Q4_K_M.gguf"]
            .map(|name| RemoteFile { name: name.to_owned(), bytes: 1, sha256: None });
        assert_eq!(pick_gguf(&files, "F16", "a/b").unwrap().name, "model-name.f16.gguf");
        let error = pick_gguf(&files, "Q4_K", "a/b").unwrap_err().to_string();
        assert!(error.ends_with("choose from BF16, F16, Q4_K_M"), "{error}");
    }
}
