//! Gaps in a GGUF file that llama.cpp passes over in silence, though they make answers worse.

use cleanse_llama::ggml::GgufHeader;
use cleanse_method::assessment::{Code, Warning};

use super::WantedLlm;

/// A model that ends its text with one of these was trained on turns.
const ENDS_OF_TURNS: [&str; 5] =
    ["<|im_end|>", "<|eot_id|>", "<end_of_turn>", "<|end|>", "<|return|>"];

impl WantedLlm<'_> {
    /// The model must have been fetched. A file that cannot be read has none; loading it says why.
    pub fn caveats(&self) -> Vec<Warning> {
        let Some(header) = GgufHeader::unchecked(&self.path()) else { return Vec::new() };
        let name = self.name();
        let mut caveats = Vec::new();
        let wants_template = self.store.settings.template().is_ok_and(|prompt| prompt.chat);
        let has_template = header.text("tokenizer.chat_template").is_some();
        let chats_in_its_tool = self.found.as_ref().is_some_and(|found| found.is_for_chat);
        if wants_template && !has_template && (chats_in_its_tool || is_for_chat(&header)) {
            let message = format!(
                "{name} is a chat model whose file holds no chat template, so it is prompted as \
                 a base model and may answer worse; take a newer GGUF file of it from the hub"
            );
            caveats.push(Warning::new(Code::NoChatTemplate, message));
        }
        if lacks_pre_tokenizer(&header) {
            let message = format!(
                "{name} does not say how its text is split into tokens, so llama.cpp guesses and \
                 the model may answer worse; take a newer GGUF file of it from the hub"
            );
            caveats.push(Warning::new(Code::NoPreTokenizer, message));
        }
        caveats
    }
}

fn is_for_chat(header: &GgufHeader) -> bool {
    let titles = ["general.name", "general.finetune"].map(|key| header.text(key));
    let title = titles.map(Option::unwrap_or_default).join(" ").to_lowercase();
    let mut words = title.split(|letter: char| !letter.is_alphanumeric());
    let end = header.number("tokenizer.ggml.eos_token_id");
    let end = end.and_then(|id| header.tokens().get(id as usize).copied());
    words.any(|word| ["instruct", "chat", "it"].contains(&word))
        || ENDS_OF_TURNS.iter().any(|token| Some(token.as_bytes()) == end)
}

/// Early files of Llama 3 name no pre-tokenizer, or llama.cpp's default, which is not Llama's.
fn lacks_pre_tokenizer(header: &GgufHeader) -> bool {
    let is_llama_3 = || header.tokens().contains(&&b"<|start_header_id|>"[..]);
    let name = header.text("tokenizer.ggml.pre").unwrap_or_default();
    header.text("tokenizer.ggml.model").as_deref() == Some("gpt2")
        && (name.is_empty() || name == "default" && is_llama_3())
}
