//! `cleanse doctor`, which downloads nothing.

use std::path::Path;

use anyhow::Result;
use console::{Term, style};
use itertools::Itertools;

use super::flags::ModelFlags;
use super::{Outcome, print};
use crate::ggml::{self, Header};
use crate::models::Store;
use crate::models::machine::{self, size};
use crate::progress::Silent;
use crate::render::terminal::{harmless_lines, wrapped};
use crate::settings::{Settings, user_file};
use crate::{llm, nli};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse doctor
  cleanse doctor -m ollama:llama3.2")]
pub struct Args {
    #[command(flatten)]
    model: ModelFlags,
}

/// What was found. An error is something that would stop a run.
enum Finding {
    Ready(String),
    /// Missing or not at its best, with what to do.
    Note(String),
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let settings = self.model.settings()?;
        let store = Store::new(None, &settings, &Silent)?;
        let mut outcome = Outcome::Done;
        print(concat!("cleanse ", env!("CARGO_PKG_VERSION")))?;
        for (subject, finding) in [
            ("settings", Ok(settings_file())),
            ("home", home(store.home())),
            ("devices", devices(&settings)),
            ("CPU features", cpu_features()),
            ("ONNX Runtime", runtime(&store, &settings)),
            ("model", language_model(&store, &settings)),
            ("NLI model", entailment_model(&store, &settings)),
        ] {
            let (mark, text) = match finding {
                Ok(Finding::Ready(text)) => (style("ok     ").green(), text),
                Ok(Finding::Note(text)) => (style("note   ").yellow(), text),
                Err(error) => {
                    outcome = Outcome::Failed;
                    (style("problem").red(), format!("{error:#}"))
                }
            };
            let indent = 22;
            let text = harmless_lines(&text).replace("\n  ", &format!("\n{}", " ".repeat(indent)));
            print(wrapped(&format!("{mark} {subject:<13} {text}"), &Term::stdout(), indent))?;
        }
        Ok(outcome)
    }
}

fn settings_file() -> Finding {
    Finding::Ready(match user_file() {
        Some(path) if path.exists() => path.display().to_string(),
        Some(path) => format!("built in; yours can go in {}", path.display()),
        None => "built in".to_owned(),
    })
}

fn home(home: &Path) -> Result<Finding> {
    let existing = home.ancestors().find(|folder| folder.exists()).unwrap_or(home);
    let (name, free) = (home.display(), size(fs4::available_space(existing)?));
    Ok(match tempfile::tempfile_in(existing) {
        Ok(_) => Finding::Ready(format!("{name}, {free} free")),
        Err(error) => {
            Finding::Note(format!("{name} takes no new models: {error}\n  set CLEANSE_HOME"))
        }
    })
}

fn devices(settings: &Settings) -> Result<Finding> {
    let devices = llm::devices()?.into_iter().map(|device| device.description).join(", ");
    let memory = machine::memory().map(|bytes| format!(", {} of memory", size(bytes)));
    let threads = settings.engine.thread_count();
    Ok(Finding::Ready(format!("{devices}; {threads} threads{}", memory.unwrap_or_default())))
}

fn cpu_features() -> Result<Finding> {
    ggml::backend()?;
    let used = ggml::cpu_features();
    let unused = offered_features()
        .into_iter()
        .filter(|(name, has)| *has && !used.iter().any(|f| f == name));
    Ok(match unused.map(|(name, _)| name).join(" ") {
        unused if unused.is_empty() => Finding::Ready(used.join(" ")),
        unused => Finding::Note(format!(
            "{}\n  this CPU also has {unused}; build with scripts/run to use them",
            used.join(" ")
        )),
    })
}

/// By llama.cpp's names, the instructions that matter most for speed, and whether this CPU has them.
fn offered_features() -> Vec<(&'static str, bool)> {
    vec![
        #[cfg(target_arch = "x86_64")]
        ("AVX2", is_x86_feature_detected!("avx2")),
        #[cfg(target_arch = "x86_64")]
        ("AVX512", is_x86_feature_detected!("avx512f")),
        #[cfg(target_arch = "aarch64")]
        ("DOTPROD", std::arch::is_aarch64_feature_detected!("dotprod")),
    ]
}

fn runtime(store: &Store<'_>, settings: &Settings) -> Result<Finding> {
    let Some(library) = store.find_runtime() else {
        return Ok(missing("the library", &settings.nli, " (needs Python 3 with pip)"));
    };
    nli::start_runtime(&library)?;
    Ok(Finding::Ready(library.display().to_string()))
}

fn language_model(store: &Store<'_>, settings: &Settings) -> Result<Finding> {
    let wanted = store.language_model(&settings.model)?;
    let (name, path) = (wanted.name(), wanted.path());
    if !path.exists() {
        return Ok(missing(&name, &settings.model, ""));
    }
    Header::of_decoder(&path)?;
    Ok(Finding::Ready(format!("{name}, {}", size(ggml::file_bytes(&path)))))
}

fn entailment_model(store: &Store<'_>, settings: &Settings) -> Result<Finding> {
    let wanted = store.entailment_model(&settings.nli)?;
    if !wanted.path().exists() {
        return Ok(missing(&wanted.name(), &settings.nli, ""));
    }
    let (folder, _) = wanted.fetch()?;
    Ok(Finding::Ready(format!(
        "{}, {}",
        wanted.name(),
        size(crate::models::size_of_folder(&folder))
    )))
}

fn missing(what: &str, name_to_pull: &str, condition: &str) -> Finding {
    Finding::Note(format!(
        "{what} is not on this machine yet\n  \
         the first question fetches it{condition}, and so does `cleanse models pull {name_to_pull}`"
    ))
}
