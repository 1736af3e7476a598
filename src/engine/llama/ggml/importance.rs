//! An importance matrix: for each weight matrix, how strongly a text drives each of its columns.
//! The quantizer spends its precision on those. The files are `llama-imatrix`'s.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use itertools::Itertools;
use llama_cpp_sys_2 as sys;

use super::{Element, GgufHeader, Tensor, Value, parts, write};
use crate::text_file;

const LARGEST: ByteSize = ByteSize::gib(2);
const SUMS: &str = ".in_sum2";
const COUNTS: &str = ".counts";

/// It goes by the names of the weights.
#[derive(Default)]
pub struct Importance(BTreeMap<String, Entry>);

/// A stack of experts has a count, and a run of sums, for each.
struct Entry {
    /// The squares of each column's inputs, summed.
    sums: Vec<f32>,
    counts: Vec<f32>,
}

impl Importance {
    /// Whether a file starts as GGUF does, or with the small count of the older format. No text does.
    pub fn is_in(path: &Path) -> Result<bool> {
        let mut start = Vec::new();
        text_file::open(path)?.take(4).read_to_end(&mut start)?;
        Ok(matches!(start[..], [b'G', b'G', b'U', b'F'] | [_, _, 0, 0]))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let unfit = || {
            format!(
                "{} is no importance matrix, or is damaged\n  give a file from llama-imatrix, or a text",
                path.display()
            )
        };
        let file = text_file::open(path)?;
        ensure!(file.metadata()?.len() <= LARGEST.as_u64(), unfit());
        let bytes = text_file::bytes_within(file, LARGEST)?;
        let entries = match bytes.starts_with(b"GGUF") {
            true => GgufHeader::unchecked(path).and_then(|header| from_gguf(&header, &bytes)),
            false => from_older_format(&bytes),
        };
        let is_sound = |Entry { sums, counts }: &Entry| {
            !sums.is_empty()
                && sums.len().is_multiple_of(counts.len())
                && sums.iter().chain(counts).all(|value| value.is_finite() && *value >= 0.0)
        };
        let entries = entries.filter(|all| !all.is_empty() && all.values().all(is_sound));
        entries.map(Self).with_context(unfit)
    }

    /// llama.cpp would quantize what the matrix leaves out as if there were none, in silence.
    pub fn check_fits(&self, model: &Path) -> Result<()> {
        let headers: Vec<_> =
            parts(model).iter().map(|part| GgufHeader::of_decoder(part)).try_collect()?;
        let tensors = headers.iter().flat_map(GgufHeader::tensors).collect_vec();
        let fits = |(name, entry): (&String, &Entry)| {
            tensors
                .iter()
                .any(|own| own.name == *name && own.elements == own.rows * entry.sums.len() as u64)
        };
        let blocks = |names: &mut dyn Iterator<Item = &String>| {
            names.filter_map(|name| name.strip_prefix("blk.")?.split('.').next()).unique().count()
        };
        ensure!(
            self.0.iter().all(fits)
                && 10 * blocks(&mut self.0.keys())
                    >= 9 * blocks(&mut tensors.iter().map(|own| &own.name)),
            "the importance matrix was made for another model\n  give --imatrix this model's, or a text"
        );
        Ok(())
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let all = self.0.iter().flat_map(|(name, Entry { sums, counts })| {
            [(SUMS, sums), (COUNTS, counts)].map(|(ending, values)| {
                let shape = vec![counts.len(), values.len() / counts.len()];
                (Tensor { name: format!("{name}{ending}"), shape, element: Element::F32 }, values)
            })
        });
        let (tensors, values): (Vec<_>, Vec<_>) = all.unzip();
        // llama-quantize wants these keys, but only copies their values.
        let metadata = [
            ("general.type", Value::Text("imatrix".into())),
            ("imatrix.datasets", Value::Texts(vec![String::new()])),
            ("imatrix.chunk_count", Value::U32(0)),
            ("imatrix.chunk_size", Value::U32(0)),
        ];
        let mut out = BufWriter::new(File::create(path)?);
        write(
            &mut out,
            &metadata.map(|(key, value)| (key.to_owned(), value)),
            &tensors,
            |index, out| {
                Ok(values[index]
                    .iter()
                    .try_for_each(|value| out.write_all(&value.to_le_bytes()))?)
            },
        )?;
        Ok(out.flush()?)
    }

    /// Each matrix's name and its mean squares. An expert that the text never reached is weighed evenly.
    pub(super) fn means(&self) -> impl Iterator<Item = (&str, Vec<f32>)> {
        self.0.iter().map(|(name, Entry { sums, counts })| {
            let experts = sums.chunks(sums.len() / counts.len()).zip(counts);
            let means = experts.flat_map(|(sums, &count)| {
                sums.iter().map(move |sum| if count > 0.0 { sum / count } else { 1.0 })
            });
            (name.as_str(), means.collect())
        })
    }

    /// Answers llama.cpp's per-tensor callback, and adds up the inputs of each block's products.
    ///
    /// # Safety
    ///
    /// The node must be live, and its inputs computed unless `is_asking`.
    pub unsafe fn observe(&mut self, node: &sys::ggml_tensor, is_asking: bool) -> bool {
        if node.op != sys::GGML_OP_MUL_MAT {
            return false;
        }
        // SAFETY: a product has two live sources with C names, and the input is copied into as many
        // floats as it has bytes for.
        unsafe {
            let (weights, input) = (&*node.src[0], &*node.src[1]);
            // A weight that was copied to a GPU is named `BACKEND#NAME#NUMBER`.
            let name = CStr::from_ptr(weights.name.as_ptr()).to_string_lossy();
            let name = name.split('#').nth(1).unwrap_or(&name);
            let is_wanted = name.starts_with("blk.")
                && name.ends_with(".weight")
                && weights.ne[2] == 1
                && input.type_ == sys::GGML_TYPE_F32
                && sys::ggml_is_contiguous(input);
            if is_wanted && !is_asking {
                let (bytes, width) = (sys::ggml_nbytes(input), input.ne[0] as usize);
                let mut values = vec![0.0_f32; bytes / size_of::<f32>()];
                sys::ggml_backend_tensor_get(input, values.as_mut_ptr().cast(), 0, bytes);
                let fresh = || Entry { sums: vec![0.0; width], counts: vec![0.0] };
                let entry = self.0.entry(name.to_owned()).or_insert_with(fresh);
                for row in values.chunks_exact(width) {
                    entry.sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value);
                    entry.counts[0] += 1.0;
                }
            }
            is_wanted
        }
    }
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&four| f32::from_le_bytes(four)).collect()
}

fn from_gguf(header: &GgufHeader, bytes: &[u8]) -> Option<BTreeMap<String, Entry>> {
    let tensors = header.tensors();
    let values = |name: &str| {
        let found = tensors.iter().find(|own| own.name == name && own.bytes == 4 * own.elements)?;
        Some(floats(bytes.get(found.offset as usize..)?.get(..found.bytes as usize)?))
    };
    let entry = |name: &str| {
        let [sums, counts] = [SUMS, COUNTS].map(|ending| values(&format!("{name}{ending}")));
        Some((name.to_owned(), Entry { sums: sums?, counts: counts? }))
    };
    tensors.iter().filter_map(|own| own.name.strip_suffix(SUMS)).map(entry).collect()
}

/// A count of entries, and for each its name, its count and its sums. Lengths precede what they measure.
fn from_older_format(mut bytes: &[u8]) -> Option<BTreeMap<String, Entry>> {
    let number = |bytes: &mut &[u8]| {
        Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?) as usize)
    };
    let entries = number(&mut bytes)?;
    let entry = |_| {
        let length = number(&mut bytes)?;
        let name = str::from_utf8(bytes.split_off(..length)?).ok()?.to_owned();
        let (count, width) = (number(&mut bytes)?.max(1), number(&mut bytes)?);
        Some((
            name,
            Entry { sums: floats(bytes.split_off(..4 * width)?), counts: vec![count as f32] },
        ))
    };
    (0..entries).map(entry).collect()
}
