//! A checkpoint's tokenizer as GGUF metadata: SentencePiece, or byte-level BPE.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cleanse_base::text_file::read_json;
use itertools::Itertools;
use prost::Message;
use serde::Deserialize;
use serde_json::Value as Json;

use super::USE_GGUF;
use crate::ggml::Value;

type Metadata = Vec<(&'static str, Value)>;
type Tokens = BTreeMap<usize, Token>;

// SentencePiece and GGUF number the kinds of token alike.
const NORMAL: i32 = 1;
const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;
const UNUSED: i32 = 5;

#[derive(Message)]
struct SentencePieceModel {
    #[prost(message, repeated, tag = 1)]
    pieces: Vec<Token>,
}

#[derive(Clone, Message)]
struct Token {
    #[prost(string, tag = 1)]
    text: String,
    #[prost(float, tag = 2)]
    score: f32,
    #[prost(int32, optional, tag = 3)]
    kind: Option<i32>,
}

#[derive(Deserialize)]
struct TokenizerFile {
    added_tokens: Vec<AddedToken>,
    pre_tokenizer: Json,
    post_processor: Json,
    model: Bpe,
}

#[derive(Deserialize)]
struct Bpe {
    vocab: BTreeMap<String, usize>,
    merges: Vec<Merge>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Joined(String),
    Pair([String; 2]),
}

#[derive(Deserialize)]
struct AddedToken {
    #[serde(default)]
    id: usize,
    content: String,
    special: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TokenizerConfig {
    added_tokens_decoder: BTreeMap<usize, AddedToken>,
    add_bos_token: Option<bool>,
    add_prefix_space: Option<bool>,
    bos_token: Json,
    eos_token: Json,
    chat_template: Json,
}

/// `size` is the number of rows in the embedding, which may be padded beyond the vocabulary.
/// `usual_bos` serves where the tokenizer names no BOS, since llama.cpp would take a comma for it.
pub fn metadata(folder: &Path, size: usize, usual_bos: Option<u64>) -> Result<Metadata> {
    let config: TokenizerConfig = read_json(&folder.join("tokenizer_config.json"))?;
    let sentencepiece = folder.join("tokenizer.model");
    let (mut tokens, mut metadata) = if sentencepiece.exists() {
        from_sentencepiece(&sentencepiece, &config)?
    } else {
        from_byte_level_bpe(read_json(&folder.join("tokenizer.json"))?)?
    };
    ensure!(
        tokens.keys().all(|&id| id < size),
        "the tokenizer has more tokens than the {size} in config.json"
    );
    let unused = |id| Token { text: format!("[PAD{id}]"), score: 0.0, kind: Some(UNUSED) };
    let tokens = (0..size).map(|id| tokens.remove(&id).unwrap_or_else(|| unused(id))).collect_vec();

    let usual_bos = usual_bos.map(|id| id as usize).filter(|&id| id < size);
    for (key, token, usual) in [
        ("tokenizer.ggml.bos_token_id", &config.bos_token, usual_bos),
        ("tokenizer.ggml.eos_token_id", &config.eos_token, None),
    ] {
        let text = token.as_str().or(token["content"].as_str());
        let id = tokens.iter().position(|token| Some(token.text.as_str()) == text);
        metadata.extend(id.or(usual).map(|id| (key, Value::U32(id as u32))));
    }
    let template = chat_template(folder, &config.chat_template)?;
    metadata.extend(template.map(|text| ("tokenizer.chat_template", Value::Text(text))));
    let kinds = tokens.iter().map(|token| token.kind.unwrap_or(NORMAL)).collect();
    metadata.extend([
        ("tokenizer.ggml.token_type", Value::I32s(kinds)),
        ("tokenizer.ggml.scores", Value::F32s(tokens.iter().map(|token| token.score).collect())),
        ("tokenizer.ggml.tokens", Value::Texts(tokens.into_iter().map(|t| t.text).collect())),
    ]);
    Ok(metadata)
}

fn from_sentencepiece(path: &Path, config: &TokenizerConfig) -> Result<(Tokens, Metadata)> {
    let model = SentencePieceModel::decode(&std::fs::read(path)?[..])
        .with_context(|| format!("{} is no SentencePiece model", path.display()))?;
    let mut tokens: Tokens = model.pieces.into_iter().enumerate().collect();
    for (&id, added) in &config.added_tokens_decoder {
        if tokens.get(&id).is_none_or(|known| known.text != added.content) {
            tokens.insert(id, added.token());
        }
    }
    let metadata = vec![
        ("tokenizer.ggml.model", Value::Text("llama".to_owned())),
        ("tokenizer.ggml.add_bos_token", Value::Bool(config.add_bos_token != Some(false))),
        ("tokenizer.ggml.add_space_prefix", Value::Bool(config.add_prefix_space != Some(false))),
    ];
    Ok((tokens, metadata))
}

fn from_byte_level_bpe(file: TokenizerFile) -> Result<(Tokens, Metadata)> {
    let plain =
        file.model.vocab.into_iter().map(|(text, id)| (id, Token { text, ..Token::default() }));
    let added = file.added_tokens.iter().map(|added| (added.id, added.token()));
    let merges = file.model.merges.into_iter().map(|merge| match merge {
        Merge::Joined(text) => text,
        Merge::Pair(pair) => pair.join(" "),
    });
    let adds_bos = steps(&file.post_processor, "processors")
        .iter()
        .any(|step| step["single"][0]["SpecialToken"].is_object());
    let metadata = vec![
        ("tokenizer.ggml.model", Value::Text("gpt2".to_owned())),
        ("tokenizer.ggml.pre", Value::Text(pre_tokenizer_name(&file.pre_tokenizer)?.to_owned())),
        ("tokenizer.ggml.merges", Value::Texts(merges.collect())),
        ("tokenizer.ggml.add_bos_token", Value::Bool(adds_bos)),
    ];
    Ok((plain.chain(added).collect(), metadata))
}

/// llama.cpp knows pre-tokenizers only by name, and a wrong one gives wrong tokens silently.
fn pre_tokenizer_name(pre_tokenizer: &Json) -> Result<&'static str> {
    const LLAMA_3: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
    const QWEN_2: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
    const TEKKEN: &str = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+";
    let is_gpt2 = |step: &Json| step["type"] == "ByteLevel" && step["add_prefix_space"] == false;
    Ok(match steps(pre_tokenizer, "pretokenizers") {
        [bytes] if is_gpt2(bytes) => "gpt-2",
        [digits, bytes] if digits["individual_digits"] == true && is_gpt2(bytes) => "smollm",
        [split, _] if split["pattern"]["Regex"] == LLAMA_3 => "llama-bpe",
        [split, _] if split["pattern"]["Regex"] == QWEN_2 => "qwen2",
        [split, _] if split["pattern"]["Regex"] == TEKKEN => "tekken",
        _ => bail!(
            "there is no tokenizer.model, and tokenizer.json splits text in a way that cannot \
             be converted\n  {USE_GGUF}"
        ),
    })
}

/// The steps of a stage in `tokenizer.json`, which is one step or a sequence under `key`.
fn steps<'a>(stage: &'a Json, key: &str) -> &'a [Json] {
    stage[key].as_array().map_or(std::slice::from_ref(stage), Vec::as_slice)
}

fn chat_template(folder: &Path, in_config: &Json) -> Result<Option<String>> {
    let file = folder.join("chat_template.jinja");
    if file.exists() {
        return Ok(Some(std::fs::read_to_string(file)?));
    }
    let mut named = in_config.as_array().into_iter().flatten();
    let template = named.find(|entry| entry["name"] == "default").map(|entry| &entry["template"]);
    Ok(template.unwrap_or(in_config).as_str().map(str::to_owned))
}

impl AddedToken {
    fn token(&self) -> Token {
        let kind = if self.special { CONTROL } else { USER_DEFINED };
        Token { text: self.content.clone(), score: 0.0, kind: Some(kind) }
    }
}
