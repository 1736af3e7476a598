//! Writing a GGUF file. ggml lays out the header, and the tensors are streamed after it one at a
//! time, so a model never has to fit in memory.

use std::ffi::CString;
use std::io::{Seek, Write};
use std::ptr;

use anyhow::{Result, ensure};
use itertools::Itertools;
use llama_cpp_sys_2 as sys;

const ALIGNMENT: u64 = 32;

pub enum Value {
    Bool(bool),
    U32(u32),
    F32(f32),
    Text(String),
    Texts(Vec<String>),
    F32s(Vec<f32>),
    I32s(Vec<i32>),
}

#[derive(Clone, Copy)]
pub enum Element {
    F16,
    F32,
}

pub struct Tensor {
    pub name: String,
    /// The one or two dimensions come outermost first, as in safetensors.
    pub shape: Vec<usize>,
    pub element: Element,
}

/// `data` writes the bytes of the tensor with that index.
pub fn write<W: Write + Seek>(
    out: &mut W,
    metadata: &[(String, Value)],
    tensors: &[Tensor],
    mut data: impl FnMut(usize, &mut W) -> Result<()>,
) -> Result<()> {
    let mut layout = Layout::new(tensors.len());
    for (key, value) in metadata {
        layout.set(key, value)?;
    }
    ensure!(tensors.iter().map(|tensor| &tensor.name).all_unique(), "a tensor occurs twice");
    for tensor in tensors {
        layout.add(tensor)?;
    }
    out.write_all(&layout.bytes())?;
    for index in 0..tensors.len() {
        data(index, out)?;
        let end = out.stream_position()?;
        out.write_all(&vec![0; (end.next_multiple_of(ALIGNMENT) - end) as usize])?;
    }
    Ok(())
}

struct Layout {
    file: *mut sys::gguf_context,
    descriptions: *mut sys::ggml_context,
}

impl Layout {
    fn new(tensors: usize) -> Self {
        // SAFETY: both calls only allocate, the second with room to describe every tensor.
        unsafe {
            let room = sys::ggml_init_params {
                mem_size: (tensors + 1) * sys::ggml_tensor_overhead(),
                mem_buffer: ptr::null_mut(),
                no_alloc: true,
            };
            Self { file: sys::gguf_init_empty(), descriptions: sys::ggml_init(room) }
        }
    }

    fn set(&mut self, key: &str, value: &Value) -> Result<()> {
        let name = CString::new(key)?;
        let (file, key) = (self.file, name.as_ptr());
        // SAFETY: ggml copies the NUL-terminated strings and the arrays, given with their lengths.
        unsafe {
            match value {
                Value::Bool(flag) => sys::gguf_set_val_bool(file, key, *flag),
                Value::U32(number) => sys::gguf_set_val_u32(file, key, *number),
                Value::F32(number) => sys::gguf_set_val_f32(file, key, *number),
                Value::Text(text) => {
                    let text = CString::new(text.as_str())?;
                    sys::gguf_set_val_str(file, key, text.as_ptr());
                }
                Value::Texts(texts) => {
                    let texts: Vec<_> = texts.iter().map(|t| CString::new(&t[..])).try_collect()?;
                    let mut pointers = texts.iter().map(|text| text.as_ptr()).collect_vec();
                    sys::gguf_set_arr_str(file, key, pointers.as_mut_ptr(), pointers.len());
                }
                Value::F32s(all) => {
                    let kind = sys::GGUF_TYPE_FLOAT32;
                    sys::gguf_set_arr_data(file, key, kind, all.as_ptr().cast(), all.len());
                }
                Value::I32s(all) => {
                    let kind = sys::GGUF_TYPE_INT32;
                    sys::gguf_set_arr_data(file, key, kind, all.as_ptr().cast(), all.len());
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, tensor: &Tensor) -> Result<()> {
        ensure!(matches!(tensor.shape.len(), 1 | 2), "{} is no vector or matrix", tensor.name);
        let name = CString::new(tensor.name.as_str())?;
        let sizes = tensor.shape.iter().rev().map(|&size| size as i64).collect_vec();
        let element = match tensor.element {
            Element::F16 => sys::GGML_TYPE_F16,
            Element::F32 => sys::GGML_TYPE_F32,
        };
        // SAFETY: `new` left room for this description, and `sizes` is given with its length.
        unsafe {
            let rank = sizes.len() as i32;
            let described = sys::ggml_new_tensor(self.descriptions, element, rank, sizes.as_ptr());
            sys::ggml_set_name(described, name.as_ptr());
            sys::gguf_add_tensor(self.file, described);
        }
        Ok(())
    }

    fn bytes(&self) -> Vec<u8> {
        // SAFETY: the buffer has the size that ggml asks for.
        unsafe {
            let mut bytes = vec![0; sys::gguf_get_meta_size(self.file)];
            sys::gguf_get_meta_data(self.file, bytes.as_mut_ptr().cast());
            bytes
        }
    }
}

impl Drop for Layout {
    fn drop(&mut self) {
        // SAFETY: both were made in `new`, and nothing else holds them.
        unsafe {
            sys::gguf_free(self.file);
            sys::ggml_free(self.descriptions);
        }
    }
}
