//! An importance matrix: for each weight matrix, how strongly a text drives each of its columns.
//! The quantizer spends its precision on those. The files are `llama-imatrix`'s.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use cleanse_base::text_file;
use itertools::Itertools;
use llama_cpp_sys_2 as sys;

use super::{Element, GgufHeader, Tensor, Value, write};

const LARGEST: ByteSize = ByteSize::gib(2);
const SUMS: &str = ".in_sum2";
const COUNTS: &str = ".counts";

/// The entries go by the names of the weights.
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
        let entries = if bytes.starts_with(b"GGUF") {
            from_gguf(path, &bytes)
        } else {
            from_older_format(&bytes)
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
        let tensors = super::tensors(model)?;
        let fits = |(name, entry): (&String, &Entry)| {
            let mut named = tensors.iter().filter(|tensor| tensor.name == *name);
            named.any(|tensor| tensor.elements == tensor.rows * entry.sums.len() as u64)
        };
        let blocks = |names: &mut dyn Iterator<Item = &String>| {
            names.filter_map(|name| name.strip_prefix("blk.")?.split('.').next()).unique().count()
        };
        ensure!(
            self.0.iter().all(fits)
                && 10 * blocks(&mut self.0.keys())
                    >= 9 * blocks(&mut tensors.iter().map(|tensor| &tensor.name)),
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
        write(&mut out, &metadata, &tensors, |index, out| Element::F32.write(values[index], out))?;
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
                    for (sum, value) in entry.sums.iter_mut().zip(row) {
                        *sum += value * value;
                    }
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

fn from_gguf(path: &Path, bytes: &[u8]) -> Option<BTreeMap<String, Entry>> {
    let tensors = GgufHeader::unchecked(path)?.tensors();
    let values = |name: &str| {
        let mut named = tensors.iter().filter(|tensor| tensor.name == name);
        let found = named.find(|tensor| tensor.bytes == 4 * tensor.elements)?;
        Some(floats(bytes.get(found.offset as usize..)?.get(..found.bytes as usize)?))
    };
    let entry = |name: &str| {
        let [sums, counts] = [SUMS, COUNTS].map(|ending| values(&format!("{name}{ending}")));
        Some((name.to_owned(), Entry { sums: sums?, counts: counts? }))
    };
    tensors.iter().filter_map(|tensor| tensor.name.strip_suffix(SUMS)).map(entry).collect()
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
        let sums = floats(bytes.split_off(..4 * width)?);
        Some((name, Entry { sums, counts: vec![count as f32] }))
    };
    (0..entries).map(entry).collect()
}
