use cleanse_base::reference_files;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::bootstrap::{Weights, estimate};
use super::ranking::{Levels, Observation, Ranking};
use super::reliability::{Prediction, Reliability};
use super::*;

fn levels(confidences: &[f64], right: &[bool]) -> Levels {
    let observe =
        |(&confidence, &is_right)| Observation { confidence, is_right, quality: None, passage: 0 };
    Ranking::new(confidences.iter().zip(right).map(observe)).levels(&Weights::once_each(1))
}

#[test]
fn ties_count_half_in_auroc() {
    assert_eq!(levels(&[0.9, 0.5, 0.5, 0.1], &[true, true, false, false]).auroc(), Some(0.875));
}

#[test]
fn one_kind_of_answer_or_a_constant_gives_no_statistic() {
    for all in [true, false] {
        let levels = levels(&[0.9, 0.1], &[all, all]);
        assert_eq!((levels.auroc(), levels.prr()), (None, None));
    }
    assert_eq!(pearson([0.1, 0.2, 0.4].into_iter().map(|y| (0.3, y, 1.0))), None);
}

#[test]
fn matches_scikit_learn_and_scipy() {
    for case in reference_files::golden("statistics.jsonl") {
        let list = |key: &str| serde_json::from_value::<Vec<f64>>(case[key].clone()).unwrap();
        let (confidence, rouge) = (list("confidence"), list("rouge"));
        let right: Vec<bool> = serde_json::from_value(case["correct"].clone()).unwrap();
        let levels = levels(&confidence, &right);
        for (key, found) in [
            ("auroc", levels.auroc()),
            ("average_precision", levels.average_precision()),
            ("pearson", pearson(confidence.iter().zip(&rouge).map(|(&x, &y)| (x, y, 1.0)))),
            ("spearman", spearman(&confidence, &rouge)),
        ] {
            let expected = case[key].as_f64().unwrap();
            assert!((found.unwrap() - expected).abs() < 1e-9, "{key}: {found:?}");
        }
    }
}

#[test]
fn prr_runs_from_zero_for_a_tie_to_one_for_an_oracle() {
    let right = [true, true, true, false, false, false];
    let prr = |confidences: [f64; 6]| levels(&confidences, &right).prr().unwrap();
    assert_eq!(prr([6.0, 5.0, 4.0, 3.0, 2.0, 1.0]), 1.0);
    assert_eq!(prr([1.0; 6]), 0.0);
    // Rejecting 0, 1 and 2 leaves 3/6, 3/5 and, with a tie, 2.5/4; the oracle leaves 3/4 there.
    let expected = (0.1 + 0.125) / (0.1 + 0.25);
    assert!((prr([6.0, 5.0, 2.0, 3.0, 2.0, 1.0]) - expected).abs() < 1e-12);
}

#[test]
fn the_curves_pass_through_ties_in_a_straight_line() {
    let levels = levels(&[0.9, 0.5, 0.5, 0.1], &[true, true, false, false]);
    assert_eq!(levels.roc_curve(), [[0.0, 0.0], [0.0, 0.5], [0.5, 1.0], [1.0, 1.0]]);
    let curve = levels.coverage_curve();
    assert_eq!([curve[24], curve[49], curve[99]], [[0.25, 1.0], [0.5, 0.75], [1.0, 0.5]]);
}

#[test]
fn intervals_cover_the_true_auroc_though_a_passages_questions_are_copies() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    // Right answers are uniform on [0.5, 1.5] and wrong ones on [0, 1], so the AUROC is 7/8.
    let covers = |_: &u32| {
        let passage = |passage: u32| {
            let is_right = random.random::<bool>();
            let confidence = random.random::<f64>() + f64::from(is_right) / 2.0;
            [Observation { confidence, is_right, quality: None, passage }; 4]
        };
        let ranking = Ranking::new((0..120).flat_map(passage));
        let [found] = estimate(120, |weights| [ranking.levels(weights).auroc()]);
        (found.unwrap().low.unwrap()..=found.unwrap().high.unwrap()).contains(&0.875)
    };
    let covered = (0..300).filter(covers).count();
    assert!((270..=294).contains(&covered), "{covered} of 300");
}

#[test]
fn mcnemars_test_matches_statsmodels() {
    // statsmodels 0.15: mcnemar([[7, b], [c, 9]], exact=True).pvalue
    for (b, c, expected) in [
        (0, 0, 1.0),
        (1, 0, 1.0),
        (5, 5, 1.0),
        (9, 2, 0.0654296875),
        (0, 12, 0.00048828125),
        (31, 52, 0.027534178012294533),
        (480, 530, 0.12307327589621801),
        (3, 160, 1.2349079562415607e-43),
    ] {
        assert!((paired::mcnemar(b, c) / expected - 1.0).abs() < 1e-9, "{b} and {c}");
    }
}

#[test]
fn logistic_regression_matches_scikit_learn() {
    let columns = [[0, 1, 2, 3, 4, 5, 6, 7], [3, 1, 4, 1, 5, 9, 2, 6]].map(|column| {
        let centre = mean(column.map(f64::from)).unwrap();
        let spread = mean(column.map(|x| (f64::from(x) - centre).powi(2))).unwrap().sqrt();
        column.map(|x| (f64::from(x) - centre) / spread).to_vec()
    });
    let found = logistic::fit(&columns, &[0, 0, 1, 0, 1, 1, 0, 1].map(|y| y == 1));
    for (found, expected) in found.into_iter().zip_eq([0.0993753, 0.31195784, 1.23183462]) {
        assert!((found - expected).abs() < 1e-6, "{found}");
    }
    assert!(logistic::fit(&columns, &[true; 8]).iter().all(|weight| weight.is_finite()));
}

#[test]
fn reliability_bins_hold_equal_counts() {
    let probabilities = [0.9, 0.1, 0.1, 0.2, 0.4, 0.5, 0.5, 0.6, 0.8, 0.9];
    let outcomes = probabilities.into_iter().zip([1, 0, 0, 0, 1, 1, 0, 1, 1, 1]);
    let predictions = outcomes.map(|(probability, y)| Prediction { probability, is_right: y == 1 });
    let found = Reliability::of(&predictions.collect_vec()).unwrap();
    assert!((found.calibration_error - (0.1 + 0.2 + 0.0 + 0.3 + 0.1) / 5.0).abs() < 1e-12);
    assert!((found.brier - (4.0 * 0.01 + 2.0 * 0.04 + 0.36 + 0.5 + 0.16) / 10.0).abs() < 1e-12);
}

#[test]
fn the_binomial_bound_matches_scipy() {
    for (errors, trials, expected) in
        [(0.0, 29.0, 0.098144628), (5.0, 100.0, 0.102253378), (12.0, 250.0, 0.076611342)]
    {
        assert!((budget::upper_bound(errors, trials) - expected).abs() < 1e-7);
    }
    assert_eq!((budget::fewest_accepted(0.1), budget::upper_bound(0.0, 0.0)), (29, 1.0));
}

/// The shares of trials that give a threshold, and that give one whose true error is over 10%.
/// Stated probabilities are uniform, and an answer is wrong with the chance `base + slope (1 − p)`.
fn budget_trials(base: f64, slope: f64) -> (f64, f64) {
    let mut random = ChaCha8Rng::seed_from_u64(7);
    let (mut promised, mut broken) = (0.0, 0.0);
    for _ in 0..2000 {
        let others = (0..400).map(|_| random.random()).collect_vec();
        let draw = |_| {
            let probability: f64 = random.random();
            let is_right = !random.random_bool(base + slope * (1.0 - probability));
            Prediction { probability, is_right }
        };
        if let Some(trial) = budget::threshold(&others, &(0..400).map(draw).collect_vec(), 0.1) {
            promised += 1.0 / 2000.0;
            broken += f64::from(base + slope * (1.0 - trial.threshold) / 2.0 > 0.1) / 2000.0;
        }
    }
    (promised, broken)
}

#[test]
fn the_error_budget_is_broken_in_at_most_one_trial_in_twenty() {
    let (promised, broken) = budget_trials(0.0, 0.25);
    assert!(promised > 0.5 && broken <= 0.05, "{promised} {broken}");
    // Every threshold is just over the budget, so each further one tried is another chance to err.
    let (_, broken) = budget_trials(0.101, 0.0);
    assert!(broken <= 0.05, "{broken}");
}
