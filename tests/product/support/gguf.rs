//! Tiny random GGUF files of several architectures, written without the code under test.

use std::hash::{DefaultHasher, Hash, Hasher};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use super::numbers;

const WIDTH: usize = 64;
const HEAD: usize = 32;
const CONTEXT: usize = 2048;
/// Then come the 256 bytes.
const CONTROLS: [&str; 5] = ["<unk>", "<s>", "</s>", "<|turn|>", "<|done|>"];
const VOCABULARY: usize = CONTROLS.len() + 256;

pub struct Gguf {
    architecture: &'static str,
    /// Each is a key, a type and a value, as the file holds them.
    metadata: Vec<Vec<u8>>,
    /// Shapes are innermost first.
    tensors: Vec<(String, Vec<usize>)>,
}

fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes()[..], text.as_bytes()].concat()
}

fn list(kind: u32, items: Vec<Vec<u8>>) -> Vec<u8> {
    [&kind.to_le_bytes()[..], &(items.len() as u64).to_le_bytes(), &items.concat()].concat()
}

/// The text that these tokens spell.
pub fn spelled(tokens: &Value) -> String {
    let bytes = numbers(tokens).into_iter().flat_map(|token| match CONTROLS.get(token as usize) {
        Some(name) => name.as_bytes().to_vec(),
        None => vec![(token as usize - CONTROLS.len()) as u8],
    });
    String::from_utf8(bytes.collect()).unwrap().replace('▁', " ")
}

impl Gguf {
    /// A tensor's values depend on its name alone, so fewer blocks give the start of the same model.
    pub fn random(architecture: &'static str, blocks: u32) -> Self {
        Self::of_width(architecture, blocks, WIDTH)
    }

    pub fn of_width(architecture: &'static str, blocks: u32, width: usize) -> Self {
        let mut model = Self { architecture, metadata: Vec::new(), tensors: Vec::new() };
        model.set("general.architecture", 8, text(architecture));
        model.set_vocabulary();
        for (key, number) in [
            ("block_count", blocks),
            ("context_length", CONTEXT as u32),
            ("embedding_length", width as u32),
            ("feed_forward_length", width as u32),
            ("attention.head_count", 2),
        ] {
            model.set_own(key, number);
        }
        for key in ["layer_norm_rms_epsilon", "layer_norm_epsilon"] {
            model.set(&format!("{architecture}.attention.{key}"), 6, 1e-6_f32.to_le_bytes().into());
        }
        model.add("token_embd.weight", &[width, VOCABULARY]);
        model.add("output.weight", &[width, VOCABULARY]);
        let last_norm = if architecture == "lfm2" { "token_embd_norm" } else { "output_norm" };
        model.add(&format!("{last_norm}.weight"), &[width]);
        model.add_particulars(blocks);
        for block in 0..blocks {
            for (name, shape) in Self::block(architecture, block, width) {
                model.add(&format!("blk.{block}.{name}"), &shape);
            }
        }
        model
    }

    pub fn with_template(mut self, template: &str) -> Self {
        self.set("tokenizer.chat_template", 8, text(template));
        self
    }

    fn add_particulars(&mut self, blocks: u32) {
        match self.architecture {
            "gemma3" => {
                self.set_own("attention.sliding_window", 8);
                // Every second block sees the whole prompt.
                self.set_own("attention.sliding_window_pattern", 2);
            }
            "phi3" => {
                self.set_own("rope.scaling.original_context_length", 512);
                self.add("rope_factors_short.weight", &[HEAD / 2]);
                self.add("rope_factors_long.weight", &[HEAD / 2]);
            }
            "gemma3n" => {
                self.set_own("attention.sliding_window", 8);
                let all_layers = 256 * blocks as usize;
                self.add("altup_proj.weight", &[WIDTH, WIDTH, 3]);
                self.add("altup_unembd_proj.weight", &[WIDTH, WIDTH, 3]);
                self.add("per_layer_token_embd.weight", &[all_layers, VOCABULARY]);
                self.add("per_layer_model_proj.weight", &[WIDTH, all_layers]);
                self.add("per_layer_proj_norm.weight", &[256]);
            }
            "mamba" => self.set_state_sizes(),
            "qwen35" => {
                self.set_state_sizes();
                self.set_own("full_attention_interval", 2);
                let sections = [6_i32, 5, 5, 0].map(|size| size.to_le_bytes().into());
                self.set("qwen35.rope.dimension_sections", 9, list(5, sections.into()));
            }
            "lfm2" | "granitehybrid" => {
                self.set_state_sizes();
                self.set_own("shortconv.l_cache", 3);
                // A block with no heads is recurrent, and every second one attends.
                let heads = (0..blocks).map(|block| (block % 2 * 2).to_le_bytes().into());
                let key = format!("{}.attention.head_count_kv", self.architecture);
                self.set(&key, 9, list(4, heads.collect()));
            }
            _ => {}
        }
    }

    fn set_state_sizes(&mut self) {
        let state = if self.architecture == "qwen35" { HEAD as u32 } else { 16 };
        let groups = u32::from(self.architecture != "mamba");
        let sizes = [
            ("conv_kernel", 4),
            ("inner_size", 128),
            ("state_size", state),
            ("time_step_rank", 4),
            ("group_count", groups),
        ];
        sizes.iter().for_each(|(key, size)| self.set_own(&format!("ssm.{key}"), *size));
    }

    fn block(architecture: &str, index: u32, width: usize) -> Vec<(String, Vec<usize>)> {
        let weights = |names: &str, shape: &[usize]| -> Vec<_> {
            names.split(' ').map(|name| (format!("{name}.weight"), shape.to_vec())).collect()
        };
        let (norms, squares) =
            (|names| weights(names, &[width]), |names| weights(names, &[width; 2]));
        let plain = [
            norms("attn_norm ffn_norm"),
            squares("attn_q attn_k attn_v attn_output ffn_gate ffn_up ffn_down"),
        ]
        .concat();
        let head_norms = weights("attn_q_norm attn_k_norm", &[HEAD]);
        let (attends, bare) =
            (index % 2 == 1, |name: &str, shape: &[usize]| vec![(name.to_owned(), shape.to_vec())]);
        match architecture {
            "gemma3n" => [
                plain,
                head_norms,
                norms("post_attention_norm post_ffw_norm post_norm laurel_post_norm"),
                norms("altup_correct_scale altup_router_norm"),
                squares("laurel_l laurel_r"),
                weights("inp_gate", &[width, 256]),
                weights("proj", &[256, width]),
                weights("altup_correct_coef", &[4, 4]),
                weights("altup_predict_coef", &[4, 16]),
                weights("altup_router", &[width, 4]),
            ]
            .concat(),
            "qwen35" if attends => [
                norms("attn_norm post_attention_norm"),
                squares("attn_k attn_v attn_output ffn_gate ffn_up ffn_down"),
                weights("attn_q", &[width, 2 * width]),
                head_norms,
            ]
            .concat(),
            "qwen35" => [
                norms("attn_norm post_attention_norm"),
                squares("ffn_gate ffn_up ffn_down"),
                weights("attn_qkv", &[width, 192]),
                weights("attn_gate", &[width, 128]),
                weights("ssm_conv1d", &[4, 192]),
                weights("ssm_alpha ssm_beta", &[width, 4]),
                weights("ssm_norm", &[HEAD]),
                weights("ssm_out", &[128, width]),
                bare("ssm_dt.bias", &[4]),
                bare("ssm_a", &[4]),
            ]
            .concat(),
            "granitehybrid" if !attends => [
                norms("attn_norm ffn_norm"),
                squares("ffn_gate ffn_up ffn_down"),
                weights("ssm_in", &[width, 292]),
                weights("ssm_conv1d", &[4, 160]),
                weights("ssm_norm", &[128, 1]),
                weights("ssm_out", &[128, width]),
                bare("ssm_conv1d.bias", &[160]),
                bare("ssm_dt.bias", &[4]),
                bare("ssm_a", &[1, 4]),
                bare("ssm_d", &[1, 4]),
            ]
            .concat(),
            "lfm2" if attends => [plain, head_norms].concat(),
            "qwen3" => [plain, head_norms].concat(),
            "gemma3" => [plain, head_norms, norms("post_attention_norm post_ffw_norm")].concat(),
            "phi3" => [
                norms("attn_norm ffn_norm"),
                squares("attn_output ffn_down"),
                weights("attn_qkv", &[width, 3 * width]),
                weights("ffn_up", &[width, 2 * width]),
            ]
            .concat(),
            "lfm2" => [
                norms("attn_norm ffn_norm"),
                squares("ffn_gate ffn_up ffn_down shortconv.out_proj"),
                weights("shortconv.conv", &[3, width]),
                weights("shortconv.in_proj", &[width, 3 * width]),
            ]
            .concat(),
            "mamba" => [
                norms("attn_norm"),
                weights("ssm_in", &[width, 256]),
                weights("ssm_conv1d", &[4, 128]),
                weights("ssm_x", &[128, 36]),
                weights("ssm_dt", &[4, 128]),
                weights("ssm_out", &[128, width]),
                ["ssm_conv1d.bias", "ssm_dt.bias", "ssm_d"].map(|n| (n.into(), vec![128])).into(),
                vec![("ssm_a".into(), vec![16, 128])],
            ]
            .concat(),
            _ => plain,
        }
    }

    fn set_vocabulary(&mut self) {
        let bytes = (0..=255).map(|byte| format!("<0x{byte:02X}>"));
        let tokens = CONTROLS.map(String::from).into_iter().chain(bytes);
        // Unknown, control and byte.
        let kinds = [2_i32, 3, 3, 3, 3].into_iter().chain([6; 256]);
        self.set("tokenizer.ggml.model", 8, text("llama"));
        self.set("tokenizer.ggml.tokens", 9, list(8, tokens.map(|t| text(&t)).collect()));
        let kinds = kinds.map(|kind| kind.to_le_bytes().into()).collect();
        self.set("tokenizer.ggml.token_type", 9, list(5, kinds));
        self.set("tokenizer.ggml.add_space_prefix", 7, vec![0]);
    }

    fn set(&mut self, key: &str, kind: u32, value: Vec<u8>) {
        self.metadata.push([text(key), kind.to_le_bytes().into(), value].concat());
    }

    fn set_own(&mut self, key: &str, number: u32) {
        self.set(&format!("{}.{key}", self.architecture), 4, number.to_le_bytes().into());
    }

    fn add(&mut self, name: &str, shape: &[usize]) {
        self.tensors.push((name.to_owned(), shape.to_vec()));
    }

    fn values(name: &str, shape: &[usize]) -> Vec<u8> {
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        let mut random = ChaCha8Rng::seed_from_u64(hasher.finish());
        // Only letters get a logit, so that answers are words and run to their limit.
        let is_letter =
            |row: usize| (row as u8).wrapping_sub(CONTROLS.len() as u8).is_ascii_lowercase();
        let value = |index: usize| match name {
            "rope_factors_long.weight" => 8.0_f32,
            "output.weight" if !is_letter(index / shape[0]) => 0.0,
            // A state must fade, but slowly enough to tell one history from another.
            _ if name.ends_with("ssm_a") => random.random_range(-0.1..-0.01),
            _ if shape.len() == 1 => 1.0,
            _ => random.random_range(-0.25..0.25),
        };
        (0..shape.iter().product()).map(value).flat_map(f32::to_le_bytes).collect()
    }

    pub fn bytes(&self) -> Vec<u8> {
        let counts = [self.tensors.len(), self.metadata.len()].map(|n| (n as u64).to_le_bytes());
        let mut file =
            [b"GGUF\x03\0\0\0".to_vec(), counts.concat(), self.metadata.concat()].concat();
        let mut data = Vec::new();
        for (name, shape) in &self.tensors {
            file.extend(text(name));
            file.extend((shape.len() as u32).to_le_bytes());
            file.extend(shape.iter().flat_map(|&size| (size as u64).to_le_bytes()));
            // Type 0 is float32.
            file.extend([0; 4]);
            file.extend((data.len() as u64).to_le_bytes());
            data.extend(Self::values(name, shape));
            data.resize(data.len().next_multiple_of(32), 0);
        }
        file.resize(file.len().next_multiple_of(32), 0);
        [file, data].concat()
    }
}
