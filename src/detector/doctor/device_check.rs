//! Proving a device: fixed prompts and samples on it, against the CPU reading each sample alone.

use std::time::{Duration, Instant};

use anyhow::Result;
use cleanse_base::settings::{NliDevice, Settings};
use cleanse_method::assessment::{Assessment, Devices};
use cleanse_method::evidence::Answer;
use cleanse_method::question::Question;
use cleanse_method::stats::cosine;
use itertools::Itertools;
use statrs::statistics::Statistics;

use super::{Finding, State};
use crate::detector::Detector;
use crate::detector::files::Files;

#[derive(Clone, Copy)]
struct Tolerance {
    least_cosine: f64,
    /// Bounds the mean distance between the two log-probabilities of a token.
    logprob_gap: f64,
}

const FOR_FLOATS: Tolerance = Tolerance { least_cosine: 0.999, logprob_gap: 0.05 };
/// Beside quantized weights each back end rounds the inputs too, in a way of its own.
const FOR_QUANTIZED: Tolerance = Tolerance { least_cosine: 0.98, logprob_gap: 0.5 };

const PASSAGE: &str = "The lighthouse on Gull Rock was built of granite in 1874. Its warden rowed \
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

struct Check {
    device: Speed,
    cpu: Speed,
    tested: Tested,
    fallback: Option<String>,
    tolerance: Tolerance,
    samples: usize,
    least_cosine: f64,
    logprob_gap: f64,
    /// The samples that lie in the same cluster on both.
    same_clusters: usize,
}

/// What was set against llama.cpp's and ONNX Runtime's plain code on the CPU.
#[derive(Clone, Copy, PartialEq)]
enum Tested {
    Gpu,
    /// The kernel in either model.
    OwnArithmetic,
    Nothing,
}

struct Speed {
    devices: Devices,
    per_question: Duration,
}

impl Check {
    fn findings(&self) -> Vec<Finding> {
        let speed = |speed: &Speed| {
            format!("{:.2} s a question on {}", speed.per_question.as_secs_f64(), speed.devices)
        };
        let caveat = self.fallback.as_deref().or(match self.tested {
            Tested::Gpu => None,
            Tested::OwnArithmetic => Some(
                "no GPU is in use, so this sets cleanse's faster arithmetic against the plain one",
            ),
            Tested::Nothing => Some(
                "no GPU is in use, so the CPU is only set against itself, which proves no device",
            ),
        });
        let device = match caveat {
            Some(caveat) => (State::Note, format!("{}\n  {caveat}", speed(&self.device))),
            None => (State::Ready, speed(&self.device)),
        };
        let passed = if self.tested == Tested::Nothing { State::Note } else { State::Ready };
        let advice = match self.tested {
            Tested::Gpu => "do not rely on this device; --gpu-layers 0 leaves it out",
            Tested::OwnArithmetic => "set own_kernel to false under [engine]",
            Tested::Nothing => "do not rely on this model with this build; try another model",
        };
        let judged = |passes: bool, text: String| match passes {
            true => (passed, text),
            false => (State::Problem, format!("{text}\n  {advice}")),
        };
        let Self { least_cosine, logprob_gap, same_clusters, samples, .. } = *self;
        let Tolerance { least_cosine: least, logprob_gap: most } = self.tolerance;
        let vectors = format!("lowest cosine {least_cosine:.5} (must reach {least})");
        let logprobs = format!("{logprob_gap:.4} apart on average (may be {most})");
        let clusters = format!("the same for {same_clusters} of {samples} samples");
        let all = [
            ("device", device),
            ("CPU", (passed, speed(&self.cpu))),
            ("vectors", judged(least_cosine >= least, vectors)),
            ("log-probs", judged(logprob_gap <= most, logprobs)),
            ("clusters", judged(same_clusters == samples, clusters)),
        ];
        all.map(|(subject, found)| Finding::about(subject, Ok(found))).into()
    }
}

pub fn findings(files: &Files, settings: &Settings) -> Result<Vec<Finding>> {
    // Every token is to be computed now.
    let mut files = files.clone();
    files.cell_folder = None;
    let mut detector = Detector::load(&files, settings, true)?;
    let (found, device) = (together(&mut detector)?, speed(&mut detector)?);
    let (is_gpu, fallback) = (detector.uses_gpu()?, detector.entailer()?.fallback.clone());
    let uses_own_kernel =
        detector.entailer()?.device.uses_own_kernel || detector.setup.writer.device.uses_own_kernel;
    drop(detector);

    let mut on_cpu = settings.clone();
    (on_cpu.engine.gpu_layers, on_cpu.engine.nli_device) = (Some(0), NliDevice::Cpu);
    // Without a GPU, what is left to prove is cleanse's own arithmetic.
    on_cpu.engine.own_kernel &= is_gpu;
    let mut detector = Detector::load(&files, &on_cpu, true)?;
    let (grouped, alone) = (together(&mut detector)?, alone(&mut detector)?);

    let similarity = |(a, b): (&Answer, &Answer)| Some(cosine(a.vector()?, b.vector()?));
    let cosines = found.iter().zip(&alone).map(|pair| similarity(pair).unwrap_or(0.0));
    let logprobs =
        |answers: &[Answer]| answers.iter().flat_map(Answer::logprobs).copied().collect_vec();
    let gaps = logprobs(&found).into_iter().zip(logprobs(&alone)).map(|(a, b)| (a - b).abs());
    let cpu = speed(&mut detector)?;
    let tested = match is_gpu {
        true => Tested::Gpu,
        false if uses_own_kernel || device.devices.nli != cpu.devices.nli => Tested::OwnArithmetic,
        false => Tested::Nothing,
    };
    let check = Check {
        device,
        cpu,
        tested,
        fallback,
        tolerance: if files.facts()?.bits_per_weight < 16.0 { FOR_QUANTIZED } else { FOR_FLOATS },
        samples: found.len(),
        least_cosine: cosines.fold(1.0, f64::min),
        logprob_gap: gaps.map(f64::from).mean(),
        same_clusters: found.iter().zip(&grouped).filter(|(a, b)| a.cluster == b.cluster).count(),
    };
    Ok(check.findings())
}

fn questions() -> impl Iterator<Item = (Question, [&'static str; 4])> {
    let cases = CASES.into_iter();
    cases.map(|(passage, text, samples)| (Question::new(text).with_context(passage), samples))
}

fn together(detector: &mut Detector) -> Result<Vec<Answer>> {
    samples_of(questions().map(|(question, samples)| detector.score(question, &samples)))
}

fn alone(detector: &mut Detector) -> Result<Vec<Answer>> {
    let each = questions().flat_map(|(question, all)| all.map(|one| (question.clone(), one)));
    samples_of(each.map(|(question, sample)| detector.score(question, &[sample])))
}

fn samples_of(
    assessments: impl Iterator<Item = Result<Assessment, crate::Error>>,
) -> Result<Vec<Answer>> {
    Ok(assessments.map_ok(|assessment| assessment.samples().to_vec()).flatten_ok().try_collect()?)
}

/// Times whole assessments. It comes after the comparison, in which a GPU compiles its programs.
fn speed(detector: &mut Detector) -> Result<Speed> {
    let started = Instant::now();
    questions().try_for_each(|(question, _)| detector.ask(question).map(drop))?;
    let per_question = started.elapsed() / CASES.len() as u32;
    Ok(Speed { devices: detector.devices()?, per_question })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn states(tested: Tested, least_cosine: f64, logprob_gap: f64, same: usize) -> Vec<State> {
        let devices = Devices { llm: "GPU".into(), nli: "CPU".into() };
        let speed = || Speed { devices: devices.clone(), per_question: Duration::ZERO };
        let check = Check {
            device: speed(),
            cpu: speed(),
            tested,
            fallback: None,
            tolerance: Tolerance { least_cosine: 0.9, logprob_gap: 0.1 },
            samples: 4,
            least_cosine,
            logprob_gap,
            same_clusters: same,
        };
        check.findings()[2..].iter().map(|finding| finding.state).collect()
    }

    #[test]
    fn each_figure_past_its_limit_is_a_problem_and_the_cpu_alone_proves_nothing() {
        use State::*;
        assert_eq!(states(Tested::Gpu, 0.9, 0.1, 4), [Ready; 3]);
        assert_eq!(states(Tested::Gpu, 0.89, 0.11, 3), [Problem; 3]);
        assert_eq!(states(Tested::Gpu, f64::NAN, f64::NAN, 4), [Problem, Problem, Ready]);
        assert_eq!(states(Tested::Nothing, 1.0, 0.0, 3), [Note, Note, Problem]);
    }
}
