//! Reading a GGUF file's header, to refuse a bad file before llama.cpp can abort on it.

use std::ffi::{CStr, CString};
use std::io::Read;
use std::path::Path;
use std::ptr::{self, NonNull};

use anyhow::{Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use cleanse_base::text_file;
use itertools::Itertools;
use llama_cpp_sys_2 as sys;

use super::{Quant, backend, c_path, with_reason};

pub struct GgufHeader(NonNull<sys::gguf_context>);

pub struct StoredTensor {
    pub name: String,
    pub kind: sys::ggml_type,
    /// A vector or a stack of experts is none.
    pub is_matrix: bool,
    pub rows: u64,
    pub elements: u64,
    /// The offset counts from the start of the file.
    pub offset: u64,
    pub bytes: u64,
}

impl GgufHeader {
    /// Fails, saying why, unless the file is a whole GGUF file of a decoder.
    pub fn of_decoder(path: &Path) -> Result<Self> {
        let name = path.display();
        let file = text_file::open(path)?;
        let length = file.metadata()?.len();
        let mut start = Vec::new();
        file.take(64).read_to_end(&mut start)?;
        if !start.starts_with(b"GGUF") {
            bail!("{name} is {}", impostor(&start));
        }
        let again = "download it again";
        let (header, reason) = with_reason(|| Self::parse(path));
        let header = header?.ok_or_else(|| {
            anyhow!("{name} is cut off or damaged in its header ({reason})\n  {again}")
        })?;
        let ends =
            header.tensors().into_iter().map(|tensor| tensor.offset.saturating_add(tensor.bytes));
        let (has, needs) = (ByteSize(length), ByteSize(ends.max().unwrap_or(0)));
        ensure!(
            has >= needs,
            "{name} is cut off: it has {} and should have {}\n  {again}",
            has.display().si(),
            needs.display().si()
        );
        if let Some(kind) = header.other_kind() {
            bail!("{name} is {kind}\n  choose a decoder, such as a LLaMA or Mistral model");
        }
        // llama.cpp gives empty tokens names of their own.
        ensure!(
            header.tokens().iter().filter(|token| !token.is_empty()).all_unique(),
            "{name} has a vocabulary that holds a token twice\n  convert the model again"
        );
        Ok(header)
    }

    /// Reads whatever header ggml can, whether or not the file could be loaded.
    pub fn unchecked(path: &Path) -> Option<Self> {
        // A pipe or a device could block, or lose what is read from it.
        path.is_file().then(|| Self::parse(path).ok()?)?
    }

    fn parse(path: &Path) -> Result<Option<Self>> {
        backend()?;
        let path = c_path(path)?;
        let parameters = sys::gguf_init_params { no_alloc: true, ctx: ptr::null_mut() };
        // SAFETY: the path is NUL-terminated; the result is null or a context that we own.
        Ok(NonNull::new(unsafe { sys::gguf_init_from_file(path.as_ptr(), parameters) }).map(Self))
    }

    /// Says what the file holds, unless that is a decoder.
    pub fn other_kind(&self) -> Option<String> {
        let architecture = self.architecture();
        let causal = self.key(&format!("{architecture}.attention.causal"), sys::GGUF_TYPE_BOOL);
        // SAFETY: `key` has checked the index and the type.
        let is_causal = causal.is_none_or(|key| unsafe { sys::gguf_get_val_bool(self.raw(), key) });
        let kind = match architecture.as_str() {
            "clip" => "a vision projector",
            "t5" => "an encoder-decoder model",
            "dream" | "llada" | "llada-moe" | "rnd1" => "a diffusion model",
            name if !is_causal || is_encoder(name) => "an encoder-only model",
            _ => return None,
        };
        Some(format!("{kind} ({architecture})"))
    }

    pub fn has(&self, name: &str) -> bool {
        // SAFETY: the context is live, and the name is NUL-terminated.
        CString::new(name)
            .is_ok_and(|name| unsafe { sys::gguf_find_key(self.raw(), name.as_ptr()) } >= 0)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        let key = self.key(name, sys::GGUF_TYPE_STRING)?;
        // SAFETY: `key` has checked the index and the type; the string lives as long as `self`.
        let text = unsafe { CStr::from_ptr(sys::gguf_get_val_str(self.raw(), key)) };
        Some(text.to_string_lossy().into_owned())
    }

    pub fn architecture(&self) -> String {
        self.text("general.architecture").unwrap_or_default()
    }

    /// The quantization that the file says it has, if that can be made here.
    pub fn quant(&self) -> Option<Quant> {
        Quant::of_file_type(self.number("general.file_type")?)
    }

    /// A number that is stated under the architecture's name, such as `embedding_length`.
    pub fn size(&self, key: &str) -> Option<u32> {
        self.number(&format!("{}.{key}", self.architecture()))
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        let key = self.key(name, sys::GGUF_TYPE_UINT32)?;
        // SAFETY: `key` has checked the index and the type.
        Some(unsafe { sys::gguf_get_val_u32(self.raw(), key) })
    }

    pub fn tokens(&self) -> Vec<&[u8]> {
        let Some(key) = self.key("tokenizer.ggml.tokens", sys::GGUF_TYPE_ARRAY) else {
            return Vec::new();
        };
        // SAFETY: the key is an array, read within its length and only if it holds strings, which
        // live as long as `self`.
        unsafe {
            let holds_strings = sys::gguf_get_arr_type(self.raw(), key) == sys::GGUF_TYPE_STRING;
            let count = if holds_strings { sys::gguf_get_arr_n(self.raw(), key) } else { 0 };
            let token = |index| CStr::from_ptr(sys::gguf_get_arr_str(self.raw(), key, index));
            (0..count).map(|index| token(index).to_bytes()).collect()
        }
    }

    pub fn tensors(&self) -> Vec<StoredTensor> {
        let header = self.raw();
        // SAFETY: every index is below the tensor count, and every shape has four dimensions.
        let tensor = |index| unsafe {
            let shape = sys::gguf_get_tensor_ne(header, index).cast::<[i64; 4]>().read();
            let start = sys::gguf_get_data_offset(header);
            let name = CStr::from_ptr(sys::gguf_get_tensor_name(header, index));
            StoredTensor {
                name: name.to_string_lossy().into(),
                kind: sys::gguf_get_tensor_type(header, index),
                is_matrix: matches!(shape, [_, rows, 1, 1] if rows > 1),
                rows: shape[1] as u64,
                elements: shape.iter().product::<i64>() as u64,
                offset: start.saturating_add(sys::gguf_get_tensor_offset(header, index)) as u64,
                bytes: sys::gguf_get_tensor_size(header, index) as u64,
            }
        };
        // SAFETY: the context is live.
        (0..unsafe { sys::gguf_get_n_tensors(header) }).map(tensor).collect()
    }

    /// The key's index, if it has this type. ggml aborts on reading a key as another.
    fn key(&self, name: &str, kind: sys::gguf_type) -> Option<i64> {
        let name = CString::new(name).ok()?;
        // SAFETY: the name is NUL-terminated, and the type is asked only of a key that exists.
        unsafe {
            let key = sys::gguf_find_key(self.raw(), name.as_ptr());
            (key >= 0 && sys::gguf_get_kv_type(self.raw(), key) == kind).then_some(key)
        }
    }

    fn raw(&self) -> *const sys::gguf_context {
        self.0.as_ptr()
    }
}

impl Drop for GgufHeader {
    fn drop(&mut self) {
        // SAFETY: the context is ours, and nothing borrowed from it remains.
        unsafe { sys::gguf_free(self.0.as_ptr()) }
    }
}

/// Only the end of the name counts, since `pangu-embedded` is a decoder for small devices.
fn is_encoder(architecture: &str) -> bool {
    architecture.contains("bert")
        || ["embed", "embedding", "encoder"].iter().any(|end| architecture.ends_with(end))
}

/// Says what a file that is named like a model really is, and what to do.
fn impostor(start: &[u8]) -> &'static str {
    match start.trim_ascii_start() {
        [] => "empty\n  download it again",
        [b'<', ..] => "an HTML page, not a model\n  download the file itself, not its web page",
        text if text.starts_with(b"version https://git-lfs") => {
            "a Git LFS pointer, not a model\n  run `git lfs pull` in its repository"
        }
        _ => "not a GGUF file\n  name a GGUF file, or a folder of safetensors files",
    }
}
