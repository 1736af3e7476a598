//! Proving a device: fixed prompts and samples on it, against the CPU reading each sample alone.

use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use statrs::statistics::Statistics;

use crate::detector::Detector;
use crate::detector::loading::Files;
use crate::method::assessment::{Assessment, Devices};
use crate::method::evidence::Answer;
use crate::method::question::Question;
use crate::method::stats::cosine;
use crate::settings::{NliDevice, Settings};

#[derive(Clone, Copy)]
pub struct Tolerance {
    pub least_cosine: f64,
    /// For the mean distance between the two log-probabilities of a token.
    pub logprob_gap: f64,
}

const FOR_FLOATS: Tolerance = Tolerance { least_cosine: 0.999, logprob_gap: 0.05 };
/// Beside quantized weights each back end rounds the inputs too, in a way of its own.
const FOR_QUANTIZED: Tolerance = Tolerance { least_cosine: 0.98, logprob_gap: 0.5 };

const PASSAGE: &str = "The lighthouse on Gull Rock was built of granite in 1874. Its tool rowed \
    to the village twice a week for bread, lamp oil and letters, until a storm took the boat. \
    From then on a steamer brought the supplies on the first Monday of every month.";

/// A passage, a question and samples, which share some of their starts and some of their meanings.
const CASES: [(&str, &str, [&str; 4]); 3] = [
    ("", "What is the capital of Norway?", ["Oslo", "It is Oslo", "It is Bergen", "Oslo."]),
    (PASSAGE, "What is the lighthouse made of?", ["granite", "of granite", "of brick", "wood"]),
    (
        PASSAGE,
        "When did the steamer come?",
        ["on the first Monday of every month", "on the first Friday", "twice a week", "in 1874"],
    ),
];

pub struct Check {
    pub device: Speed,
    pub cpu: Speed,
    pub is_gpu: bool,
    pub fallback: Option<String>,
    pub tolerance: Tolerance,
    pub samples: usize,
    pub least_cosine: f64,
    pub logprob_gap: f64,
    /// The samples that lie in the same cluster on both.
    pub same_clusters: usize,
}

pub struct Speed {
    pub devices: Devices,
    pub per_question: Duration,
}

pub fn run(files: &Files, settings: &Settings) -> Result<Check> {
    // Every token is to be computed now.
    let files = &files.clone().without_cell_cache();
    let mut detector = files.load(settings, true)?;
    let (found, device) = (together(&mut detector)?, speed(&mut detector)?);
    let (is_gpu, fallback) = (detector.uses_gpu(), detector.fallback.take());
    drop(detector);

    let mut on_cpu = settings.clone();
    (on_cpu.engine.gpu_layers, on_cpu.engine.nli_device) = (Some(0), NliDevice::Cpu);
    // Without a GPU, what is left to prove is the kernel and the 8-bit entailment model.
    on_cpu.engine.nli_int8 &= is_gpu;
    on_cpu.engine.own_kernel &= is_gpu;
    let mut detector = files.load(&on_cpu, true)?;
    let (grouped, alone) = (together(&mut detector)?, alone(&mut detector)?);

    let similarity = |(a, b): (&Answer, &Answer)| Some(cosine(a.vector()?, b.vector()?));
    let logprobs =
        |answers: &[Answer]| answers.iter().flat_map(Answer::logprobs).copied().collect_vec();
    let gaps = logprobs(&found).into_iter().zip(logprobs(&alone)).map(|(a, b)| (a - b).abs());
    Ok(Check {
        device,
        cpu: speed(&mut detector)?,
        is_gpu,
        fallback,
        tolerance: if files.facts()?.bits_per_weight < 16.0 { FOR_QUANTIZED } else { FOR_FLOATS },
        samples: found.len(),
        least_cosine: (found.iter().zip(&alone))
            .map(|pair| similarity(pair).unwrap_or(0.0))
            .fold(1.0, f64::min),
        logprob_gap: gaps.map(f64::from).mean(),
        same_clusters: found.iter().zip(&grouped).filter(|(a, b)| a.cluster == b.cluster).count(),
    })
}

fn questions() -> impl Iterator<Item = (Question, [&'static str; 4])> {
    let cases = CASES.into_iter();
    cases.map(|(passage, text, samples)| (Question::new(text).with_context(passage), samples))
}

fn together(detector: &mut Detector) -> Result<Vec<Answer>> {
    samples_of(questions().map(|(question, samples)| detector.assess_samples(&question, &samples)))
}

fn alone(detector: &mut Detector) -> Result<Vec<Answer>> {
    let each = questions().flat_map(|(question, all)| all.map(|one| (question.clone(), one)));
    samples_of(each.map(|(question, sample)| detector.assess_samples(&question, &[sample])))
}

fn samples_of(assessments: impl Iterator<Item = Result<Assessment>>) -> Result<Vec<Answer>> {
    assessments.map_ok(|assessment| assessment.samples().to_vec()).flatten_ok().collect()
}

/// Of whole assessments. It comes after the comparison, in which a GPU compiles its programs.
fn speed(detector: &mut Detector) -> Result<Speed> {
    let started = Instant::now();
    questions().try_for_each(|(question, _)| detector.assess(&question).map(drop))?;
    let per_question = started.elapsed() / CASES.len() as u32;
    Ok(Speed { devices: detector.devices().clone(), per_question })
}
