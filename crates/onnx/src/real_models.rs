//! These run the real DeBERTa models, which are fetched on first use.

use cleanse_base::reference_files;
use cleanse_base::settings::Settings;
use cleanse_method::traits::Reader;
use cleanse_store::Store;
use serde_json::{Value, json};

use super::*;

fn load(name: &str, nli_int8: bool) -> Classifier {
    load_with(name, Engine { nli_int8, own_kernel: true, ..Engine::default() })
}

fn load_with(name: &str, engine: Engine) -> Classifier {
    let engine = Engine { nli_device: NliDevice::Cpu, ..engine };
    let settings = Settings::built_in();
    let store = Store::new(None, &settings).unwrap();
    let (folder, graph) = store.entailment_model(name).unwrap().fetch().unwrap();
    Classifier::load(&folder, &graph, &store.fetch_runtime().unwrap(), &engine).unwrap()
}

/// Each case holds a pair, its tokens, and under `size` its logits.
fn check_against(cases: &[Value], mut model: Classifier, size: &str, tolerance: f64) {
    let encode = |case: &Value| {
        let text = |key: &str| case[key].as_str().unwrap();
        let encoding = model.encoder.texts(text("premise"), text("hypothesis")).unwrap();
        assert_eq!(json!(encoding.get_ids()), case["tokens"], "{}", case["premise"]);
        encoding
    };
    let pairs = cases.iter().map(encode).collect_vec();
    // The short pairs share a batch, so this checks the packing too.
    for (found, case) in model.logits(&pairs, false).unwrap().iter().zip_eq(cases) {
        for (found, expected) in found.iter().zip_eq(case[size].as_array().unwrap()) {
            let error = (f64::from(*found) - expected.as_f64().unwrap()).abs();
            assert!(error < tolerance, "{size}: off by {error} on {}", case["premise"]);
        }
    }
}

#[test]
fn tokens_and_logits_match_transformers() {
    let cases = reference_files::golden("nli-deberta-v3.jsonl");
    // The logits span -5 to 7, and 8 bits move those of a doubtful pair by over a half.
    for (size, is_int8, tolerance) in
        [("base", false, 0.01), ("small", false, 0.01), ("base", true, 1.0)]
    {
        let model = load(&format!("nli-deberta-v3-{size}"), is_int8);
        assert_eq!(model.is_int8, is_int8 && cfg!(target_arch = "x86_64"));
        check_against(&cases, model, size, tolerance);
    }
    check_against(&cases, load_with("nli-deberta-v3-small", Engine::default()), "small", 0.01);
}

#[test]
fn a_close_call_in_8_bits_gets_the_logits_of_float32_and_a_clear_one_keeps_its_own() {
    let mut model = load("nli-deberta-v3-base", true);
    if !model.is_int8 {
        return reference_files::skip("8 bits are only for x86 with AVX2");
    }
    let encode =
        |adverb| model.encoder.texts(&format!("It {adverb} rained."), "It rained.").unwrap();
    let adverbs = "then never probably possibly hardly almost reportedly maybe nearly barely";
    let pairs = adverbs.split(' ').map(encode).collect_vec();
    let plain = load_with("nli-deberta-v3-base", Engine::default()).logits(&pairs, false).unwrap();
    let (rough, decided) =
        (model.logits(&pairs, false).unwrap(), model.deciding_logits(&pairs).unwrap());
    assert_eq!(rough.iter().map(|logits| model.is_close(logits)).unique().count(), 2, "{rough:?}");
    for (rough, decided, plain) in itertools::izip!(&rough, &decided, &plain) {
        let is_plain = decided.iter().zip(plain).all(|(a, b)| (a - b).abs() < 1e-3);
        assert!(if model.is_close(rough) { is_plain } else { rough == decided }, "{decided:?}");
    }
}

#[test]
fn mdeberta_matches_transformers_in_german_spanish_russian_and_chinese() {
    let model = load("mdeberta-v3-base", false);
    // This model's labels are in another order than those of the English models.
    assert_eq!(model.labels.entailment, 0);
    check_against(&reference_files::own("mdeberta-v3.jsonl"), model, "base", 0.01);
}

#[test]
fn the_readers_likeliest_span_and_its_odds_match_transformers() {
    let settings = Settings::built_in();
    let store = Store::new(None, &settings).unwrap();
    let (folder, graph) = store.reader("tinyroberta-squad2").unwrap().fetch().unwrap();
    let runtime = store.fetch_runtime().unwrap();
    let load = |nli_int8| {
        SpanFinder::load(&folder, &graph, &runtime, &Engine { nli_int8, ..settings.engine.clone() })
            .unwrap()
    };
    let cases = reference_files::own("tinyroberta-squad2.jsonl");
    let text = |case: &Value, key: &str| case[key].as_str().unwrap().to_owned();
    // The log-odds span -20 to 14.
    for (mut reader, tolerance) in [(load(false), 0.01), (load(true), 1.0)] {
        for case in &cases {
            let found =
                reader.find(&text(case, "question"), &text(case, "passage")).unwrap().unwrap();
            let (span, share) = &found.spans[0];
            let error = f64::from(found.log_odds + share.ln()) - case["log_odds"].as_f64().unwrap();
            assert!(*span == text(case, "span") && error.abs() < tolerance, "{found:?} for {case}");
        }
    }
    let late = format!("{}{}", "The shelves hold paint. ".repeat(150), text(&cases[0], "passage"));
    let found = load(true).find(&text(&cases[0], "question"), &late).unwrap().unwrap();
    assert_eq!(found.spans[0].0, "1963");
}

#[test]
fn users_text_holds_no_special_tokens_and_only_the_question_is_shortened() {
    let encoder = load("nli-deberta-v3-small", false).encoder;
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

#[test]
fn the_kernel_gives_a_long_pair_the_logits_of_the_plain_graph() {
    let premise = (0..90).map(|day| format!("On day {day} it rained. ")).join("");
    let logits = |own_kernel| {
        let mut model =
            load_with("nli-deberta-v3-small", Engine { own_kernel, ..Engine::default() });
        let pair = model.encoder.texts(&premise, "On day 3 it was dry.").unwrap();
        assert!(pair.len() > 512);
        model.logits(&[pair], false).unwrap().remove(0)
    };
    let (fused, plain) = (logits(true), logits(false));
    let is_near = fused.iter().zip(&plain).all(|(a, b)| (a - b).abs() < 0.01);
    assert!(fused != plain && is_near, "{fused:?} {plain:?}");
}
