//! The tensors of a safetensors checkpoint, in one file or in shards.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::Deserialize;

use crate::text_file::{self, read_json};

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
            let (data_start, header) = read_header(&file).map_err(|error| {
                anyhow!("{} is cut off or damaged ({error})\n  download it again", path.display())
            })?;
            for (name, info) in header.tensors() {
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

/// Gives the offset of the tensors' data too.
fn read_header(mut file: &File) -> Result<(usize, Metadata)> {
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    let json = file.take(u64::from_le_bytes(length));
    let header: Metadata = serde_json::from_reader(BufReader::new(json))?;
    let data_start = file.stream_position()?;
    ensure!(data_start + header.data_len() as u64 == file.metadata()?.len(), "its length is wrong");
    Ok((data_start as usize, header))
}

/// The `model_type` in a folder's `config.json`.
pub fn model_type(folder: &Path) -> Result<String> {
    let config: serde_json::Value = read_json(&folder.join("config.json"))?;
    Ok(config["model_type"].as_str().unwrap_or("unknown").to_owned())
}
