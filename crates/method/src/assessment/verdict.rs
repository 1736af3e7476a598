//! The status and the verdict.

use cleanse_base::settings::VerdictRules;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Assessment;
use crate::evidence::Answer;
use crate::refusal;

/// Whether an assessment has a score and an answer to go with it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// There is a score, and an answer to go with it.
    Ok,
    /// Fewer than two samples say anything.
    TooFewSamples,
    /// No two samples' vectors have a positive cosine.
    NoSimilarity,
    /// The answer, or every sample, declines to answer.
    Refused,
    /// An error stopped this question. A `Detector` returns the error instead.
    #[default]
    Failed,
}

/// How far the samples agree with the answer. Agreement is not truth.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// By default, at least 80% of the samples agree.
    Consistent,
    /// Neither of the others.
    Mixed,
    /// By default, under half of the samples agree.
    Inconsistent,
}

pub fn status(assessment: &Assessment, rules: &VerdictRules, declines: bool) -> Status {
    let refuses = |answer: &Answer| refusal::is_listed(&answer.text, &rules.refusals);
    let mut spoken = assessment.samples.iter().filter(|sample| !sample.text.is_empty());
    if spoken.clone().count() < 2 {
        Status::TooFewSamples
    } else if declines || assessment.answer().is_some_and(refuses) || spoken.all(refuses) {
        Status::Refused
    } else if assessment.similarity.is_some() && assessment.scores.cleanse().is_none() {
        Status::NoSimilarity
    } else {
        Status::Ok
    }
}

/// Empty samples count against the answer: two that agree beside eight silences are no consensus.
pub fn verdict(assessment: &Assessment, rules: &VerdictRules) -> Option<Verdict> {
    let share = assessment.agreeing() as f64 / assessment.samples.len() as f64;
    (assessment.status == Status::Ok).then(|| {
        if share >= rules.consistent && !assessment.is_outvoted() {
            Verdict::Consistent
        } else if share < rules.inconsistent {
            Verdict::Inconsistent
        } else {
            Verdict::Mixed
        }
    })
}
