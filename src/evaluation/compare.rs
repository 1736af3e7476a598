//! The job of a comparison: each model on the same text and the same questions, then the reference
//! with another seed, and then the drift from the reference.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cleanse_base::settings::{CacheTypes, Settings};
use cleanse_datasets::plan::Shard;
use cleanse_llama::ggml;
use cleanse_method::grade::Grader;
use cleanse_method::model_facts::ModelFacts;
use cleanse_method::text::plain::PlainText;
use cleanse_reports::log::Claim;
use cleanse_reports::log::text::TextLog;
use cleanse_store::machine::check_disk;
use cleanse_store::{Store, WantedLlm};
use itertools::Itertools;

use super::contenders::Contenders;
use super::drift::{self, ModelRun};
use super::evaluate::{Evaluation, Questions};
use super::forecast::CostForecast;
use super::text_divergence;
use crate::detector::files::{Files, NliFiles};

pub struct ComparisonJob<'a> {
    store: &'a Store<'a>,
    pub(super) settings: Settings,
    pub contenders: Contenders<'a>,
    /// There is one for each contender, and a last one for the noise floor.
    pub logs: Vec<PathBuf>,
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

    /// Fetches or makes every model.
    pub fn fetch(&self, forecast: &CostForecast) -> Result<()> {
        if forecast.model_bytes > 0 {
            std::fs::create_dir_all(self.store.home())?;
            let bytes = forecast.model_bytes.max(forecast.passing_bytes);
            check_disk("the models", self.store.home(), bytes)?;
        }
        WantedLlm::fetch_together(&self.contenders.models)?;
        // This is said now, and not only after hours of computing.
        let runs = self.runs()?;
        let warnings = runs.iter().filter_map(|other| unlike(&runs[0], other));
        warnings.unique().for_each(|text| tracing::warn!("{text}"));
        Ok(())
    }

    pub fn read(&self, text: &PlainText) -> Result<TextLog> {
        let runs = self.runs()?;
        text_divergence::measure(&runs[0], &runs[1..runs.len() - 1], text)
    }

    /// `claims` are those on the logs, in their order.
    pub fn ask(
        &mut self,
        questions: &Questions,
        claims: Vec<Claim>,
        grader: impl Fn() -> Result<Grader>,
    ) -> Result<()> {
        questions.settle(&mut self.settings, claims.iter().find_map(Claim::earlier_header))?;
        let (runs, nli) = (self.runs()?, NliFiles::fetch(self.store, self.settings.first_nli())?);
        // They are kept to the end, so that no second comparison starts on a finished run's log.
        let _locks: Vec<_> = claims.iter().map(Claim::keep_locked).try_collect()?;
        for (index, (run, claim)) in runs.iter().zip(claims).enumerate() {
            let (name, settings) = (run.title(), &run.settings);
            let seed = settings.sampling.seed;
            tracing::info!("Run {} of {}: {name}, seed {seed}", index + 1, runs.len());
            let files = Some(&Files::of(self.store, self.contender(index).0, nli.clone()));
            let evaluation =
                Evaluation { questions, settings, files, shard: Shard::WHOLE, parallel: 1 };
            evaluation.run(claim, &self.logs[..index], grader()?)?.sum_up(&run.log);
        }
        drift::measure(&runs[0], &runs[1..runs.len() - 1], &questions.dataset)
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
            let (name, model, log) = (model.name(), model.path(), log.clone());
            Ok(ModelRun { settings, name, model, facts, log })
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
