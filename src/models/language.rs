//! A language model's name becomes a GGUF file.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::machine::{check_disk, check_memory};
use super::precision::{Derivation, derivation};
use super::shelf::{Shelf, Workshop};
use super::source::{Source, checkpoint_files, total_bytes};
use super::{Store, size_of_folder};
use crate::convert::llama;
use crate::error::require;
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
}

impl Store<'_> {
    pub fn language_model(&self, name: &str) -> Result<WantedLlm<'_>> {
        let (base, asked) = match name.rsplit_once(':') {
            Some((base, quant)) if !Path::new(name).exists() => (base, Some(quant.to_uppercase())),
            _ => (name, None),
        };
        let names_quant = asked.is_some();
        let source = Source::named(base, &self.settings.models, "model")?;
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
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if let Some(quant) = quant.as_deref().filter(|quant| !(is_listed && is_word(quant))) {
            Quant::named(quant)?;
        }
        let shelf = source.shelf(&self.home)?;
        Ok(WantedLlm {
            store: self,
            base: base.to_owned(),
            source,
            quant,
            names_quant,
            is_registered: self.settings.models.contains_key(base),
            requantized_from,
            shelf,
        })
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
        Self::fetch_together(std::slice::from_ref(self)).map(|()| self.path())
    }

    /// Quantizations of one model that follow each other share one download and one conversion.
    pub fn fetch_together(models: &[Self]) -> Result<()> {
        let missing = models.iter().filter(|model| !model.path().exists()).collect_vec();
        for siblings in missing.chunk_by(|a, b| a.shelf.folder() == b.shelf.folder()) {
            let workshop = siblings[0].shelf.workshop(siblings[0].store.progress)?;
            for model in siblings {
                // Another process may have made it while this one waited.
                if let Some(quant) = model.quant.as_ref().filter(|_| !model.path().exists()) {
                    model.make(quant, &workshop)?;
                }
            }
            workshop.tidy()?;
        }
        Ok(())
    }

    fn make(&self, quant: &str, workshop: &Workshop) -> Result<()> {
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
            return self.download_gguf(entry, pick_gguf(files, quant, &entry.repo)?, workshop);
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

/// The file whose name ends in the quantization, so that `F16` is not `BF16`.
pub(super) fn pick_gguf<'a>(
    files: &'a [RemoteFile],
    quant: &str,
    repo: &str,
) -> Result<&'a RemoteFile> {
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
