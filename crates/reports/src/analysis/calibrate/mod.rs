//! Fitting a calibration to graded runs, and judging it on questions that it has not seen.

mod applying;
pub mod built_in;
mod examples;
mod probing;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use cleanse_base::error::unknown_name;
use cleanse_method::calibration::{Budget, Calibration, Formula, Origin};
use cleanse_method::grade::Grader;
use cleanse_method::score::{AnyScore, Score};
use cleanse_method::stats::bootstrap::{Estimate, estimate};
use cleanse_method::stats::budget::{self, Trial};
use cleanse_method::stats::ranking::{Observation, Ranking};
use cleanse_method::stats::reliability::{Prediction, Reliability};
use itertools::Itertools;
use serde::Serialize;

use super::Run;
pub use applying::apply;
pub use examples::FOLDS;
use examples::{Example, Examples};

/// None of them costs a further model call. P(True) joins them where the logs have it, and
/// those of passages where every answer does.
const USUAL: [Score; 10] = [
    Score::Cleanse,
    Score::AnswerCleanse,
    Score::Cosine,
    Score::Lexical,
    Score::LnEntropy,
    Score::SequenceLogprob,
    Score::TokenEntropy,
    Score::AnswerLength,
    Score::MeaningLogprob,
    Score::LowestLogprob,
];

const OF_TEXT: [Score; 4] = [Score::Agreement, Score::Lexical, Score::SemanticEntropy, Score::Echo];

#[derive(Serialize)]
pub struct Fitting {
    #[serde(skip)]
    pub calibration: Calibration,
    pub questions: usize,
    pub combined: Vec<AnyScore>,
    /// Each probability comes from a formula that was fitted on the other folds.
    pub cross_validated: Quality,
    /// Each score is also judged alone, turned into a probability in the same way.
    pub scores: BTreeMap<AnyScore, Quality>,
    pub budget: Option<Promise>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Quality {
    pub auroc: Option<Estimate>,
    #[serde(flatten)]
    pub reliability: Option<Reliability>,
}

/// An error budget on the questions that were held out for it.
#[derive(Serialize)]
pub struct Promise {
    pub max_error: f64,
    pub held_out: usize,
    /// These four are `None` if no threshold can promise the budget.
    pub threshold: Option<f64>,
    pub coverage: Option<f64>,
    pub error: Option<f64>,
    pub error_bound: Option<f64>,
}

impl Fitting {
    /// With no scores `chosen`, it combines the usual ones.
    pub fn of(
        runs: &[Run],
        chosen: &[String],
        max_error: Option<f64>,
        by: &Grader,
    ) -> Result<Self> {
        let by_sentence =
            runs.iter().filter(|run| run.checks()).map(Run::by_sentence).collect_vec();
        let runs = if by_sentence.is_empty() { runs } else { &by_sentence };
        let mut scope = runs[0].header.scope();
        let mut combined: Vec<_> = match chosen {
            [] => usual(runs),
            _ => chosen.iter().unique().map(|name| named(name, runs)).try_collect()?,
        };
        let is_probe = |score: &mut AnyScore| !runs[0].checks() && *score == Score::Probe.into();
        let wants_probe = combined.extract_if(.., is_probe).count() > 0;
        if !combined.iter().any(|score| score.needs().self_check) {
            scope.conditions.self_check = None;
        }
        for run in runs {
            let differences = scope.differences(&run.header.scope()).join("; ");
            ensure!(
                differences.is_empty(),
                "{} was made with {differences} as {} was\n  calibrate each on its own",
                runs[0].files[0],
                run.files[0]
            );
        }
        ensure!(
            wants_probe || !combined.is_empty(),
            "these sentences have no score in common\n  calibrate replies with sources, and those without, each on their own"
        );
        let tries_probe = wants_probe || chosen.is_empty() && !runs[0].checks();
        let mut examples = Examples::of(runs, &combined, max_error.is_some(), tries_probe)?;

        // A threshold is only valid for a formula that has not seen its questions.
        let is_fitted = |fold| max_error.is_none() || fold % 2 == 0;
        let probe =
            tries_probe.then(|| probing::try_on(&mut examples, is_fitted, &combined, wants_probe));
        let probe = probe.transpose()?.flatten();
        combined.extend(probe.is_some().then_some(Score::Probe.into()));
        let (fitted, held_out) = examples.split(is_fitted);
        let formula = fit(&combined, &fitted);
        let promise = max_error.map(|limit| Promise::of(&formula, &fitted, &held_out, limit));
        let budget =
            promise.as_ref().map(|p| Budget { max_error: p.max_error, threshold: p.threshold });
        let with_passage = fitted.iter().filter(|example| example.case.has_passage).count();
        let origin = Origin {
            data: runs.iter().map(|run| run.header.names.data.clone()).collect(),
            grader: by.to_string(),
            with_passage,
            without_passage: fitted.len() - with_passage,
            sentences: runs[0].checks(),
        };
        let is_everywhere =
            |score: &AnyScore| examples.all.iter().all(|e| score.value(&e.scores).is_some());
        // A lone score's AUROC needs no fit, and is that of a report. A sentence's score has no
        // stated direction, so there the fit finds it.
        let alone = |score: AnyScore| {
            let ranked_by = Some(&score).filter(|_| !runs[0].checks());
            let quality =
                Quality::cross_validated(std::slice::from_ref(&score), &examples, ranked_by);
            (score, quality)
        };
        let mut notes = examples.notes.clone();
        let unused = runs[0].added.iter().filter(|score| !combined.contains(score)).join(", ");
        notes.extend((!unused.is_empty()).then(|| {
            format!("Added scores that join the formula only if --scores names them: {unused}.")
        }));
        Ok(Self {
            calibration: Calibration::new(formula, budget, origin, scope).with_probe(probe),
            questions: examples.all.len(),
            cross_validated: Quality::cross_validated(&combined, &examples, None),
            scores: runs[0].scores().filter(is_everywhere).map(alone).collect(),
            combined,
            budget: promise,
            notes,
        })
    }
}

fn named(name: &str, runs: &[Run]) -> Result<AnyScore> {
    let known = runs.iter().flat_map(Run::scores).unique().collect_vec();
    let names = known.iter().map(AnyScore::to_string).collect_vec();
    let found = names.iter().position(|known| known == name).map(|at| known[at].clone());
    found.ok_or_else(|| unknown_name("score", name, names.iter().map(String::as_str)))
}

fn usual(runs: &[Run]) -> Vec<AnyScore> {
    let checked = runs.iter().all(|run| run.header.identity.conditions.self_check.is_some());
    let judged = runs.iter().flat_map(|run| &run.cases).filter(|case| case.is_ratable);
    let is_everywhere = |score: &Score| judged.clone().all(|c| score.value(&c.scores).is_some());
    if runs[0].checks() {
        let claims = || judged.clone().filter(|case| case.correct.is_some());
        let is_shared = |score: &AnyScore| claims().all(|case| score.value(&case.scores).is_some());
        return runs[0].scores().filter(is_shared).collect();
    }
    let of_passages =
        Score::ALL.into_iter().filter(|score| score.needs_passage()).filter(is_everywhere);
    // An upstream gives neither vectors nor log-probabilities.
    let is_anywhere =
        |score: &Score| judged.clone().any(|case| score.value(&case.scores).is_some());
    let usual = if is_anywhere(&Score::LnEntropy) || !is_anywhere(&Score::Agreement) {
        &USUAL[..]
    } else {
        &OF_TEXT
    };
    let all = usual.iter().copied().chain(of_passages).chain(checked.then_some(Score::PTrue));
    all.map(AnyScore::from).collect()
}

fn fit(scores: &[AnyScore], examples: &[&Example<'_>]) -> Formula {
    Formula::fit(scores, &examples.iter().map(|e| (&e.scores, e.is_right)).collect_vec())
}

fn prediction(formula: &Formula, example: &Example<'_>) -> Option<Prediction> {
    let probability = formula.probability(&example.scores)?;
    Some(Prediction { probability, is_right: example.is_right })
}

/// Each example's probability, from a formula that was fitted on the other folds.
fn cross_validated<'e>(
    scores: &[AnyScore],
    examples: &'e Examples<'_>,
) -> Vec<(&'e Example<'e>, Prediction)> {
    let formulas: [Formula; FOLDS] =
        std::array::from_fn(|left_out| fit(scores, &examples.split(|f| f != left_out).0));
    examples.all.iter().filter_map(|e| Some((e, prediction(&formulas[e.fold], e)?))).collect()
}

impl Quality {
    /// The AUROC is that of the score `ranked_by`, or else of the fitted probability.
    fn cross_validated(
        scores: &[AnyScore],
        examples: &Examples<'_>,
        ranked_by: Option<&AnyScore>,
    ) -> Self {
        let judged = cross_validated(scores, examples).into_iter();
        let ranking = Ranking::new(judged.clone().filter_map(|(example, prediction)| {
            let of_score = |score: &AnyScore| score.confidence(&example.scores);
            let confidence = ranked_by.map_or(Some(prediction.probability), of_score)?;
            let (is_right, passage) = (example.is_right, example.group);
            Some(Observation { confidence, is_right, quality: None, passage })
        }));
        let [auroc] = estimate(examples.groups, |weights| [ranking.levels(weights).auroc()]);
        let predictions = judged.map(|(_, prediction)| prediction).collect_vec();
        Self { auroc, reliability: Reliability::of(&predictions) }
    }
}

impl Promise {
    fn of(formula: &Formula, fitted: &[&Example<'_>], held: &[&Example<'_>], limit: f64) -> Self {
        let [fitted, held] = [fitted, held]
            .map(|examples| examples.iter().filter_map(|e| prediction(formula, e)).collect_vec());
        let others = fitted.iter().map(|prediction| prediction.probability).collect_vec();
        let trial = budget::threshold(&others, &held, limit);
        let counts = trial.map(|Trial { errors, accepted, .. }| (errors as f64, accepted as f64));
        Self {
            max_error: limit,
            held_out: held.len(),
            threshold: trial.map(|trial| trial.threshold),
            coverage: counts.map(|(_, accepted)| accepted / held.len() as f64),
            error: counts.map(|(errors, accepted)| errors / accepted),
            error_bound: counts.map(|(errors, accepted)| budget::upper_bound(errors, accepted)),
        }
    }
}
