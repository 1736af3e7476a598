//! Making a language model's GGUF file: by download, conversion or quantization.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cleanse_base::atomic_file;
use cleanse_base::settings::{Entry, RemoteFile};
use cleanse_llama::convert;
use cleanse_llama::ggml::{self, Quant};
use itertools::Itertools;

use super::discovery::Found;
use super::machine::{check_disk, check_memory};
use super::shelf::LockedShelf;
use super::source::{Source, checkpoint_files, total_bytes};
use super::{WantedLlm, gguf_name, importance, ollama_format, quietly, size_of_folder};

impl WantedLlm<'_> {
    fn is_here(&self) -> bool {
        self.quant.is_none() || ggml::parts(&self.path()).iter().all(|part| part.exists())
    }

    pub fn fetch(&self) -> Result<PathBuf> {
        Self::fetch_together(std::slice::from_ref(self)).map(|()| self.path())
    }

    /// Quantizations of one model that follow each other share one download and one conversion.
    pub fn fetch_together(models: &[Self]) -> Result<()> {
        for model in models {
            model.check_importance()?;
            if let (Source::Local(file), None) = (&model.source, &model.quant) {
                let family = model.found.as_ref().and_then(Found::family);
                ollama_format::refuse(&model.name(), file, family)?;
            }
        }
        let missing = models.iter().filter(|model| !model.is_here()).collect_vec();
        for siblings in missing.chunk_by(|a, b| a.shelf.folder() == b.shelf.folder()) {
            let locked = siblings[0].shelf.lock()?;
            for model in siblings {
                // Another process may have made it while this one waited.
                if let Some(quant) = model.quant.as_ref().filter(|_| !model.is_here()) {
                    model.make(quant, &locked)?;
                }
            }
            locked.tidy()?;
            cleanse_llama::memory::release_freed();
        }
        Ok(())
    }

    fn make(&self, quant: &str, locked: &LockedShelf) -> Result<()> {
        // This may hold links to another tool's files, which that has removed since.
        atomic_file::remove(&self.shelved())?;
        let (quant, tag) = importance::split(quant);
        if let Source::Local(file) = &self.source
            && file.is_file()
        {
            return self.quantize(file, Quant::named(quant)?, locked);
        }
        // A publisher's own GGUF files differ from ones made here, and one name means one file.
        let mut listing = Vec::new();
        if let Source::Hub(entry) = &self.source {
            listing = self.store.files_of(&self.name(), entry)?;
            if let (Some(parts), None) = (gguf_name::published(&listing, quant, &entry.repo)?, tag)
            {
                return self.download_gguf(entry, &parts, locked);
            }
        }
        let quant = Quant::named(quant)?;
        let kept = self.shelved_as("F16");
        let f16 = if kept.exists() { kept } else { locked.intermediate("F16.gguf") };
        if !f16.exists() {
            self.convert(&listing, &f16, quant, locked)?;
        }
        if quant == Quant::F16 {
            return Ok(fs::rename(f16, self.path())?);
        }
        self.quantize(&f16, quant, locked)
    }

    fn download_gguf(
        &self,
        entry: &Entry,
        parts: &[RemoteFile],
        locked: &LockedShelf,
    ) -> Result<()> {
        check_memory(&self.name(), total_bytes(parts))?;
        let folder = self.store.download(&self.name(), entry, parts, locked, 0)?;
        if let [whole] = parts {
            return Ok(fs::rename(folder.join(&whole.name), self.shelved())?);
        }
        locked.make(&self.shelved(), |draft| {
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
        listing: &[RemoteFile],
        target: &Path,
        quant: Quant,
        locked: &LockedShelf,
    ) -> Result<()> {
        let name = self.name();
        let folder = match &self.source {
            Source::Local(folder) => {
                check_disk(&name, self.shelf.folder(), size_of_folder(folder))?;
                folder.clone()
            }
            Source::Hub(entry) => {
                let files = checkpoint_files(listing).unwrap_or_default();
                let bytes = total_bytes(&files);
                check_memory(&name, quant.estimate_bytes(bytes))?;
                self.check_before_download(entry, listing, quant, locked)?;
                // The most is needed while the download and its conversion stand side by side.
                self.store.download(&self.base, entry, &files, locked, bytes)?
            }
        };
        tracing::info!("Converting {} to GGUF", self.base);
        locked
            .make(target, |draft| convert::to_gguf(&folder, draft))
            .with_context(|| format!("cannot convert {}", self.base))?;
        locked.drop_downloads()
    }

    /// Fetches the small files first, so that no weights are fetched only to be refused.
    fn check_before_download(
        &self,
        entry: &Entry,
        listing: &[RemoteFile],
        quant: Quant,
        locked: &LockedShelf,
    ) -> Result<()> {
        let checkpoint = checkpoint_files(listing).unwrap_or_default();
        let fetch = |is_wanted: fn(&str) -> bool| {
            let files = checkpoint.iter().filter(|file| is_wanted(&file.name)).cloned();
            quietly(|| self.store.download(&self.base, entry, &files.collect_vec(), locked, 0))
        };
        let mut checked = convert::check_config(&fetch(|name| name == "config.json")?);
        if checked.is_ok() {
            checked = convert::check_tokenizer(&fetch(|name| !name.ends_with(".safetensors"))?);
        }
        let Err(refusal) = checked else { return Ok(()) };
        locked.drop_downloads()?;
        // The types that the repository does offer are the better advice.
        if gguf_name::has_gguf(listing) {
            gguf_name::pick(listing, &quant.to_string(), &entry.repo)?;
        }
        Err(refusal.context(format!("cannot convert {}", self.base)))
    }

    fn quantize(&self, source: &Path, quant: Quant, locked: &LockedShelf) -> Result<()> {
        let bytes = quant.estimate_bytes(2 * ggml::facts(source)?.parameters);
        check_disk(&self.name(), self.shelf.folder(), bytes)?;
        let matrix = self.matrix(source, locked)?;
        match &self.requantized_from {
            None => tracing::info!("Quantizing {} to {quant}", self.base),
            Some(source) => tracing::info!(
                "Quantizing {source} to {quant}. It is already quantized, so the result is \
                 worse than one made from F16"
            ),
        }
        locked.make(&self.path(), |draft| ggml::quantize(source, draft, quant, matrix.as_ref()))
    }
}
