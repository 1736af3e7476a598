//! A language model's `config.json`, which alone tells whether the checkpoint can be converted.

use std::f64::consts::TAU;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cleanse_base::checkpoint::model_type;
use cleanse_base::text_file::read_json;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::USE_GGUF;
use super::architecture::Architecture;
use crate::ggml::{Quant, Value};

/// No real head is wider, and a table is made with an entry for each pair of its coordinates.
const WIDEST_HEAD: u32 = 4096;

pub struct Config {
    pub architecture: &'static Architecture,
    pub head_width: u32,
    /// Each of RoPE's frequencies is divided by one of these.
    pub rope_divisors: Option<Vec<f32>>,
    theta: f32,
    pub stated: Stated,
}

/// The file's own fields.
#[derive(Deserialize)]
pub struct Stated {
    pub vocab_size: u32,
    #[serde(default)]
    pub bos_token_id: serde_json::Value,
    pub tie_word_embeddings: Option<bool>,
    architectures: Option<Vec<String>>,
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    hidden_act: Option<String>,
    use_sliding_window: Option<bool>,
    quantization_config: Option<IgnoredAny>,
    no_rope_layers: Option<Vec<u8>>,
    no_rope_layer_interval: Option<u32>,
    // transformers 4 writes the first two, and transformers 5 the third.
    rope_theta: Option<f32>,
    rope_scaling: Option<Rope>,
    rope_parameters: Option<Rope>,
}

#[derive(Deserialize)]
struct Rope {
    rope_theta: Option<f32>,
    rope_type: Option<String>,
    /// Older files have this name for `rope_type`, and some have both.
    r#type: Option<String>,
    #[serde(flatten)]
    llama_3: Option<Llama3Scaling>,
}

#[derive(Deserialize)]
struct Llama3Scaling {
    factor: f64,
    low_freq_factor: f64,
    high_freq_factor: f64,
    original_max_position_embeddings: f64,
}

impl Config {
    /// Refuses a model that would be converted wrongly.
    pub fn read(folder: &Path) -> Result<Self> {
        let architecture = Architecture::of(&model_type(folder)?)?;
        let stated: Stated = read_json(&folder.join("config.json"))?;
        if let Some(feature) = stated.unsupported_feature(architecture) {
            bail!("checkpoints with {feature} cannot be converted\n  {USE_GGUF}");
        }
        let shared_out = stated.hidden_size.checked_div(stated.num_attention_heads);
        let head_width = (stated.head_dim.or(architecture.default_head_width).or(shared_out))
            .filter(|width| (2..=WIDEST_HEAD).contains(width) && width % 2 == 0)
            .with_context(|| format!("config.json gives no usable head size\n  {USE_GGUF}"))?;
        let rope = stated.rope_parameters.as_ref().or(stated.rope_scaling.as_ref());
        let theta = rope.and_then(|rope| rope.rope_theta).or(stated.rope_theta);
        let theta = theta.unwrap_or(architecture.default_theta);
        let scaling = rope.map(|rope| rope.scaling(architecture)).transpose()?.flatten();
        let rope_divisors = scaling.map(|scaling| scaling.divisors(theta, head_width));
        Ok(Self { architecture, head_width, rope_divisors, theta, stated })
    }

    pub fn metadata(&self) -> Vec<(String, Value)> {
        let (stated, name) = (&self.stated, self.architecture.gguf_name);
        let key_heads = stated.num_key_value_heads.unwrap_or(stated.num_attention_heads);
        let general = [
            ("general.architecture".to_owned(), Value::Text(name.to_owned())),
            ("general.file_type".to_owned(), Value::U32(Quant::F16.file_type)),
        ];
        let sizes = [
            ("vocab_size", Value::U32(stated.vocab_size)),
            ("context_length", Value::U32(stated.max_position_embeddings)),
            ("embedding_length", Value::U32(stated.hidden_size)),
            ("feed_forward_length", Value::U32(stated.intermediate_size)),
            ("block_count", Value::U32(stated.num_hidden_layers)),
            ("attention.head_count", Value::U32(stated.num_attention_heads)),
            ("attention.head_count_kv", Value::U32(key_heads)),
            ("attention.key_length", Value::U32(self.head_width)),
            ("attention.value_length", Value::U32(self.head_width)),
            ("attention.layer_norm_rms_epsilon", Value::F32(stated.rms_norm_eps)),
            ("rope.dimension_count", Value::U32(self.head_width)),
            ("rope.freq_base", Value::F32(self.theta)),
        ];
        let sizes = sizes.map(|(key, value)| (format!("{name}.{key}"), value));
        general.into_iter().chain(sizes).collect()
    }
}

impl Stated {
    /// llama.cpp would load such a model and silently compute something else, or fail late.
    fn unsupported_feature(&self, architecture: &Architecture) -> Option<String> {
        let mut classes = self.architectures.iter().flatten();
        if let Some(class) = classes.find(|class| !class.ends_with("ForCausalLM")) {
            return Some(format!("no head for writing text ({class})"));
        }
        if let Some(activation) = self.hidden_act.as_ref().filter(|name| *name != "silu") {
            return Some(format!("the activation {activation}"));
        }
        let skips_other_blocks = |step: u32| match &self.no_rope_layers {
            Some(flags) => (1..).zip(flags).any(|(block, &on)| (on == 0) != (block % step == 0)),
            None => self.no_rope_layer_interval.is_some_and(|interval| interval != step),
        };
        let has_odd_blocks = architecture.blocks_without_rope.is_some_and(skips_other_blocks);
        let features = [
            (self.quantization_config.is_some(), "weights that are already quantized"),
            (self.use_sliding_window == Some(true), "sliding windows in some blocks"),
            (has_odd_blocks, "an unusual choice of blocks without RoPE"),
        ];
        features.into_iter().find(|(has, _)| *has).map(|(_, feature)| feature.to_owned())
    }
}

impl Rope {
    fn scaling(&self, architecture: &Architecture) -> Result<Option<&Llama3Scaling>> {
        let kind = self.rope_type.as_deref().or(self.r#type.as_deref()).unwrap_or("default");
        if kind == "default" {
            return Ok(None);
        }
        ensure!(
            kind == "llama3" && architecture.scales_rope,
            "checkpoints with RoPE scaling of the kind {kind} cannot be converted\n  {USE_GGUF}"
        );
        let incomplete =
            || format!("config.json gives its RoPE scaling only in part\n  {USE_GGUF}");
        self.llama_3.as_ref().map(Some).with_context(incomplete)
    }
}

impl Llama3Scaling {
    /// Fast rotations stay as they are, slow ones are slowed by `factor`, and those between blend.
    fn divisors(&self, theta: f32, head_width: u32) -> Vec<f32> {
        let divisor = |coordinate: u32| {
            let wavelength =
                TAU * f64::from(theta).powf(f64::from(coordinate) / f64::from(head_width));
            let turns = self.original_max_position_embeddings / wavelength;
            let band = self.high_freq_factor - self.low_freq_factor;
            let kept = ((turns - self.low_freq_factor) / band).clamp(0.0, 1.0);
            ((1.0 - kept) / self.factor + kept).recip() as f32
        };
        (0..head_width).step_by(2).map(divisor).collect()
    }
}
