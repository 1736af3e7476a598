//! Runs in memory: shards joined, answers graded, and of each row only what a report needs.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use cleanse_method::assessment::{Assessment, Basis, Cluster, Status, Timings, Verdict};
use cleanse_method::evidence::Evidence;
use cleanse_method::grade::{Grader, Match, PAPER_THRESHOLD, Rule};
use cleanse_method::long::sentence::Sentence;
use cleanse_method::probe::Readout;
use cleanse_method::score::{AllScores, AnyScore, Score};
use itertools::Itertools;
use serde::Serialize;

use super::added::name_for;
use crate::log::{Reader, RunHeader, RunRow, vectors};
use crate::render::assessment::said;

pub struct Run {
    pub label: String,
    /// The header is that of its first log.
    pub header: RunHeader,
    pub files: Vec<String>,
    /// They stand in the order of a single run, however it was sharded.
    pub cases: Vec<Case>,
    pub passages: usize,
    /// The scores that the user added, in the logs or in files.
    pub added: Vec<AnyScore>,
    /// What is wrong with the logs.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

/// One question.
#[derive(Default, Serialize)]
pub struct Case {
    pub id: String,
    pub question: String,
    pub answer: Option<String>,
    pub references: Vec<String>,
    pub correct: Option<bool>,
    pub rouge_l: Option<f64>,
    pub status: Status,
    pub verdict: Option<Verdict>,
    pub scores: AllScores,
    pub probability: Option<f64>,
    pub probability_basis: Option<Basis>,
    pub probability_grader: Option<String>,
    pub abstained: Option<bool>,
    pub clusters: Vec<Cluster>,
    /// For each cluster whose samples differ in their words, what they said.
    pub said: Vec<Option<String>>,
    pub answer_cluster: Option<usize>,
    pub error: Option<String>,
    /// These two are of a checked reply.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sentences: Vec<Sentence>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub wrong: Vec<[usize; 2]>,
    #[serde(skip)]
    pub checked: Option<Box<Assessment>>,
    #[serde(skip)]
    pub found: Option<Match>,
    /// A reply that was judged by sentence keeps this, so that it can be assessed again.
    #[serde(skip)]
    pub evidence: Option<Evidence>,
    /// The Cleanse score; `None` if the answer fails `--min-score` whatever its value.
    #[serde(skip)]
    pub gated_score: Option<f64>,
    /// Whether a calibration can give the answer a probability.
    #[serde(skip)]
    pub is_ratable: bool,
    #[serde(skip)]
    pub timings: Timings,
    /// Passages count from 0. A question with no passage has a number of its own.
    #[serde(skip)]
    pub passage: u32,
    #[serde(skip)]
    pub has_passage: bool,
    #[serde(skip)]
    pub(super) passage_hash: Option<String>,
    #[serde(skip)]
    pub(super) position: usize,
    #[serde(skip)]
    pub(super) vectors_key: vectors::Key,
}

impl Case {
    /// The case is not graded yet, unless people marked it.
    fn of(row: RunRow, header: &RunHeader) -> Self {
        let (identity, vectors_key) = (&header.identity, vectors::key(header, &row));
        let (id, answer, assessment) = (row.id(), row.answer_text(), &row.assessment);
        let found = row.matched(identity.conditions.prompt.first_reference_only);
        // A log of the first method does not say what its built-in calibration was fitted to.
        let is_built_in = assessment.probability().is_some() && identity.calibration_hash.is_none();
        let first_grader =
            is_built_in.then(|| Grader::by(Rule::Rouge(PAPER_THRESHOLD)).to_string());
        let added = row.added.iter().map(|(name, value)| (name_for(name), *value));
        let logged = *assessment.scores();
        let (built_in, evidence) = match row.whole_evidence() {
            Some(whole) if whole.measurements.by_sentence.is_none() => {
                (logged.completed(&whole), None)
            }
            by_sentence => (logged, by_sentence),
        };
        Self {
            correct: row.correct.filter(|_| assessment.is_long()),
            sentences: assessment.sentences().to_vec(),
            evidence,
            wrong: row.wrong.clone().unwrap_or_default(),
            rouge_l: found.map(|found| found.rouge_l),
            question: assessment.question().to_owned(),
            answer: answer.map(str::to_owned),
            status: assessment.status(),
            verdict: assessment.verdict(),
            scores: AllScores { built_in, added: added.collect() },
            probability: assessment.probability(),
            probability_basis: assessment.probability_basis(),
            probability_grader: assessment.probability_grader().map(str::to_owned).or(first_grader),
            abstained: assessment.abstained,
            clusters: assessment.clusters().to_vec(),
            said: (0..assessment.clusters().len())
                .map(|cluster| said(assessment, cluster))
                .collect(),
            checked: identity.checks.then(|| Box::new(assessment.clone())),
            answer_cluster: assessment.answer().and_then(|answer| answer.cluster()),
            error: assessment.error.clone(),
            gated_score: assessment.scores().cleanse().filter(|_| assessment.meets(0.0)),
            is_ratable: assessment.is_ratable(),
            timings: assessment.timings,
            references: row.references,
            passage: 0,
            has_passage: row.passage.is_some(),
            passage_hash: row.passage,
            position: row.position,
            vectors_key,
            id,
            found,
        }
    }

    pub fn passes(&self, min_score: f64) -> bool {
        self.gated_score.is_some_and(|score| score >= min_score)
    }

    pub fn is_undetected_error(&self, min_score: f64) -> bool {
        self.correct == Some(false) && self.passes(min_score)
    }

    /// Cleanse, with its many ties broken by the answer's probability. No score is the lowest.
    fn certainty(&self) -> [f64; 2] {
        if !self.sentences.is_empty() {
            return [self.probability.unwrap_or(f64::MIN); 2];
        }
        [Score::Cleanse, Score::Perplexity]
            .map(|score| score.confidence(&self.scores).unwrap_or(f64::MIN))
    }
}

impl Run {
    /// Whether it is a log of `cleanse check`.
    pub fn checks(&self) -> bool {
        self.header.identity.checks
    }

    pub fn scores(&self) -> impl Iterator<Item = AnyScore> {
        Score::ALL.into_iter().map(AnyScore::from).chain(self.added.iter().cloned())
    }

    /// What a probe reads of each case, as far as the files beside the logs have it.
    pub fn readouts(&self) -> Result<Vec<Option<Readout>>> {
        let mut all = HashMap::new();
        for file in &self.files {
            all.extend(vectors::read(Path::new(file))?);
        }
        Ok(self.cases.iter().map(|case| all.remove(&case.vectors_key)).collect())
    }

    pub fn least_certain_first(&self) -> Vec<&Case> {
        let order = |a: &&Case, b: &&Case| {
            a.certainty().partial_cmp(&b.certainty()).unwrap_or(std::cmp::Ordering::Equal)
        };
        self.cases.iter().sorted_by(order).collect()
    }

    /// Lists the answers that have no reference or label, least certain first.
    pub fn ungraded(&self) -> Vec<&Case> {
        let mut cases = self.least_certain_first();
        cases.retain(|case| case.correct.is_none() && case.error.is_none());
        cases
    }

    /// Wrong answers lead, most certain first. The ungraded and the right follow, least certain first.
    /// Here the probability counts before the scores.
    pub fn confident_mistakes_first(&self) -> Vec<&Case> {
        let probability = |case: &Case| case.probability.unwrap_or(-1.0);
        let all = self
            .least_certain_first()
            .into_iter()
            .sorted_by(|a, b| probability(a).total_cmp(&probability(b)));
        let (wrong, mut others): (Vec<_>, Vec<_>) =
            all.partition(|case| case.correct == Some(false));
        others.sort_by_key(|case| case.correct);
        wrong.into_iter().rev().chain(others).collect()
    }
}

/// Shards with one identity are one run. Any other log is a run of its own.
pub fn join(paths: &[PathBuf], limit: Option<usize>) -> Result<Vec<Run>> {
    let mut groups: Vec<Vec<(&PathBuf, RunHeader)>> = Vec::new();
    for path in paths {
        let header = Reader::open(path)?.header;
        let belongs = |group: &&mut Vec<(_, RunHeader)>| {
            let first = &group[0].1;
            header.shard.count > 1
                && header.shard.count == first.shard.count
                && header.identity == first.identity
        };
        match groups.iter_mut().find(belongs) {
            Some(group) => group.push((path, header)),
            None => groups.push(vec![(path, header)]),
        }
    }
    groups.iter().map(|logs| read(logs, limit)).collect()
}

fn read(logs: &[(&PathBuf, RunHeader)], limit: Option<usize>) -> Result<Run> {
    let header = logs[0].1.clone();
    let mut warnings = about_shards(logs);
    warnings.extend(logs.iter().find_map(|(_, other)| header.other_arithmetic(other)));
    let (mut cases, mut ids, mut repeats) = (Vec::new(), HashSet::new(), 0);
    for (path, RunHeader { planned, .. }) in logs {
        let (mut reader, mut rows) = (Reader::open(path)?, 0);
        while let Some(row) = reader.next_row()? {
            rows += 1;
            if limit.is_some_and(|limit| row.position >= limit) {
                continue;
            }
            match ids.insert(row.id()) {
                true => cases.push(Case::of(row, &header)),
                false => repeats += 1,
            }
        }
        let name = path.display();
        if !reader.unread_numbers.is_empty() {
            warnings.push(format!(
                "fields of {name} that are not read: {}; a score of your own belongs in a row's \"scores\"",
                reader.unread_numbers.iter().take(10).join(", ")
            ));
        }
        if rows < limit.unwrap_or(usize::MAX).min(*planned) {
            warnings.push(format!(
                "{name} is unfinished, with {rows} of {planned} questions; its command resumes it"
            ));
        } else if reader.was_cut {
            warnings.push(format!("{name} ends in an unfinished line, which is left out"));
        }
    }
    warnings
        .extend((repeats > 0).then(|| format!("repeated questions, each counted once: {repeats}")));

    cases.sort_by_key(|case| case.position);
    let (mut numbers, mut passages) = (HashMap::new(), 0);
    for case in &mut cases {
        let hash = case.passage_hash.take();
        case.passage = hash.map_or(passages, |hash| *numbers.entry(hash).or_insert(passages));
        passages = passages.max(case.passage + 1);
    }
    let files = logs.iter().map(|(path, _)| path.display().to_string()).collect();
    let (label, added, notes) = Default::default();
    Ok(Run { label, header, files, cases, passages: passages as usize, added, warnings, notes })
}

fn about_shards(logs: &[(&PathBuf, RunHeader)]) -> Vec<String> {
    let count = logs[0].1.shard.count;
    let files =
        logs.iter().map(|(path, header)| (header.shard.index, path.display())).into_group_map();
    let about = |index: u16| match files.get(&index).map(Vec::as_slice) {
        None => Some(format!("shard {index}/{count} is missing")),
        Some([_]) => None,
        Some(several) => {
            Some(format!("shard {index}/{count} is doubled, in {}", several.iter().join(" and ")))
        }
    };
    (1..=count).filter_map(about).collect()
}

#[cfg(test)]
impl Case {
    pub fn made_up(passage: u32, is_right: bool, cleanse: f64) -> Self {
        let built_in = serde_json::from_value(serde_json::json!({"cleanse": cleanse})).unwrap();
        Self {
            correct: Some(is_right),
            scores: AllScores { built_in, ..AllScores::default() },
            gated_score: Some(cleanse),
            passage,
            ..Self::default()
        }
    }
}
