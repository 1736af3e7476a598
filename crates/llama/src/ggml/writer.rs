//! Writing a GGUF file, byte for byte as ggml does. The tensors are streamed after the header one
//! at a time, so a model never has to fit in memory.

use std::ffi::CString;
use std::io::{Seek, Write};

use anyhow::{Result, bail, ensure};
use half::f16;
use half::vec::HalfFloatVecExt;
use itertools::Itertools;
use llama_cpp_sys_2 as sys;

const VERSION: u32 = 3;
const ALIGNMENT: usize = 32;
/// ggml cuts a tensor's name to this many bytes.
const LONGEST_NAME: usize = 63;

pub enum Value {
    Bool(bool),
    U32(u32),
    F32(f32),
    Text(String),
    Texts(Vec<String>),
    F32s(Vec<f32>),
    I32s(Vec<i32>),
}

/// One of ggml's types.
#[derive(Clone, Copy, PartialEq)]
pub struct Element(pub(super) sys::ggml_type);

pub struct Tensor {
    pub name: String,
    /// The one or two dimensions come outermost first, as in safetensors.
    pub shape: Vec<usize>,
    pub element: Element,
}

/// `data` writes the bytes of the tensor with that index.
pub fn write<W: Write + Seek>(
    out: &mut W,
    metadata: &[(impl AsRef<str>, Value)],
    tensors: &[Tensor],
    mut data: impl FnMut(usize, &mut W) -> Result<()>,
) -> Result<()> {
    let mut header = [*b"GGUF", VERSION.to_le_bytes()].concat();
    header.extend(joined(&[tensors.len(), metadata.len()], count));
    for (key, value) in metadata {
        header.extend([text(key.as_ref())?, value.bytes()?].concat());
    }
    ensure!(tensors.iter().map(|tensor| &tensor.name).all_unique(), "a tensor occurs twice");
    let mut offset = 0;
    for Tensor { name, shape, element } in tensors {
        let sizes = match shape[..] {
            [columns] | [0 | 1, columns] => vec![columns],
            [rows, columns] => vec![columns, rows],
            _ => bail!("{name} is no vector or matrix"),
        };
        header.extend(text(&name[..name.floor_char_boundary(LONGEST_NAME)])?);
        header.extend((sizes.len() as u32).to_le_bytes());
        header.extend(
            [&joined(&sizes, count)[..], &element.0.to_le_bytes(), &count(offset)].concat(),
        );
        offset += element.bytes(shape).next_multiple_of(ALIGNMENT);
    }
    header.resize(header.len().next_multiple_of(ALIGNMENT), 0);
    out.write_all(&header)?;
    for index in 0..tensors.len() {
        data(index, out)?;
        let end = out.stream_position()? as usize;
        out.write_all(&vec![0; end.next_multiple_of(ALIGNMENT) - end])?;
    }
    Ok(())
}

impl Element {
    pub const F16: Self = Self(sys::GGML_TYPE_F16);
    pub const F32: Self = Self(sys::GGML_TYPE_F32);

    /// A row must be whole blocks of the type.
    pub fn bytes(self, shape: &[usize]) -> usize {
        // SAFETY: the type is one of ggml's own.
        unsafe { sys::ggml_row_size(self.0, shape.iter().product::<usize>() as i64) }
    }

    pub fn write(self, values: &[f32], out: &mut impl Write) -> Result<()> {
        let bytes = match self {
            Self::F32 => joined(values, f32::to_le_bytes),
            Self::F16 => joined(&Vec::<f16>::from_f32_slice(values), f16::to_le_bytes),
            _ => bail!("only the quantizer writes this type"),
        };
        Ok(out.write_all(&bytes)?)
    }
}

impl Value {
    /// The number of the type comes first.
    fn bytes(&self) -> Result<Vec<u8>> {
        let single = |kind: sys::gguf_type, bytes: &[u8]| [&kind.to_le_bytes(), bytes].concat();
        let array = |kind: sys::gguf_type, length, items: &[u8]| {
            single(sys::GGUF_TYPE_ARRAY, &single(kind, &[&count(length), items].concat()))
        };
        Ok(match self {
            Self::Bool(flag) => single(sys::GGUF_TYPE_BOOL, &[u8::from(*flag)]),
            Self::U32(number) => single(sys::GGUF_TYPE_UINT32, &number.to_le_bytes()),
            Self::F32(number) => single(sys::GGUF_TYPE_FLOAT32, &number.to_le_bytes()),
            Self::Text(content) => single(sys::GGUF_TYPE_STRING, &text(content)?),
            Self::Texts(all) => {
                let texts: Vec<_> = all.iter().map(|content| text(content)).try_collect()?;
                array(sys::GGUF_TYPE_STRING, all.len(), &texts.concat())
            }
            Self::F32s(all) => {
                array(sys::GGUF_TYPE_FLOAT32, all.len(), &joined(all, f32::to_le_bytes))
            }
            Self::I32s(all) => {
                array(sys::GGUF_TYPE_INT32, all.len(), &joined(all, i32::to_le_bytes))
            }
        })
    }
}

fn joined<T: Copy, const N: usize>(all: &[T], bytes: impl Fn(T) -> [u8; N]) -> Vec<u8> {
    all.iter().copied().flat_map(bytes).collect()
}

fn count(number: usize) -> [u8; 8] {
    (number as u64).to_le_bytes()
}

/// A NUL is refused, since llama.cpp would take it for the end.
fn text(content: &str) -> Result<Vec<u8>> {
    Ok([&count(content.len()), CString::new(content)?.as_bytes()].concat())
}
