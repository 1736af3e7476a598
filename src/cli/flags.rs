//! The flags that override settings.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use cleanse_base::settings::{CacheType, Layers, Settings};
use cleanse_method::question::Question;
use cleanse_store::Store;

use super::messages;
use crate::detector::Detector;
use crate::detector::files::Files;
use crate::detector::loading::settle_language;

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct SettingsFlags {
    /// Read this settings file after your own models.toml
    #[arg(long, value_name = "FILE", global = true)]
    config: Option<PathBuf>,
    /// Fail where a download would be needed
    #[arg(long, global = true)]
    offline: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Model (`cleanse config` shows the defaults)")]
pub struct ModelFlags {
    /// A name from `cleanse models list`, hf.co/OWNER/REPO[:QUANT], a GGUF file or a safetensors folder
    #[arg(short, long)]
    model: Option<String>,
    /// Take the answers from this server, which speaks OpenAI's protocol; -m then names its model
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,
    /// The file with the upstream's key, in place of CLEANSE_UPSTREAM_KEY
    #[arg(long, value_name = "FILE")]
    upstream_key_file: Option<PathBuf>,
    /// For how long the upstream may send nothing
    #[arg(long, value_name = "SECONDS")]
    upstream_timeout: Option<u32>,
    #[command(flatten)]
    method: MethodFlags,
}

// These leave the language model out, since `compare` takes several.
#[derive(clap::Args)]
#[command(next_help_heading = "Model (`cleanse config` shows the defaults)")]
pub struct MethodFlags {
    /// The entailment model that groups the answers; auto goes by the question's language
    #[arg(long, value_name = "NAME")]
    nli: Option<String>,
    /// Check against sources with a smaller model, which takes a third of the time and misses more
    #[arg(long, conflicts_with = "nli")]
    fast: bool,
    /// short, paper, or one from your settings
    #[arg(long, value_name = "NAME")]
    prompt: Option<String>,
    /// A file from `cleanse calibrate`, built-in or none
    #[arg(long, value_name = "FILE")]
    calibration: Option<String>,
    /// Also measure P(True) and the scores that need every pair of samples judged
    #[arg(long)]
    all_scores: bool,
    /// How many samples to draw
    #[arg(short = 'k', long, value_name = "N")]
    samples: Option<u32>,
    /// Draw the second half of them only if the first leaves the probability unsettled
    #[arg(long)]
    until_settled: bool,
    /// The sampling temperature
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    temp: Option<f64>,
    /// Draw from the N likeliest tokens; 0 for all
    #[arg(long, value_name = "N")]
    top_k: Option<u32>,
    /// Draw from the fewest tokens that hold this probability
    #[arg(long, value_name = "P")]
    top_p: Option<f64>,
    /// Cut answers off at N tokens
    #[arg(short = 'n', long, value_name = "N")]
    max_tokens: Option<u32>,
    /// Cut a reasoning model's thinking off at N tokens
    #[arg(long, value_name = "N")]
    max_thinking_tokens: Option<u32>,
    /// The same seed gives the same samples
    #[arg(short, long, value_name = "N")]
    seed: Option<u32>,
    /// Take vectors from hidden_states[N], not the middle layer
    #[arg(long, value_name = "N")]
    layer: Option<u32>,
    /// The most tokens in a prompt and its answer
    #[arg(short, long, value_name = "N")]
    ctx_size: Option<u32>,
    /// How many CPU threads to use
    #[arg(short, long, value_name = "N")]
    threads: Option<u16>,
    /// How many layers to put on a GPU; 0 computes on the CPU alone
    #[arg(long, value_name = "N")]
    gpu_layers: Option<u32>,
    /// The type of the KV cache's keys
    #[arg(long, value_name = "TYPE", value_parser = cache_type(), ignore_case = true)]
    cache_type_k: Option<CacheType>,
    /// The type of its values
    #[arg(long, value_name = "TYPE", value_parser = cache_type(), ignore_case = true)]
    cache_type_v: Option<CacheType>,
    /// Where the entailment model computes
    #[arg(long, value_name = "DEVICE", value_parser = ["auto", "cpu", "cuda", "coreml"])]
    nli_device: Option<String>,
    #[command(flatten)]
    common: SettingsFlags,
}

impl SettingsFlags {
    pub fn layers(&self) -> Layers {
        let mut layers = Layers::default();
        layers.config.clone_from(&self.config);
        if self.offline {
            layers.set("engine.offline", true);
        }
        layers
    }

    /// Gives the settings of a command that loads only an entailment model.
    pub fn for_entailment(&self, nli: Option<String>, threads: Option<u16>) -> Result<Settings> {
        let mut layers = self.layers();
        layers.set("calibration", "none");
        nli.into_iter().for_each(|name| layers.set("nli", name));
        threads.into_iter().for_each(|count| layers.set("engine.threads", u32::from(count)));
        layers.load()
    }
}

impl ModelFlags {
    pub fn settings(&self) -> Result<Settings> {
        self.layers().load()
    }

    pub fn layers(&self) -> Layers {
        let mut layers = self.method.layers(&self.model);
        let key_file =
            self.upstream_key_file.as_ref().map(|path| path.to_string_lossy().into_owned());
        for (key, value) in
            [("url", &self.upstream), ("model", &self.model), ("key_file", &key_file)]
        {
            value.iter().for_each(|text| layers.set(&format!("upstream.{key}"), text.as_str()));
        }
        self.upstream_timeout
            .into_iter()
            .for_each(|seconds| layers.set("upstream.timeout", seconds));
        layers
    }

    /// The `questions` that are known beforehand decide which entailment model is loaded.
    pub fn detector(&self, keeps_vectors: bool, questions: &[&Question]) -> Result<Detector> {
        let mut settings = self.settings()?;
        settle_language(&mut settings, None, questions)?;
        load(&settings, keeps_vectors)
    }
}

pub fn load(settings: &Settings, keeps_vectors: bool) -> Result<Detector> {
    let mut detector = Detector::open(None, settings, keeps_vectors)?;
    if detector.uses_gpu()? {
        messages::note(&format!("Computing on {}", detector.devices()?));
    }
    Ok(detector)
}

impl MethodFlags {
    pub fn layers(&self, model: &Option<String>) -> Layers {
        let mut layers = self.common.layers();
        let text = |name: &Option<String>| name.clone().map(toml::Value::from);
        for (key, value) in [
            ("model", text(model)),
            ("nli", text(&self.nli)),
            ("prompt", text(&self.prompt)),
            ("long.prompt", text(&self.prompt)),
            ("any_question", self.prompt.as_ref().map(|_| false.into())),
            ("long.fast", self.fast.then(|| true.into())),
            ("long.samples", self.samples.map(Into::into)),
            ("long.max_tokens", self.max_tokens.map(Into::into)),
            ("calibration", text(&self.calibration)),
            ("all_scores", self.all_scores.then(|| true.into())),
            ("sampling.samples", self.samples.map(Into::into)),
            ("sampling.until_settled", self.until_settled.then(|| true.into())),
            ("sampling.temp", self.temp.map(Into::into)),
            ("sampling.top_k", self.top_k.map(Into::into)),
            ("sampling.top_p", self.top_p.map(Into::into)),
            ("sampling.max_tokens", self.max_tokens.map(Into::into)),
            ("sampling.max_thinking_tokens", self.max_thinking_tokens.map(Into::into)),
            ("sampling.seed", self.seed.map(Into::into)),
            ("engine.layer", self.layer.map(Into::into)),
            ("engine.ctx_size", self.ctx_size.map(Into::into)),
            ("engine.threads", self.threads.map(|count| u32::from(count).into())),
            ("engine.gpu_layers", self.gpu_layers.map(Into::into)),
            ("engine.cache_type_k", self.cache_type_k.map(|kind| kind.to_string().into())),
            ("engine.cache_type_v", self.cache_type_v.map(|kind| kind.to_string().into())),
            ("engine.nli_device", text(&self.nli_device)),
        ] {
            if let Some(value) = value {
                layers.set(key, value);
            }
        }
        layers
    }
}

/// Gives `None` where an upstream writes.
pub fn fetch(settings: &Settings) -> Result<Option<Files>> {
    Files::fetch_unless_upstream(&Store::new(None, settings)?, settings)
}

pub fn cache_type() -> impl TypedValueParser<Value = CacheType> {
    PossibleValuesParser::new(CacheType::ALL.map(|kind| kind.to_string()))
        .try_map(|name| CacheType::named(&name))
}

pub fn fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|x| (0.0..=1.0).contains(x)).ok_or("give a number from 0 to 1")
}
