//! The job of a comparison: each model on the same questions, then the reference with another
//! seed, and then the drift from the reference.

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use super::dataset::Dataset;
use super::dataset::plan::{Shard, plan};
use super::drift::{self, ModelRun};
use super::evaluate::{self, Evaluation};
use super::forecast::CostForecast;
use super::log::Claim;
use crate::detector::files::{Files, NliFiles};
use crate::error::require;
use crate::models::machine::check_disk;
use crate::models::{ModelReference, Store, WantedLlm};
use crate::progress::Progress;
use crate::settings::Settings;

/// The questions that every model is asked.
#[derive(Clone, Copy)]
pub struct Questions<'a> {
    pub dataset: &'a Dataset,
    pub name: &'a str,
    pub order_seed: u32,
    pub limit: Option<usize>,
}

pub struct ComparisonJob<'a> {
    store: &'a Store<'a>,
    settings: Settings,
    /// The first is the reference.
    models: Vec<WantedLlm<'a>>,
    /// There is one for each model, and a last one for the noise floor.
    pub logs: Vec<PathBuf>,
}

/// Shows a comparison's progress.
pub trait ComparisonWatcher: Progress {
    fn warn(&self, message: &str);

    /// Runs one evaluation into its log, under a [`Watcher`](super::Watcher) of its own.
    fn watch(&self, evaluation: &Evaluation<'_>, claim: Claim, log: &Path) -> Result<()>;
}

impl<'a> ComparisonJob<'a> {
    /// Checks the names, and fetches nothing. With `quants`, the settings' model is compared at each.
    pub fn new(
        store: &'a Store<'a>,
        settings: &Settings,
        models: &[String],
        quants: &[String],
        folder: &Path,
    ) -> Result<Self> {
        require!(
            quants.is_empty() || models.len() <= 1,
            "--quants quantizes one model, and -m names {}\n  give one -m, or leave --quants out",
            models.len()
        );
        let base = ModelReference::parse(&settings.model, &settings.models).base;
        let quants = quants.iter().map(|quant| quant.trim()).filter(|quant| !quant.is_empty());
        let quantized = quants.map(|quant| format!("{base}:{quant}")).collect_vec();
        let names = if quantized.is_empty() { models } else { &quantized };
        require!(
            names.len() >= 2,
            "a comparison needs two models or more\n  give --quants F16,Q4_K_M, or -m for each"
        );
        let models: Vec<_> = names.iter().map(|name| store.language_model(name)).try_collect()?;
        store.entailment_model(settings.first_nli())?;
        // The built-in calibration holds for one of the models at most.
        let settings = settings.clone().without_built_in_calibration();
        Ok(Self { store, logs: logs(&models, &settings, folder), settings, models })
    }

    pub fn model_names(&self) -> Vec<String> {
        self.models.iter().map(WantedLlm::name).collect()
    }

    pub fn forecast(&self, questions: Questions<'_>) -> Result<CostForecast> {
        let planned =
            plan(&questions.dataset.items, questions.order_seed, questions.limit, Shard::WHOLE);
        CostForecast::of(&self.models, &self.logs, &planned, &self.settings)
    }

    /// `claims` are those on the logs, in their order.
    pub fn run(
        &mut self,
        questions: Questions<'_>,
        forecast: &CostForecast,
        claims: Vec<Claim>,
        watcher: &impl ComparisonWatcher,
    ) -> Result<()> {
        if forecast.model_bytes > 0 {
            std::fs::create_dir_all(self.store.home())?;
            let bytes = forecast.model_bytes.max(forecast.passing_bytes);
            check_disk("the models", self.store.home(), bytes)?;
        }
        let resumed = claims.iter().find_map(Claim::earlier_header);
        evaluate::settle(&mut self.settings, questions.dataset, resumed)?;
        let runs = self.fetch()?;
        let (reference, others) = (&runs[0], &runs[1..self.models.len()]);
        // This is said now, and not only after hours of computing.
        others
            .iter()
            .filter_map(|other| unlike(reference, other))
            .for_each(|text| watcher.warn(&text));
        // They are kept to the end, so that no second comparison starts on a finished run's log.
        let _locks: Vec<_> = claims.iter().map(Claim::keep_locked).try_collect()?;
        for (index, (run, claim)) in runs.iter().zip(claims).enumerate() {
            let (name, seed) = (&run.files.model_name, run.settings.sampling.seed);
            watcher.say(&format!("Run {} of {}: {name}, seed {seed}", index + 1, runs.len()));
            let evaluation = Evaluation {
                dataset: questions.dataset,
                data_name: questions.name,
                settings: &run.settings,
                files: &run.files,
                order_seed: questions.order_seed,
                limit: questions.limit,
                shard: Shard::WHOLE,
                siblings: &self.logs[..index],
            };
            watcher.watch(&evaluation, claim, &run.log)?;
        }
        drift::measure(reference, others, questions.dataset, watcher)
    }

    /// Fetches or makes every model, and gives a run for each log.
    fn fetch(&self) -> Result<Vec<ModelRun>> {
        WantedLlm::fetch_together(&self.models)?;
        let nli = NliFiles::fetch(self.store, self.settings.first_nli())?;
        let run = |(index, log): (usize, &PathBuf)| {
            let mut settings = self.settings.clone();
            if index == self.models.len() {
                settings.sampling.seed = noise_floor_seed(&settings);
            }
            let files = Files::of(self.store, &self.models[index % self.models.len()], nli.clone());
            Ok(ModelRun { settings, facts: files.facts()?, files, log: log.clone() })
        };
        self.logs.iter().enumerate().map(run).collect()
    }
}

fn noise_floor_seed(settings: &Settings) -> u32 {
    settings.sampling.seed.wrapping_add(1)
}

/// The logs are named for their models, so that a later comparison in the same folder can add,
/// drop or reorder them.
fn logs(models: &[WantedLlm<'_>], settings: &Settings, folder: &Path) -> Vec<PathBuf> {
    let is_unsafe = |c: char| !c.is_alphanumeric() && !"._-".contains(c);
    let stem = |model: &WantedLlm<'_>| model.name().replace(".gguf", "").replace(is_unsafe, "-");
    let floor =
        models.first().map(|first| format!("{}-seed-{}", stem(first), noise_floor_seed(settings)));
    let mut stems: Vec<String> = Vec::new();
    for mut stem in models.iter().map(stem).chain(floor) {
        while stems.iter().any(|taken| taken.eq_ignore_ascii_case(&stem)) {
            stem.push_str("-2");
        }
        stems.push(stem);
    }
    stems.iter().map(|stem| folder.join(format!("{stem}.jsonl"))).collect()
}

fn unlike(reference: &ModelRun, other: &ModelRun) -> Option<String> {
    let unlike = reference.facts.differences(&other.facts).join(", ");
    let [first, second] = [reference, other].map(|run| &run.files.model_name);
    (!unlike.is_empty())
        .then(|| format!("{second} differs from {first} in more than quantization: {unlike}"))
}
