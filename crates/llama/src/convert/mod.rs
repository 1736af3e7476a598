//! A language model, from safetensors to a GGUF file in F16.

mod architecture;
mod config;
mod vocabulary;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cleanse_base::checkpoint::Checkpoint;
use itertools::Itertools;

use crate::ggml::{self, Element, Tensor, Value};
use architecture::tensor_name;
use config::Config;

/// A tensor is converted about this many values at a time, so that memory does not grow with it.
const SLAB: usize = 1 << 22;

const USE_GGUF: &str = "use a GGUF file of this model instead";

/// Fails if `config.json` rules conversion out. The folder need hold nothing else.
pub fn check_config(folder: &Path) -> Result<()> {
    Config::read(folder).map(drop)
}

/// Fails if the tokenizer rules conversion out. The folder need hold no weights.
pub fn check_tokenizer(folder: &Path) -> Result<()> {
    metadata(folder, &Config::read(folder)?).map(drop)
}

pub fn to_gguf(folder: &Path, target: &Path) -> Result<()> {
    let config = Config::read(folder)?;
    let metadata = metadata(folder, &config)?;
    let checkpoint = Checkpoint::open(folder)?;
    // Without a head, llama.cpp would take the embedding in its place.
    ensure!(
        config.stated.tie_word_embeddings != Some(false)
            || checkpoint.names().contains("lm_head.weight"),
        "the checkpoint has no tensor lm_head.weight\n  download it again"
    );

    // Old checkpoints store rotary frequencies, which llama.cpp computes.
    let sources = checkpoint.names().filter(|name| !name.ends_with("inv_freq")).collect_vec();
    let describe = |source: &&str| -> Result<Tensor> {
        let name = tensor_name(source)
            .with_context(|| format!("the tensor {source} is of an unknown kind\n  {USE_GGUF}"))?;
        let shape = checkpoint.shape(source)?.to_vec();
        let element = if shape.len() == 1 { Element::F32 } else { Element::F16 };
        Ok(Tensor { name, shape, element })
    };
    let mut tensors: Vec<Tensor> = sources.iter().map(describe).try_collect()?;
    tensors.extend(config.rope_divisors.as_ref().map(|divisors| Tensor {
        name: "rope_freqs.weight".to_owned(),
        shape: vec![divisors.len()],
        element: Element::F32,
    }));

    ggml::write(&mut File::create(target)?, &metadata, &tensors, |index, out| {
        match sources.get(index) {
            Some(source) => copy(&checkpoint, source, &tensors[index], &config, out),
            None => Element::F32.write(config.rope_divisors.as_deref().unwrap_or_default(), out),
        }
    })
}

fn metadata(folder: &Path, config: &Config) -> Result<Vec<(String, Value)>> {
    let (size, bos) = (config.stated.vocab_size as usize, config.stated.bos_token_id.as_u64());
    let vocabulary = vocabulary::metadata(folder, size, bos)?.into_iter();
    let vocabulary = vocabulary.map(|(key, value)| (key.to_owned(), value));
    Ok(config.metadata().into_iter().chain(vocabulary).collect())
}

fn copy(
    checkpoint: &Checkpoint,
    source: &str,
    tensor: &Tensor,
    config: &Config,
    out: &mut impl Write,
) -> Result<()> {
    let (rows, length) = (tensor.shape[0], tensor.shape.iter().product::<usize>());
    let head_width = config.head_width as usize;
    let is_reordered = config.architecture.rotates_neighbours
        && (tensor.name.contains(".attn_q.") || tensor.name.contains(".attn_k."));
    ensure!(
        !is_reordered || (length > 0 && rows.is_multiple_of(head_width)),
        "the attention weights do not fit the head size in config.json\n  {USE_GGUF}"
    );
    let slab = if is_reordered { length / rows * head_width } else { SLAB };
    for start in (0..length).step_by(slab) {
        let mut values = checkpoint.slice(source, start..length.min(start + slab))?;
        if is_reordered {
            values = interleave_halves(&values, length / rows);
        }
        tensor.element.write(&values, out)?;
    }
    Ok(())
}

/// Deals the rows of one head's two halves out in turn.
fn interleave_halves(head: &[f32], row_length: usize) -> Vec<f32> {
    let (first, second) = head.split_at(head.len() / 2);
    let rows = first.chunks_exact(row_length).interleave(second.chunks_exact(row_length));
    rows.collect_vec().concat()
}
