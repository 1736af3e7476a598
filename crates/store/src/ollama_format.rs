//! GGUF files that only Ollama can load, since it patches them while it reads them. The marks
//! follow `llama/compat/` in Ollama's source.

use std::path::Path;

use anyhow::Result;
use cleanse_base::error::ErrorKind;
use cleanse_llama::ggml::GgufHeader;

/// llama.cpp knows none of these architectures by these names.
const OWN_ARCHITECTURES: [&str; 8] = [
    "gptoss",
    "olmo3",
    "qwen25vl",
    "mllama",
    "deepseekocr",
    "glmocr",
    "glm4moelite",
    "nemotron_h_omni",
];

/// Ollama keeps the parts for vision, audio and drafting in the same file, under these names.
/// llama.cpp refuses a file with tensors that it does not use.
const OTHER_PARTS: [&str; 5] = ["v.", "a.", "mm.", "mtp.", "model.vision_tower."];

/// Each is a build for llama.cpp of one model of that architecture.
const REPLACEMENTS: [(&str, &str); 11] = [
    ("gemma3", "ggml-org/gemma-3-4b-it-GGUF"),
    ("gemma3n", "unsloth/gemma-3n-E4B-it-GGUF"),
    ("gemma4", "unsloth/gemma-4-E4B-it-GGUF"),
    ("gptoss", "ggml-org/gpt-oss-20b-GGUF:MXFP4"),
    ("lfm2", "LiquidAI/LFM2.5-1.2B-Instruct-GGUF"),
    ("llama4", "unsloth/Llama-4-Scout-17B-16E-Instruct-GGUF"),
    ("mistral3", "mistralai/Ministral-3-8B-Instruct-2512-GGUF"),
    ("olmo3", "unsloth/Olmo-3-7B-Instruct-GGUF"),
    ("qwen25vl", "ggml-org/Qwen2.5-VL-7B-Instruct-GGUF"),
    ("qwen35", "unsloth/Qwen3.5-4B-GGUF"),
    ("qwen3vl", "Qwen/Qwen3-VL-8B-Instruct-GGUF"),
];

/// Fails for a file in Ollama's own format. `family` is the architecture that Ollama recorded,
/// which serves where ggml cannot even read the header.
pub fn refuse(name: &str, file: &Path, family: Option<&str>) -> Result<()> {
    let architecture = match GgufHeader::unchecked(file) {
        Some(header) => is_marked(&header).then(|| header.architecture()),
        None => family.filter(|family| OWN_ARCHITECTURES.contains(family)).map(str::to_owned),
    };
    let Some(architecture) = architecture else { return Ok(()) };
    let dense = architecture.trim_end_matches("moe");
    let example = match REPLACEMENTS.iter().find(|(known, _)| *known == dense) {
        Some((_, repo)) => format!("such as hf.co/{repo}"),
        None => "as hf.co/OWNER/REPO".to_owned(),
    };
    Err(ErrorKind::Model.error(format!(
        "{name} is in Ollama's own format ({architecture}), which llama.cpp cannot load\n  \
         take a GGUF file of this model from the hub instead, {example}"
    )))
}

fn is_marked(header: &GgufHeader) -> bool {
    if header.other_kind().is_some() {
        return false;
    }
    let (architecture, tensors) = (header.architecture(), header.tensors());
    let rows = |name| tensors.iter().find(|tensor| tensor.name == name).map(|tensor| tensor.rows);
    let has_own_layout = match architecture.as_str() {
        "gemma3" => !header.has("gemma3.attention.layer_norm_rms_epsilon"),
        "gemma3n" => {
            let both = rows("token_embd.weight").zip(rows("per_layer_token_embd.weight"));
            both.is_some_and(|(all, per_layer)| all != per_layer)
        }
        // llama.cpp would load this one, and split its text wrongly.
        "gemma4" => header.text("tokenizer.ggml.model").as_deref() == Some("llama"),
        "lfm2" => rows("output_norm.weight").is_some(),
        other => OWN_ARCHITECTURES.contains(&other),
    };
    let is_foreign = |name: &str| {
        OTHER_PARTS.iter().any(|part| name.starts_with(part)) || name.ends_with(".ssm_dt")
    };
    has_own_layout || tensors.iter().any(|tensor| is_foreign(&tensor.name))
}
