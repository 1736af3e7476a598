//! The parts of llama.cpp that the engine and `cleanse-store` share: its start-up and log, GGUF
//! files and quantization types.

mod facts;
mod header;
mod importance;
mod process;
mod quant;
mod writer;

pub use facts::{facts, file_bytes, parts, sha256, tensors};
pub use header::GgufHeader;
pub use importance::Importance;
pub use process::{backend, cpu_features, exit_with, explain_aborts, with_reason};
pub use quant::{Quant, quantize};
pub use writer::{Element, Tensor, Value, write};

use std::ffi::CString;
use std::path::Path;

use anyhow::{Context, Result};

pub fn c_path(path: &Path) -> Result<CString> {
    let text =
        path.to_str().with_context(|| format!("{} is not a Unicode path", path.display()))?;
    Ok(CString::new(text)?)
}
