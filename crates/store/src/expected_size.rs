//! How large a language model is, before it has been fetched.

use anyhow::Result;
use cleanse_llama::ggml::{self, Quant};

use super::source::{Source, checkpoint_files, total_bytes};
use super::{WantedLlm, gguf_name, size_of_folder};

/// A type that cannot be made here has no figure of its own, and gets this one.
const TYPICAL_BITS: f64 = 4.5;

pub struct ExpectedSize {
    pub parameters: u64,
    /// This is the size of its file, or zero if that is on disk.
    pub missing_bytes: u64,
    /// These are needed only on the way.
    pub passing_bytes: u64,
}

impl WantedLlm<'_> {
    /// A checkpoint is taken to have two bytes a weight.
    pub fn expected_size(&self) -> Result<ExpectedSize> {
        let Some(quant) = self.quant.as_deref().filter(|_| !self.path().exists()) else {
            let parameters = ggml::facts(&self.path())?.parameters;
            return Ok(ExpectedSize { parameters, missing_bytes: 0, passing_bytes: 0 });
        };
        let quant = super::importance::split(quant).0;
        let bytes_a_weight = Quant::named(quant).map_or(TYPICAL_BITS, |quant| quant.bits) / 8.0;
        let made = |parameters: u64, passing_bytes| ExpectedSize {
            parameters,
            missing_bytes: (parameters as f64 * bytes_a_weight) as u64,
            passing_bytes,
        };
        let f16 = self.shelved_as("F16");
        Ok(match &self.source {
            Source::Local(file) if file.is_file() => made(ggml::facts(file)?.parameters, 0),
            _ if f16.exists() => made(ggml::facts(&f16)?.parameters, 0),
            Source::Local(folder) => made(size_of_folder(folder) / 2, size_of_folder(folder)),
            Source::Hub(entry) => {
                let files = self.store.files_of(&self.name(), entry)?;
                let checkpoint = total_bytes(&checkpoint_files(&files).unwrap_or_default());
                match gguf_name::published(&files, quant, &entry.repo)? {
                    Some(parts) => made((total_bytes(&parts) as f64 / bytes_a_weight) as u64, 0),
                    None => made(checkpoint / 2, 2 * checkpoint),
                }
            }
        })
    }
}
