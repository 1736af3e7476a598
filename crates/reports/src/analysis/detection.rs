//! How well each score, and the calibrated probability, finds a run's wrong answers.

use std::collections::BTreeMap;

use cleanse_method::score::{AnyScore, Score};
use cleanse_method::stats::bootstrap::{Draws, Estimate, Weights};
use cleanse_method::stats::ranking::{Observation, Ranking};
use cleanse_method::stats::reliability::{Prediction, Reliability};
use cleanse_method::stats::{mean, spearman};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::{Case, Run};

#[derive(Serialize)]
pub struct ScoreSummary {
    #[serde(flatten)]
    pub metrics: Metrics,
    pub average_precision: Option<f64>,
    pub spearman: Option<f64>,
    /// Graded questions for which this score is null.
    pub left_out: usize,
    /// This score less Cleanse, on the questions that have both. Cleanse itself has none.
    pub minus_cleanse: Option<Metrics>,
}

#[derive(Serialize)]
pub struct Metrics {
    pub auroc: Option<Estimate>,
    pub pcc: Option<Estimate>,
    pub prr: Option<Estimate>,
}

#[derive(Serialize)]
pub struct ProbabilitySummary {
    #[serde(flatten)]
    pub detection: ScoreSummary,
    #[serde(flatten)]
    pub reliability: Reliability,
    /// The share of the graded answers that an error budget accepts, and of those the wrong.
    pub coverage: Option<f64>,
    pub error: Option<f64>,
}

/// A run, with the resamples of its Cleanse score, against which every other is set.
pub struct Detection<'a> {
    run: &'a Run,
    cleanse: Draws<3>,
}

/// The cases that have this confidence and a verdict.
pub fn ranking(
    run: &Run,
    confidence: impl Fn(&Case) -> Option<f64>,
    verdict: impl Fn(&Case) -> Option<bool>,
) -> Ranking {
    Ranking::new(run.cases.iter().filter_map(|case| {
        let (confidence, is_right) = (confidence(case)?, verdict(case)?);
        Some(Observation { confidence, is_right, quality: case.rouge_l, passage: case.passage })
    }))
}

/// The cases that have a probability and a verdict.
pub fn predictions<'a>(cases: impl IntoIterator<Item = &'a Case>) -> Vec<Prediction> {
    let of =
        |case: &Case| Some(Prediction { probability: case.probability?, is_right: case.correct? });
    cases.into_iter().filter_map(of).collect()
}

fn draws(run: &Run, ranking: &Ranking) -> Draws<3> {
    Draws::of(run.passages, |weights| {
        let levels = ranking.levels(weights);
        [levels.auroc(), ranking.pearson(weights), levels.prr()]
    })
}

fn cleanse(case: &Case) -> Option<f64> {
    Score::Cleanse.confidence(&case.scores)
}

impl<'a> Detection<'a> {
    pub fn of(run: &'a Run) -> Self {
        Self { run, cleanse: draws(run, &ranking(run, cleanse, |case| case.correct)) }
    }

    pub fn scores(&self) -> BTreeMap<AnyScore, ScoreSummary> {
        let summarize = |score: AnyScore| {
            let mut summary = self.summary(&|case| score.confidence(&case.scores));
            summary.minus_cleanse.take_if(|_| score == Score::Cleanse.into());
            (score, summary)
        };
        self.run.scores().collect_vec().into_par_iter().map(summarize).collect()
    }

    /// Gives `None` if no graded answer has one.
    pub fn probability(&self) -> Option<ProbabilitySummary> {
        let graded = self.run.cases.iter().filter_map(|case| Some((case, case.correct?)));
        let accepted = graded.clone().filter(|(case, _)| case.abstained == Some(false));
        Some(ProbabilitySummary {
            reliability: Reliability::of(&predictions(&self.run.cases))?,
            detection: self.summary(&|case| case.probability),
            coverage: mean(graded.filter_map(|(case, _)| Some(f64::from(!case.abstained?)))),
            error: mean(accepted.map(|(_, is_right)| f64::from(!is_right))),
        })
    }

    fn summary(&self, confidence: &dyn Fn(&Case) -> Option<f64>) -> ScoreSummary {
        let run = self.run;
        let graded = run.cases.iter().filter(|case| case.correct.is_some());
        let ranked = ranking(run, confidence, |case| case.correct);
        let resampled = draws(run, &ranked);
        // A difference is paired: both are judged on the same questions in the same resamples.
        let pairs_up = |case: &Case| confidence(case).is_some() == cleanse(case).is_some();
        let difference = if graded.clone().all(pairs_up) {
            resampled.minus(&self.cleanse)
        } else {
            let verdict = |case: &Case| case.correct.filter(|_| pairs_up(case));
            let theirs = draws(run, &ranking(run, cleanse, verdict));
            draws(run, &ranking(run, confidence, verdict)).minus(&theirs)
        };
        let (confidences, qualities): (Vec<f64>, Vec<f64>) =
            ranked.observations().iter().filter_map(|o| Some((o.confidence, o.quality?))).unzip();
        ScoreSummary {
            metrics: Metrics::of(&resampled),
            average_precision: ranked.levels(&Weights::once_each(run.passages)).average_precision(),
            spearman: spearman(&confidences, &qualities),
            left_out: graded.count() - ranked.observations().len(),
            minus_cleanse: Some(Metrics::of(&difference)),
        }
    }
}

impl Metrics {
    fn of(draws: &Draws<3>) -> Self {
        let [auroc, pcc, prr] = draws.estimates();
        Self { auroc, pcc, prr }
    }

    pub fn all(&self) -> [Option<Estimate>; 3] {
        [self.auroc, self.pcc, self.prr]
    }
}
