//! What a comparison will cost and can show, estimated before any model is fetched.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use cleanse_datasets::plan::{Planned, Shard};
use cleanse_method::stats::paired;
use cleanse_method::text::plain::PlainText;
use cleanse_store::WantedLlm;
use itertools::Itertools;

use super::compare::ComparisonJob;
use super::evaluate::Questions;
use super::{drift, rows};

// Rules of thumb from the default models on x86 cores with AVX-512; see docs/comparing.md.
const CORE_SECONDS_A_TOKEN_AND_PARAMETER: f64 = 0.03e-9;
const CORE_SECONDS_OF_ENTAILMENT_A_SAMPLE: f64 = 0.06;
const CHARACTERS_A_TOKEN: f64 = 4.0;
const TEMPLATE_TOKENS: f64 = 10.0;
const DECODED_TOKENS_A_SAMPLE: f64 = 3.0;
const LOG_BYTES_A_SAMPLE: u64 = 500;
/// That is for a model of 7 billion parameters, and the default one takes half.
const VECTOR_BYTES_A_QUESTION: u64 = 25_000;

/// The share of questions whose outcome is expected to change from one model to another.
pub const CHANGING: f64 = 0.1;

pub struct CostForecast {
    /// Covers computing, and neither downloads nor quantizing.
    pub time: Duration,
    /// The size of the models that are not on disk yet.
    pub model_bytes: u64,
    /// A download and its conversion, which are removed afterwards.
    pub passing_bytes: u64,
    pub log_bytes: u64,
    /// The questions that have a reference.
    pub graded: usize,
}

impl CostForecast {
    /// The questions that the job's logs hold already are not counted.
    pub fn of(
        job: &ComparisonJob<'_>,
        asked: Option<&Questions>,
        text: Option<&PlainText>,
    ) -> Result<Self> {
        let ComparisonJob { contenders, logs, settings, .. } = job;
        let planned = &asked.map(|asked| asked.plan(Shard::WHOLE)).unwrap_or_default();
        let sizes: Vec<_> = contenders.models.iter().map(WantedLlm::expected_size).try_collect()?;
        let each = contenders.all.iter().map(|&(model, _)| &sizes[model]);
        let text_tokens = text.map_or(0.0, |text| text.text.len() as f64 / CHARACTERS_A_TOKEN);
        let parameters: f64 = each.clone().map(|size| size.parameters as f64).sum();
        let samples = settings.sampling.samples;
        let tokens = prompt_tokens(planned) + DECODED_TOKENS_A_SAMPLE * samples as f64;
        let mut core_seconds = text_tokens * parameters * CORE_SECONDS_A_TOKEN_AND_PARAMETER;
        let mut questions = 0;
        for (size, log) in each.cycle().zip(logs) {
            let left = planned.len().saturating_sub(rows_in(log)?);
            let a_token = CORE_SECONDS_A_TOKEN_AND_PARAMETER * size.parameters as f64;
            let entailment = CORE_SECONDS_OF_ENTAILMENT_A_SAMPLE * samples as f64;
            core_seconds += left as f64 * (tokens * a_token + entailment);
            core_seconds +=
                left.min(drift::MOST_QUESTIONS) as f64 * prompt_tokens(planned) * a_token;
            questions += left;
        }
        let files = contenders.models.iter().zip(&sizes).unique_by(|(model, _)| model.path());
        Ok(Self {
            time: Duration::from_secs_f64(core_seconds / settings.engine.thread_count() as f64),
            model_bytes: files.map(|(_, size)| size.missing_bytes).sum(),
            passing_bytes: sizes.iter().map(|size| size.passing_bytes).max().unwrap_or(0),
            log_bytes: questions as u64
                * ((1 + samples as u64) * LOG_BYTES_A_SAMPLE + VECTOR_BYTES_A_QUESTION),
            graded: planned.iter().filter(|next| !next.item.references.is_empty()).count(),
        })
    }

    /// The smallest difference in accuracy that the graded questions can show, if there are any.
    pub fn detectable_difference(&self) -> Option<f64> {
        (self.graded > 0).then(|| paired::detectable_difference(self.graded, CHANGING).min(1.0))
    }
}

/// The tokens that are read for the mean question. A passage is read once for all its questions.
fn prompt_tokens(planned: &[Planned<'_>]) -> f64 {
    let questions = planned.iter().map(|next| &next.item.question);
    let passages = questions.clone().filter_map(|question| question.context.as_ref()).dedup();
    let characters: usize = questions.map(|q| &q.text).chain(passages).map(String::len).sum();
    TEMPLATE_TOKENS + characters as f64 / CHARACTERS_A_TOKEN / planned.len().max(1) as f64
}

fn rows_in(log: &Path) -> Result<usize> {
    rows(log).into_iter().flatten().process_results(|rows| rows.count())
}
