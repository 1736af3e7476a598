//! `cleanse doctor`, which downloads nothing unless it is to run the models.

use std::path::Path;

use anyhow::{Result, ensure};
use console::{Term, style};
use itertools::Itertools;

use super::flags::{ModelFlags, fetch};
use super::{Outcome, print};
use crate::detector::doctor::device_check::{self, Check, Speed, Tolerance};
use crate::engine::llama;
use crate::engine::llama::ggml::{self, GgufHeader};
use crate::engine::onnx;
use crate::models::Store;
use crate::models::graphics::{self, Card};
use crate::models::machine::{self, size};
use crate::progress::Silent;
use crate::render::terminal::{harmless_lines, wrapped};
use crate::settings::{Settings, user_file};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse doctor
  cleanse doctor -m ollama:llama3.2
  cleanse doctor --check")]
pub struct Args {
    /// Run fixed prompts on the GPU and on the CPU, and compare the results and the speeds
    #[arg(long)]
    check: bool,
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
        print(concat!("cleanse ", env!("CARGO_PKG_VERSION")))?;
        if self.check {
            return show(comparison(&device_check::run(&fetch(&settings)?, &settings)?));
        }
        let store = Store::new(None, &settings, &Silent)?;
        show([
            ("settings", Ok(settings_file())),
            ("home", home(store.home())),
            ("devices", devices(&settings)),
            ("CPU features", cpu_features()),
            ("ONNX Runtime", runtime(&store, &settings)),
            ("model", language_model(&store, &settings)),
            ("NLI model", entailment_model(&store, &settings)),
        ])
    }
}

fn show(findings: impl IntoIterator<Item = (&'static str, Result<Finding>)>) -> Result<Outcome> {
    let mut outcome = Outcome::Done;
    for (subject, finding) in findings {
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

fn comparison(check: &Check) -> [(&'static str, Result<Finding>); 5] {
    let speed = |speed: &Speed| {
        format!("{:.2} s a question on {}", speed.per_question.as_secs_f64(), speed.devices)
    };
    let device = match (&check.fallback, check.is_gpu) {
        (Some(reason), _) => Finding::Note(format!("{}\n  {reason}", speed(&check.device))),
        (None, true) => Finding::Ready(speed(&check.device)),
        (None, false) => Finding::Note(format!(
            "{}\n  no GPU is in use, so this sets the CPU against llama.cpp's plain code on it",
            speed(&check.device)
        )),
    };
    let judged = |passes: bool, text: String| {
        ensure!(passes, "{text}\n  do not rely on this device; --gpu-layers 0 leaves it out");
        Ok(Finding::Ready(text))
    };
    let Check { least_cosine, logprob_gap, same_clusters, samples, .. } = *check;
    let Tolerance { least_cosine: least, logprob_gap: most } = check.tolerance;
    let vectors = format!("lowest cosine {least_cosine:.5} (must reach {least})");
    let logprobs = format!("{logprob_gap:.4} apart on average (may be {most})");
    let clusters = format!("the same for {same_clusters} of {samples} samples");
    [
        ("device", Ok(device)),
        ("CPU", Ok(Finding::Ready(speed(&check.cpu)))),
        ("vectors", judged(least_cosine >= least, vectors)),
        ("log-probs", judged(logprob_gap <= most, logprobs)),
        ("clusters", judged(same_clusters == samples, clusters)),
    ]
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
    let memory = machine::memory().map(|bytes| format!(", {} of memory", size(bytes)));
    let (names, threads) = (llama::device_names()?.join(", "), settings.engine.thread_count());
    let found = format!("{names}; {threads} threads{}", memory.unwrap_or_default());
    let has_gpu_backend = cfg!(any(feature = "cuda", feature = "vulkan"));
    Ok(match (llama::has_gpu()?, has_gpu_backend, graphics::best_card()) {
        (true, _, _) | (false, false, None) => Finding::Ready(found),
        (false, true, _) => Finding::Note(format!(
            "{found}\n  this build is for a GPU and finds none; install your card's driver"
        )),
        (false, false, Some(Card { maker, backend })) => Finding::Note(format!(
            "{found}\n  there is an {maker} GPU, which this build cannot use; for one that can, run \
             `CLEANSE_BACKEND={backend} scripts/run doctor`, or give cargo `--features {backend}`"
        )),
    })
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
    onnx::start_runtime(&library)?;
    Ok(Finding::Ready(library.display().to_string()))
}

fn language_model(store: &Store<'_>, settings: &Settings) -> Result<Finding> {
    let wanted = store.language_model(&settings.model)?;
    let (name, path) = (wanted.name(), wanted.path());
    if !path.exists() {
        return Ok(missing(&name, &settings.model, ""));
    }
    GgufHeader::of_decoder(&path)?;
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::method::assessment::Devices;

    fn problems(least_cosine: f64, logprob_gap: f64, same_clusters: usize) -> Vec<&'static str> {
        let devices = Devices { llm: "GPU".into(), nli: "CPU".into() };
        let speed = || Speed { devices: devices.clone(), per_question: Default::default() };
        let check = Check {
            device: speed(),
            cpu: speed(),
            is_gpu: true,
            fallback: None,
            tolerance: Tolerance { least_cosine: 0.9, logprob_gap: 0.1 },
            samples: 4,
            least_cosine,
            logprob_gap,
            same_clusters,
        };
        comparison(&check)
            .into_iter()
            .filter(|(_, found)| found.is_err())
            .map(|row| row.0)
            .collect()
    }

    #[test]
    fn each_figure_past_its_limit_is_a_problem() {
        assert!(problems(0.9, 0.1, 4).is_empty());
        assert_eq!(problems(0.89, 0.11, 3), ["vectors", "log-probs", "clusters"]);
        assert_eq!(problems(f64::NAN, f64::NAN, 4), ["vectors", "log-probs"]);
    }
}
