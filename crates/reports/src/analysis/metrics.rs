//! The figures of one run.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use cleanse_method::evidence::Extras;
use cleanse_method::grade::{Match, Rule};
use cleanse_method::score::{AnyScore, Direction, Score};
use cleanse_method::stats::bootstrap::{Estimate, Weights, estimate};
use cleanse_method::stats::{mean, weighted_mean};
use itertools::Itertools;
use serde::Serialize;

use super::detection::{Detection, ProbabilitySummary, ScoreSummary, ranking};
use super::{Case, Cost, Run};

/// With fewer passages, a bootstrap's intervals are too narrow.
pub const FEWEST_PASSAGES: usize = 20;

#[derive(Serialize)]
pub struct Summary {
    pub questions: usize,
    pub passages: usize,
    pub graded: usize,
    pub failed: usize,
    pub unanswerable: usize,
    /// The share of the graded answers that are right.
    pub accuracy: Option<f64>,
    pub accuracy_interval: Option<Estimate>,
    pub rouge_l: Option<f64>,
    pub exact_match: Option<f64>,
    pub token_f1: Option<f64>,
    pub mean_clusters: Option<f64>,
    /// Mean clusters on wrong answers, less those on right ones.
    pub cluster_gap: Option<f64>,
    pub cluster_gap_interval: Option<Estimate>,
    pub scores: BTreeMap<AnyScore, ScoreSummary>,
    pub probability: Option<ProbabilitySummary>,
    pub sweep: Vec<SweepPoint>,
    #[serde(flatten)]
    pub cost: Cost,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

/// The AUROC of each of the paper's scores if an answer is right above this ROUGE-L.
#[derive(Serialize)]
pub struct SweepPoint {
    pub threshold: f64,
    pub auroc: BTreeMap<Score, Option<f64>>,
}

impl Summary {
    /// How a score's AUROC stands to Cleanse's. It is `Equal` where the questions cannot tell.
    pub fn against_cleanse(&self, score: &ScoreSummary) -> Option<Ordering> {
        Some(match score.minus_cleanse.as_ref()?.auroc? {
            _ if self.has_few_passages() => Ordering::Equal,
            Estimate { low: Some(low), .. } if low > 0.0 => Ordering::Greater,
            Estimate { high: Some(high), .. } if high < 0.0 => Ordering::Less,
            _ => Ordering::Equal,
        })
    }

    pub fn of(run: &Run) -> Self {
        let cases = &run.cases;
        let graded = cases.iter().filter(|case| case.correct.is_some()).count();
        let of_matches =
            |value: fn(Match) -> f64| mean(cases.iter().filter_map(|case| case.found.map(value)));
        let [accuracy, cluster_gap] = accuracy_and_gap(run);
        let scored = cases.iter().filter(|case| !case.clusters.is_empty());
        let detection = Detection::of(run);
        let mut summary = Self {
            questions: cases.len(),
            passages: run.passages,
            graded,
            failed: cases.iter().filter(|case| case.error.is_some()).count(),
            unanswerable: run.header.unanswerable,
            accuracy: accuracy.map(|estimate| estimate.value),
            accuracy_interval: accuracy,
            rouge_l: of_matches(|found| found.rouge_l),
            exact_match: of_matches(|found| found.is_exact.into()),
            token_f1: of_matches(|found| found.token_f1),
            mean_clusters: mean(scored.map(|case| case.clusters.len() as f64)),
            cluster_gap: cluster_gap.map(|estimate| estimate.value),
            cluster_gap_interval: cluster_gap,
            scores: detection.scores(),
            probability: detection.probability(),
            sweep: (1..=9).map(|tenths| SweepPoint::at(f64::from(tenths) / 10.0, run)).collect(),
            cost: Cost::of(run),
            notes: run.notes.clone(),
            warnings: run.warnings.clone(),
        };
        summary.explain_gaps(run.header.identity.extras());
        summary.explain_directions();
        summary
    }

    pub fn of_score(&self, score: Score) -> &ScoreSummary {
        &self.scores[&score.into()]
    }

    pub fn has_few_passages(&self) -> bool {
        self.passages < FEWEST_PASSAGES
    }

    /// A score in which low is confident looks worse than chance until the user says so.
    fn explain_directions(&mut self) {
        for (score, found) in &self.scores {
            let is_backwards =
                found.metrics.auroc.and_then(|auroc| auroc.high).is_some_and(|high| high < 0.5);
            if let (AnyScore::Added(name, Direction::High), true) = (score, is_backwards) {
                self.notes.push(format!(
                    "{name} is higher on wrong answers; if that is meant, add --low-is-confident {name}."
                ));
            }
        }
    }

    /// Says what was left out, and why a figure is missing.
    fn explain_gaps(&mut self, measured: Extras) {
        let ungraded = self.questions - self.graded - self.failed;
        for (count, what) in [
            (self.unanswerable, "Unanswerable questions in the data, not asked"),
            (self.failed, "Questions that failed, left out"),
            (ungraded, "Questions with no reference, scored but not graded"),
        ] {
            self.notes.extend((count > 0).then(|| format!("{what}: {count}.")));
        }
        let is_expected = |score: &AnyScore, left_out: usize| {
            measured.cover(score.needs())
                && !(score
                    .built_in()
                    .is_some_and(|score| score.needs_passage() || score == Score::Probe)
                    && left_out == self.graded)
        };
        let nulls = (self.scores.iter())
            .filter(|(score, summary)| is_expected(score, summary.left_out))
            .map(|(score, summary)| (score.title(), summary))
            .chain(self.probability.iter().map(|found| ("Probability", &found.detection)))
            .filter(|(_, summary)| summary.left_out > 0)
            .map(|(title, summary)| format!("{title} {}", summary.left_out))
            .join(", ");
        self.notes.extend(
            (!nulls.is_empty()).then(|| format!("Null scores, left out for that score: {nulls}.")),
        );
        if let Some(accuracy @ (0.0 | 1.0)) = self.accuracy {
            let all = if accuracy == 1.0 { "right" } else { "wrong" };
            self.notes.push(format!("Every answer is {all}, so AUROC and PRR are undefined."));
        }
        if self.graded > 0 && self.has_few_passages() {
            let passages = self.passages;
            self.notes.push(format!(
                "Intervals need {FEWEST_PASSAGES} or more passages to be reliable, and this run has {passages}."
            ));
        }
    }
}

fn accuracy_and_gap(run: &Run) -> [Option<Estimate>; 2] {
    let graded = |case: &Case| Some((case.correct?, case.clusters.len(), case.passage));
    let graded = run.cases.iter().filter_map(graded).collect_vec();
    estimate(run.passages, |weights| {
        let weighed = graded.iter().map(|&(is_right, count, at)| (is_right, count, weights.of(at)));
        let [wrong, right] = [false, true].map(|wanted| {
            let kept =
                weighed.clone().filter(|&(is_right, count, _)| is_right == wanted && count > 0);
            weighted_mean(kept.map(|(_, count, weight)| (count as f64, weight)))
        });
        let accuracy =
            weighted_mean(weighed.map(|(is_right, _, weight)| (is_right.into(), weight)));
        [accuracy, wrong.zip(right).map(|(wrong, right)| wrong - right)]
    })
}

impl SweepPoint {
    fn at(threshold: f64, run: &Run) -> Self {
        let verdict = |case: &Case| Some(Rule::Rouge(threshold).accepts(case.found?));
        let weights = Weights::once_each(run.passages);
        let auroc = Score::PAPER.map(|score| {
            let ranking = ranking(run, |case| score.confidence(&case.scores), verdict);
            (score, ranking.levels(&weights).auroc())
        });
        Self { threshold, auroc: auroc.into() }
    }
}
