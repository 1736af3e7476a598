//! What the names of GGUF files say, and which of a repository's give a model in one quantization.

use std::path::Path;

use anyhow::Result;
use cleanse_base::error::{ErrorKind, ensure_or};
use cleanse_base::settings::RemoteFile;
use cleanse_llama::ggml::{self, Quant};
use itertools::Itertools;

use super::source::checkpoint_files;

/// Cuts `.gguf` and the number of a part off. A projector, a later part or another file has none.
pub fn stem(name: &str) -> Option<&str> {
    let stem = name.strip_suffix(".gguf").filter(|_| !name.to_lowercase().contains("mmproj"))?;
    let is_number = |text: &str| text.len() == 5 && text.bytes().all(|b| b.is_ascii_digit());
    let part = stem.rsplit_once("-of-").and_then(|(start, count)| {
        start.rsplit_once('-').filter(|(_, number)| is_number(number) && is_number(count))
    });
    part.map_or(Some(stem), |(stem, number)| (number == "00001").then_some(stem))
}

/// The last word that reads like a quantization, in capitals.
pub fn quant(stem: &str) -> Option<String> {
    let is_quant = |word: &&str| {
        let is_kind = |kind| {
            word.strip_prefix(kind).is_some_and(|rest: &str| rest.starts_with(char::is_numeric))
        };
        ["Q", "IQ", "TQ", "F", "BF", "FP", "MXFP"].into_iter().any(is_kind)
    };
    stem.to_uppercase().rsplit(SEPARATORS).find(is_quant).map(str::to_owned)
}

const SEPARATORS: [char; 3] = ['.', '-', '/'];

/// The quantization must stand as a whole word, so that `F16` is not `BF16`.
pub fn has_quant(stem: &str, wanted: &str) -> bool {
    quant(stem).as_deref() == Some(wanted)
        || (stem.to_uppercase().strip_suffix(wanted)).is_some_and(|start| {
            start.is_empty() || start.ends_with(SEPARATORS) || start.ends_with('_')
        })
}

pub fn has_gguf(files: &[RemoteFile]) -> bool {
    files.iter().any(|file| stem(&file.name).is_some())
}

/// The publisher's own GGUF file or its parts, or `None` where a checkpoint is converted here.
/// Safetensors beside GGUF files serve only for a type that the publisher left out.
pub fn published(files: &[RemoteFile], quant: &str, repo: &str) -> Result<Option<Vec<RemoteFile>>> {
    let suits_conversion = !has_gguf(files) || Quant::named(quant).is_ok();
    match pick(files, quant, repo) {
        Err(_) if suits_conversion && checkpoint_files(files).is_some() => Ok(None),
        picked => picked.map(Some),
    }
}

/// The file of this quantization, or its parts in order. A whole file and a plain name come first.
pub fn pick(files: &[RemoteFile], wanted: &str, repo: &str) -> Result<Vec<RemoteFile>> {
    let models = files.iter().filter_map(|file| Some((stem(&file.name)?, file))).collect_vec();
    ensure_or!(
        BadInput,
        !models.is_empty(),
        "{repo} has neither GGUF nor safetensors files\n  name a repository that has one of them"
    );
    let parts = |file: &RemoteFile| ggml::parts(Path::new(&file.name));
    let fitting = models.iter().filter(|(stem, _)| has_quant(stem, wanted));
    let Some((_, first)) = fitting.min_by_key(|(stem, file)| (parts(file).len(), stem.len()))
    else {
        let last_word = |stem: &str| stem.rsplit(SEPARATORS).next().unwrap_or(stem).to_uppercase();
        let offered = models.iter().map(|(stem, _)| quant(stem).unwrap_or_else(|| last_word(stem)));
        let offered = offered.unique().join(", ");
        let lack = format!("{repo} has no {wanted} file\n  choose from {offered}");
        return Err(ErrorKind::BadInput.error(lack));
    };
    let listed = |part: &Path| match files.iter().find(|file| Path::new(&file.name) == part) {
        Some(file) => Ok(file.clone()),
        None => Err(ErrorKind::Io
            .error(format!("{repo} lacks {}\n  choose another quantization", part.display()))),
    };
    parts(first).iter().map(|part| listed(part)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picked(names: &[&str], quant: &str) -> Result<Vec<String>> {
        let file = |name: &&str| RemoteFile { name: (*name).to_owned(), bytes: 1, sha256: None };
        let files = pick(&names.iter().map(file).collect_vec(), quant, "a/b")?;
        Ok(files.into_iter().map(|file| file.name).collect())
    }

    #[test]
    fn the_quantization_is_matched_as_a_whole_word_and_never_in_a_projector() {
        let files = ["m-BF16.gguf", "mmproj-F16.gguf", "model-name.f16.gguf", "m.Q4_K_M.gguf"];
        assert_eq!(picked(&files, "F16").unwrap(), ["model-name.f16.gguf"]);
        let error = picked(&files, "Q4_K").unwrap_err().to_string();
        assert!(error.ends_with("choose from BF16, F16, Q4_K_M"), "{error}");
    }

    #[test]
    fn publishers_spellings_are_understood() {
        for (name, quant) in [
            ("Qwen3-8B-UD-Q4_K_XL.gguf", "UD-Q4_K_XL"),
            ("Qwen3-8B-UD-Q4_K_XL.gguf", "Q4_K_XL"),
            ("m-IQ4_XS-imat.gguf", "IQ4_XS"),
            ("m_q8_0.gguf", "Q8_0"),
            ("Q6_K/m.gguf", "Q6_K"),
        ] {
            assert_eq!(picked(&[name], quant).unwrap(), [name]);
        }
        assert!(picked(&["m-f16-q4_0.gguf"], "F16").is_err());
    }

    #[test]
    fn parts_come_in_order_and_only_where_no_whole_file_does() {
        let files = ["m-q8_0-00002-of-00002.gguf", "m-q8_0-00001-of-00002.gguf", "m-q8_0.gguf"];
        assert_eq!(picked(&files, "Q8_0").unwrap(), [files[2]]);
        assert_eq!(picked(&files[..2], "Q8_0").unwrap(), [files[1], files[0]]);
        assert!(picked(&files[1..2], "Q8_0").unwrap_err().to_string().contains(files[0]));
    }
}
