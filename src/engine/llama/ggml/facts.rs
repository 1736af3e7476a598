//! Measuring a GGUF model without loading it.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::GgufHeader;
use crate::digest;
use crate::method::model_facts::ModelFacts;
use crate::text_file;

pub fn facts(path: &Path) -> Result<ModelFacts> {
    let (mut tensor_bytes, mut parameters, mut norms) = (0, 0_u64, Vec::new());
    for part in parts(path) {
        let mut file = text_file::open(&part)?;
        for tensor in GgufHeader::of_decoder(&part)?.tensors() {
            tensor_bytes += tensor.bytes;
            parameters += tensor.elements;
            if tensor.name.ends_with("_norm.weight") {
                let mut values = Vec::new();
                file.seek(SeekFrom::Start(tensor.offset))?;
                (&file).take(tensor.bytes).read_to_end(&mut values)?;
                norms.push(digest::of_parts([tensor.name.as_bytes(), &values]));
            }
        }
    }
    // The quantizer puts the tensors in an order of its own.
    norms.sort_unstable();
    let header = GgufHeader::of_decoder(path)?;
    Ok(ModelFacts {
        file_bytes: file_bytes(path),
        parameters,
        bits_per_weight: 8.0 * tensor_bytes as f64 / parameters.max(1) as f64,
        architecture: header.architecture(),
        vocabulary_hash: digest::short(header.tokens()),
        template_hash: digest::short(header.text("tokenizer.chat_template")),
        norms_hash: digest::short(norms),
        requantized_from: None,
    })
}

/// Of all its parts.
pub fn file_bytes(path: &Path) -> u64 {
    parts(path).iter().flat_map(std::fs::metadata).map(|facts| facts.len()).sum()
}

/// The files of a model named `STEM-00001-of-0000N.gguf`, or else the file alone.
pub fn parts(path: &Path) -> Vec<PathBuf> {
    let split = || {
        let (stem, count) = path.to_str()?.strip_suffix(".gguf")?.rsplit_once("-00001-of-")?;
        let part = |number: u16| format!("{stem}-{number:05}-of-{count}.gguf").into();
        Some((1..=count.parse().ok()?).map(part).collect())
    };
    split().unwrap_or_else(|| vec![path.to_owned()])
}
