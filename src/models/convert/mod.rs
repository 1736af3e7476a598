//! From a publisher's safetensors to the files that the engines load: GGUF for language models,
//! an ONNX graph for DeBERTa-v3 and RoBERTa. Reads and writes only the paths that it is given.

mod architecture;
mod checkpoint;
mod config;
pub mod deberta;
pub mod decoder;
mod layers;
pub mod roberta;
mod vocabulary;

use std::path::Path;

use anyhow::Result;

use crate::text_file::read_json;

const USE_GGUF: &str = "use a GGUF file of this model instead";

/// The `model_type` in a folder's `config.json`.
pub fn model_type(folder: &Path) -> Result<String> {
    let config: serde_json::Value = read_json(&folder.join("config.json"))?;
    Ok(config["model_type"].as_str().unwrap_or("unknown").to_owned())
}
