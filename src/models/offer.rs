//! Which of a repository's files give a language model in one quantization.

use anyhow::Result;

use super::gguf_name;
use super::source::checkpoint_files;
use crate::engine::llama::ggml::Quant;
use crate::settings::RemoteFile;

pub enum Offer {
    /// The publisher's own file, or its parts in order.
    Gguf(Vec<RemoteFile>),
    /// The files of a checkpoint, which is converted here.
    Checkpoint(Vec<RemoteFile>),
}

impl Offer {
    /// A GGUF file wins. Safetensors beside it serve only for a type that the publisher left out.
    pub fn among(files: &[RemoteFile], quant: &str, repo: &str) -> Result<Self> {
        match (gguf_name::pick(files, quant, repo), checkpoint_files(files)) {
            (Ok(parts), _) => Ok(Self::Gguf(parts)),
            (Err(_), Some(checkpoint)) if !has_gguf(files) || Quant::named(quant).is_ok() => {
                Ok(Self::Checkpoint(checkpoint))
            }
            (Err(lack), _) => Err(lack),
        }
    }
}

pub fn has_gguf(files: &[RemoteFile]) -> bool {
    files.iter().any(|file| gguf_name::stem(&file.name).is_some())
}
