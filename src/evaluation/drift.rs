//! Replaying a reference's greedy answers through other models. No token is drawn, so all that
//! differs comes from the weights.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cleanse_base::settings::Settings;
use cleanse_datasets::Dataset;
use cleanse_llama::Llama;
use cleanse_method::conditions::Conditions;
use cleanse_method::divergence::{Deviations, Sketches};
use cleanse_method::model_facts::ModelFacts;
use cleanse_method::prompt::Prompter;
use cleanse_method::question::Question;
use cleanse_method::stats::cosine;
use cleanse_method::traits::{LanguageModel, Trace};
use cleanse_reports::log::drift::{self, DriftLog, DriftRow};
use cleanse_reports::log::side::ModelId;
use cleanse_reports::log::{Reader, RunRow};
use itertools::{Itertools, izip};

pub const MOST_QUESTIONS: usize = 100;

/// One model's run in a comparison.
pub struct ModelRun {
    pub settings: Settings,
    pub name: String,
    pub model: PathBuf,
    pub facts: ModelFacts,
    pub log: PathBuf,
}

impl ModelRun {
    pub fn title(&self) -> String {
        self.settings.engine.cache_types().after(&self.name)
    }
}

struct Script<'a> {
    id: &'a str,
    question: &'a Question,
    tokens: Vec<u32>,
}

/// Adds what is missing to the reference's drift log. All the run logs must be finished.
pub fn measure(reference: &ModelRun, others: &[ModelRun], dataset: &Dataset) -> Result<()> {
    let header = Reader::open(&reference.log)?.header;
    let path = drift::path_for(&reference.log);
    let mut log = DriftLog::open(&path, &header.identity)?;
    let scripts = scripts(&reference.log, dataset)?;
    let (mut originals, mut sketches) =
        (None, scripts.iter().map(|_| Sketches::default()).collect_vec());
    for other in others {
        let conditions = Reader::open(&other.log)?.header.identity.conditions;
        let of_model = log.rows.iter().filter(|row| row.model.is_of(&conditions));
        let measured = of_model.filter(|row| row.tokens.has_divergence());
        let done: HashSet<&str> = measured.map(|row| row.id.as_str()).collect();
        if scripts.iter().all(|script| done.contains(script.id))
            || other.facts.vocabulary_hash != reference.facts.vocabulary_hash
        {
            continue;
        }
        let originals = match &mut originals {
            Some(traces) => traces,
            none => none.insert(traces(reference, &scripts, |at, logits, token| {
                sketches[at].add(logits, token);
            })?),
        };
        let mut deviations = vec![Deviations::default(); scripts.len()];
        let replays = traces(other, &scripts, |at, logits, token| {
            originals[at].iter().for_each(|_| deviations[at].add(&sketches[at], logits, token));
        })?;
        log.rows.retain(|row| !row.model.is_of(&conditions));
        let Conditions { model_sha256, cache, .. } = conditions;
        let model = ModelId { model: other.name.clone(), model_sha256, cache };
        for (script, original, replay, tokens) in izip!(&scripts, &*originals, replays, deviations)
        {
            log.rows.extend(original.as_ref().zip(replay).map(|(original, replay)| DriftRow {
                model: model.clone(),
                id: script.id.to_owned(),
                cosines: cosines(original, &replay),
                tokens,
            }));
        }
        log.save(&path)?;
    }
    Ok(())
}

/// The first of the log's answers that say something.
fn scripts<'a>(log: &Path, dataset: &'a Dataset) -> Result<Vec<Script<'a>>> {
    let script = |row: RunRow| {
        let id = row.id();
        let item = dataset.items.iter().find(|item| item.id == id)?;
        let tokens = row.assessment.answer()?.tokens().to_vec();
        Some(Script { id: &item.id, question: &item.question, tokens })
    };
    super::rows(log)?.filter_map_ok(script).take(MOST_QUESTIONS).collect()
}

/// The model is unloaded on return. A question that it fails on gives `None`, and the rest go on.
/// `each` is given a script's number, and each of its tokens with the logits before it.
fn traces(
    run: &ModelRun,
    scripts: &[Script<'_>],
    mut each: impl FnMut(usize, &[f32], u32),
) -> Result<Vec<Option<Trace>>> {
    let settings = &run.settings;
    tracing::info!("Replaying the reference's answers through {}", run.title());
    let mut model = Llama::load(&run.name, &run.model, &settings.engine)?;
    let trace = |(at, script): (usize, &Script<'_>)| {
        let prompt = Prompter::new(settings, model.chat_format(), settings.languages.questions)?
            .ask(script.question)?;
        let trace =
            model.trace(&prompt, &script.tokens, &mut |logits, token| each(at, logits, token));
        let left_out = |error: &anyhow::Error| {
            tracing::info!("Question {} is left out: {error:#}", script.id);
        };
        Ok(trace.inspect_err(left_out).ok())
    };
    scripts.iter().enumerate().map(trace).try_collect()
}

fn cosines(original: &Trace, replay: &Trace) -> Option<Vec<f64>> {
    let widths = |trace: &Trace| trace.vectors.iter().map(Vec::len).collect_vec();
    let layers = original.vectors.iter().zip(&replay.vectors);
    (widths(original) == widths(replay)).then(|| layers.map(|(a, b)| cosine(a, b)).collect())
}
