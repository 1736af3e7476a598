//! The figures of one run against the reference.

use std::collections::BTreeMap;

use cleanse_base::settings::CacheTypes;
use cleanse_method::score::{AnyScore, Score};
use cleanse_method::stats::bootstrap::{Estimate, Weights, estimate};
use cleanse_method::stats::paired::mcnemar;
use cleanse_method::stats::ranking::{Observation, Ranking};
use cleanse_method::stats::{spearman, weighted_mean};
use itertools::Itertools;
use serde::Serialize;

use super::conclusion::{Criteria, Finding, Metric};
use super::divergence::{Divergence, Material};
use super::drift::{self, Drift};
use super::trust::{Refit, Trust};
use crate::analysis::{Case, Cost, Report, Run};
use crate::log::drift::DriftLog;
use crate::log::text::TextLog;

#[derive(Serialize)]
pub struct Comparison {
    /// The run's index in the report.
    #[serde(skip)]
    pub run: usize,
    pub label: String,
    pub model: String,
    #[serde(flatten)]
    pub cache: CacheTypes,
    /// The questions that are graded in both runs.
    pub paired: usize,
    pub passages: usize,
    #[serde(flatten)]
    pub cost: Cost,
    pub tokens_per_second: Option<f64>,
    /// The divergence on the text if one was measured, and else that on the answers.
    pub divergence: Option<Divergence>,
    pub answer_divergence: Option<Divergence>,
    pub probability: Option<Trust>,
    pub calibration: Option<Refit>,
    pub finding: Finding,
    /// Whether the probe ranks this run's answers as well as the reference's.
    pub probe: Finding,
    pub accuracy: Change,
    pub turned_wrong: usize,
    pub turned_right: usize,
    pub mcnemar_p: f64,
    /// The share of all answers that are wrong, yet pass the stated `--min-score`.
    pub undetected_errors: Change,
    pub mean_clusters: Change,
    /// The share that passes the reference's own threshold, and the share of those that is wrong.
    pub coverage_at_threshold: Change,
    pub error_at_threshold: Change,
    pub scores: BTreeMap<AnyScore, ScoreChange>,
    pub drift: Option<Drift>,
    /// Why `drift`, or its cosines, are missing.
    pub drift_reason: Option<&'static str>,
}

/// A figure in both runs, on the questions for which both have it.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Change {
    pub reference: Option<f64>,
    pub value: Option<f64>,
    /// The value less the reference's. Both see the same resamples.
    pub difference: Option<Estimate>,
}

#[derive(Serialize)]
pub struct ScoreChange {
    pub auroc: Change,
    pub prr: Change,
    /// The rank correlation between this run's scores and the reference's.
    pub spearman: Option<f64>,
}

/// The reference's case comes first.
type Pair<'a> = [&'a Case; 2];

impl Comparison {
    pub fn of(
        report: &Report,
        index: usize,
        criteria: Criteria,
        threshold: Option<f64>,
        drift_log: &DriftLog,
        text_log: Option<&TextLog>,
    ) -> Self {
        let ((reference, _), (run, summary)) = (&report.runs[0], &report.runs[index]);
        let pairs = reference.cases.iter().zip(&run.cases).map(|(a, b)| [a, b]).collect_vec();
        let graded = pairs.iter().filter(|pair| pair.iter().all(|case| case.correct.is_some()));
        let graded = graded.copied().collect_vec();
        let turned = |to: bool| {
            graded.iter().filter(|[a, b]| (a.correct, b.correct) == (Some(!to), Some(to))).count()
        };
        let passages = reference.passages;
        let share = |of: &dyn Fn(&Case) -> Option<bool>| {
            Change::of_mean(&graded, passages, |case| of(case).map(f64::from))
        };
        let clusters = |case: &Case| Some(case.clusters.len() as f64).filter(|&count| count > 0.0);
        let answered = pairs.iter().filter(|pair| pair.iter().all(|case| clusters(case).is_some()));
        let replayed = drift::rows(run, drift_log);
        let (drift, drift_reason) = Drift::of(reference, run, &replayed);
        let answer_divergence =
            Divergence::of(Material::Answers, replayed.iter().map(|row| &row.tokens));
        let conditions = &run.header.identity.conditions;
        let read =
            text_log.and_then(|log| log.rows.iter().find(|row| row.model.id.is_of(conditions)));
        let on_text = read.and_then(|row| Divergence::of(Material::Text, row.windows.iter()));
        let timed = text_log.and_then(|log| log.models().find(|model| model.id.is_of(conditions)));
        let answers = graded.iter().map(|&[_, case]| case).collect_vec();
        let mut comparison = Self {
            cache: conditions.cache,
            tokens_per_second: timed.and_then(|model| model.tokens_per_second),
            divergence: on_text.or(answer_divergence),
            answer_divergence,
            probability: Trust::of(&answers, criteria.min_probability),
            calibration: None,
            run: index,
            label: run.label.clone(),
            model: run.header.names.model.clone(),
            paired: graded.len(),
            passages: graded.iter().map(|[first, _]| first.passage).unique().count(),
            cost: summary.cost,
            finding: Finding::default(),
            probe: Finding::default(),
            accuracy: share(&|case| case.correct),
            turned_wrong: turned(false),
            turned_right: turned(true),
            mcnemar_p: mcnemar(turned(false), turned(true)),
            undetected_errors: share(&|case| Some(case.is_undetected_error(criteria.min_score))),
            mean_clusters: Change::of_mean(&answered.copied().collect_vec(), passages, clusters),
            coverage_at_threshold: share(&|case| Some(case.passes(threshold?))),
            error_at_threshold: share(&|case| {
                case.passes(threshold?).then_some(case.correct == Some(false))
            }),
            scores: (reference.scores())
                .map(|score| (score.clone(), ScoreChange::of(&score, &pairs, passages)))
                .collect(),
            drift,
            drift_reason,
        };
        comparison.finding = criteria.judge(&comparison);
        if let Some(difference) = comparison.scores[&Score::Probe.into()].auroc.difference {
            let of_auroc = Criteria { metric: Metric::Auroc, ..criteria };
            comparison.probe =
                of_auroc.judge_difference(difference, comparison.paired, comparison.passages);
        }
        comparison
    }

    /// The mean cosine to the reference at each layer, if that was measured.
    pub fn cosines(&self) -> &[f64] {
        self.drift.as_ref().and_then(|drift| drift.cosine_by_layer.as_deref()).unwrap_or_default()
    }
}

impl Change {
    /// `statistics` is given 0 for the reference and 1 for the other run.
    fn estimate<const N: usize>(
        passages: usize,
        statistics: impl Fn(usize, &Weights) -> [Option<f64>; N],
    ) -> [Self; N] {
        let both = |weights: &Weights| [0, 1].map(|side| statistics(side, weights));
        let differences: [_; N] = estimate(passages, |weights| {
            let [before, after] = both(weights);
            std::array::from_fn(|index| Some(after[index]? - before[index]?))
        });
        let [before, after] = both(&Weights::once_each(passages));
        std::array::from_fn(|i| Self {
            reference: before[i],
            value: after[i],
            difference: differences[i],
        })
    }

    pub(super) fn of_mean(
        pairs: &[Pair<'_>],
        passages: usize,
        value: impl Fn(&Case) -> Option<f64>,
    ) -> Self {
        let values = [0, 1].map(|side| {
            let observe = |pair: &Pair<'_>| Some((value(pair[side])?, pair[0].passage));
            pairs.iter().filter_map(observe).collect_vec()
        });
        let [change] = Self::estimate(passages, |side, weights| {
            let weighed = values[side].iter().map(|&(value, passage)| (value, weights.of(passage)));
            [weighted_mean(weighed)]
        });
        change
    }
}

impl ScoreChange {
    pub(super) fn of(score: &AnyScore, pairs: &[Pair<'_>], passages: usize) -> Self {
        let confidence = |case: &Case| score.confidence(&case.scores);
        let observe = |case: &Case| {
            let (is_right, passage) = (case.correct?, case.passage);
            Some(Observation { confidence: confidence(case)?, is_right, quality: None, passage })
        };
        let observed = pairs.iter().filter_map(|[a, b]| Some([observe(a)?, observe(b)?]));
        let rankings = [0, 1].map(|side| Ranking::new(observed.clone().map(|both| both[side])));
        let [auroc, prr] = Change::estimate(passages, |side, weights| {
            let levels = rankings[side].levels(weights);
            [levels.auroc(), levels.prr()]
        });
        let (before, after): (Vec<f64>, Vec<f64>) =
            pairs.iter().filter_map(|[a, b]| confidence(a).zip(confidence(b))).unzip();
        Self { auroc, prr, spearman: spearman(&before, &after) }
    }
}

/// The `--min-score` with the largest share of right answers passing, less that of wrong ones.
pub fn best_threshold(run: &Run) -> Option<f64> {
    let observe = |case: &Case| {
        // An answer that fails the gate at any threshold lies below them all.
        let confidence = case.gated_score.unwrap_or(-1.0);
        Some(Observation { confidence, is_right: case.correct?, quality: None, passage: 0 })
    };
    let ranking = Ranking::new(run.cases.iter().filter_map(observe));
    let thresholds = ranking.observations().iter().map(|seen| seen.confidence).dedup();
    let curve = ranking.levels(&Weights::once_each(1)).roc_curve();
    let gains = curve.iter().skip(1).map(|[wrong, right]| right - wrong);
    let usable = thresholds.zip(gains).filter(|&(threshold, _)| threshold >= 0.0);
    usable.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(threshold, _)| threshold)
}
