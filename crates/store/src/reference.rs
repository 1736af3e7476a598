//! What people write to name a model, taken apart once.

use std::collections::BTreeMap;
use std::path::Path;

use cleanse_base::settings::Entry;

use super::discovery::Tool;

type Registry = BTreeMap<String, Entry>;

#[derive(Debug, PartialEq)]
pub struct ModelReference {
    /// The name without its quantization.
    pub base: String,
    /// The quantization that was named, in capitals.
    pub quant: Option<String>,
    pub(super) origin: Origin,
}

#[derive(Debug, PartialEq)]
pub(super) enum Origin {
    Registry,
    /// A file or a folder that exists.
    Path,
    /// A file or a folder that does not.
    MissingPath,
    /// `OWNER/REPO` on the hub, which has not been checked yet.
    Repository(String),
    /// A tool whose file must be on this machine already.
    Tool(Tool),
    Unknown,
}

impl ModelReference {
    /// Reads a language model's `NAME[:QUANT]`. Ollama's names hold a tag of their own before it.
    pub fn parse(name: &str, registry: &Registry) -> Self {
        let whole = Self::whole(name, registry);
        let rest = match whole.origin {
            Origin::Path => return whole,
            Origin::Tool(tool) => &name[tool.prefix().len()..],
            _ => name,
        };
        let colons = rest.rsplit('/').next().unwrap_or(rest).matches(':').count();
        match (&whole.origin, colons, name.rsplit_once(':')) {
            (Origin::Tool(Tool::Ollama), 0, _) => Self { base: format!("{name}:latest"), ..whole },
            (Origin::Tool(Tool::Ollama), 1, _) | (_, 0, _) | (.., None) => whole,
            (.., Some((base, quant))) => {
                Self { quant: Some(quant.to_uppercase()), ..Self::whole(base, registry) }
            }
        }
    }

    /// Reads a name that holds no quantization. The registry wins over a file of the same name.
    pub(super) fn whole(name: &str, registry: &Registry) -> Self {
        let prefixed = |tool: Tool| Some((tool, name.strip_prefix(tool.prefix())?));
        let origin = match Tool::ALL.into_iter().find_map(prefixed) {
            _ if registry.contains_key(name) => Origin::Registry,
            _ if Path::new(name).exists() => Origin::Path,
            Some((Tool::HubCache, repo)) => Origin::Repository(repo.to_owned()),
            Some((tool, _)) => Origin::Tool(tool),
            None if name.contains(['/', '\\']) || name.ends_with(".gguf") => Origin::MissingPath,
            None => Origin::Unknown,
        };
        Self { base: name.to_owned(), quant: None, origin }
    }

    /// Whether it is a bare word that means nothing here.
    pub fn is_unknown(&self) -> bool {
        self.origin == Origin::Unknown && self.quant.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_or_a_prefix_is_never_taken_for_a_quantization() {
        let registry = [("mine".to_owned(), Entry::default())].into();
        let ollama = || Origin::Tool(Tool::Ollama);
        for (name, base, quant, origin) in [
            ("mine:q8_0", "mine", Some("Q8_0"), Origin::Registry),
            ("yours", "yours", None, Origin::Unknown),
            ("hf.co/a/b:F16", "hf.co/a/b", Some("F16"), Origin::Repository("a/b".into())),
            ("gone.gguf:Q4_0", "gone.gguf", Some("Q4_0"), Origin::MissingPath),
            ("ollama:llama3", "ollama:llama3:latest", None, ollama()),
            ("ollama:hf.co/a/b:Q8_0", "ollama:hf.co/a/b:Q8_0", None, ollama()),
            ("ollama:host:50/a/b:8b:q4_0", "ollama:host:50/a/b:8b", Some("Q4_0"), ollama()),
            ("llama.cpp:mine", "llama.cpp:mine", None, Origin::Tool(Tool::LlamaCache)),
            ("lmstudio:a/b:F16", "lmstudio:a/b", Some("F16"), Origin::Tool(Tool::LmStudio)),
        ] {
            let expected =
                ModelReference { base: base.into(), quant: quant.map(Into::into), origin };
            assert_eq!(ModelReference::parse(name, &registry), expected);
        }
    }
}
