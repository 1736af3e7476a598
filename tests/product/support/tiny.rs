//! Tiny real checkpoints: random ones, and ones whose weights spell a chosen answer.

use std::collections::BTreeMap;
use std::path::Path;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const WIDTH: usize = 64;
pub const BOS: usize = 256;
const EOS: usize = 257;
const FIRST_WORD: usize = 259;

pub struct Tiny {
    pub config: Value,
    pub tokenizer: Value,
    pub tokenizer_config: Value,
    pub tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
}

impl Tiny {
    /// A Mistral with two blocks, grouped keys and a vocabulary of bytes.
    pub fn random(vocab_size: usize) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let mut tensors = BTreeMap::new();
        let mut add = |name: &str, shape: &[usize]| {
            let value = |_| if shape.len() == 1 { 1.0 } else { random.random_range(-0.2..0.2) };
            let values = (0..shape.iter().product()).map(value).collect();
            tensors.insert(format!("{name}.weight"), (shape.to_vec(), values));
        };
        add("model.embed_tokens", &[vocab_size, WIDTH]);
        add("lm_head", &[vocab_size, WIDTH]);
        add("model.norm", &[WIDTH]);
        for block in 0..2 {
            let mut add =
                |name: &str, shape: &[usize]| add(&format!("model.layers.{block}.{name}"), shape);
            for name in ["input_layernorm", "post_attention_layernorm"] {
                add(name, &[WIDTH]);
            }
            for name in ["self_attn.k_proj", "self_attn.v_proj"] {
                add(name, &[WIDTH / 2, WIDTH]);
            }
            for name in [
                "self_attn.q_proj",
                "self_attn.o_proj",
                "mlp.gate_proj",
                "mlp.up_proj",
                "mlp.down_proj",
            ] {
                add(name, &[WIDTH, WIDTH]);
            }
        }
        let config = json!({
            "model_type": "mistral", "vocab_size": vocab_size, "hidden_size": WIDTH,
            "intermediate_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2,
            "num_key_value_heads": 1, "max_position_embeddings": 2048, "rms_norm_eps": 1e-6,
        });
        let bytes = tokenizers::pre_tokenizers::byte_level::ByteLevel::alphabet().into_iter();
        let bytes = itertools::sorted(bytes).map(String::from);
        let names = bytes.chain(["<s>", "</s>", "ab"].map(String::from));
        let special = |id, content| json!({"id": id, "content": content, "special": true});
        let tokenizer = json!({
            "added_tokens": [special(BOS, "<s>"), special(EOS, "</s>")],
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
            "post_processor": {"single": [{"SpecialToken": {"id": "<s>"}}]},
            "model": {"vocab": names.zip(0..).collect::<BTreeMap<_, usize>>(), "merges": ["a b"]},
        });
        let tokenizer_config = json!({"bos_token": "<s>", "eos_token": {"content": "</s>"}});
        Self { config, tokenizer, tokenizer_config, tensors }
    }

    /// Rebuilds a line of `decoders.jsonl`, by the rule in `scripts/references/decoder_references.py`.
    pub fn described_by(case: &Value) -> Self {
        let shapes: BTreeMap<String, Vec<usize>> =
            serde_json::from_value(case["shapes"].clone()).unwrap();
        let tensor = |(name, shape): (String, Vec<usize>)| {
            let centre = if name.ends_with("norm.weight") { 1.0 } else { 0.0 };
            let bytes = (0..).flat_map(|block| Sha256::digest(format!("{name} {block}")));
            let values = bytes.map(|byte| centre + (f32::from(byte) - 128.0) / 512.0);
            let values = values.take(shape.iter().product()).collect();
            (name, (shape, values))
        };
        let [config, tokenizer, tokenizer_config] =
            ["config", "tokenizer", "tokenizer_config"].map(|file| case[file].clone());
        let tensors = shapes.into_iter().map(tensor).collect();
        Self { config, tokenizer, tokenizer_config, tensors }
    }

    /// Whatever it is asked, it says these tokens and then ends. Its blocks add nothing, so each
    /// token's embedding alone points to the next.
    pub fn saying(words: &[&str]) -> Self {
        let mut tiny = Self::random(300);
        for (_, values) in tiny.tensors.values_mut().filter(|(shape, _)| shape.len() == 2) {
            values.fill(0.0);
        }
        for token in 0..300_usize {
            let said = token.checked_sub(FIRST_WORD).filter(|&index| index < words.len());
            tiny.row("model.embed_tokens", token)[said.map_or(0, |index| index + 1)] = 1.0;
        }
        for (step, token) in (FIRST_WORD..FIRST_WORD + words.len()).chain([EOS]).enumerate() {
            tiny.row("lm_head", token)[step] = 5.0;
        }
        let added = (FIRST_WORD..)
            .zip(words)
            .map(|(id, word)| json!({"id": id, "content": word, "special": false}));
        tiny.tokenizer["added_tokens"].as_array_mut().unwrap().extend(added);
        tiny
    }

    pub fn row(&mut self, module: &str, row: usize) -> &mut [f32] {
        &mut self.tensors.get_mut(&format!("{module}.weight")).unwrap().1[row * WIDTH..][..WIDTH]
    }

    /// The checkpoint's files, with the weights in two shards.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let shard_of =
            |name: &str| format!("model-0000{}-of-00002.safetensors", 1 + name.len() % 2);
        let index: BTreeMap<_, _> =
            self.tensors.keys().map(|name| (name, shard_of(name))).collect();
        let mut files = BTreeMap::new();
        for shard in index.values() {
            let bytes =
                |values: &[f32]| values.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<u8>>();
            let own = self.tensors.iter().filter(|(name, _)| index[name] == *shard);
            files.entry(shard.clone()).or_insert_with(|| {
                let own: Vec<_> =
                    own.map(|(name, (shape, values))| (name, shape, bytes(values))).collect();
                let views = own.iter().map(|(name, shape, data)| {
                    (*name, TensorView::new(Dtype::F32, shape.to_vec(), data).unwrap())
                });
                safetensors::serialize(views, None).unwrap()
            });
        }
        for (name, contents) in [
            ("config.json", &self.config),
            ("tokenizer.json", &self.tokenizer),
            ("tokenizer_config.json", &self.tokenizer_config),
            ("model.safetensors.index.json", &json!({"weight_map": index})),
        ] {
            files.insert(name.to_owned(), contents.to_string().into_bytes());
        }
        files
    }

    pub fn save(&self, folder: &Path) {
        std::fs::create_dir_all(folder).unwrap();
        for (name, bytes) in self.files() {
            std::fs::write(folder.join(name), bytes).unwrap();
        }
    }
}
