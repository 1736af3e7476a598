//! The tensors of a safetensors checkpoint, in one file or in shards.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail};
use half::{bf16, f16};
use safetensors::tensor::TensorInfo;
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;

use crate::text_file;
use crate::text_file::read_json;

pub struct Checkpoint {
    shards: Vec<File>,
    tensors: BTreeMap<String, Location>,
}

struct Location {
    shard: usize,
    data_start: usize,
    info: TensorInfo,
}

#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

impl Checkpoint {
    pub fn open(folder: &Path) -> Result<Self> {
        let index = folder.join("model.safetensors.index.json");
        let files: BTreeSet<String> = match index.exists() {
            true => read_json::<Index>(&index)?.weight_map.into_values().collect(),
            false => ["model.safetensors".to_owned()].into(),
        };
        let mut checkpoint = Self { shards: Vec::new(), tensors: BTreeMap::new() };
        for (shard, file) in files.iter().enumerate() {
            let path = folder.join(file);
            let file = text_file::open(&path)?;
            // Only the header is read through the map, since mapped pages count as memory in use.
            let bytes = crate::engine::memory::map_model_file(&file)?;
            let (header_length, header) = SafeTensors::read_metadata(&bytes).map_err(|error| {
                let name = path.display();
                anyhow::anyhow!("{name} is cut off or damaged ({error})\n  download it again")
            })?;
            for (name, info) in header.tensors() {
                let data_start = size_of::<u64>() + header_length;
                checkpoint.tensors.insert(name, Location { shard, data_start, info: info.clone() });
            }
            checkpoint.shards.push(file);
        }
        Ok(checkpoint)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    pub fn shape(&self, name: &str) -> Result<&[usize]> {
        Ok(&self.locate(name)?.info.shape)
    }

    pub fn values(&self, name: &str) -> Result<Vec<f32>> {
        self.slice(name, 0..self.shape(name)?.iter().product())
    }

    /// Reads some of a tensor's values, counted row by row.
    pub fn slice(&self, name: &str, range: Range<usize>) -> Result<Vec<f32>> {
        let Location { shard, data_start, info } = self.locate(name)?;
        let (mut file, width) = (&self.shards[*shard], info.dtype.bitsize() / 8);
        let start = data_start + info.data_offsets.0 + range.start * width;
        file.seek(SeekFrom::Start(start as u64))?;
        let mut bytes = vec![0; range.len() * width];
        file.read_exact(&mut bytes)?;
        let halves = || bytes.as_chunks().0.iter().copied();
        Ok(match info.dtype {
            Dtype::F32 => bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
            Dtype::F16 => halves().map(|half| f16::from_le_bytes(half).to_f32()).collect(),
            Dtype::BF16 => halves().map(|half| bf16::from_le_bytes(half).to_f32()).collect(),
            other => bail!("{name} is stored as {other}\n  use the model's unquantized weights"),
        })
    }

    fn locate(&self, name: &str) -> Result<&Location> {
        self.tensors.get(name).with_context(|| format!("the checkpoint has no tensor {name}"))
    }
}
