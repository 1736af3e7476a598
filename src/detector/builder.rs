//! The library's way to choose settings.

use std::path::{Path, PathBuf};

use cleanse_base::error::Error;
use cleanse_base::settings::Layers;

use super::loading::settle_language;
use super::{Checker, Detector};

/// Chooses the settings of a [`Detector`]. Each method overrides one key of `models.toml`, as the
/// flag of the same name does.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct DetectorBuilder {
    pub(crate) layers: Layers,
    pub(crate) home: Option<PathBuf>,
    pub(crate) vectors: bool,
}

impl DetectorBuilder {
    /// `NAME[:QUANT]` from the registry, `hf.co/OWNER/REPO[:QUANT]`, `ollama:NAME:TAG` or another
    /// name from `cleanse models list`, a GGUF file or a safetensors folder.
    pub fn model(self, name: impl Into<String>) -> Self {
        self.set("model", name.into())
    }

    /// Takes the answers from this model of a server that speaks OpenAI's protocol, and loads no
    /// language model. Each sample is a request. The key, if any, is in `CLEANSE_UPSTREAM_KEY`.
    pub fn upstream(self, url: impl Into<String>, model: impl Into<String>) -> Self {
        self.set("upstream.url", url.into()).set("upstream.model", model.into())
    }

    /// The entailment model: a name from the registry, `hf.co/OWNER/REPO`, a folder, or `auto`,
    /// which goes by each question's language.
    pub fn nli(self, name: impl Into<String>) -> Self {
        self.set("nli", name.into())
    }

    /// Whether to check against sources with the smaller model, which takes a third of the time and
    /// misses more.
    pub fn fast(self, fast: bool) -> Self {
        self.set("long.fast", fast)
    }

    /// `short`, `paper`, or a prompt from a settings file.
    pub fn prompt(self, name: impl Into<String>) -> Self {
        let name = name.into();
        self.set("prompt", &*name).set("long.prompt", name).set("any_question", false)
    }

    /// What gives assessments their [`probability`](crate::Assessment::probability): a file from
    /// `cleanse calibrate`, `none`, or `built-in`, which is fitted for the default models and
    /// settings, and approximate for others.
    pub fn calibration(self, path: impl AsRef<Path>) -> Self {
        self.set("calibration", path.as_ref().to_string_lossy().as_ref())
    }

    /// Whether to measure the scores that cost further model calls too.
    pub fn all_scores(self, all: bool) -> Self {
        self.set("all_scores", all)
    }

    /// How many samples to draw, from 2 to 255.
    pub fn samples(self, count: u32) -> Self {
        self.set("sampling.samples", count).set("long.samples", count)
    }

    /// The sampling temperature, above 0.
    pub fn temp(self, temperature: f64) -> Self {
        self.set("sampling.temp", temperature)
    }

    /// Draws from this many of the likeliest tokens; 0 means all.
    pub fn top_k(self, count: u32) -> Self {
        self.set("sampling.top_k", count)
    }

    /// Draws from the fewest tokens that hold this much probability.
    pub fn top_p(self, probability: f64) -> Self {
        self.set("sampling.top_p", probability)
    }

    /// Cuts answers off at this many tokens.
    pub fn max_tokens(self, count: u32) -> Self {
        self.set("sampling.max_tokens", count).set("long.max_tokens", count)
    }

    /// Cuts a reasoning model's thinking off at this many tokens.
    pub fn max_thinking_tokens(self, count: u32) -> Self {
        self.set("sampling.max_thinking_tokens", count)
    }

    /// The same seed, question and passage give the same samples.
    pub fn seed(self, seed: u32) -> Self {
        self.set("sampling.seed", seed)
    }

    /// Takes the vectors from `hidden_states[layer]` in place of the middle layer.
    pub fn layer(self, layer: u32) -> Self {
        self.set("engine.layer", layer)
    }

    /// The most tokens in a prompt and its answer.
    pub fn ctx_size(self, tokens: u32) -> Self {
        self.set("engine.ctx_size", tokens)
    }

    /// How many CPU threads to compute on.
    pub fn threads(self, count: u32) -> Self {
        self.set("engine.threads", count)
    }

    /// How many layers to put on a GPU, in place of as many as fit.
    pub fn gpu_layers(self, count: u32) -> Self {
        self.set("engine.gpu_layers", count)
    }

    /// The type of the KV cache's keys, as llama.cpp names it: `f16`, `q8_0` and so on.
    pub fn cache_type_k(self, name: impl Into<String>) -> Self {
        self.set("engine.cache_type_k", name.into())
    }

    /// The type of the KV cache's values.
    pub fn cache_type_v(self, name: impl Into<String>) -> Self {
        self.set("engine.cache_type_v", name.into())
    }

    /// Where the entailment model computes: `auto`, `cpu`, `cuda` or `coreml`.
    pub fn nli_device(self, name: impl Into<String>) -> Self {
        self.set("engine.nli_device", name.into())
    }

    /// Whether to fail where a download would be needed.
    pub fn offline(self, offline: bool) -> Self {
        self.set("engine.offline", offline)
    }

    /// Reads this settings file after the user's own. The other methods win over both.
    pub fn config(mut self, path: impl Into<PathBuf>) -> Self {
        self.layers.config = Some(path.into());
        self
    }

    /// Leaves the user's own `models.toml` unread, so that results do not depend on who runs the program.
    pub fn without_user_settings(mut self) -> Self {
        self.layers.skips_user_file = true;
        self
    }

    /// Keeps the models here in place of `CLEANSE_HOME`.
    pub fn home(mut self, folder: impl Into<PathBuf>) -> Self {
        self.home = Some(folder.into());
        self
    }

    /// Whether answers keep their [`vector`](crate::Answer::vector).
    pub fn vectors(mut self, keep: bool) -> Self {
        self.vectors = keep;
        self
    }

    /// Loads the models, first downloading and converting any that are missing. That is silent and
    /// can take minutes; `cleanse models pull` does it beforehand, with progress bars.
    ///
    /// # Errors
    ///
    /// If a setting is wrong, or a model cannot be fetched or loaded.
    pub fn build(self) -> Result<Detector, Error> {
        let build = || {
            let mut settings = self.layers.load()?;
            settle_language(&mut settings, None, &[])?;
            Detector::open(self.home, &settings, self.vectors)
        };
        build().map_err(Error::new)
    }

    /// Makes a [`Checker`], which loads no language model. Its small models are fetched and loaded
    /// by the first check.
    ///
    /// # Errors
    ///
    /// If a setting or the calibration is wrong.
    pub fn build_checker(self) -> Result<Checker, Error> {
        let detector =
            self.layers.load().and_then(|settings| Detector::without_writer(self.home, &settings));
        detector.map(Checker).map_err(Error::new)
    }

    fn set(mut self, key: &str, value: impl Into<toml::Value>) -> Self {
        self.layers.set(key, value);
        self
    }
}
