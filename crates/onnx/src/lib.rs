//! The entailment model, the embedder and the reader on ONNX Runtime. Only this crate knows `ort` and ONNX's format.

#![warn(clippy::undocumented_unsafe_blocks)]

pub mod convert;
mod cuda;
mod embedder;
mod encoder;
pub mod graph;
mod labels;
mod operators;
pub mod packed;
pub mod reader;
mod runtime;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cleanse_base::settings::{Engine, NliDevice};
use cleanse_base::text_file::read_json;
use cleanse_base::threads::side_by_side;
use cleanse_method::head::{Head, States};
use cleanse_method::traits::{EntailmentModel, Examined, Exhibit, Judgement, Pair};
use itertools::Itertools;
use ndarray::{ArrayView2, Axis};
use ort::session::Session;
use ort::value::{DynValue, Tensor};
use serde::Deserialize;
use tokenizers::Encoding;

pub use cuda::has_cuda;
pub use embedder::SentenceEncoder;
use encoder::Encoder;
use labels::Labels;
use packed::Buckets;
pub use reader::SpanFinder;
use runtime::Source;
pub use runtime::start as start_runtime;

/// Among 400 doubtful pairs, 8 bits moved entailment's log-odds by at most 1.2.
const CLOSE: f32 = 2.0;

pub struct Classifier {
    session: Session,
    is_int8: bool,
    /// This session is opened for the first call that is too close for 8 bits.
    exact: Option<Session>,
    source: Source,
    encoder: Encoder,
    /// Only a graph from `convert/deberta.rs` has these. It takes several pairs at once.
    buckets: Option<Buckets>,
    labels: Labels,
    head: Option<Head>,
    pub device: NliDevice,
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
        let on = |device| {
            let (library, graph) = (library.to_owned(), graph.to_owned());
            Self::load_from(folder, Source { library, graph, engine: engine.clone(), device })
        };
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

    fn load_from(folder: &Path, source: Source) -> Result<Self> {
        let config_file = folder.join("config.json");
        let config: Config = read_json(&config_file)?;
        let labels =
            Labels::of(&config.id2label).with_context(|| config_file.display().to_string())?;
        let hash = std::fs::read_to_string(folder.join(convert::SOURCE_HASH));
        // DeBERTa's tokenizer takes as long to load as its weights.
        let (session, tokenizer) = side_by_side(
            || source.open(false),
            || Encoder::read_tokenizer(&folder.join("tokenizer.json")),
        );
        let (session, is_int8) = session?;
        let is_packed = session.inputs().iter().any(|input| input.name() == packed::input::TOKENS);
        let buckets = is_packed.then(|| read_json(&config_file)).transpose()?;
        // RoBERTa's count includes two positions that hold no token.
        let trained = config.max_position_embeddings.unwrap_or(512).min(512);
        // Relative positions have no last one, so DeBERTa can take long answers whole.
        let most = if is_packed { 4 * trained } else { trained };
        let mut model = Self {
            session,
            is_int8,
            exact: None,
            device: source.device,
            source,
            encoder: Encoder { tokenizer: tokenizer?, preferred: trained, most },
            buckets,
            labels,
            head: hash.ok().and_then(|hash| Head::for_entailment(&hash)),
            fallback: None,
        };
        if model.labels.are_guessed {
            let judged =
                model.judge(&labels::TRIAL.map(|claim| Pair::plain(labels::TRIAL[0], claim)))?;
            model.labels.correct_by(judged[0], judged[1]);
        }
        Ok(model)
    }

    pub fn uses_own_kernel(&self) -> bool {
        self.source.engine.judges_use_kernel()
            && self.device == NliDevice::Cpu
            && self.buckets.is_some()
    }

    /// Whether rounding could have decided the pair.
    fn is_close(&self, logits: &[f32]) -> bool {
        let others =
            logits.iter().enumerate().filter(|&(label, _)| label != self.labels.entailment);
        let rival = others.map(|(_, &logit)| logit).fold(f32::NEG_INFINITY, f32::max);
        self.is_int8 && (logits[self.labels.entailment] - rival).abs() < CLOSE
    }

    /// Judges the close calls again in float32, so that the faster arithmetic changes no decision.
    fn deciding_logits(&mut self, pairs: &[Encoding]) -> Result<Vec<Vec<f32>>> {
        let mut logits = self.logits(pairs, false)?;
        let close = logits.iter().positions(|pair| self.is_close(pair)).collect_vec();
        if !close.is_empty() && self.exact.is_none() {
            self.exact = Some(self.source.open(true)?.0);
        }
        let again = self.logits(&close.iter().map(|&at| pairs[at].clone()).collect_vec(), true)?;
        for (at, exact) in close.into_iter().zip(again) {
            logits[at] = exact;
        }
        Ok(logits)
    }

    fn logits(&mut self, pairs: &[Encoding], is_exact: bool) -> Result<Vec<Vec<f32>>> {
        let batches = match self.buckets {
            Some(_) => packed::batches(pairs),
            None => pairs.chunks(1).collect(),
        };
        let mut logits = Vec::new();
        for batch in batches {
            let inputs = match &self.buckets {
                Some(buckets) => buckets.inputs(batch)?,
                None => self.standard_inputs(&batch[0])?,
            };
            let session = self.exact.as_mut().filter(|_| is_exact).unwrap_or(&mut self.session);
            let (count, outputs) =
                (batch.len(), session.run(inputs).context("the entailment model failed")?);
            let (_, values) = outputs[0].try_extract_tensor::<f32>()?;
            ensure!(
                values.len() / count > self.labels.entailment,
                "the entailment model gives fewer logits than config.json has labels"
            );
            logits.extend(values.chunks_exact(values.len() / count).map(<[f32]>::to_vec));
        }
        Ok(logits)
    }

    /// Judges the claim, and gives the vectors of its tokens if the graph shows them.
    pub fn states(&mut self, exhibit: &Exhibit) -> Result<(Judgement, Option<States>)> {
        let pair = self.encoder.exhibit(exhibit)?;
        let Some(buckets) = &self.buckets else {
            let logits = self.logits(&[pair], false)?;
            return Ok((self.labels.judgement(&logits[0])?, None));
        };
        let inputs = buckets.inputs(std::slice::from_ref(&pair))?;
        let outputs = self.session.run(inputs).context("the entailment model failed")?;
        let judgement = self.labels.judgement(outputs[0].try_extract_tensor::<f32>()?.1)?;
        let lead = exhibit.lead.len();
        let is_own =
            |&at: &usize| pair.token_to_sequence(at) == Some(1) && pair.get_offsets()[at].1 > lead;
        let own = (0..pair.len()).filter(is_own).collect_vec();
        let in_claim = |(start, end): (usize, usize)| start.saturating_sub(lead)..end - lead;
        let spans = own.iter().map(|&at| in_claim(pair.get_offsets()[at])).collect();
        let mut layers: Vec<_> = (1..outputs.len()).map(|at| matrix(&outputs[at])).try_collect()?;
        let Some(last) = layers.pop().filter(|_| !own.is_empty()) else {
            return Ok((judgement, None));
        };
        let rows = layers.iter().map(|layer| layer.select(Axis(0), &own)).collect_vec();
        let tokens =
            ndarray::concatenate(Axis(1), &rows.iter().map(|rows| rows.view()).collect_vec())?;
        Ok((judgement, Some(States { spans, tokens, whole: last.row(0).to_owned() })))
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
        self.deciding_logits(&encoded)?.iter().map(|logits| self.labels.judgement(logits)).collect()
    }

    fn examine(&mut self, exhibit: &Exhibit) -> Result<Examined> {
        let (judgement, states) = self.states(exhibit)?;
        let marks = self.head.as_ref().zip(states).map(|(head, states)| head.mark(&states));
        Ok(Examined { judgement, marks })
    }

    fn check_length(&self, pair: &Pair<'_>) -> Result<()> {
        self.encoder.encode(pair).map(drop)
    }

    fn is_multilingual(&self) -> bool {
        self.encoder.is_multilingual()
    }
}

fn matrix(value: &DynValue) -> Result<ArrayView2<'_, f32>> {
    let (shape, values) = value.try_extract_tensor::<f32>()?;
    Ok(ArrayView2::from_shape((shape[0] as usize, shape[1] as usize), values)?)
}

#[cfg(test)]
mod real_models;
