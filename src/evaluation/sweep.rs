//! Scoring one question under many settings, with as little model work as they allow.

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::detector::loading::Files;
use crate::detector::self_check;
use crate::engine::llama::Llama;
use crate::engine::prompt;
use crate::method::cluster;
use crate::method::evidence::{Answer, Evidence, Grounding, Measurements};
use crate::method::known_judgements::{KnownJudgements, Remembering};
use crate::method::question::Question;
use crate::method::score::Scores;
use crate::method::traits::LanguageModel;
use crate::settings::{Sampling, Settings};

/// One set of samples, and the ways in which it is scored.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Draw {
    temp: f64,
    top_k: usize,
    /// The largest count is drawn, and the others take its first samples.
    counts: Vec<usize>,
    layers: Vec<usize>,
}

#[derive(Serialize)]
pub struct Variant {
    temp: f64,
    top_k: usize,
    samples: usize,
    layer: usize,
    centred: bool,
    /// What it would cost alone: the rows decoded, and the pairs judged.
    rows: usize,
    pairs: usize,
    scores: Scores,
}

pub struct Sweep {
    llm: Llama,
    nli: Remembering,
    settings: Settings,
    /// The vectors of the answers so far, whose mean centres those of the next question.
    answers: Vec<Vec<f32>>,
}

impl Sweep {
    pub fn load(files: &Files, settings: Settings) -> Result<Self> {
        let llm = Llama::load(&files.model_name, &files.model, &settings.engine)?;
        let model = Box::new(files.nli.load(&settings.engine)?);
        let nli = Remembering { known: KnownJudgements::default(), model };
        Ok(Self { llm: llm.showing_every_layer(), nli, settings, answers: Vec::new() })
    }

    /// The greedy answer, and its variants.
    pub fn run(&mut self, question: &Question, draws: &[Draw]) -> Result<(String, Vec<Variant>)> {
        let prompt = prompt::build(self.settings.template()?, self.llm.chat_format(), question)?;
        let usual = self.settings.sampling;
        let sampling = |draw: &Draw| {
            let samples = draw.counts.iter().copied().max().unwrap_or(0);
            Sampling { samples, temp: draw.temp, top_k: draw.top_k, ..usual }
        };
        let samplings = draws.iter().map(sampling).collect_vec();
        let mut drawn = self.llm.draw(&prompt, &samplings, usual.max_tokens)?.answers.into_iter();
        let (answer, mut variants) = (drawn.next().unwrap_or_default(), Vec::new());
        for (draw, sampling) in draws.iter().zip(samplings) {
            let samples = drawn.by_ref().take(sampling.samples).collect_vec();
            for &count in &draw.counts {
                let mut evidence = Evidence::new(answer.clone(), samples[..count].to_vec());
                let is_usual = Sampling { samples: count, ..sampling } == usual;
                let pairs = self.measure(question, &mut evidence, is_usual)?;
                variants.extend(self.variants(draw, &evidence, pairs));
            }
        }
        self.answers.extend(answer.vector);
        Ok((answer.text, variants))
    }

    /// Gives the number of pairs that clustering alone asks for.
    fn measure(&mut self, question: &Question, found: &mut Evidence, all: bool) -> Result<usize> {
        cluster::group(found, &question.text, false, &mut self.nli)?;
        self.nli.known.learn(&question.text, found);
        let pairs = found.measurements.entailments.len();
        if all && !found.answer.text.is_empty() {
            cluster::group(found, &question.text, true, &mut self.nli)?;
            self.nli.known.learn(&question.text, found);
            let answer = &found.answer.text;
            let (p_true, _) = self_check::p_true(&mut self.llm, &self.settings, question, answer)?;
            found.measurements.p_true = Some(p_true);
        }
        found.measurements.grounding = Grounding::of(question, &found.answer.text);
        Ok(pairs)
    }

    fn variants(&self, draw: &Draw, evidence: &Evidence, pairs: usize) -> Vec<Variant> {
        let prefixes =
            evidence.answers().flat_map(|a| (1..=a.tokens.len()).map(|n| &a.tokens[..n]));
        let rows = prefixes.unique().count();
        let variant = |(&layer, centred)| Variant {
            temp: draw.temp,
            top_k: draw.top_k,
            samples: evidence.samples.len(),
            layer,
            centred,
            rows,
            pairs,
            scores: Scores::of(&self.at_layer(evidence, layer, centred)),
        };
        draw.layers.iter().cartesian_product([false, true]).map(variant).collect()
    }

    fn at_layer(&self, evidence: &Evidence, layer: usize, centred: bool) -> Evidence {
        let width = self.llm.width();
        let coordinates = (layer - 1) * width..layer * width;
        let earlier = if centred { &self.answers[..] } else { &[] };
        let mean = |i: usize| earlier.iter().map(|v| v[i] / earlier.len() as f32).sum::<f32>();
        let centre = coordinates.clone().map(mean).collect_vec();
        let narrowed = |answer: &Answer| {
            let moved = |all: &[f32]| {
                all[coordinates.clone()].iter().zip(&centre).map(|(x, mean)| x - mean).collect()
            };
            Answer { vector: answer.vector().map(moved), ..answer.clone() }
        };
        let samples = evidence.samples.iter().map(narrowed).collect();
        let mut narrow = Evidence::new(narrowed(&evidence.answer), samples);
        let Measurements { gram, sums, width, .. } = narrow.measurements;
        narrow.measurements = Measurements { gram, sums, width, ..evidence.measurements.clone() };
        narrow
    }
}
