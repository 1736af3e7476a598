//! Tests and sample sizes for two runs on the same questions.

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal};

/// The standard errors in half of a 95% interval.
const Z_INTERVAL: f64 = 1.96;
/// An interval tells a true value from a margin four times in five at this many standard errors.
const Z_DETECTION: f64 = Z_INTERVAL + 0.84;

/// McNemar's exact two-sided p-value, from the answers that changed each way.
pub fn mcnemar(turned_wrong: usize, turned_right: usize) -> f64 {
    let fewer = turned_wrong.min(turned_right) as u64;
    let tosses = Binomial::new(0.5, (turned_wrong + turned_right) as u64);
    tosses.map_or(1.0, |tosses| (2.0 * tosses.cdf(fewer)).min(1.0))
}

/// By how much a 95% interval must grow for this many to hold all at once, after Bonferroni.
pub fn widening(tests: usize) -> f64 {
    let reach = |tests: usize| Normal::standard().inverse_cdf(1.0 - 0.025 / tests as f64);
    reach(tests.max(1)) / reach(1)
}

/// The smallest difference between two shares that `questions` show four times in five, if the
/// outcome changes on `changing` of them.
pub fn detectable_difference(questions: usize, changing: f64) -> f64 {
    Z_DETECTION * (changing / questions as f64).sqrt()
}

/// How many questions would, four times in five, shrink an interval that now reaches `reach` from
/// its estimate so that it stays within `distance`.
pub fn questions_needed(questions: usize, reach: f64, distance: f64) -> f64 {
    questions as f64 * (reach / Z_INTERVAL * Z_DETECTION / distance).powi(2)
}

/// The upper end of a 95% interval for the share of something that `questions` never showed.
pub fn unseen_share(questions: usize) -> f64 {
    1.0 - 0.025_f64.powf(1.0 / questions as f64)
}

/// How many questions bring [`unseen_share`] down to `share`.
pub fn questions_to_rule_out(share: f64) -> f64 {
    0.025_f64.ln() / (-share).ln_1p()
}
