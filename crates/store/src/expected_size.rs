//! How large a language model is, before it has been fetched.

use anyhow::Result;
use cleanse_llama::ggml::{self, GgufHeader, Quant};

use super::source::{Source, checkpoint_files, total_bytes};
use super::{WantedLlm, gguf_name, size_of_folder};

pub struct ExpectedSize {
    pub parameters: u64,
    pub quant: Quant,
    pub bytes: u64,
    pub is_on_disk: bool,
    /// These are needed only on the way.
    pub passing_bytes: u64,
}

impl WantedLlm<'_> {
    /// A checkpoint is taken to have two bytes a weight.
    pub fn expected_size(&self) -> Result<ExpectedSize> {
        let Some(quant) = self.quant.as_deref().filter(|_| !self.path().exists()) else {
            let facts = ggml::facts(&self.path())?;
            let quant = GgufHeader::of_decoder(&self.path())?.quant().unwrap_or(Quant::TYPICAL);
            let (parameters, bytes) = (facts.parameters, facts.file_bytes);
            return Ok(ExpectedSize {
                parameters,
                quant,
                bytes,
                is_on_disk: true,
                passing_bytes: 0,
            });
        };
        let quant = super::importance::split(quant).0;
        let known = Quant::named(quant).unwrap_or(Quant::TYPICAL);
        let bytes_a_weight = known.bits / 8.0;
        let made = |parameters: u64, passing_bytes| ExpectedSize {
            parameters,
            quant: known,
            bytes: (parameters as f64 * bytes_a_weight) as u64,
            is_on_disk: false,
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
