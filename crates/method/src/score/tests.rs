use super::*;
use crate::evidence::{Answer, Entailment};

fn scores(samples: Vec<Answer>) -> Scores {
    Scores::of(&Evidence::new(samples[0].clone(), samples))
}

/// Unit vectors with cosine 0.9 inside clusters and 0.2 between them.
fn slide_example(sizes: &[usize]) -> f64 {
    let clusters = sizes.iter().enumerate().flat_map(|(cluster, &size)| vec![cluster; size]);
    let samples = clusters.enumerate().map(|(index, cluster)| {
        let mut vector = [0.0; 21];
        vector[20] = 0.2_f32.sqrt();
        vector[10 + cluster] = 0.7_f32.sqrt();
        vector[index] = 0.1_f32.sqrt();
        Answer::made_up("x", Some(cluster), &vector)
    });
    scores(samples.collect()).cleanse().unwrap()
}

#[test]
fn the_slides_examples_give_their_published_scores() {
    assert!((slide_example(&[9, 1]) - 0.947).abs() < 0.0005);
    assert!((slide_example(&[3, 2, 2, 2, 1]) - 0.409).abs() < 0.0005);
}

#[test]
fn a_negative_cosine_counts_as_zero_in_cleanse_but_not_in_the_baseline() {
    let found = scores(vec![
        Answer::made_up("a", Some(0), &[1.0]),
        Answer::made_up("a", Some(0), &[2.0]),
        Answer::made_up("b", Some(1), &[-1.0]),
    ]);
    assert_eq!((found.cleanse(), found.cosine()), (Some(1.0), Some(-1.0 / 3.0)));
}

#[test]
fn likelihood_baselines_average_by_token_and_leave_empty_samples_out() {
    let with = |logprobs: &[f32]| Answer {
        logprobs: logprobs.to_vec(),
        ..Answer::made_up("a", Some(0), &[1.0])
    };
    let found = scores(vec![with(&[-1.0, -3.0]), with(&[-0.5]), Answer::default()]);
    assert_eq!(found.perplexity(), Some(2.0_f64.exp()));
    assert_eq!((found.ln_entropy(), found.lexical()), (Some(1.25), Some(1.0)));
}

#[track_caller]
fn assert_score(evidence: &Evidence, name: &str, expected: f64) {
    let found = Scores::of(evidence).get(name).unwrap();
    assert!((found - expected).abs() < 1e-4, "{name} is {found}");
}

/// Oslo three times with probability 0.1, Bergen with 0.2 and Narvik with 0.5. The cosines to
/// Oslo are 0.6 and 0.
fn towns(answer: usize) -> Evidence {
    let town = |text, cluster, vector: [f32; 2], probability: f32| Answer {
        logprobs: vec![(2.0 * probability).ln()],
        stop_logprob: Some(0.5_f32.ln()),
        ..Answer::made_up(text, Some(cluster), &vector)
    };
    let mut samples = vec![town("Oslo", 0, [1.0, 0.0], 0.1); 3];
    samples.extend([town("Bergen", 1, [3.0, 4.0], 0.2), town("Narvik", 2, [0.0, 2.0], 0.5)]);
    samples.push(Answer::default());
    Evidence::new(samples[answer].clone(), samples)
}

#[test]
fn semantic_entropy_goes_by_counts_or_by_probabilities() {
    assert_score(&towns(0), "semantic_entropy", 0.9503);
    // The entropy of 0.3, 0.2 and 0.5.
    assert_score(&towns(0), "weighted_semantic_entropy", 1.0297);
    assert_score(&towns(0), "pair_agreement", 3.0 / 10.0);
}

#[test]
fn very_unlikely_samples_still_have_a_weighted_entropy() {
    let mut evidence = towns(0);
    evidence.samples.iter_mut().for_each(|sample| sample.stop_logprob = Some(-2000.0));
    assert_score(&evidence, "weighted_semantic_entropy", 1.0297);
}

#[test]
fn an_answer_that_its_samples_contradict_scores_low_in_answer_cleanse() {
    assert_score(&towns(0), "answer_cleanse", 3.0 / 3.6);
    assert_score(&towns(3), "answer_cleanse", 1.0 / (3.0 * 0.6 + 1.0 + 0.8));
    let mut alone = towns(0);
    alone.answer.cluster = None;
    assert_score(&alone, "answer_cleanse", 0.0);
}

#[test]
fn the_answers_likelihood_includes_its_stop_and_scales_cocoa() {
    let mut evidence = towns(0);
    evidence.answer.tokens = vec![1, 2];
    evidence.answer.entropies = vec![0.5, 2.0];
    assert_score(&evidence, "sequence_logprob", 0.1_f64.ln());
    assert_score(&evidence, "cocoa", 10_f64.ln() * (0.4 + 1.0) / 5.0);
    assert_score(&evidence, "token_entropy", 1.25);
    assert_score(&evidence, "answer_length", 2.0);
}

#[test]
fn an_empty_answer_has_no_score_of_its_own() {
    let scores = Scores::of(&towns(5));
    for name in ["answer_cleanse", "sequence_logprob", "token_entropy", "cocoa", "answer_length"] {
        assert_eq!(Score::named(name).unwrap().value(&scores), None, "{name}");
    }
}

#[test]
fn eigenscore_matches_numpys_covariance_and_eigenvalues() {
    let vectors = [[1.0, 2.0, 3.0, 6.0], [1.0, 2.0, 3.0, 6.0], [0.0, 5.0, 1.0, 2.0]];
    let samples = vectors.map(|vector| Answer::made_up("a", Some(0), &vector));
    assert_score(&Evidence::new(Answer::default(), samples.into()), "eigenscore", -0.45435);
}

#[test]
fn the_graph_scores_match_numpy_and_need_every_pair() {
    let samples = ["a", "a", "b", "c"].map(|text| Answer::made_up(text, Some(0), &[1.0]));
    let mut evidence = Evidence::new(Answer::default(), samples.into());
    let judged = [(1, 3, 0.9), (3, 1, 0.8), (1, 4, 0.1), (4, 1, 0.1), (3, 4, 0.3), (4, 3, 0.0)];
    for (premise, hypothesis, probability) in judged {
        let pair = Entailment { premise, hypothesis, probability, entails: false };
        evidence.measurements.entailments.push(pair);
    }
    assert_eq!(Score::Degree.of(&evidence), None);
    evidence.measurements.all_pairs = true;
    assert_score(&evidence, "degree", 0.36875);
    assert_score(&evidence, "eigenvalue_sum", 1.76958);
    assert_score(&evidence, "eccentricity", 1.0);
    evidence.measurements.entailments.pop();
    assert_eq!(Score::Degree.of(&evidence), None);
}

#[test]
fn every_score_has_its_own_place_and_survives_json() {
    let values =
        Score::ALL.into_iter().zip(1..).map(|(score, n)| (score.to_string(), f64::from(n).into()));
    // The names that strum reads and writes must be serde's.
    assert!(Score::ALL.iter().all(|score| serde_json::json!(score) == score.to_string()));
    let json = serde_json::Value::Object(values.collect());
    let scores: Scores = serde_json::from_value(json.clone()).unwrap();
    assert_eq!(serde_json::to_value(scores).unwrap(), json);
}
