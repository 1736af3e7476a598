//! These check the whole method against values that transformers computed.

use itertools::zip_eq;

use crate::reference_files;
use crate::support::{Sandbox, assert_near, column, cosine, numbers};

const CASES: &str = "cleanse-smollm2-135m.jsonl";
const SCORE: &str = "score - --prompt paper --nli nli-deberta-v3-base --vectors";

#[test]
fn tokens_vectors_clusters_and_scores_match_transformers() {
    let cases = reference_files::golden(CASES);
    let input: String = cases.iter().map(|case| format!("{case}\n")).collect();
    for (found, case) in zip_eq(Sandbox::new().feed(SCORE, input).ok().lines(), &cases) {
        let (expected, samples) = (&case["expected"], found["samples"].as_array().unwrap());
        assert_eq!(found["prompt_tokens"], expected["prompt_tokens"]);
        assert_eq!(column(samples, "cluster"), expected["clusters"]);
        for (name, score) in expected["scores"].as_object().unwrap() {
            assert_near(&found["scores"][name], score.as_f64().unwrap(), 0.002);
        }
        for (text, expected) in expected["answers"].as_object().unwrap() {
            let sample = samples.iter().find(|sample| sample["text"] == *text).unwrap();
            assert_eq!(sample["tokens"], expected["tokens"]);
            assert!(cosine(&sample["vector"], &expected["vector"]) >= 0.9995, "{text}");
            for (found, expected) in
                zip_eq(sample["logprobs"].as_array().unwrap(), numbers(&expected["logprobs"]))
            {
                assert_near(found, expected, 0.05);
            }
        }
    }
}

#[test]
fn layer_15_is_the_middle_one_and_its_neighbours_are_not() {
    let case = &reference_files::own(CASES)[0];
    let expected = &case["expected"]["answers"][case["samples"][0].as_str().unwrap()]["vector"];
    let matches = [14, 15, 16].map(|layer| {
        let found = Sandbox::new()
            .feed(&format!("score - --prompt paper --vectors --layer {layer}"), case.to_string());
        cosine(&found.ok().json()["samples"][0]["vector"], expected) >= 0.9995
    });
    assert_eq!(matches, [false, true, false]);
}
