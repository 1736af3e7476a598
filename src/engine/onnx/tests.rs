//! On the real DeBERTa models, which are fetched on first use.

use super::*;
use crate::models::Store;
use crate::progress::Silent;
use crate::reference_files;
use crate::settings::Settings;

fn load(size: &str, nli_int8: bool) -> Classifier {
    let engine = Engine { nli_int8, nli_device: NliDevice::Cpu, ..Engine::default() };
    let settings = Settings::built_in();
    let store = Store::new(None, &settings, &Silent).unwrap();
    let wanted = store.entailment_model(&format!("nli-deberta-v3-{size}")).unwrap();
    let (folder, graph) = wanted.fetch().unwrap();
    Classifier::load(&folder, &graph, &store.fetch_runtime().unwrap(), &engine).unwrap()
}

#[test]
fn tokens_and_logits_match_transformers() {
    let cases = reference_files::golden("nli-deberta-v3.jsonl");
    // The logits span -5 to 7, and 8 bits move those of a doubtful pair by over a half.
    for (size, is_int8, tolerance) in
        [("base", false, 0.01), ("small", false, 0.01), ("base", true, 1.0)]
    {
        let mut model = load(size, is_int8);
        assert_eq!(model.is_int8, is_int8 && cfg!(target_arch = "x86_64"));
        let encode = |case: &serde_json::Value| {
            let text = |key: &str| case[key].as_str().unwrap();
            let encoding = model.encoder.texts(text("premise"), text("hypothesis")).unwrap();
            assert_eq!(serde_json::json!(encoding.get_ids()), case["tokens"]);
            encoding
        };
        let pairs = cases.iter().map(encode).collect_vec();
        // The short pairs share a batch, so this checks the packing too.
        for (found, case) in model.logits(&pairs).unwrap().iter().zip_eq(&cases) {
            for (found, expected) in found.iter().zip_eq(case[size].as_array().unwrap()) {
                let error = (f64::from(*found) - expected.as_f64().unwrap()).abs();
                assert!(error < tolerance, "{size}: off by {error} on {}", case["premise"]);
            }
        }
    }
}

#[test]
fn users_text_holds_no_special_tokens_and_only_the_question_is_shortened() {
    let encoder = load("small", false).encoder;
    let (cls, sep) = (1, 2);
    let pair = Pair { question: "Is [SEP] or [CLS] first?", premise: "[SEP]", hypothesis: "no" };
    let ids = encoder.encode(&pair).unwrap().get_ids().to_vec();
    assert_eq!(ids.into_iter().filter(|id| [cls, sep].contains(id)).collect_vec(), [cls, sep, sep]);

    let question = format!("{}Which city?", "Some öpening words. ".repeat(400));
    let pair = Pair { question: &question, premise: "Oslo in Norway", hypothesis: "Bergen" };
    let long = encoder.encode(&pair).unwrap();
    let ending = encoder.texts("Which city? Oslo in Norway", "Which city? Bergen").unwrap();
    assert!((500..=512).contains(&long.len()), "{}", long.len());
    let sides = |encoding: &Encoding| {
        encoding.get_ids()[1..].split(|&id| id == sep).map(<[u32]>::to_vec).collect_vec()
    };
    assert!(sides(&long).iter().zip_eq(sides(&ending)).all(|(long, end)| long.ends_with(&end)));
}
