//! The figures of a log of checked replies: how well the probabilities find what people marked.

use std::collections::BTreeMap;

use cleanse_method::grade::MARKED_SPANS;
use cleanse_method::long::sentence::{DOUBTFUL, Sentence};
use cleanse_method::stats::bootstrap::{Estimate, estimate};
use cleanse_method::stats::reliability::Reliability;
use itertools::Itertools;
use serde::Serialize;

use super::detection::{predictions, ranking};
use super::review::Outcome;
use super::{Case, Run};

pub struct CheckReport {
    pub runs: Vec<(Run, CheckSummary)>,
}

#[derive(Serialize)]
pub struct CheckSummary {
    pub sentences: Figures,
    pub replies: Figures,
    pub failed: usize,
    pub outcomes: BTreeMap<Outcome, usize>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

/// These are of the sentences, or of the replies, that have both a label and a probability.
#[derive(Serialize)]
pub struct Figures {
    pub count: usize,
    pub wrong: usize,
    /// Labelled ones that got no probability, and the wrong among those.
    pub without_probability: usize,
    pub wrong_without_probability: usize,
    pub auroc: Option<Estimate>,
    /// The area under the precision-recall curve of finding the wrong ones.
    pub average_precision: Option<Estimate>,
    /// These two take a probability under [`DOUBTFUL`] as a flag.
    pub balanced_accuracy: Option<Estimate>,
    pub f1: Option<Estimate>,
    #[serde(flatten)]
    pub reliability: Option<Reliability>,
}

impl CheckReport {
    pub const GRADER: &str = MARKED_SPANS;

    pub fn has_labels(&self) -> bool {
        self.runs.iter().flat_map(|(run, _)| &run.cases).any(|case| case.correct.is_some())
    }

    pub fn of(runs: Vec<Run>) -> Self {
        let summarized = |run: Run| {
            let summary = CheckSummary {
                sentences: Figures::of(&run.by_sentence()),
                replies: Figures::of(&run),
                failed: run.cases.iter().filter(|case| case.error.is_some()).count(),
                outcomes: run
                    .cases
                    .iter()
                    .map(Outcome::of)
                    .sorted()
                    .dedup_with_count()
                    .map(|(count, outcome)| (outcome, count))
                    .collect(),
                notes: run.notes.clone(),
                warnings: run.warnings.clone(),
            };
            (run, summary)
        };
        Self { runs: runs.into_iter().map(summarized).collect() }
    }
}

impl Figures {
    fn of(run: &Run) -> Self {
        let labelled = run.cases.iter().filter_map(|case| Some((case, case.correct?)));
        let (rated, unrated): (Vec<_>, Vec<_>) =
            labelled.partition(|(case, _)| case.probability.is_some());
        let of_right = ranking(run, |case| case.probability, |case| case.correct);
        let of_wrong = ranking(run, |case| Some(-case.probability?), |case| Some(!case.correct?));
        let [auroc, average_precision, balanced_accuracy, f1] = estimate(run.passages, |weights| {
            let total = |is_right: bool, is_flagged: bool| -> f64 {
                let is_one = |pair: &&(&Case, bool)| {
                    (pair.1, pair.0.probability < Some(DOUBTFUL)) == (is_right, is_flagged)
                };
                rated.iter().filter(is_one).map(|(case, _)| weights.of(case.passage)).sum()
            };
            let (caught, missed) = (total(false, true), total(false, false));
            let (passed, blamed) = (total(true, false), total(true, true));
            let balanced = (caught / (caught + missed) + passed / (passed + blamed)) / 2.0;
            let f1 = 2.0 * caught / (2.0 * caught + missed + blamed);
            let [balanced, f1] = [balanced, f1].map(|share| share.is_finite().then_some(share));
            let precision = of_wrong.levels(weights).average_precision();
            [of_right.levels(weights).auroc(), precision, balanced, f1]
        });
        let wrong = |all: &[(&Case, bool)]| all.iter().filter(|(_, is_right)| !is_right).count();
        Self {
            count: rated.len(),
            wrong: wrong(&rated),
            without_probability: unrated.len(),
            wrong_without_probability: wrong(&unrated),
            auroc,
            average_precision,
            balanced_accuracy,
            f1,
            reliability: Reliability::of(&predictions(&run.cases)),
        }
    }
}

impl Run {
    /// The same run with a case for each sentence.
    pub fn by_sentence(&self) -> Self {
        let cases = self.cases.iter().flat_map(Case::by_sentence).collect_vec();
        let names = cases.iter().flat_map(|case| case.scores.added.keys()).unique().sorted();
        Self {
            added: names.map(|name| name.clone().into()).collect(),
            cases,
            label: self.label.clone(),
            header: self.header.clone(),
            files: self.files.clone(),
            passages: self.passages,
            warnings: Vec::new(),
            notes: Vec::new(),
        }
    }
}

impl Case {
    fn by_sentence(&self) -> impl Iterator<Item = Self> {
        self.sentences.iter().map(|sentence| Self {
            correct: self.label_of(sentence),
            probability: sentence.probability(),
            scores: sentence.all_scores(),
            is_ratable: sentence.is_claim(),
            passage: self.passage,
            has_passage: self.has_passage,
            ..Self::default()
        })
    }

    /// With no spans, a wrong reply says which sentence is wrong only if it makes one claim.
    fn label_of(&self, sentence: &Sentence) -> Option<bool> {
        let span = sentence.span();
        let claims = self.sentences.iter().filter(|other| other.is_claim());
        let is_only_claim = sentence.is_claim() && claims.count() == 1;
        match &self.wrong[..] {
            [] => self.correct.filter(|&is_right| is_right || is_only_claim),
            spans => Some(!spans.iter().any(|&[start, end]| start < span.end && end > span.start)),
        }
    }
}
