//! What a comparison will cost and can show, estimated before any model is fetched.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use cleanse_base::settings::{Sampling, Settings};
use cleanse_datasets::plan::{Planned, Shard};
use cleanse_llama::ggml::Quant;
use cleanse_llama::{Pace, TextReader};
use cleanse_method::stats::paired;
use cleanse_method::text::plain::PlainText;
use cleanse_store::{ExpectedSize, WantedLlm};
use itertools::Itertools;

use super::compare::ComparisonJob;
use super::evaluate::Questions;
use super::{drift, rows};

// These are rules of thumb from the default models; see docs/comparing.md.
const CHARACTERS_A_TOKEN: f64 = 4.4;
const WINDOW: f64 = TextReader::WIDEST as f64;
const INSTRUCTION_TOKENS: f64 = 60.0;
const TEMPLATE_TOKENS: f64 = 10.0;
/// The longest of ten samples has about so many tokens.
const STEPS: usize = 8;
/// The judges read about 25 tokens for each sample, with 86 million weights.
const JUDGES_WEIGHTS_A_SAMPLE: f64 = 25.0 * 86e6;
/// A run hashes its file, loads it, and loads the judges.
const STARTING_BYTES_A_SECOND: f64 = 1e9;
const STARTING_SECONDS: f64 = 2.0;
const JUDGES_BYTES: u64 = 1_200_000_000;
/// llama.cpp copies most weights of about 4 bits into another order, beside the mapped file.
const WITH_THE_COPY: f64 = 1.75;
/// A text's logits and sums take this much.
const TEXT_BYTES: u64 = 400_000_000;
const LOG_BYTES_A_SAMPLE: u64 = 500;
/// That is for a model of 7 billion parameters, and the default one takes half.
const VECTOR_BYTES_A_QUESTION: u64 = 25_000;

/// The share of questions whose outcome is expected to change from one model to another.
pub const CHANGING: f64 = 0.1;

pub struct CostForecast {
    /// Covers computing, and neither downloads nor quantizing.
    pub time: Duration,
    /// The most that is held at once.
    pub memory_bytes: u64,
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
        let left_in = |log: &PathBuf| rows_in(log).map(|rows| planned.len().saturating_sub(rows));
        let left: Vec<_> = logs.iter().map(left_in).try_collect()?;
        let mut work = Work::new(settings, planned, text);
        let mut seconds = 0.0;
        for (at, (&(model, _), &left)) in contenders.all.iter().cycle().zip(&left).enumerate() {
            seconds += work.answering(&sizes[model], left)?;
            // The noise floor reads no text, and replays no answer.
            if at < contenders.all.len() {
                seconds +=
                    work.replaying(&sizes[model], left)? + work.reading_the_text(&sizes[model])?;
            }
        }
        let largest = sizes.iter().map(held_bytes).max().unwrap_or(0);
        let files = contenders.models.iter().zip(&sizes).unique_by(|(model, _)| model.path());
        Ok(Self {
            time: Duration::from_secs_f64(seconds),
            memory_bytes: largest + if asked.is_some() { JUDGES_BYTES } else { TEXT_BYTES },
            model_bytes: files
                .filter(|(_, size)| !size.is_on_disk)
                .map(|(_, size)| size.bytes)
                .sum(),
            passing_bytes: sizes.iter().map(|size| size.passing_bytes).max().unwrap_or(0),
            log_bytes: left.iter().sum::<usize>() as u64
                * ((1 + settings.sampling.samples as u64) * LOG_BYTES_A_SAMPLE
                    + VECTOR_BYTES_A_QUESTION),
            graded: planned.iter().filter(|next| !next.item.references.is_empty()).count(),
        })
    }

    /// The smallest difference in accuracy that the graded questions can show, if there are any.
    pub fn detectable_difference(&self) -> Option<f64> {
        (self.graded > 0).then(|| paired::detectable_difference(self.graded, CHANGING).min(1.0))
    }
}

/// The seconds that each stage takes for one model. A pace is timed only if a stage needs it.
struct Work<'a> {
    settings: &'a Settings,
    prompt_tokens: f64,
    text_tokens: Option<f64>,
    paces: Vec<(Quant, Pace)>,
}

impl<'a> Work<'a> {
    fn new(settings: &'a Settings, planned: &[Planned<'_>], text: Option<&PlainText>) -> Self {
        let windows = |text: &PlainText| {
            (text.text.len() as f64 / CHARACTERS_A_TOKEN / WINDOW).floor().max(1.0)
        };
        let text_tokens = text.map(|text| windows(text) * WINDOW);
        Self { settings, prompt_tokens: prompt_tokens(planned), text_tokens, paces: Vec::new() }
    }

    fn answering(&mut self, model: &ExpectedSize, questions: usize) -> Result<f64> {
        if questions == 0 {
            return Ok(0.0);
        }
        let Sampling { samples, max_tokens, .. } = self.settings.sampling;
        let judging = self.pace(Quant::F16)?.reading * JUDGES_WEIGHTS_A_SAMPLE * samples as f64;
        Ok(starting(model)
            + self.asking(model, questions, max_tokens.min(STEPS))?
            + questions as f64 * judging)
    }

    fn replaying(&mut self, model: &ExpectedSize, questions: usize) -> Result<f64> {
        if questions == 0 {
            Ok(0.0)
        } else {
            self.asking(model, questions.min(drift::MOST_QUESTIONS), 1)
        }
    }

    fn reading_the_text(&mut self, model: &ExpectedSize) -> Result<f64> {
        self.text_tokens
            .map_or(Ok(0.0), |tokens| Ok(starting(model) + self.computing(model, tokens, STEPS)?))
    }

    fn asking(&mut self, model: &ExpectedSize, questions: usize, steps: usize) -> Result<f64> {
        self.computing(
            model,
            INSTRUCTION_TOKENS + questions as f64 * self.prompt_tokens,
            questions * steps,
        )
    }

    fn computing(&mut self, model: &ExpectedSize, tokens_read: f64, steps: usize) -> Result<f64> {
        let Pace { reading, writing } = self.pace(model.quant)?;
        Ok(model.parameters as f64 * (tokens_read * reading + steps as f64 * writing))
    }

    fn pace(&mut self, quant: Quant) -> Result<Pace> {
        if let Some(&(_, pace)) = self.paces.iter().find(|(timed, _)| *timed == quant) {
            return Ok(pace);
        }
        let pace = Pace::of(quant, &self.settings.engine)?;
        self.paces.push((quant, pace));
        Ok(pace)
    }
}

fn starting(model: &ExpectedSize) -> f64 {
    STARTING_SECONDS + model.bytes as f64 / STARTING_BYTES_A_SECOND
}

fn held_bytes(size: &ExpectedSize) -> u64 {
    let is_copied = (4.5..5.0).contains(&size.quant.bits);
    (size.bytes as f64 * if is_copied { WITH_THE_COPY } else { 1.0 }) as u64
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
