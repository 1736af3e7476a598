//! Measuring a GGUF model without loading it.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cleanse_base::{digest, text_file};
use cleanse_method::model_facts::ModelFacts;
use itertools::Itertools;

use super::header::{GgufHeader, StoredTensor};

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

/// Identifies a model by all its parts. A single file has the hash that `sha256sum` gives.
///
/// Older logs and calibrations name a split model by the hash of its first part alone. If
/// `recorded` is that hash, it is given back, so that they still fit their model.
pub fn sha256(path: &Path, recorded: Option<&str>) -> Result<String> {
    let hash = |part: &PathBuf| {
        digest::of_file(part).with_context(|| format!("cannot read {}", part.display()))
    };
    let hashes: Vec<String> = parts(path).iter().map(hash).try_collect()?;
    Ok(match &hashes[..] {
        [first, rest @ ..] if rest.is_empty() || recorded == Some(first) => first.clone(),
        _ => hex::encode(digest::of_parts(&hashes)),
    })
}

/// The tensors of all a model's parts.
pub fn tensors(path: &Path) -> Result<Vec<StoredTensor>> {
    parts(path)
        .iter()
        .map(|part| Ok(GgufHeader::of_decoder(part)?.tensors()))
        .flatten_ok()
        .collect()
}

/// All its parts count.
pub fn file_bytes(path: &Path) -> u64 {
    parts(path).iter().flat_map(std::fs::metadata).map(|facts| facts.len()).sum()
}

/// The files of a model named `STEM-00001-of-0000N.gguf`, or else the file alone.
pub fn parts(path: &Path) -> Vec<PathBuf> {
    let split = || {
        let (stem, count) = path.to_str()?.strip_suffix(".gguf")?.rsplit_once("-00001-of-")?;
        let part = |number: u16| format!("{stem}-{number:05}-of-{count}.gguf").into();
        Some((1..=count.parse().ok().filter(|&last| last > 0)?).map(part).collect())
    };
    split().unwrap_or_else(|| vec![path.to_owned()])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// FIPS 180 gives this as the SHA-256 of "abc".
    const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    #[test]
    fn every_part_counts_unless_the_first_alone_was_recorded() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            std::fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name)
        };
        assert_eq!(sha256(&write("m.gguf", "abc"), None).unwrap(), ABC);

        let first = write("m-00001-of-00002.gguf", "abc");
        let [before, after] = ["one", "other"].map(|text| {
            write("m-00002-of-00002.gguf", text);
            sha256(&first, None).unwrap()
        });
        assert!(before != after && before != ABC);
        assert_eq!(sha256(&first, Some(ABC)).unwrap(), ABC);
        assert_eq!(sha256(&first, Some(&before)).unwrap(), after);
    }
}
