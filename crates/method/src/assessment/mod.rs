//! What a user is told about one question: a pure function of its evidence.

mod long;
mod probability;
mod verdict;
mod warnings;

use std::fmt;
use std::time::Duration;

use cleanse_base::settings::VerdictRules;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::calibration::{Situation, Subject, Table};
use crate::chat::Origin;
use crate::evidence::{Answer, Evidence, Measurements};
use crate::long::sentence::Sentence;
use crate::probe::Readout;
use crate::question::{Id, Question};
use crate::score::{Scores, Similarity};
pub use probability::Basis;
pub use verdict::{Status, Verdict};
pub use warnings::{Code, Warning};

const FORMAT: u32 = 1;

/// An answer, its samples and how far they agree. It serialises to the JSON of `cleanse ask --json`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Assessment {
    format: u32,
    #[doc(hidden)]
    pub id: Option<Id>,
    question: String,
    status: Status,
    verdict: Option<Verdict>,
    judged_against: Option<JudgedAgainst>,
    #[doc(hidden)]
    pub answer: Option<Answer>,
    samples: Vec<Answer>,
    clusters: Vec<Cluster>,
    empty_samples: usize,
    scores: Scores,
    similarity: Option<Similarity>,
    probability: Option<f64>,
    probability_basis: Option<Basis>,
    probability_grader: Option<String>,
    answerable: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sentences: Option<Vec<Sentence>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub sources_used: Option<Vec<Origin>>,
    #[doc(hidden)]
    pub abstained: Option<bool>,
    #[doc(hidden)]
    pub passed: Option<bool>,
    #[doc(hidden)]
    pub warnings: Vec<Warning>,
    #[doc(hidden)]
    pub timings: Timings,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub devices: Option<Devices>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub prompt_tokens: Option<Vec<u32>>,
    /// What a probe reads of the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<f32>>")]
    #[doc(hidden)]
    pub readout: Option<Readout>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub error: Option<String>,
    /// The rest of its evidence, which only a log keeps.
    #[serde(skip)]
    #[doc(hidden)]
    pub measurements: Option<Measurements>,
}

/// What an answer was set against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum JudgedAgainst {
    /// Documents. A short answer is set against samples too.
    Sources,
    /// Further answers alone, whose agreement is not truth.
    Samples,
}

/// Samples that mean the same.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cluster {
    text: String,
    size: usize,
    /// A supplied answer may say in one sentence what several clusters do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    restated: bool,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Timings {
    pub prefill_ms: u64,
    pub decode_ms: u64,
    pub nli_ms: u64,
    /// The prompt's tokens that were not read, since an earlier question had left their cells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reused_tokens: Option<usize>,
    /// Only a run log has it. It is the most that the process had held by then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_memory_mb: Option<u64>,
}

/// Where each of the two models computed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Devices {
    pub llm: String,
    pub nli: String,
}

impl fmt::Display for Devices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; entailment on {}", self.llm, self.nli)
    }
}

pub fn milliseconds(duration: Duration) -> u64 {
    (duration.as_secs_f64() * 1000.0).round() as u64
}

/// The scores, the verdict and the warnings, and with a table the probability.
pub fn assess(
    question: &Question,
    evidence: &Evidence,
    rules: &VerdictRules,
    table: Option<&Table>,
    situation: &Situation,
) -> Assessment {
    let (answer, samples) = (Some(evidence.answer.clone()), evidence.samples.clone());
    let has_sources = situation.has_passage || !question.passages.is_empty();
    let judged_against = has_sources
        .then_some(JudgedAgainst::Sources)
        .or(samples.first().and(Some(JudgedAgainst::Samples)));
    let mut assessment =
        Assessment { answer, samples, judged_against, ..Assessment::blank(question) };
    if let Some(found) = &evidence.measurements.by_sentence {
        assessment.warn_of_answers();
        let is_grounded =
            matches!(found.subject, Subject::AgainstSources | Subject::AgainstNothing);
        assessment.judged_against =
            Some(if is_grounded { JudgedAgainst::Sources } else { JudgedAgainst::Samples });
        let situation =
            Situation { subject: found.subject, is_sentence: true, ..situation.clone() };
        assessment.add_sentences(found, table, &situation);
        return assessment.with_blind_spot(evidence.measurements.blind_spot);
    }
    assessment.clusters = Cluster::all_in(&evidence.samples);
    for (number, cluster) in assessment.clusters.iter_mut().enumerate() {
        cluster.restated = evidence.measurements.restated.contains(&number);
    }
    assessment.empty_samples = evidence.samples.len() - evidence.spoken_samples().len();
    (assessment.scores, assessment.similarity) = (Scores::of(evidence), Similarity::of(evidence));
    assessment.status = verdict::status(&assessment, rules, evidence.measurements.declines);
    assessment.verdict = verdict::verdict(&assessment, rules);
    assessment.warn_of_answers();
    if let Some(table) = table {
        assessment.rate_whole(table, situation);
    }
    let are_passages_blank = question.context.is_none() && !question.passages.is_empty();
    if are_passages_blank {
        assessment.find_unsupported();
    }
    assessment.with_blind_spot(evidence.measurements.blind_spot)
}

impl Assessment {
    /// The record of a question that could not be assessed.
    #[doc(hidden)]
    pub fn failed(question: &Question, error: &anyhow::Error) -> Self {
        Self { error: Some(format!("{error:#}")), ..Self::blank(question) }
    }

    /// The record of a chat's reply that was set against nothing, for this reason.
    #[doc(hidden)]
    pub fn unjudged(question: &Question, reply: &str, reason: &str) -> Self {
        let (answer, sources_used) = (Some(Answer::supplied(reply)), Some(Vec::new()));
        let mut assessment =
            Self { status: Status::TooFewSamples, answer, sources_used, ..Self::blank(question) };
        assessment.explain_null_probability(reason);
        assessment
    }

    fn blank(question: &Question) -> Self {
        let (id, question) = (question.id.clone(), question.text.clone());
        Self { format: FORMAT, id, question, ..Self::default() }
    }

    /// The question that was asked.
    pub fn question(&self) -> &str {
        &self.question
    }

    /// Whether there is a score and an answer to go with it.
    pub fn status(&self) -> Status {
        self.status
    }

    /// How far the samples agree with the answer; `None` unless the status is [`Status::Ok`].
    pub fn verdict(&self) -> Option<Verdict> {
        self.verdict
    }

    /// `None` if the answer was not judged.
    pub fn judged_against(&self) -> Option<JudgedAgainst> {
        self.judged_against
    }

    /// The greedy answer, or the one supplied; `None` if the model said nothing.
    pub fn answer(&self) -> Option<&Answer> {
        self.answer.as_ref().filter(|answer| !answer.text.is_empty())
    }

    /// The samples in the order drawn, empty ones included.
    pub fn samples(&self) -> &[Answer] {
        &self.samples
    }

    /// The samples' meanings, in order of first appearance.
    pub fn clusters(&self) -> &[Cluster] {
        &self.clusters
    }

    /// How many samples lie in the answer's cluster, or in another that a supplied answer restates.
    pub fn agreeing(&self) -> usize {
        let all: usize = self.clusters.iter().map(Cluster::size).sum();
        all - self.rivals().map(|(_, cluster)| cluster.size).sum::<usize>()
    }

    /// The clusters that disagree with the answer, each with its number.
    #[doc(hidden)]
    pub fn rivals(&self) -> impl Iterator<Item = (usize, &Cluster)> {
        let answers = self.answer().and_then(Answer::cluster);
        self.clusters
            .iter()
            .enumerate()
            .filter(move |&(at, cluster)| Some(at) != answers && !cluster.restated)
    }

    /// What a cluster's samples said, and how often, the most frequent first. Case and a last full stop do not count.
    #[doc(hidden)]
    pub fn wordings(&self, cluster: usize) -> Vec<(&str, usize)> {
        let texts =
            self.samples.iter().filter(|sample| sample.cluster == Some(cluster)).map(Answer::text);
        let key = |text: &&str| text.trim_end_matches('.').to_lowercase();
        let counts = texts.clone().counts_by(|text| key(&text));
        texts
            .unique_by(key)
            .map(|text| (text, counts[&key(&text)]))
            .sorted_by_key(|&(_, count)| std::cmp::Reverse(count))
            .collect()
    }

    /// Cleanse and its baselines.
    pub fn scores(&self) -> &Scores {
        &self.scores
    }

    /// `None` with fewer than two samples that say anything, and without vectors.
    pub fn similarity(&self) -> Option<Similarity> {
        self.similarity
    }

    /// What the reader should know before relying on the score.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The gate of `--min-score`. It fails closed: the status must be [`Status::Ok`], the answer
    /// must lie in a largest cluster, and the Cleanse score must be at least `min_score`.
    pub fn meets(&self, min_score: f64) -> bool {
        self.status == Status::Ok
            && !self.is_outvoted()
            && self.warning(Code::EmptySources).is_none()
            && self.scores.cleanse().is_some_and(|score| score >= min_score)
    }

    fn is_outvoted(&self) -> bool {
        self.clusters.iter().any(|cluster| cluster.size > self.agreeing())
    }
}

impl Cluster {
    pub(crate) fn all_in(samples: &[Answer]) -> Vec<Self> {
        let cluster = |number: usize| {
            let mut members = samples.iter().filter(|sample| sample.cluster == Some(number));
            let text = members.next()?.text.clone();
            Some(Self { text, size: 1 + members.count(), restated: false })
        };
        (0..).map_while(cluster).collect()
    }

    /// The text of its first sample.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// How many samples it holds.
    pub fn size(&self) -> usize {
        self.size
    }
}

#[cfg(test)]
mod tests;
