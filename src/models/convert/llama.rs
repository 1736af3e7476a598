//! The LLaMA architecture, Mistral included, from safetensors to a GGUF file in F16.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use half::f16;
use half::vec::HalfFloatVecExt;
use itertools::Itertools;
use serde::Deserialize;

use super::checkpoint::Checkpoint;
use super::{USE_GGUF, model_type, vocabulary};
use crate::engine::llama::ggml::{self, Element, Quant, Tensor, Value};
use crate::text_file::read_json;

#[derive(Deserialize)]
struct Config {
    vocab_size: u32,
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    // transformers 4 writes the first two, and transformers 5 the third.
    rope_theta: Option<f32>,
    rope_scaling: Option<Rope>,
    rope_parameters: Option<Rope>,
}

#[derive(Deserialize)]
struct Rope {
    rope_theta: Option<f32>,
    rope_type: Option<String>,
}

pub fn to_gguf(folder: &Path, target: &Path) -> Result<()> {
    let kind = model_type(folder)?;
    ensure!(
        matches!(kind.as_str(), "llama" | "mistral"),
        "only LLaMA and Mistral checkpoints can be converted, and this one is {kind}\n  {USE_GGUF}"
    );
    let config: Config = read_json(&folder.join("config.json"))?;
    let checkpoint = Checkpoint::open(folder)?;
    let mut metadata = config.metadata()?;
    metadata.extend(vocabulary::metadata(folder, config.vocab_size as usize)?);

    // Old checkpoints store rotary frequencies, which llama.cpp computes.
    let sources = checkpoint.names().filter(|name| !name.ends_with("inv_freq")).collect_vec();
    let describe = |source: &&str| -> Result<Tensor> {
        let name = gguf_name(source)
            .with_context(|| format!("{source} is no tensor of a LLaMA model\n  {USE_GGUF}"))?;
        let shape = checkpoint.shape(source)?.to_vec();
        let element = if shape.len() == 1 { Element::F32 } else { Element::F16 };
        Ok(Tensor { name, shape, element })
    };
    let tensors: Vec<Tensor> = sources.iter().map(describe).try_collect()?;

    ggml::write(&mut File::create(target)?, &metadata, &tensors, |index| {
        let Tensor { name, shape, element } = &tensors[index];
        let mut values = checkpoint.values(sources[index])?;
        if name.contains(".attn_q.") || name.contains(".attn_k.") {
            values = interleave_halves(&values, shape[0], config.head_width()? as usize)?;
        }
        Ok(match element {
            Element::F32 => values.into_iter().flat_map(f32::to_le_bytes).collect(),
            Element::F16 => {
                Vec::<f16>::from_f32_slice(&values).into_iter().flat_map(f16::to_le_bytes).collect()
            }
        })
    })
}

impl Config {
    fn head_width(&self) -> Result<u32> {
        let width = self.head_dim.or(self.hidden_size.checked_div(self.num_attention_heads));
        width.filter(|&w| w > 0 && w % 2 == 0).context("config.json gives no usable head size")
    }

    fn metadata(&self) -> Result<Vec<(&'static str, Value)>> {
        let rope = self.rope_parameters.as_ref().or(self.rope_scaling.as_ref());
        ensure!(
            rope.is_none_or(|rope| rope.rope_type.as_deref() == Some("default")),
            "checkpoints with RoPE scaling cannot be converted\n  {USE_GGUF}"
        );
        let theta = rope.and_then(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(10_000.0);
        let key_heads = self.num_key_value_heads.unwrap_or(self.num_attention_heads);
        Ok(vec![
            ("general.architecture", Value::Text("llama".to_owned())),
            ("general.file_type", Value::U32(Quant::F16.file_type())),
            ("llama.vocab_size", Value::U32(self.vocab_size)),
            ("llama.context_length", Value::U32(self.max_position_embeddings)),
            ("llama.embedding_length", Value::U32(self.hidden_size)),
            ("llama.feed_forward_length", Value::U32(self.intermediate_size)),
            ("llama.block_count", Value::U32(self.num_hidden_layers)),
            ("llama.attention.head_count", Value::U32(self.num_attention_heads)),
            ("llama.attention.head_count_kv", Value::U32(key_heads)),
            ("llama.attention.key_length", Value::U32(self.head_width()?)),
            ("llama.attention.value_length", Value::U32(self.head_width()?)),
            ("llama.attention.layer_norm_rms_epsilon", Value::F32(self.rms_norm_eps)),
            ("llama.rope.dimension_count", Value::U32(self.head_width()?)),
            ("llama.rope.freq_base", Value::F32(theta)),
        ])
    }
}

fn gguf_name(source: &str) -> Option<String> {
    let (module, kind) = source.rsplit_once('.')?;
    let Some(in_block) = module.strip_prefix("model.layers.") else {
        let name = match module {
            "model.embed_tokens" => "token_embd",
            "model.norm" => "output_norm",
            "lm_head" => "output",
            _ => return None,
        };
        return Some(format!("{name}.{kind}"));
    };
    let (block, module) = in_block.split_once('.')?;
    let name = match module {
        "input_layernorm" => "attn_norm",
        "self_attn.q_proj" => "attn_q",
        "self_attn.k_proj" => "attn_k",
        "self_attn.v_proj" => "attn_v",
        "self_attn.o_proj" => "attn_output",
        "post_attention_layernorm" => "ffn_norm",
        "mlp.gate_proj" => "ffn_gate",
        "mlp.up_proj" => "ffn_up",
        "mlp.down_proj" => "ffn_down",
        _ => return None,
    };
    Some(format!("blk.{}.{name}.{kind}", block.parse::<u16>().ok()?))
}

/// transformers rotates coordinate `i` of a head with `i + width / 2`; llama.cpp, neighbours.
fn interleave_halves(values: &[f32], rows: usize, head_width: usize) -> Result<Vec<f32>> {
    ensure!(
        !values.is_empty() && rows.is_multiple_of(head_width),
        "the attention weights do not fit the head size in config.json"
    );
    let rows = values.chunks_exact(values.len() / rows).collect_vec();
    let reordered = rows.chunks_exact(head_width).flat_map(|head| {
        let (first, second) = head.split_at(head_width / 2);
        first.iter().interleave(second).copied()
    });
    Ok(reordered.collect_vec().concat())
}
