//! The contents of `models.toml`, which documents every key. Plain data.
//!
//! Every key has a serde default so that a file may set only some of them. The real defaults are
//! those of the built-in file.

mod cache_type;
mod languages;
mod layers;
mod server;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{ensure_or, unknown_name};
pub use cache_type::{CacheType, CacheTypes};
pub use languages::{Language, Languages};
pub use layers::{Layers, user_file};
pub use server::{Chats, Server, UpstreamSettings};

/// llama.cpp holds 256 sequences, and the answer takes one.
pub const MAX_SAMPLES: usize = 255;
/// The revision of the method, as logs name it. One of another cannot be resumed.
pub const METHOD: &str = "third";
pub const EMBEDDER: &str = "minilm-multilingual";
const SHORT_PROMPT: &str = "short";
const NONE: &str = "none";
pub const PAPER_PROMPT: &str = "paper";
const BUILT_IN_CALIBRATION: &str = "built-in";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub model: String,
    pub nli: String,
    reader: String,
    pub prompt: String,
    pub any_question: bool,
    calibration: String,
    pub all_scores: bool,
    /// Earlier releases wrote this key, and their files must still open.
    #[serde(skip_serializing)]
    method: Option<String>,
    /// Set if the command mostly judges sentences, to whether they have sources. Their entailment
    /// model is then the one to load at the start.
    #[serde(skip)]
    for_sentences: Option<bool>,
    /// Set where only phrases are sampled at `sampling.temp`.
    #[serde(skip)]
    sentence_temp: Option<f64>,
    pub sampling: Sampling,
    pub long: Long,
    pub chat: Chats,
    pub server: Server,
    pub upstream: UpstreamSettings,
    pub engine: Engine,
    pub languages: Languages,
    pub verdict: VerdictRules,
    pub self_check: SelfCheck,
    pub prompts: BTreeMap<String, PromptTemplate>,
    pub models: BTreeMap<String, Entry>,
    pub nli_models: BTreeMap<String, Entry>,
    pub readers: BTreeMap<String, Entry>,
    pub embedders: BTreeMap<String, Entry>,
    pub data_sets: BTreeMap<String, DataSetEntry>,
}

/// How a question's answers are drawn. Start from `Detector::sampling`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sampling {
    /// How many samples to draw beside the greedy answer, from 2 to 255.
    pub samples: usize,
    /// The temperature, above 0.
    pub temp: f64,
    /// Draws from this many of the likeliest tokens; 0 means all.
    pub top_k: usize,
    /// Draws from the fewest tokens that hold this much probability.
    pub top_p: f64,
    /// Cuts an answer off at this many tokens.
    pub max_tokens: usize,
    /// Cuts thinking off at this many tokens. With 0, it counts against `max_tokens`.
    pub max_thinking_tokens: usize,
    /// The same seed, question and passage give the same samples.
    pub seed: u32,
    /// Draws half of the samples, but at least three, and the rest only if the probability is not
    /// settled by then.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub until_settled: bool,
}

/// What differs for long answers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Long {
    pub prompt: String,
    pub full_prompt: String,
    pub sources_nli: String,
    pub english_nli: String,
    pub fast: bool,
    samples: usize,
    max_tokens: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Engine {
    pub offline: bool,
    pub layer: Option<u32>,
    pub ctx_size: Option<u32>,
    pub threads: Option<u16>,
    pub gpu_layers: Option<u32>,
    pub cache_type_k: CacheType,
    pub cache_type_v: CacheType,
    pub own_kernel: bool,
    /// Set where only the language model must do without the kernel.
    #[serde(skip)]
    pub judges_keep_kernel: bool,
    pub nli_device: NliDevice,
    pub nli_int8: bool,
    pub onnxruntime: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "UPPERCASE")]
pub enum NliDevice {
    #[default]
    #[strum(to_string = "auto")]
    Auto,
    Cpu,
    Cuda,
    #[strum(to_string = "CoreML")]
    CoreMl,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct VerdictRules {
    pub consistent: f64,
    pub inconsistent: f64,
    pub refusals: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SelfCheck {
    pub question: String,
    pub yes: Vec<String>,
    pub no: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PromptTemplate {
    pub chat: bool,
    pub system: Option<String>,
    pub with_passage: String,
    pub without_passage: String,
    pub answer_cue: String,
    pub stop: Vec<String>,
    pub stop_tokens: Vec<String>,
    pub banned: Vec<String>,
    pub first_reference_only: bool,
    pub examples: Vec<Example>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Example {
    pub context: Option<String>,
    pub question: String,
    pub answer: String,
}

/// A model on the Hugging Face hub.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
    pub about: String,
    pub repo: String,
    pub revision: Option<String>,
    pub quant: Option<String>,
    pub untested: bool,
    pub export: bool,
    pub files: Vec<RemoteFile>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoteFile {
    pub name: String,
    pub bytes: u64,
    /// The hub lists none for small files.
    pub sha256: Option<String>,
}

/// A data set in the registry.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DataSetEntry {
    pub about: String,
    pub repo: String,
    pub revision: Option<String>,
    /// This is the path of the data file in the repository.
    pub file: String,
    pub untested: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CalibrationChoice<'a> {
    None,
    BuiltIn,
    File(&'a Path),
}

impl<'a> CalibrationChoice<'a> {
    pub fn named(name: &'a str) -> Self {
        match name {
            NONE => Self::None,
            BUILT_IN_CALIBRATION => Self::BuiltIn,
            path => Self::File(Path::new(path)),
        }
    }
}

impl Settings {
    pub fn template(&self) -> Result<&PromptTemplate> {
        self.template_named(&self.prompt)
    }

    pub fn template_named(&self, name: &str) -> Result<&PromptTemplate> {
        let unknown = || unknown_name("prompt", name, self.prompts.keys().map(String::as_str));
        self.prompts.get(name).ok_or_else(unknown)
    }

    pub fn long_sampling(&self) -> Sampling {
        let temp = self.sentence_temp.unwrap_or(self.sampling.temp);
        Sampling {
            samples: self.long.samples,
            max_tokens: self.long.max_tokens,
            temp,
            ..self.sampling
        }
    }

    pub fn calibration(&self) -> CalibrationChoice<'_> {
        CalibrationChoice::named(&self.calibration)
    }

    pub fn reader(&self) -> Option<&str> {
        (self.reader != NONE).then_some(&self.reader)
    }

    /// Whether a question's meaning may decide the form of its answer.
    pub fn reads_questions(&self) -> bool {
        self.any_question && self.prompt == SHORT_PROMPT
    }

    /// The paper's prompt asks for the paper's method, which has none.
    pub fn takes_shortcuts(&self) -> bool {
        self.prompt != PAPER_PROMPT
    }

    fn check(&self) -> Result<()> {
        if let Some(method) = self.method.as_ref().filter(|&name| name != METHOD) {
            tracing::warn!(
                "the method {method:?} is gone, so the present one is used; delete that key"
            );
        }
        self.sampling.check()?;
        self.self_check.check()?;
        self.chat.check()?;
        self.server.check()?;
        self.upstream.check()?;
        self.long_sampling().check()?;
        for name in [&self.prompt, &self.long.prompt, &self.long.full_prompt] {
            self.template_named(name)?.check(name)?;
        }
        let VerdictRules { consistent, inconsistent, .. } = self.verdict;
        ensure_or!(
            Usage,
            0.0 <= inconsistent && inconsistent <= consistent && consistent <= 1.0,
            "the verdict's cut-offs are {inconsistent} and {consistent}\n  \
             set them so that 0 <= inconsistent <= consistent <= 1"
        );
        let are_threads_allowed = matches!(self.engine.threads, None | Some(1..=512));
        ensure_or!(Usage, are_threads_allowed, "--threads must be between 1 and 512");
        ensure_or!(Usage, self.engine.ctx_size != Some(0), "--ctx-size must be at least 1");
        for (name, entry) in
            self.models.iter().chain(&self.nli_models).chain(&self.readers).chain(&self.embedders)
        {
            ensure_or!(
                Usage,
                !entry.repo.is_empty(),
                "the model {name:?} has no repo\n  add repo = \"OWNER/REPO\" to its table"
            );
        }
        Ok(())
    }
}

#[doc(hidden)]
impl Sampling {
    /// How many samples are drawn in any case.
    pub fn first_round(&self) -> usize {
        match self.until_settled {
            true => self.samples.div_ceil(2).max(3).min(self.samples),
            false => self.samples,
        }
    }

    pub fn check(&self) -> Result<()> {
        let Self { samples, temp, top_k, top_p, max_tokens, .. } = *self;
        let perfect = "the score would always be perfect";
        ensure_or!(
            Usage,
            samples >= 2,
            "with fewer than 2 samples {perfect}\n  set --samples to 2 or more"
        );
        ensure_or!(Usage, samples <= MAX_SAMPLES, "--samples can be at most {MAX_SAMPLES}");
        ensure_or!(
            Usage,
            temp > 0.0 && temp.is_finite(),
            "--temp must be a number above 0: at 0 the samples are identical and {perfect}"
        );
        ensure_or!(
            Usage,
            top_k != 1,
            "with --top-k 1 the samples are identical and {perfect}\n  use 2 or more, or 0 for all"
        );
        ensure_or!(Usage, top_p > 0.0 && top_p <= 1.0, "--top-p must be above 0 and at most 1");
        ensure_or!(Usage, max_tokens > 0, "--max-tokens must be at least 1");
        Ok(())
    }
}

impl SelfCheck {
    fn check(&self) -> Result<()> {
        let is_fit = |replies: &[String]| {
            (1..=16).contains(&replies.len()) && replies.iter().all(|text| !text.trim().is_empty())
        };
        ensure_or!(
            Usage,
            !self.question.trim().is_empty() && is_fit(&self.yes) && is_fit(&self.no),
            "self_check needs a question, and from 1 to 16 replies, none empty, in both yes and no"
        );
        Ok(())
    }
}

impl PromptTemplate {
    fn check(&self, name: &str) -> Result<()> {
        let (with, without) = (&self.with_passage, &self.without_passage);
        ensure_or!(
            Usage,
            with.is_empty() || with.contains("{question}") && with.contains("{context}"),
            "prompts.{name}.with_passage must hold both {{context}} and {{question}}"
        );
        ensure_or!(
            Usage,
            without.is_empty() || without.contains("{question}") && !without.contains("{context}"),
            "prompts.{name}.without_passage must hold {{question}}, and no {{context}}"
        );
        ensure_or!(
            Usage,
            !self.stop.iter().chain(&self.stop_tokens).chain(&self.banned).any(String::is_empty),
            "prompts.{name} has an empty string in stop, stop_tokens or banned\n  remove it"
        );
        Ok(())
    }
}

impl Engine {
    pub fn leave_writing_to_llama_cpp(&mut self) {
        self.judges_keep_kernel |= std::mem::take(&mut self.own_kernel);
    }

    pub fn judges_use_kernel(&self) -> bool {
        self.own_kernel || self.judges_keep_kernel
    }

    pub fn cache_types(&self) -> CacheTypes {
        CacheTypes { cache_type_k: self.cache_type_k, cache_type_v: self.cache_type_v }
    }

    /// Stays `Auto` where it depends on what ONNX Runtime's library offers.
    pub fn wanted_nli_device(&self) -> NliDevice {
        match self.nli_device {
            NliDevice::Auto if self.gpu_layers == Some(0) => NliDevice::Cpu,
            NliDevice::Auto if cfg!(feature = "cuda") => NliDevice::Cuda,
            other => other,
        }
    }

    /// Hyper-threads add little to matrix work, so the default counts physical cores.
    pub fn thread_count(&self) -> usize {
        self.threads.map(usize::from).unwrap_or_else(|| {
            let allowed = std::thread::available_parallelism().map_or(1, usize::from);
            sysinfo::System::physical_core_count().map_or(allowed, |cores| cores.clamp(1, allowed))
        })
    }
}
