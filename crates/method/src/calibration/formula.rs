//! From scores to a probability.

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::score::{AnyScore, Score, ScoreValues};
use crate::stats::{logistic, mean};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Formula {
    intercept: f64,
    terms: Vec<Term>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Term {
    score: AnyScore,
    /// The user computed the score. Without this mark, a misspelt name would pass for such a one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    added: bool,
    /// The score is a log-probability, and enters as its log-odds. Those tell 0.99 from 0.9.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    log_odds: bool,
    weight: f64,
    mean: f64,
    spread: f64,
    /// The range seen in fitting, beyond which nothing is known.
    low: f64,
    high: f64,
}

impl Formula {
    /// Each example is an answer's scores, which include all that are `chosen`, and its grade.
    pub fn fit(chosen: &[AnyScore], examples: &[(&impl ScoreValues, bool)]) -> Self {
        Self::fit_with(chosen, examples, true)
    }

    /// Scores that are flags and shares are best left unscaled, or a rare flag gets a large weight.
    pub fn fit_with(
        chosen: &[AnyScore],
        examples: &[(&impl ScoreValues, bool)],
        scales: bool,
    ) -> Self {
        let standardised = |score: &AnyScore| {
            let log_odds = score.built_in().is_some_and(Score::is_fitted_as_log_odds);
            let values = examples.iter().filter_map(|(scores, _)| input(score, log_odds, *scores));
            let values = values.collect_vec();
            let mut term = Term::over(score, log_odds, &values);
            if !scales {
                term.spread = 1.0;
            }
            let column = values.iter().map(|&value| term.standardised(value)).collect_vec();
            (term, column)
        };
        let (mut terms, columns): (Vec<_>, Vec<_>) = chosen.iter().map(standardised).unzip();
        let weights = logistic::fit(&columns, &examples.iter().map(|e| e.1).collect_vec());
        terms.iter_mut().zip(&weights[1..]).for_each(|(term, &weight)| term.weight = weight);
        Self { intercept: weights[0], terms }
    }

    pub fn scores(&self) -> impl Iterator<Item = &AnyScore> {
        self.terms.iter().map(|term| &term.score)
    }

    /// Gives `None` if one of its scores is null.
    pub fn probability(&self, scores: &impl ScoreValues) -> Option<f64> {
        let part = |term: &Term| {
            Some(term.weight * term.standardised(input(&term.score, term.log_odds, scores)?))
        };
        let log_odds = self.intercept + self.terms.iter().map(part).sum::<Option<f64>>()?;
        Some(logistic::sigmoid(log_odds)).filter(|probability| !probability.is_nan())
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(self.intercept.is_finite(), "the intercept must be finite");
        for Term { score, added, weight, mean, spread, low, high, .. } in &self.terms {
            ensure!(*added || score.built_in().is_some(), "no built-in score is named {score}");
            ensure!(
                [weight, mean, spread].iter().all(|x| x.is_finite())
                    && *spread > 0.0
                    && low <= high,
                "the term for {score} needs finite numbers, spread > 0 and low <= high"
            );
        }
        Ok(())
    }
}

fn input(score: &AnyScore, log_odds: bool, scores: &impl ScoreValues) -> Option<f64> {
    let value = score.value(scores)?;
    // A probability that rounds to 1 must keep finite odds.
    Some(if log_odds { value - (-value.exp_m1()).max(1e-6).ln() } else { value })
}

impl Term {
    fn over(score: &AnyScore, log_odds: bool, values: &[f64]) -> Self {
        let centre = mean(values.iter().copied()).unwrap_or(0.0);
        let spread = mean(values.iter().map(|value| (value - centre).powi(2))).map(f64::sqrt);
        let (low, high) = values.iter().copied().minmax().into_option().unwrap_or_default();
        // A constant score must not have its rounding noise magnified.
        let spread = spread.filter(|&spread| spread > 1e-9).unwrap_or(1.0);
        let (added, score) = (score.built_in().is_none(), score.clone());
        Self { score, added, log_odds, weight: 0.0, mean: centre, spread, low, high }
    }

    fn standardised(&self, value: f64) -> f64 {
        (value.max(self.low).min(self.high) - self.mean) / self.spread
    }
}
