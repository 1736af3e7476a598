//! The GGUF files that other tools keep on this machine. Nothing here writes, and a folder that
//! cannot be read counts as empty.

pub mod hub_cache;
mod llama_cache;
mod lm_studio;
mod ollama;

use std::path::{Path, PathBuf};

use anyhow::Result;
use cleanse_base::error::{ensure_or, unknown_name};
use cleanse_llama::ggml::{self, GgufHeader, Quant};
use itertools::Itertools;
use walkdir::WalkDir;

use super::{gguf_name, ollama_format};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Tool {
    #[default]
    HubCache,
    Ollama,
    LmStudio,
    LlamaCache,
}

#[derive(Debug, Clone, Default)]
pub struct Found {
    pub tool: Tool,
    /// What `--model` calls it.
    pub name: String,
    /// This is its first part. A link stays a link, since the others are found by its name.
    pub path: PathBuf,
    /// The repository on the hub that it came from.
    pub repo: Option<String>,
    quant: Option<String>,
    family: Option<String>,
    /// The file is then only the base of the model that the name stands for.
    has_adapter: bool,
    /// Whether the tool itself prompts it as a chat model.
    pub is_for_chat: bool,
}

impl Tool {
    pub(super) const ALL: [Self; 4] =
        [Self::HubCache, Self::Ollama, Self::LmStudio, Self::LlamaCache];

    pub fn title(self) -> &'static str {
        match self {
            Self::HubCache => "Hugging Face",
            Self::Ollama => "Ollama",
            Self::LmStudio => "LM Studio",
            Self::LlamaCache => "llama.cpp",
        }
    }

    pub fn prefix(self) -> &'static str {
        match self {
            Self::HubCache => "hf.co/",
            Self::Ollama => "ollama:",
            Self::LmStudio => "lmstudio:",
            Self::LlamaCache => "llama.cpp:",
        }
    }

    fn folders(self) -> Vec<PathBuf> {
        match self {
            Self::HubCache => hub_cache::folders(),
            Self::Ollama => ollama::folders(),
            Self::LmStudio => lm_studio::folders(),
            Self::LlamaCache => llama_cache::folders(),
        }
    }

    /// Only whole models count, and of those with one name only the first.
    fn models(self) -> Vec<Found> {
        let models_in = match self {
            Self::HubCache => hub_cache::models_in,
            Self::Ollama => ollama::models_in,
            Self::LmStudio => lm_studio::models_in,
            Self::LlamaCache => llama_cache::models_in,
        };
        let found = self.folders().into_iter().flat_map(|folder| models_in(&folder));
        let whole =
            found.filter(|found| ggml::parts(&found.path).iter().all(|part| part.is_file()));
        whole.unique_by(|found| found.name.clone()).collect()
    }

    /// The model, and the quantization that is still to be made of it, if any.
    pub fn find(self, base: &str, quant: Option<String>) -> Result<(Found, Option<String>)> {
        let models = self.models();
        let named = |name: &str| models.iter().find(|found| found.name.eq_ignore_ascii_case(name));
        let usable = |found: &Found, quant| found.refuse_adapter().map(|()| (found.clone(), quant));
        if let Some(found) = named(base) {
            return usable(found, quant);
        }
        if let Some(found) = named(&format!("{base}:{}", quant.as_deref().unwrap_or("Q4_K_M"))) {
            return usable(found, None);
        }
        let is_sibling = |found: &&Found| {
            found.name.rsplit_once(':').is_some_and(|(start, _)| start.eq_ignore_ascii_case(base))
        };
        let best =
            models.iter().filter(is_sibling).max_by_key(|found| ggml::file_bytes(&found.path));
        let can_be_made = quant.as_deref().is_none_or(|quant| Quant::named(quant).is_ok());
        if let Some(best) = best.filter(|_| can_be_made) {
            return usable(best, quant);
        }
        ensure_or!(
            Usage,
            !models.is_empty(),
            "{} has no models in {}\n  `cleanse models list` shows the models on this machine",
            self.title(),
            self.folders().iter().map(|folder| folder.display()).join(" or ")
        );
        let name = std::iter::once(base).chain(quant.as_deref()).join(":");
        Err(unknown_name("model", &name, models.iter().map(|found| found.name.as_str())))
    }
}

impl Found {
    fn refuse_adapter(&self) -> Result<()> {
        anyhow::ensure!(
            !self.has_adapter,
            "{} has an adapter, which cleanse cannot apply, and without it this is another model\n  \
             merge the two with llama.cpp's llama-export-lora, and give that file",
            self.name
        );
        Ok(())
    }

    /// The architecture, where the tool records it.
    pub(super) fn family(&self) -> Option<&str> {
        self.family.as_deref()
    }

    /// Says why it cannot be loaded and what to do, if its header shows that it cannot.
    pub fn problem(&self) -> Option<String> {
        let checked = self
            .refuse_adapter()
            .and_then(|()| ollama_format::refuse(&self.name, &self.path, self.family()))
            .and_then(|()| GgufHeader::of_decoder(&self.path));
        Some(format!("{:#}", checked.err()?).replace(&self.path.display().to_string(), &self.name))
    }

    /// The tool's word for it wins over the header's.
    pub fn quant(&self) -> Option<String> {
        let stated = || GgufHeader::of_decoder(&self.path).ok()?.quant();
        self.quant.clone().or_else(|| Some(stated()?.to_string()))
    }
}

pub fn all() -> Vec<Found> {
    Tool::ALL.into_iter().flat_map(Tool::models).collect()
}

/// Any tool's copy of this file of a repository.
pub fn copy_of(repo: &str, quant: &str) -> Option<PathBuf> {
    let is_it = |found: &Found| {
        let tag = found.name.rsplit(':').next().unwrap_or_default();
        let stem = found.path.file_name().and_then(|name| gguf_name::stem(name.to_str()?));
        found.repo.as_ref().is_some_and(|origin| origin.eq_ignore_ascii_case(repo))
            && (tag.eq_ignore_ascii_case(quant)
                || stem.is_some_and(|s| gguf_name::has_quant(s, quant)))
    };
    all().into_iter().find(is_it).map(|found| found.path)
}

/// The files at these depths below `folder`, each with its path from there.
fn files_in(folder: &Path, depths: std::ops::RangeInclusive<usize>) -> Vec<(String, PathBuf)> {
    let walk = WalkDir::new(folder).min_depth(*depths.start()).max_depth(*depths.end());
    let entries = walk.follow_links(true).sort_by_file_name().into_iter().flatten();
    let named = |entry: walkdir::DirEntry| {
        let steps = entry.path().strip_prefix(folder).ok()?.iter().map(|step| step.to_str());
        Some((steps.collect::<Option<Vec<_>>>()?.join("/"), entry.into_path()))
    };
    entries.filter(|entry| entry.file_type().is_file()).filter_map(named).collect()
}

/// The models in a copy of a repository. One that no quantization tells apart goes by its path.
fn models_of_repo(tool: Tool, repo: &str, folder: &Path) -> Vec<Found> {
    let files = files_in(folder, 1..=3);
    let models = files.iter().filter_map(|(name, path)| Some((gguf_name::stem(name)?, path)));
    let mut taken = Vec::new();
    let found = |(stem, path): (&str, &PathBuf)| {
        let quant = gguf_name::quant(stem);
        let name = match &quant {
            Some(quant) if !taken.contains(quant) => format!("{}{repo}:{quant}", tool.prefix()),
            _ => path.display().to_string(),
        };
        taken.extend(quant.clone());
        let (path, repo) = (path.clone(), Some(repo.to_owned()));
        Found { tool, name, path, repo, quant, ..Found::default() }
    };
    // This is the order in which the hub's own files are picked.
    models.sorted_by_key(|(stem, path)| (ggml::parts(path).len(), stem.len())).map(found).collect()
}

/// A path from the environment, in which a leading `~` stands for the home folder.
fn folder_from(variable: &str) -> Option<PathBuf> {
    let path = PathBuf::from(super::variable(variable)?);
    let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(dirs::home_dir()?.join(rest)));
    std::path::absolute(in_home.unwrap_or(path)).ok()
}
