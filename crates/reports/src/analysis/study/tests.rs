use cleanse_method::score::Score;
use cleanse_method::stats::bootstrap::Estimate;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

const CRITERIA: Criteria = Criteria {
    metric: Metric::Undetected,
    margin: 0.03,
    min_score: 0.8,
    min_probability: 0.8,
    max_kl: 0.05,
    max_size: None,
};
const PASSAGES: u32 = 150;
const TRIALS: usize = 300;

/// Each passage has two questions that are copies, which only resampling by passage allows for.
/// The reference is right half of the time; the other run turns 30% of those wrong and 10% of the
/// rest right, for an accuracy of 0.4. A right answer's score is uniform on [0.5, 1.5] in the
/// reference and on [0.25, 1.25] in the other run, and a wrong one's on [0, 1] in both.
fn simulated(random: &mut ChaCha8Rng) -> Vec<[Case; 2]> {
    let mut passage = |passage: u32| {
        let was_right = random.random_bool(0.5);
        let is_right = random.random_bool(if was_right { 0.7 } else { 0.1 });
        let shared = random.random::<f64>();
        let other = if random.random_bool(0.5) { shared } else { random.random() };
        let pair = || {
            [
                Case::made_up(passage, was_right, shared + 0.5 * f64::from(was_right)),
                Case::made_up(passage, is_right, other + 0.25 * f64::from(is_right)),
            ]
        };
        [pair(), pair()]
    };
    (0..PASSAGES).flat_map(&mut passage).collect()
}

#[test]
fn paired_intervals_cover_a_known_difference_about_95_times_in_100() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    // A fifth of wrong answers pass 0.8. With right answers shifted by s, AUROC is 1 - (1 - s)² / 2.
    let truths = [0.4 - 0.5, 0.2 * 0.6 - 0.2 * 0.5, 23.0 / 32.0 - 7.0 / 8.0];
    let mut covered = [0; 3];
    for _ in 0..TRIALS {
        let cases = simulated(&mut random);
        let (pairs, passages) =
            (cases.iter().map(<[_; 2]>::each_ref).collect_vec(), PASSAGES as usize);
        let changes = [
            Change::of_mean(&pairs, passages, |case| case.correct.map(f64::from)),
            Change::of_mean(&pairs, passages, |case| Some(case.is_undetected_error(0.8).into())),
            comparison::ScoreChange::of(&Score::Cleanse.into(), &pairs, passages).auroc,
        ];
        for ((count, change), truth) in covered.iter_mut().zip(changes).zip(truths) {
            let Estimate { low, high, .. } = change.difference.unwrap();
            *count += usize::from((low.unwrap() - 1e-9..=high.unwrap() + 1e-9).contains(&truth));
        }
    }
    assert!(covered.iter().all(|count| (273..=295).contains(count)), "{covered:?} of {TRIALS}");
}

fn finding(metric: Metric, [low, value, high]: [f64; 3], questions: usize) -> Finding {
    let difference = Estimate { value, low: Some(low), high: Some(high) };
    Criteria { metric, ..CRITERIA }.judge_difference(difference, questions, questions)
}

#[test]
fn an_interval_that_merely_includes_zero_is_not_no_worse() {
    // A reach of 0.049 is 0.025 standard errors; 400 × (0.025 × 2.8 / 0.03)² is 2178.
    let open = Finding::CannotTell { questions_needed: 2200 };
    assert_eq!(finding(Metric::Undetected, [-0.049, 0.0, 0.049], 400), open);
    assert_eq!(finding(Metric::Undetected, [-0.1, 0.0, 0.029], 400), Finding::NoWorse);
    assert_eq!(finding(Metric::Undetected, [0.031, 0.06, 0.1], 400), Finding::Worse);
}

#[test]
fn in_accuracy_a_fall_is_the_loss() {
    assert_eq!(finding(Metric::Accuracy, [-0.029, 0.0, 0.1], 400), Finding::NoWorse);
    assert_eq!(finding(Metric::Accuracy, [-0.1, -0.06, -0.031], 400), Finding::Worse);
}

#[test]
fn a_few_questions_that_all_agree_prove_nothing() {
    // (1 - 0.03)^n falls under 0.025 at n = 122.
    let open = Finding::CannotTell { questions_needed: 130 };
    assert_eq!(finding(Metric::Undetected, [0.0; 3], 7), open);
    assert_eq!(finding(Metric::Undetected, [0.0; 3], 121), open);
    assert_eq!(finding(Metric::Undetected, [0.0; 3], 122), Finding::NoWorse);
}

fn advice(kl_mean: f64, interval: [f64; 2]) -> String {
    let run = cleanse_method::divergence::Deviations {
        kl: vec![0.0; 1000],
        same_top: vec![true; 1000],
        logprobs: vec![0.0; 1000],
        reference_logprobs: vec![0.0; 1000],
    };
    let found = Divergence {
        kl_mean,
        kl_mean_interval: Some(interval),
        ..Divergence::of(Material::Text, [run].iter()).unwrap()
    };
    let file = |label: &str, bytes, divergence| File {
        label: label.to_owned(),
        file_bytes: Some(bytes),
        divergence,
        ..File::default()
    };
    recommendation::Recommendation::of(
        &[file("F16", 4, None), file("Q4", 1, Some(found))],
        0,
        CRITERIA,
    )
    .reason
}

#[test]
fn an_interval_that_spans_the_limit_neither_clears_nor_rejects_a_file() {
    assert!(advice(0.04, [0.03, 0.049]).starts_with("Take Q4"));
    assert!(advice(0.06, [0.051, 0.07]).ends_with("Q4 diverges by 0.060."));
    // A reach of 0.0105 is 0.00536 standard errors, and (0.00536 × 2.8 / 0.005)² is just over 9.
    assert!(
        advice(0.055, [0.046, 0.067])
            .ends_with("at 0.055 [0.046, 0.067]: about 10 times as much --text would tell.")
    );
    assert!(advice(0.045, [0.036, 0.057]).starts_with("Take F16"));
}
