//! The entailment model and the reader on ONNX Runtime. It is the only folder that knows `ort` and ONNX's format.

mod cuda;
mod encoder;
pub mod graph;
pub mod packed;
pub mod reader;
mod runtime;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use ort::session::Session;
use ort::value::{DynValue, Tensor};
use serde::Deserialize;
use tokenizers::Encoding;

use crate::method::traits::{EntailmentModel, Judgement, Pair};
use crate::settings::{Engine, NliDevice};
use crate::text_file::read_json;
use crate::threads::side_by_side;
pub use cuda::has_cuda;
use encoder::Encoder;
use packed::Buckets;
pub use reader::SpanFinder;
pub use runtime::start as start_runtime;

pub struct Classifier {
    session: Session,
    encoder: Encoder,
    /// Only a graph from `models/convert/deberta.rs` has these. It takes several pairs at once.
    buckets: Option<Buckets>,
    entailment: usize,
    contradiction: Option<usize>,
    pub device: NliDevice,
    is_int8: bool,
    /// This says why it computes on the CPU, if something else was tried.
    pub fallback: Option<String>,
}

#[derive(Deserialize)]
struct Config {
    #[serde(default)]
    id2label: BTreeMap<usize, String>,
    max_position_embeddings: Option<usize>,
}

type Inputs = Vec<(String, DynValue)>;

impl Classifier {
    /// `folder` holds `config.json` and `tokenizer.json`; `library` is ONNX Runtime's.
    pub fn load(folder: &Path, graph: &Path, library: &Path, engine: &Engine) -> Result<Self> {
        let on = |device| Self::load_on(device, folder, graph, library, engine);
        let device = runtime::device_for(library, engine)?;
        if device == NliDevice::Cpu {
            return on(device);
        }
        // Some failures show only when the graph runs.
        let trial = [Pair::plain("It works.", "It runs.")];
        let error = match on(device).and_then(|mut model| model.judge(&trial).map(|_| model)) {
            Ok(model) => return Ok(model),
            Err(error) => format!("{error:#}").split_whitespace().join(" "),
        };
        let advice = match device {
            NliDevice::Cuda => {
                "install NVIDIA's driver, CUDA 12 or 13 and cuDNN 9, or set --nli-device cpu"
            }
            _ => "set --nli-device cpu",
        };
        ensure!(
            engine.nli_device == NliDevice::Auto,
            "the entailment model cannot use {device}: {error}\n  {advice}"
        );
        let fallback = format!(
            "the entailment model is on the CPU, because {device} failed: {error}\n  {advice}"
        );
        Ok(Self { fallback: Some(fallback), ..on(NliDevice::Cpu)? })
    }

    fn load_on(
        device: NliDevice,
        folder: &Path,
        graph: &Path,
        library: &Path,
        engine: &Engine,
    ) -> Result<Self> {
        let config_file = folder.join("config.json");
        let config: Config = read_json(&config_file)?;
        let entailment =
            config.entailment_label().with_context(|| config_file.display().to_string())?;
        // DeBERTa's tokenizer takes as long to load as its weights.
        let (session, tokenizer) = side_by_side(
            || runtime::session(library, graph, engine, device),
            || Encoder::read_tokenizer(&folder.join("tokenizer.json")),
        );
        let (session, is_int8) = session?;
        let is_packed = session.inputs().iter().any(|input| input.name() == packed::input::TOKENS);
        let buckets = is_packed.then(|| read_json(&config_file)).transpose()?;
        // RoBERTa's count includes two positions that hold no token.
        let trained = config.max_position_embeddings.unwrap_or(512).min(512);
        // Relative positions have no last one, so DeBERTa can take long answers whole.
        let most = if is_packed { 4 * trained } else { trained };
        let encoder = Encoder::new(tokenizer?, trained, most);
        Ok(Self {
            session,
            encoder,
            buckets,
            entailment,
            contradiction: config.label("contradiction"),
            device,
            is_int8,
            fallback: None,
        })
    }

    pub fn place(&self) -> String {
        format!("{}{}", self.device, if self.is_int8 { " (int8)" } else { "" })
    }

    fn logits(&mut self, pairs: &[Encoding]) -> Result<Vec<Vec<f32>>> {
        let batches: Vec<(usize, Inputs)> = match &self.buckets {
            Some(buckets) => packed::batches(pairs)
                .into_iter()
                .map(|batch| Ok((batch.len(), buckets.inputs(batch)?)))
                .collect::<Result<_>>()?,
            None => pairs
                .iter()
                .map(|pair| Ok((1, self.standard_inputs(pair)?)))
                .collect::<Result<_>>()?,
        };
        let mut logits = Vec::new();
        for (count, inputs) in batches {
            let outputs = self.session.run(inputs).context("the entailment model failed")?;
            let (_, values) = outputs[0].try_extract_tensor::<f32>()?;
            ensure!(
                values.len() / count > self.entailment,
                "the entailment model gives fewer logits than config.json has labels"
            );
            logits.extend(values.chunks_exact(values.len() / count).map(<[f32]>::to_vec));
        }
        Ok(logits)
    }

    /// A classifier exported from transformers takes these. One pair at a time needs no padding.
    fn standard_inputs(&self, pair: &Encoding) -> Result<Inputs> {
        let input = |name: &str| {
            let values = match name {
                "input_ids" => pair.get_ids(),
                "attention_mask" => pair.get_attention_mask(),
                "token_type_ids" => pair.get_type_ids(),
                _ => bail!(
                    "the entailment model has an unknown input, {name}\n  export it with scripts/export-nli"
                ),
            };
            let values = values.iter().map(|&value| i64::from(value)).collect_vec();
            Ok((name.to_owned(), Tensor::from_array(([1, values.len()], values))?.into_dyn()))
        };
        self.session.inputs().iter().map(|outlet| input(outlet.name())).collect()
    }
}

impl EntailmentModel for Classifier {
    fn judge(&mut self, pairs: &[Pair<'_>]) -> Result<Vec<Judgement>> {
        let encoded: Vec<Encoding> =
            pairs.iter().map(|pair| self.encoder.encode(pair)).try_collect()?;
        let logits = self.logits(&encoded)?;
        let judge = |logits: &Vec<f32>| {
            ensure!(
                logits.iter().all(|x| x.is_finite()),
                "the entailment model's logits hold NaN or infinity"
            );
            let own = logits[self.entailment];
            let share =
                |own: &f32| logits.iter().map(|other| (other - own).exp()).sum::<f32>().recip();
            let contradiction =
                self.contradiction.and_then(|label| logits.get(label)).map_or(0.0, share);
            Ok(Judgement {
                probability: share(&own),
                contradiction,
                entails: logits.iter().all(|&other| other <= own),
            })
        };
        logits.iter().map(judge).collect()
    }

    fn check_length(&self, pair: &Pair<'_>) -> Result<()> {
        self.encoder.encode(pair).map(drop)
    }

    fn is_multilingual(&self) -> bool {
        self.encoder.is_multilingual()
    }
}

impl Config {
    fn label(&self, name: &str) -> Option<usize> {
        self.id2label
            .iter()
            .find(|(_, label)| label.eq_ignore_ascii_case(name))
            .map(|(&index, _)| index)
    }

    fn entailment_label(&self) -> Result<usize> {
        self.label("entailment").ok_or_else(|| {
            let labels = self.id2label.values().join(", ");
            anyhow!("no label is \"entailment\" in id2label ({labels})\n  choose an NLI model, or name its labels")
        })
    }
}

#[cfg(test)]
mod tests;
