//! Quantization types, and the call into llama.cpp's quantizer.

use std::ffi::{CStr, CString};
use std::path::Path;
use std::{fmt, ptr};

use anyhow::{Result, ensure};
use cleanse_base::error::unknown_name;
use itertools::Itertools;
use llama_cpp_sys_2 as sys;

use super::{Element, Importance, backend, c_path, with_reason};

/// The quantizer takes a tensor's rows in slabs of this size. Its result does not depend on it.
const WORKING_BYTES: usize = 64 << 20;

/// A type that can be made here.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Quant {
    name: &'static str,
    /// The value of a GGUF file's `general.file_type`.
    pub file_type: sys::llama_ftype,
    /// This is rough, and serves to check disk, memory and precision beforehand.
    pub bits: f64,
}

const fn quant(name: &'static str, file_type: sys::llama_ftype, bits: f64) -> Quant {
    Quant { name, file_type, bits }
}

const ALL: [Quant; 29] = [
    Quant::F16,
    quant("BF16", sys::LLAMA_FTYPE_MOSTLY_BF16, 16.0),
    quant("Q8_0", sys::LLAMA_FTYPE_MOSTLY_Q8_0, 8.5),
    quant("Q6_K", sys::LLAMA_FTYPE_MOSTLY_Q6_K, 6.6),
    quant("Q5_1", sys::LLAMA_FTYPE_MOSTLY_Q5_1, 6.1),
    quant("Q5_K_M", sys::LLAMA_FTYPE_MOSTLY_Q5_K_M, 5.7),
    quant("Q5_K_S", sys::LLAMA_FTYPE_MOSTLY_Q5_K_S, 5.6),
    quant("Q5_0", sys::LLAMA_FTYPE_MOSTLY_Q5_0, 5.6),
    quant("Q4_1", sys::LLAMA_FTYPE_MOSTLY_Q4_1, 5.1),
    Quant::TYPICAL,
    quant("Q4_K_S", sys::LLAMA_FTYPE_MOSTLY_Q4_K_S, 4.7),
    quant("Q4_0", sys::LLAMA_FTYPE_MOSTLY_Q4_0, 4.7),
    quant("IQ4_NL", sys::LLAMA_FTYPE_MOSTLY_IQ4_NL, 4.7),
    quant("IQ4_XS", sys::LLAMA_FTYPE_MOSTLY_IQ4_XS, 4.4),
    quant("Q3_K_L", sys::LLAMA_FTYPE_MOSTLY_Q3_K_L, 4.4),
    quant("Q3_K_M", sys::LLAMA_FTYPE_MOSTLY_Q3_K_M, 4.0),
    quant("Q3_K_S", sys::LLAMA_FTYPE_MOSTLY_Q3_K_S, 3.7),
    quant("IQ3_M", sys::LLAMA_FTYPE_MOSTLY_IQ3_M, 3.8),
    quant("IQ3_S", sys::LLAMA_FTYPE_MOSTLY_IQ3_S, 3.7),
    quant("Q2_K", sys::LLAMA_FTYPE_MOSTLY_Q2_K, 3.2),
    // llama.cpp makes none of the rest without an importance matrix.
    quant("IQ3_XS", sys::LLAMA_FTYPE_MOSTLY_IQ3_XS, 3.5),
    quant("IQ3_XXS", sys::LLAMA_FTYPE_MOSTLY_IQ3_XXS, 3.3),
    quant("Q2_K_S", sys::LLAMA_FTYPE_MOSTLY_Q2_K_S, 3.0),
    quant("IQ2_M", sys::LLAMA_FTYPE_MOSTLY_IQ2_M, 2.9),
    quant("IQ2_S", sys::LLAMA_FTYPE_MOSTLY_IQ2_S, 2.7),
    quant("IQ2_XS", sys::LLAMA_FTYPE_MOSTLY_IQ2_XS, 2.6),
    quant("IQ2_XXS", sys::LLAMA_FTYPE_MOSTLY_IQ2_XXS, 2.4),
    quant("IQ1_M", sys::LLAMA_FTYPE_MOSTLY_IQ1_M, 2.1),
    quant("IQ1_S", sys::LLAMA_FTYPE_MOSTLY_IQ1_S, 2.0),
];

impl Quant {
    pub const F16: Self = quant("F16", sys::LLAMA_FTYPE_MOSTLY_F16, 16.0);
    /// This stands in for a type that cannot be made here.
    pub const TYPICAL: Self = quant("Q4_K_M", sys::LLAMA_FTYPE_MOSTLY_Q4_K_M, 4.9);

    /// Letter case is ignored.
    pub fn named(name: &str) -> Result<Self> {
        let found = ALL.into_iter().find(|quant| quant.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| unknown_name("quantization", name, ALL.map(|quant| quant.name)))
    }

    pub fn of_file_type(file_type: u32) -> Option<Self> {
        ALL.into_iter().find(|quant| quant.file_type == file_type)
    }

    pub fn needs_importance(self) -> bool {
        ALL.iter().skip_while(|quant| quant.name != "IQ3_XS").contains(&self)
    }

    /// llama.cpp rounds the others alike with a matrix and without.
    pub fn uses_importance(self) -> bool {
        self.bits < 8.0
    }

    /// The type of most of its matrices, which is the one of ggml's whose name starts most alike.
    pub fn element(self) -> Element {
        let shared = |&kind: &sys::ggml_type| {
            // SAFETY: each type's name is a static NUL-terminated string.
            let name = unsafe { CStr::from_ptr(sys::ggml_type_name(kind)) }.to_bytes();
            name.iter()
                .zip(self.name.as_bytes())
                .take_while(|(a, b)| a.eq_ignore_ascii_case(b))
                .count()
        };
        Element((0..=sys::GGML_TYPE_BF16).max_by_key(shared).unwrap_or(sys::GGML_TYPE_F16))
    }

    pub fn estimate_bytes(self, f16_bytes: u64) -> u64 {
        (f16_bytes as f64 * self.bits / 16.0) as u64
    }
}

impl fmt::Display for Quant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

pub fn quantize(
    source: &Path,
    target: &Path,
    quant: Quant,
    importance: Option<&Importance>,
) -> Result<()> {
    backend()?;
    let (source, target) = (c_path(source)?, c_path(target)?);
    let means = importance.into_iter().flat_map(Importance::means);
    let means: Vec<_> =
        means.map(|(name, means)| CString::new(name).map(|name| (name, means))).try_collect()?;
    let entry = |name, data, size| sys::llama_model_imatrix_data { name, data, size };
    let entries =
        means.iter().map(|(name, means)| entry(name.as_ptr(), means.as_ptr(), means.len()));
    let entries = entries.chain([entry(ptr::null(), ptr::null(), 0)]).collect_vec();
    // SAFETY: both paths are NUL-terminated, the entries end in a null name and outlive the call,
    // and the other parameters hold only null pointers.
    let (status, reason) = with_reason(|| unsafe {
        let mut parameters = sys::llama_model_quantize_default_params();
        parameters.ftype = quant.file_type;
        parameters.imatrix = importance.map_or(ptr::null(), |_| entries.as_ptr());
        parameters.allow_requantize = true;
        parameters.max_buf_size = WORKING_BYTES;
        sys::llama_model_quantize(source.as_ptr(), target.as_ptr(), &raw const parameters)
    });
    ensure!(status == 0, "quantizing to {quant} failed: {reason}\n  is the disk full?");
    Ok(())
}
