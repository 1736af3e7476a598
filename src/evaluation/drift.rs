//! Replaying a reference's greedy answers through other models. No token is drawn, so all that
//! differs comes from the weights.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::{Itertools, izip};

use crate::engine::llama::Llama;
use crate::engine::prompt::Prompter;
use crate::evaluation::dataset::Dataset;
use crate::evaluation::log::Reader;
use crate::evaluation::log::drift::{self, DriftLog, DriftRow};
use crate::method::divergence::{Deviations, Sketches};
use crate::method::model_facts::ModelFacts;
use crate::method::question::Question;
use crate::method::stats::cosine;
use crate::method::traits::{LanguageModel, Trace};
use crate::progress::Progress;
use crate::settings::Settings;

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
pub fn measure(
    reference: &ModelRun,
    others: &[ModelRun],
    dataset: &Dataset,
    progress: &dyn Progress,
) -> Result<()> {
    let header = Reader::open(&reference.log)?.header;
    let path = drift::path_for(&reference.log);
    let mut log = DriftLog::open(&path, &header.identity)?;
    let scripts = scripts(&reference.log, dataset)?;
    let (mut originals, mut sketches) =
        (None, scripts.iter().map(|_| Sketches::default()).collect_vec());
    for other in others {
        let conditions = Reader::open(&other.log)?.header.identity.conditions;
        let own =
            log.rows.iter().filter(|row| row.is_of(&conditions) && row.tokens.has_divergence());
        let done: HashSet<&str> = own.map(|row| row.id.as_str()).collect();
        if scripts.iter().all(|script| done.contains(script.id))
            || other.facts.vocabulary_hash != reference.facts.vocabulary_hash
        {
            continue;
        }
        let originals = match &mut originals {
            Some(traces) => traces,
            none => none.insert(traces(reference, &scripts, progress, |at, logits, token| {
                sketches[at].add(logits, token);
            })?),
        };
        let mut deviations = vec![Deviations::default(); scripts.len()];
        let replays = traces(other, &scripts, progress, |at, logits, token| {
            originals[at].iter().for_each(|_| deviations[at].add(&sketches[at], logits, token));
        })?;
        log.rows.retain(|row| !row.is_of(&conditions));
        for (script, original, replay, tokens) in izip!(&scripts, &*originals, replays, deviations)
        {
            log.rows.extend(original.as_ref().zip(replay).map(|(original, replay)| DriftRow {
                model: other.name.clone(),
                model_sha256: conditions.model_sha256.clone(),
                cache: conditions.cache,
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
    let (mut reader, mut scripts) = (Reader::open(log)?, Vec::new());
    while scripts.len() < MOST_QUESTIONS
        && let Some(row) = reader.next_row()?
    {
        let id = row.id();
        let item = dataset.items.iter().find(|item| item.id == id);
        scripts.extend(item.zip(row.assessment.answer()).map(|(item, answer)| Script {
            id: &item.id,
            question: &item.question,
            tokens: answer.tokens().to_vec(),
        }));
    }
    Ok(scripts)
}

/// The model is unloaded on return. A question that it fails on gives `None`, and the rest go on.
/// `each` is given a script's number, and each of its tokens with the logits before it.
fn traces(
    run: &ModelRun,
    scripts: &[Script<'_>],
    progress: &dyn Progress,
    mut each: impl FnMut(usize, &[f32], u32),
) -> Result<Vec<Option<Trace>>> {
    let settings = &run.settings;
    progress.say(&format!("Replaying the reference's answers through {}", run.title()));
    let mut model = Llama::load(&run.name, &run.model, &settings.engine)?;
    let trace = |(at, script): (usize, &Script<'_>)| {
        let prompt = Prompter::new(settings, model.chat_format(), settings.languages.questions)?
            .ask(script.question)?;
        let trace =
            model.trace_with(&prompt, &script.tokens, &mut |logits, token| each(at, logits, token));
        let left_out = |error: &anyhow::Error| {
            progress.say(&format!("Question {} is left out: {error:#}", script.id));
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
