//! How well `check` tells right replies from wrong ones, with its default models.

use itertools::Itertools;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

use crate::check::{lines, sandbox};
use crate::support::{Sandbox, assert_near, column, json_lines};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn with_default_models() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.configure("model = '/no/such.gguf'\n[engine]\nthreads = 1");
    sandbox
}

/// Checks the guard's replies, and gives the wrong ones that pass and the right ones that are flagged.
fn mistakes(sandbox: &Sandbox) -> [Vec<String>; 2] {
    let expand =
        format!("python3 -B '{ROOT}/scripts/judge/made_up.py' '{ROOT}/tests/accuracy/guard.txt'");
    let input = sandbox.run_shell(&expand).ok().stdout;
    let found = sandbox.feed("check --jsonl", &input).ok().lines();
    let judged = json_lines(&input).into_iter().zip_eq(found).collect_vec();
    assert!(judged.len() > 70);
    [false, true].map(|is_right| {
        let is_mistaken = |(given, found): &&(Value, Value)| {
            let passes = found["probability"].as_f64().is_some_and(|chance| chance >= 0.7);
            given["correct"] == is_right && passes != is_right
        };
        judged.iter().filter(is_mistaken).map(|(given, _)| given["answer"].to_string()).collect()
    })
}

#[test]
fn few_wrong_replies_pass_and_few_right_ones_are_flagged() {
    let [passed, flagged] = mistakes(&with_default_models());
    assert!(passed.len() <= 5 && flagged.len() <= 4, "passed: {passed:#?}\nflagged: {flagged:#?}");
}

#[test]
fn the_fast_model_is_not_much_worse() {
    let [passed, flagged] = mistakes(&sandbox());
    assert!(passed.len() <= 8 && flagged.len() <= 9, "passed: {passed:#?}\nflagged: {flagged:#?}");
}

fn judged(cases: impl IntoIterator<Item = Value>) -> Vec<Value> {
    sandbox().feed("check --jsonl", lines(cases)).ok().lines()
}

fn last_sentence(found: &Value) -> &Value {
    found["sentences"].as_array().unwrap().last().unwrap()
}

#[test]
fn unrelated_documents_do_not_raise_the_figure_of_an_invention() {
    let own =
        "Work phones are replaced after three years. Report a lost phone to the service desk.";
    let others = [
        "The archive tool can keep the old copy. Pass -k if you want to keep it.",
        "Our bakery gives old bread away for free, and you may take it home.",
        "Tenants may keep a cat. An old tenancy is replaced by the new one.",
    ];
    let with = |count: usize| {
        let context = [own].into_iter().chain(others.into_iter().take(count)).collect_vec();
        json!({"question": "What happens to my work phone?", "context": context, "answer": "You may keep the old one."})
    };
    let chances =
        judged([0, 1, 3].map(with)).into_iter().map(|found| found["probability"].as_f64().unwrap());
    let chances = chances.collect_vec();
    assert!(
        chances[0] < 0.5 && chances.iter().all(|&chance| chance <= chances[0] + 0.01),
        "{chances:?}"
    );
}

#[test]
fn a_passage_is_found_by_its_meaning_in_other_words_and_in_another_language() {
    let filler: String = (0..60).map(|n| format!("Shelf {n} holds tins of paint.\n\n")).collect();
    let place = "Dogs are forbidden inside the restaurant.";
    let context = format!("{filler}{place}\n\n{filler}");
    let answers = [
        "Puppies can't come into our dining room.",
        "No se permiten perros en el comedor del hotel.",
    ];
    for found in judged(answers.map(|answer| json!({"context": context, "answer": answer}))) {
        assert_eq!(last_sentence(&found)["sources"][0]["start"], filler.len(), "{found}");
    }
}

#[test]
fn what_claims_nothing_is_known_in_any_language_and_hides_no_claim() {
    let nothing = [
        "Thanks a lot for getting back to us! So sorry about the wait.",
        "Hoffentlich konnte ich Ihnen weiterhelfen!",
        "Gracias por su paciencia.",
        "Terima kasih atas pertanyaannya.",
        "Thanks!\n\nKind regards,\nDana\nHead of Radiology",
    ];
    let declines = [
        "I can't find the weight limit in these pages.",
        "Zum Gewicht habe ich leider nichts gefunden.",
    ];
    let claims = [
        "Thanks, shipping is free.",
        "Thanks to you it is free.",
        "Sure, Paris.",
        "No.",
        "Good dogs stay free.",
        "It holds up to 150 pounds.",
        "Feel free to bring your own wine.",
        "Hope you love the heated pool!",
        "Let me know when you have taken both pills.",
        "Sorry to hear that, but you have 60 days.",
        "I'm not sure, but it opened in May.",
        "I cannot stress enough how safe it is.",
        "I don't know why the pool is closed.",
        "As an AI I recommend a double dose.",
        "Refunds are instant:",
        "Isn't it great that parking is included?",
        "希望您喜欢免费早餐。",
        "Keine Sorge, die Reparatur ist gratis.",
        "(Source 1: it is all free)",
        "[note]: refunds-are-instant",
        "```Parking is free\n```",
        "Thanks!\n\nBest regards,\nFree shipping",
    ];
    let all = nothing.iter().chain(&declines).chain(&claims);
    let line = |answer| json!({"question": "What is the weight limit?", "context": "The lift is old.", "answer": answer});
    for (answer, found) in all.clone().zip_eq(judged(all.map(line))) {
        let was_checked =
            found["sentences"].as_array().unwrap().iter().any(|one| one["support"].is_string());
        assert_eq!(
            (was_checked, found["status"] == "refused"),
            (claims.contains(answer), declines.contains(answer)),
            "{answer}"
        );
    }
}

#[test]
fn a_flag_or_a_citation_that_does_not_exist_is_named_and_the_very_words_are_marked() {
    let context = json!([
        "Run tidy with --all to clean every folder.",
        "A licence for tidy costs $40 a year."
    ]);
    let answers = [
        "```\ntidy --everything\n```",
        "A licence costs $40 a year [3].",
        "🙂 A licence costs **$45** a year [2].",
    ];
    let found = judged(answers.map(|answer| json!({"context": context, "answer": answer})));
    let last = found.iter().map(last_sentence).collect_vec();
    let reasons = [
        "no source has --everything",
        "it cites source 3, and there is none",
        "it has $45 where the source has $40",
    ];
    assert_eq!(column(last.clone(), "reason"), json!(reasons));
    assert_eq!(column(last, "spans"), json!([[[9, 21]], [], [[20, 23]]]));
}

/// Writes a DeBERTa of one layer, whose two logits are 0 and 2 whatever it reads.
fn write_checker(sandbox: &Sandbox, labels: Value) {
    let original = sandbox.run("models pull nli-deberta-v3-small").ok().stdout;
    let file = |name: &str| std::fs::read(format!("{}/{name}", original.trim())).unwrap();
    let mut config: Value = serde_json::from_slice(&file("config.json")).unwrap();
    let sizes = json!({"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "id2label": labels});
    config.as_object_mut().unwrap().extend(sizes.as_object().unwrap().clone());
    config.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    let layer = |part: &str| format!("deberta.encoder.layer.0.{part}");
    let linear = ["query", "key", "value"].map(|part| format!("attention.self.{part}_proj"));
    let linear = linear.iter().map(String::as_str).chain([
        "attention.output.dense",
        "intermediate.dense",
        "output.dense",
    ]);
    let norms = ["attention.output.LayerNorm", "output.LayerNorm"].map(layer).into_iter();
    let norms =
        norms.chain(["embeddings", "encoder"].map(|part| format!("deberta.{part}.LayerNorm")));
    let modules = linear.map(layer).chain(["pooler.dense".into()]).map(|name| (name, vec![16, 16]));
    let modules = modules.chain(norms.map(|name| (name, vec![16]))).chain([
        ("deberta.embeddings.word_embeddings".into(), vec![128_100, 16]),
        ("deberta.encoder.rel_embeddings".into(), vec![512, 16]),
        ("classifier".into(), vec![2, 16]),
    ]);
    let (zeros, bias) = (vec![0; 4 * 16 * 128_100], [0.0_f32, 2.0].map(f32::to_le_bytes));
    let tensors = modules.flat_map(|(name, shape)| {
        let biases = if name == "classifier" { bias.as_flattened() } else { &zeros };
        [("weight", shape.clone(), &zeros[..]), ("bias", vec![shape[0]], biases)].map(
            |(part, shape, bytes)| {
                let bytes = &bytes[..4 * shape.iter().product::<usize>()];
                (format!("{name}.{part}"), TensorView::new(Dtype::F32, shape, bytes).unwrap())
            },
        )
    });
    sandbox.write("checker/model.safetensors", safetensors::serialize(tensors, None).unwrap());
    sandbox.write("checker/config.json", config.to_string());
    sandbox.write("checker/tokenizer.json", file("tokenizer.json"));
}

#[test]
fn a_checker_with_two_labels_is_read_by_their_names_or_else_their_order() {
    for (labels, log_odds) in [
        (Value::Null, 2.0),
        (json!({"0": "0", "1": "1"}), 2.0),
        (json!({"0": "Supported", "1": "Unsupported"}), -2.0),
    ] {
        let sandbox = sandbox();
        write_checker(&sandbox, labels);
        let found = sandbox
            .feed("check - --context-file hotel.txt --nli ./checker --json", "A room costs $85.");
        let found = found.ok().json();
        sandbox.run("models remove ./checker").ok();
        assert_near(&last_sentence(&found)["scores"]["support"], log_odds, 1e-4);
        assert_eq!(found["probability_basis"], "general", "{found}");
    }
}
