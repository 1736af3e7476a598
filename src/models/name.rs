//! The two parts of `NAME[:QUANT]`.

use std::path::Path;

use super::discovery::Tool;

/// The quantization comes in capitals. Ollama's names hold a tag of their own before it.
pub fn split_name(name: &str) -> (String, Option<String>) {
    if Path::new(name).exists() {
        return (name.to_owned(), None);
    }
    let tool = Tool::of(name);
    let rest = &name[tool.map_or(0, |tool| tool.prefix().len())..];
    let colons = rest.rsplit('/').next().unwrap_or(rest).matches(':').count();
    match (tool, colons, name.rsplit_once(':')) {
        (Some(Tool::Ollama), 0, _) => (format!("{name}:latest"), None),
        (Some(Tool::Ollama), 1, _) | (_, 0, _) | (.., None) => (name.to_owned(), None),
        (.., Some((base, quant))) => (base.to_owned(), Some(quant.to_uppercase())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_or_a_prefix_is_never_taken_for_a_quantization() {
        for (name, base, quant) in [
            ("smollm2-135m:q8_0", "smollm2-135m", Some("Q8_0")),
            ("ollama:llama3", "ollama:llama3:latest", None),
            ("ollama:hf.co/a/b:Q8_0", "ollama:hf.co/a/b:Q8_0", None),
            ("ollama:host:5000/a/b:8b:q4_0", "ollama:host:5000/a/b:8b", Some("Q4_0")),
            ("llama.cpp:mine", "llama.cpp:mine", None),
            ("lmstudio:a/b:F16", "lmstudio:a/b", Some("F16")),
        ] {
            assert_eq!(split_name(name), (base.to_owned(), quant.map(str::to_owned)));
        }
    }
}
