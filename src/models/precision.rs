//! Which quantizations can be made from a GGUF file of the user's own.

use std::path::Path;

use anyhow::Result;

use crate::engine::llama::ggml::{self, GgufHeader, Quant};
use crate::error::require;

pub enum Derivation {
    /// The file is of that type already.
    Itself,
    FromFullPrecision,
    /// The file, which is described here, is already quantized. The errors of both steps add up.
    Again(String),
}

pub fn derivation(file: &Path, wanted: Quant) -> Result<Derivation> {
    let own = GgufHeader::of_decoder(file)?.file_type().and_then(Quant::of_file_type);
    if own == Some(wanted) {
        return Ok(Derivation::Itself);
    }
    let (bits, kind) = match own {
        Some(own) => (own.bits(), own.to_string()),
        None => {
            let bits = ggml::facts(file)?.bits_per_weight;
            (bits, format!("{bits:.1} bits a weight"))
        }
    };
    let source = format!("{} ({kind})", file.file_name().unwrap_or_default().display());
    require!(
        wanted.bits() <= bits,
        "{wanted} cannot be made from {source}, which has already lost that precision\n  \
         start from an F16 or BF16 file, a safetensors folder or a name from the registry"
    );
    Ok(match bits < Quant::F16.bits() {
        true => Derivation::Again(source),
        false => Derivation::FromFullPrecision,
    })
}
