//! Assessing one question under many settings, for the experiments behind the defaults.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::detector::Detector;
use crate::detector::request::Request;
use crate::method::evidence::{Answer, Evidence, Measurements};
use crate::method::question::Question;
use crate::method::score::Scores;
use crate::settings::Sampling;

/// One way of sampling, and the sample counts and layers with which it is scored.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Draw {
    temp: f64,
    top_k: usize,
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
    /// These two are its cost: the rows decoded, and the pairs that clustering judged.
    rows: usize,
    pairs: usize,
    scores: Scores,
}

/// An answer's vectors, for layers 1, 2 and so on.
type ByLayer = Vec<Vec<f32>>;

pub struct Sweep {
    detector: Detector,
    /// The mean of the earlier questions' answers centres the vectors of the next.
    earlier: Vec<ByLayer>,
}

impl Sweep {
    pub fn new(detector: Detector) -> Self {
        Self { detector, earlier: Vec::new() }
    }

    /// Gives the greedy answer, and its variants.
    pub fn run(&mut self, question: &Question, draws: &[Draw]) -> Result<(String, Vec<Variant>)> {
        let (mut answer, mut variants, mut vectors) =
            (Answer::default(), Vec::new(), HashMap::new());
        for draw in draws {
            for &samples in &draw.counts {
                let usual = self.detector.sampling();
                let sampling = Sampling { samples, temp: draw.temp, top_k: draw.top_k, ..usual };
                let mut evidence = self.evidence(question, sampling, false)?;
                let pairs = evidence.measurements.entailments.len();
                if sampling == usual {
                    evidence = self.evidence(question, sampling, true)?;
                }
                for Answer { tokens, .. } in evidence.answers() {
                    if !vectors.contains_key(tokens) {
                        vectors
                            .insert(tokens.clone(), self.detector.trace(question, tokens)?.vectors);
                    }
                }
                let prefixes =
                    evidence.answers().flat_map(|a| (1..=a.tokens.len()).map(|n| &a.tokens[..n]));
                let rows = prefixes.unique().count();
                for (&layer, centred) in draw.layers.iter().cartesian_product([false, true]) {
                    let scores = Scores::of(&self.at_layer(&evidence, &vectors, layer, centred));
                    let Draw { temp, top_k, .. } = *draw;
                    variants.push(Variant {
                        temp,
                        top_k,
                        samples,
                        layer,
                        centred,
                        rows,
                        pairs,
                        scores,
                    });
                }
                answer = evidence.answer;
            }
        }
        self.earlier.extend(vectors.remove(&answer.tokens).filter(|own| !own.is_empty()));
        Ok((answer.text, variants))
    }

    fn evidence(
        &mut self,
        question: &Question,
        sampling: Sampling,
        all_scores: bool,
    ) -> Result<Evidence> {
        let request = Request { all_scores, ..Request::drawing(question.clone(), sampling) };
        let (_, evidence) = self.detector.assess(request)?;
        self.detector.entailer()?.known.learn(question.text(), &evidence);
        Ok(evidence)
    }

    fn at_layer(
        &self,
        evidence: &Evidence,
        vectors: &HashMap<Vec<u32>, ByLayer>,
        layer: usize,
        centred: bool,
    ) -> Evidence {
        let earlier = if centred { &self.earlier[..] } else { &[] };
        let mean = |i: usize| {
            earlier.iter().map(|own| own[layer - 1][i] / earlier.len() as f32).sum::<f32>()
        };
        let moved = |answer: &Answer| {
            let vector = vectors[&answer.tokens].get(layer - 1);
            let vector =
                vector.map(|own| own.iter().enumerate().map(|(i, x)| x - mean(i)).collect());
            Answer { vector, ..answer.clone() }
        };
        let mut found =
            Evidence::new(moved(&evidence.answer), evidence.samples.iter().map(moved).collect());
        let Measurements { gram, sums, width, .. } = found.measurements;
        found.measurements = Measurements { gram, sums, width, ..evidence.measurements.clone() };
        found
    }
}
