//! llama.cpp's own cache, a flat folder. It holds what `--model-url` fetched, and what `-hf` did
//! before llama.cpp took up the layout of the Hugging Face cache.

use std::path::{Path, PathBuf};

use super::{Found, Tool, files_in, folder_from};
use crate::gguf_name;

pub(super) fn folders() -> Vec<PathBuf> {
    let usual = || Some(dirs::cache_dir()?.join("llama.cpp"));
    folder_from("LLAMA_CACHE").or_else(usual).into_iter().collect()
}

pub(super) fn models_in(folder: &Path) -> Vec<Found> {
    let model = |(file, path): (String, PathBuf)| {
        let (tool, stem) = (Tool::LlamaCache, gguf_name::stem(&file)?);
        let name = format!("{}{stem}", tool.prefix());
        Some(Found { tool, name, path, quant: gguf_name::quant(stem), ..Found::default() })
    };
    files_in(folder, 1..=1).into_iter().filter_map(model).collect()
}
