//! How fast this machine computes with one type of weights, found by running a small blank model.

use std::io::{BufWriter, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use cleanse_base::settings::Engine;
use itertools::Itertools;

use super::context::{Capacity, Context};
use super::device::Placement;
use super::ggml::{self, Element, GgufHeader, Quant, Tensor, Value};

// Its 134 million weights are too many for a CPU's caches, as a real model's are.
const WIDTH: usize = 2048;
const INNER: usize = 4 * WIDTH;
const BLOCKS: usize = 2;
const VOCABULARY: usize = 256;
const PROMPT: usize = 48;
/// A step of an answer and ten samples has about so many different tokens.
const BRANCHES: usize = 3;

/// Both are seconds for each of a model's weights.
#[derive(Debug, Clone, Copy)]
pub struct Pace {
    /// For one token of a prompt.
    pub reading: f64,
    /// For one step of an answer and its samples.
    pub writing: f64,
}

impl Pace {
    pub fn of(quant: Quant, engine: &Engine) -> Result<Self> {
        let file = tempfile::NamedTempFile::new().context(
            "cannot make a temporary file\n  set TMPDIR to a folder that can be written",
        )?;
        let weights = write_blank(file.path(), quant)?;
        let placement =
            Placement::choose(file.path(), &GgufHeader::of_decoder(file.path())?, engine)?;
        let model = Arc::new(placement.load(file.path())?);
        let mut context = Context::new(model, Capacity::new(PROMPT, 0, 1), &placement)?;
        let mut fastest = |tokens: usize| {
            let times = (0..2).map(|_| context.time_reading(0, &vec![0; tokens]));
            times.map_ok(|seconds| seconds / weights as f64).fold_ok(f64::INFINITY, f64::min)
        };
        Ok(Self { reading: fastest(PROMPT)? / PROMPT as f64, writing: fastest(BRANCHES)? })
    }
}

/// Gives the number of weights. All are zero, which takes as long as any other, and no disk.
fn write_blank(path: &Path, quant: Quant) -> Result<usize> {
    let tensor = |name: String, shape: &[usize]| {
        let element = if shape.len() == 1 { Element::F32 } else { quant.element() };
        Tensor { name: format!("{name}.weight"), shape: shape.to_vec(), element }
    };
    let block: [(&[&str], &[usize]); 4] = [
        (&["attn_norm", "ffn_norm"], &[WIDTH]),
        (&["attn_q", "attn_k", "attn_v", "attn_output"], &[WIDTH, WIDTH]),
        (&["ffn_gate", "ffn_up"], &[INNER, WIDTH]),
        (&["ffn_down"], &[WIDTH, INNER]),
    ];
    let mut tensors = vec![
        tensor("token_embd".into(), &[VOCABULARY, WIDTH]),
        tensor("output_norm".into(), &[WIDTH]),
    ];
    for (at, (names, shape)) in (0..BLOCKS).cartesian_product(block) {
        tensors.extend(names.iter().map(|name| tensor(format!("blk.{at}.{name}"), shape)));
    }
    let number = |count: usize| Value::U32(count as u32);
    let metadata = [
        ("general.architecture", Value::Text("llama".into())),
        ("tokenizer.ggml.model", Value::Text("none".into())),
        ("llama.vocab_size", number(VOCABULARY)),
        ("llama.context_length", number(WIDTH)),
        ("llama.embedding_length", number(WIDTH)),
        ("llama.feed_forward_length", number(INNER)),
        ("llama.block_count", number(BLOCKS)),
        ("llama.attention.head_count", number(WIDTH / 128)),
        ("llama.attention.layer_norm_rms_epsilon", Value::F32(1e-5)),
    ];
    let mut out = BufWriter::new(std::fs::File::create(path)?);
    ggml::write(&mut out, &metadata, &tensors, |index, out| {
        let Tensor { shape, element, .. } = &tensors[index];
        out.seek_relative(element.bytes(shape) as i64 - 1)?;
        Ok(out.write_all(&[0])?)
    })?;
    out.flush()?;
    Ok(tensors.iter().map(|tensor| tensor.shape.iter().product::<usize>()).sum())
}

#[cfg(test)]
mod tests {
    use cleanse_base::settings::Settings;

    use super::*;

    /// The bits are those of the blocks in ggml's source.
    #[test]
    fn a_blank_model_has_its_quantizations_main_type_and_runs() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (name, bits) in [
            ("F16", 16.0),
            ("BF16", 16.0),
            ("Q8_0", 8.5),
            ("Q4_K_M", 4.5),
            ("Q5_1", 6.0),
            ("Q2_K_S", 2.625),
            ("IQ4_XS", 4.25),
            ("IQ3_M", 3.4375),
            ("IQ2_XXS", 2.0625),
        ] {
            write_blank(file.path(), Quant::named(name).unwrap()).unwrap();
            let found = ggml::facts(file.path()).unwrap().bits_per_weight;
            assert!((found - bits).abs() < 0.01, "{name} has {found} bits");
        }
        let pace = Pace::of(Quant::TYPICAL, &Settings::built_in().engine).unwrap();
        assert!(pace.reading.is_normal() && pace.writing.is_normal(), "{pace:?}");
    }
}
