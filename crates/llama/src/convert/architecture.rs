//! The language-model architectures that can be converted. All share LLaMA's blocks and the names
//! of its tensors, so a row says only how one differs.

use anyhow::{Result, anyhow};
use itertools::Itertools;

use super::USE_GGUF;

pub struct Architecture {
    /// This is `model_type` in `config.json`.
    model_type: &'static str,
    title: &'static str,
    pub gguf_name: &'static str,
    /// transformers rotates coordinate `i` of a head with `i + width / 2`. Where llama.cpp rotates
    /// neighbours instead, the rows of the queries and keys must be reordered.
    pub rotates_neighbours: bool,
    /// Whether llama.cpp reads the `rope_freqs` tensor that holds Llama 3's RoPE scaling.
    pub scales_rope: bool,
    /// llama.cpp leaves RoPE out of every block whose number, from 1, is a multiple of this.
    pub blocks_without_rope: Option<u32>,
    /// transformers takes these two values where `config.json` gives none.
    pub default_theta: f32,
    pub default_head_width: Option<u32>,
}

const LLAMA: Architecture = Architecture {
    model_type: "llama",
    title: "LLaMA",
    gguf_name: "llama",
    rotates_neighbours: true,
    scales_rope: true,
    blocks_without_rope: None,
    default_theta: 10_000.0,
    default_head_width: None,
};

const QWEN_2: Architecture = Architecture {
    model_type: "qwen2",
    title: "Qwen 2",
    gguf_name: "qwen2",
    rotates_neighbours: false,
    scales_rope: false,
    ..LLAMA
};

static ALL: [Architecture; 5] = [
    LLAMA,
    Architecture { model_type: "mistral", title: "Mistral", ..LLAMA },
    QWEN_2,
    Architecture {
        model_type: "qwen3",
        title: "Qwen 3",
        gguf_name: "qwen3",
        default_head_width: Some(128),
        ..QWEN_2
    },
    Architecture {
        model_type: "smollm3",
        title: "SmolLM3",
        gguf_name: "smollm3",
        scales_rope: false,
        blocks_without_rope: Some(4),
        default_theta: 2_000_000.0,
        ..LLAMA
    },
];

impl Architecture {
    pub fn of(model_type: &str) -> Result<&'static Self> {
        ALL.iter().find(|known| known.model_type == model_type).ok_or_else(|| {
            let known = ALL.iter().map(|known| known.title).join(", ");
            anyhow!(
                "only some architectures can be converted ({known}), and this one is \
                 {model_type}\n  {USE_GGUF}"
            )
        })
    }
}

/// The GGUF name of a checkpoint's tensor.
pub fn tensor_name(source: &str) -> Option<String> {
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
        "self_attn.q_norm" => "attn_q_norm",
        "self_attn.k_norm" => "attn_k_norm",
        "post_attention_layernorm" => "ffn_norm",
        "mlp.gate_proj" => "ffn_gate",
        "mlp.up_proj" => "ffn_up",
        "mlp.down_proj" => "ffn_down",
        _ => return None,
    };
    Some(format!("blk.{}.{name}.{kind}", block.parse::<u16>().ok()?))
}
