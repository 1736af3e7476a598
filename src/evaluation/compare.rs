//! The job of a comparison: each model on the same text and the same questions, then the reference
//! with another seed, and then the drift from the reference.

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use super::contenders::Contenders;
use super::dataset::Dataset;
use super::dataset::plan::{Shard, plan};
use super::drift::{self, ModelRun};
use super::evaluate::{self, Evaluation};
use super::forecast::CostForecast;
use super::log::Claim;
use super::log::text::TextLog;
use super::text_divergence;
use crate::detector::files::{Files, NliFiles};
use crate::engine::llama::ggml;
use crate::method::model_facts::ModelFacts;
use crate::method::text::plain::PlainText;
use crate::models::machine::check_disk;
use crate::models::{Store, WantedLlm};
use crate::progress::Progress;
use crate::settings::{CacheTypes, Method, Settings};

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
    pub contenders: Contenders<'a>,
    /// There is one for each contender, and a last one for the noise floor.
    pub logs: Vec<PathBuf>,
}

/// Shows a comparison's progress.
pub trait ComparisonWatcher: Progress {
    fn warn(&self, message: &str);

    /// Runs one evaluation into its log, under a [`Watcher`](super::Watcher) of its own.
    fn watch(&self, evaluation: &Evaluation<'_>, claim: Claim, log: &Path) -> Result<()>;
}

impl<'a> ComparisonJob<'a> {
    pub fn new(
        store: &'a Store<'a>,
        settings: &Settings,
        contenders: Contenders<'a>,
        folder: &Path,
    ) -> Result<Self> {
        store.entailment_model(settings.first_nli())?;
        let logs = contenders.logs(noise_floor_seed(settings), folder);
        Ok(Self { store, settings: settings.clone(), contenders, logs })
    }

    pub fn forecast(
        &self,
        questions: Option<Questions<'_>>,
        text: Option<&PlainText>,
    ) -> Result<CostForecast> {
        let planned =
            questions.map(|own| plan(&own.dataset.items, own.order_seed, own.limit, Shard::WHOLE));
        CostForecast::of(
            &self.contenders,
            &self.logs,
            &planned.unwrap_or_default(),
            text,
            &self.settings,
        )
    }

    /// Fetches or makes every model.
    pub fn fetch(&self, forecast: &CostForecast, watcher: &impl ComparisonWatcher) -> Result<()> {
        if forecast.model_bytes > 0 {
            std::fs::create_dir_all(self.store.home())?;
            let bytes = forecast.model_bytes.max(forecast.passing_bytes);
            check_disk("the models", self.store.home(), bytes)?;
        }
        WantedLlm::fetch_together(&self.contenders.models)?;
        // This is said now, and not only after hours of computing.
        let runs = self.runs()?;
        runs.iter()
            .filter_map(|other| unlike(&runs[0], other))
            .unique()
            .for_each(|text| watcher.warn(&text));
        Ok(())
    }

    pub fn read(&self, text: &PlainText, watcher: &impl ComparisonWatcher) -> Result<TextLog> {
        let runs = self.runs()?;
        text_divergence::measure(&runs[0], &runs[1..runs.len() - 1], text, watcher)
    }

    /// `claims` are those on the logs, in their order.
    pub fn ask(
        &mut self,
        questions: Questions<'_>,
        claims: Vec<Claim>,
        watcher: &impl ComparisonWatcher,
    ) -> Result<()> {
        let resumed = claims.iter().find_map(Claim::earlier_header);
        evaluate::settle(&mut self.settings, questions.dataset, resumed)?;
        if self.settings.method == Method::First {
            // The rows that such logs have already are without it.
            self.settings = self.settings.clone().without_built_in_calibration();
        }
        let (runs, nli) = (self.runs()?, NliFiles::fetch(self.store, self.settings.first_nli())?);
        // They are kept to the end, so that no second comparison starts on a finished run's log.
        let _locks: Vec<_> = claims.iter().map(Claim::keep_locked).try_collect()?;
        for (index, (run, claim)) in runs.iter().zip(claims).enumerate() {
            let (name, seed) = (run.title(), run.settings.sampling.seed);
            watcher.say(&format!("Run {} of {}: {name}, seed {seed}", index + 1, runs.len()));
            let evaluation = Evaluation {
                dataset: questions.dataset,
                data_name: questions.name,
                settings: &run.settings,
                files: &Files::of(self.store, self.contender(index).0, nli.clone()),
                order_seed: questions.order_seed,
                limit: questions.limit,
                shard: Shard::WHOLE,
                siblings: &self.logs[..index],
            };
            watcher.watch(&evaluation, claim, &run.log)?;
        }
        drift::measure(&runs[0], &runs[1..runs.len() - 1], questions.dataset, watcher)
    }

    /// That of the log with this index. The noise floor's is the reference.
    fn contender(&self, index: usize) -> (&WantedLlm<'a>, CacheTypes) {
        let (model, cache) = self.contenders.all[index % self.contenders.all.len()];
        (&self.contenders.models[model], cache)
    }

    /// Gives a run for each log. The models must have been fetched.
    fn runs(&self) -> Result<Vec<ModelRun>> {
        let run = |(index, log): (usize, &PathBuf)| {
            let ((model, cache), mut settings) = (self.contender(index), self.settings.clone());
            (settings.engine.cache_type_k, settings.engine.cache_type_v) =
                (cache.cache_type_k, cache.cache_type_v);
            if index == self.contenders.all.len() {
                settings.sampling.seed = noise_floor_seed(&settings);
            }
            let requantized_from = model.requantized_from.clone();
            let facts = ModelFacts { requantized_from, ..ggml::facts(&model.path())? };
            Ok(ModelRun {
                settings,
                name: model.name(),
                model: model.path(),
                facts,
                log: log.clone(),
            })
        };
        self.logs.iter().enumerate().map(run).collect()
    }
}

fn noise_floor_seed(settings: &Settings) -> u32 {
    settings.sampling.seed.wrapping_add(1)
}

fn unlike(reference: &ModelRun, other: &ModelRun) -> Option<String> {
    let unlike = reference.facts.differences(&other.facts).join(", ");
    let [first, second] = [reference, other].map(|run| &run.name);
    (!unlike.is_empty())
        .then(|| format!("{second} differs from {first} in more than quantization: {unlike}"))
}
