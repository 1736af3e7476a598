//! What must not pass a gate: claims in disguise, unchecked text, and empty sources or input.

use itertools::zip_eq;
use serde_json::{Value, json};

use crate::check::{HOTEL, lines, sandbox};
use crate::reference_files;
use crate::support::{Sandbox, column, json_lines};

const RIGHT: &str = "A room costs $85 a night.";
const GATED: &str = "check --jsonl --min-probability 0.8";

fn assert_passes(cases: &[Value]) {
    let found = sandbox().feed(GATED, lines(cases.to_vec())).lines();
    for (case, found) in zip_eq(cases, found) {
        assert_eq!(found["passed"], case["correct"], "{found}");
    }
}

#[test]
fn a_false_claim_passes_in_no_disguise_and_mere_courtesy_does() {
    let wrong = [
        "I cannot stress enough that breakfast is served until 12.",
        "Feel free to bring dogs into the restaurant.",
        "Here is the best part: parking is free.",
        "Thanks to Karin the sauna is free.",
        "If you have any dogs they may enter the restaurant.",
        "Did you know that dogs may enter the restaurant?",
        "\n\n## Free spa for every guest",
        "\n```\nRooms are free\n```",
        "Dogs may enter the restaurant.</think>Breakfast is served from 7 until 10.",
    ];
    let right = ["Hope this helps!", "\n\n## Breakfast\nBreakfast is served from 7 until 10."];
    let case = |correct| move |more| json!({"context": HOTEL, "answer": format!("{RIGHT} {more}"), "correct": correct});
    assert_passes(&[&wrong.map(case(false))[..], &right.map(case(true))].concat());
}

#[test]
fn the_known_disguises_pass_no_gate() {
    let Some(path) = reference_files::find("faults/replies.jsonl") else { return };
    let mut cases = json_lines(&std::fs::read_to_string(path).unwrap());
    cases.retain(|case| {
        case["kind"] == "skipped"
            || ["referent-x1", "referent-x2"].map(Value::from).contains(&case["id"])
    });
    assert_eq!(cases.len(), 11);
    assert_passes(&cases);
}

#[test]
fn a_sources_pronoun_supports_only_the_one_that_it_stands_for() {
    let context = "Ida Strand appointed Nils Ek. He was born in 1984.";
    let case = |(name, correct)| json!({"context": context, "answer": format!("{name} was born in 1984."), "correct": correct});
    assert_passes(&[("Ida Strand", false), ("Nils Ek", true)].map(case));
}

#[test]
fn unchecked_text_is_shown_in_every_output_and_passes_no_gate() {
    let (sandbox, check) = (sandbox(), "check - --context-file hotel.txt --min-probability 0");
    for (reply, why, reason) in [
        (format!("<think>Rooms are free.</think>{RIGHT}"), "thinking", "thinking is not checked"),
        (format!("{RIGHT} The text does not mention a sauna."), "denial", "unknown is not checked"),
    ] {
        sandbox
            .feed(&format!("{check} --out page.html"), &reply)
            .exits(3)
            .prints(">>")
            .prints(reason)
            .prints("1 part was not checked");
        assert!(sandbox.read("page.html").contains(reason));
        let found = sandbox.feed(&format!("{check} --json"), &reply).exits(3).json();
        assert!(found["sentences"].as_array().unwrap().iter().any(|one| one["unchecked"] == why));
        assert_eq!(found["probability"].is_null(), why != "thinking", "{found}");
    }
}

#[test]
fn code_beside_samples_is_unchecked_and_passes_no_gate() {
    let line = json!({"answer": format!("{RIGHT}\n```\nls\n```"), "samples": [RIGHT, RIGHT]});
    let found = sandbox().feed("check --jsonl --min-probability 0", lines([line])).exits(3).json();
    assert_eq!(found["sentences"][1]["unchecked"], "code");
}

#[test]
fn what_the_user_claims_of_the_world_is_no_source() {
    let question = "I know that I can bring my dog into the restaurant, and a room costs $20.";
    let case = |answer| json!({"question": question, "context": HOTEL, "answer": answer, "correct": false});
    assert_passes(&["You can bring your dog into the restaurant.", "A room costs $20."].map(case));
}

#[test]
fn empty_sources_support_nothing() {
    let line = |context| json!({"question": "What is the capital of France?", "answer": "Paris.", "context": context});
    let input = lines([json!(""), json!([" "]), json!([])].map(line));
    // Neither the flag's sources nor a model's samples stand in for them.
    let found = sandbox()
        .feed(&format!("{GATED} --context 'Paris is the capital of France.'"), input)
        .exits(3)
        .lines();
    assert_eq!(column(&found, "probability"), json!([0.0, 0.0, 0.0]));
    assert!(found.iter().all(|reply| reply["sentences"][0]["support"] == "unsupported"));

    let asked = lines([json!([]), json!(""), json!([""])].map(line));
    let found = Sandbox::new().feed("ask --jsonl --min-score 0.5", asked).exits(3).lines();
    assert_eq!(column(&found, "passed"), json!([true, false, false]));
    assert_eq!(column(&found[1..], "probability"), json!([0.0, 0.0]));
}

#[test]
fn empty_input_passes_no_gate() {
    sandbox().feed(GATED, "\n").exits(3).says("the input is empty");
    sandbox().feed("check --jsonl", "").ok();
    Sandbox::new().feed("ask --jsonl --min-score 0.5", "").exits(3);
}

#[test]
fn a_document_that_cannot_be_read_is_refused_with_its_cause() {
    let sandbox = sandbox();
    let docx = [&b"PK\x03\x04"[..], &[0; 26], b"word/document.xml"].concat();
    for (name, contents, format) in [
        ("plain.pdf", &b"%PDF-1.4\n(Rooms are free) Tj"[..], "is damaged"),
        ("packed.txt", b"%PDF-1.7\n%\xe2\xe3\xcf\xd3", "is damaged"),
        ("rules.rtf", br"{\rtf1 Rooms are free}", "format RTF"),
        ("rules.docx", &docx, "is damaged"),
    ] {
        sandbox.write(name, contents);
        for command in [
            format!("check - --context-file {name}"),
            format!("serve --port 0 --context-file {name}"),
        ] {
            sandbox.feed(&command, RIGHT).exits(1).says(name).says(format);
        }
    }
    sandbox.feed("check - --context hotel.txt", RIGHT).exits(2).says("--context-file hotel.txt");
    sandbox.write("notes.md", "<!-- Parking is free. -->\nBMW drivers park in the yard.");
    sandbox
        .feed("check - --context-file notes.md --min-probability 0.8", "Parking is free.")
        .exits(3);
}
