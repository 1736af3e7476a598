//! The public Rust API.

use cleanse::{Detector, DetectorBuilder, ErrorKind, Question, Status, Verdict};

pub fn small() -> DetectorBuilder {
    Detector::builder()
        .without_user_settings()
        .model("smollm2-135m:F16")
        .nli("nli-deberta-v3-small")
        .max_tokens(8)
        .threads(1)
}

#[test]
fn two_detectors_live_side_by_side_and_move_between_threads() {
    let (mut first, mut second) =
        (small().build().unwrap(), small().vectors(true).build().unwrap());
    let question = Question::new("What is the capital of France?");
    let moved = question.clone();
    let elsewhere = std::thread::spawn(move || second.ask(moved).unwrap());
    let (here, there) = (first.ask(&question).unwrap(), elsewhere.join().unwrap());
    assert_eq!(
        (here.answer().unwrap().text(), here.verdict()),
        ("Paris", Some(Verdict::Consistent))
    );
    assert_eq!(here.scores(), there.scores());
    assert_eq!(here.samples()[0].vector(), None);
    assert_eq!(there.samples()[0].vector().unwrap().len(), 576);

    assert!(first.ask(" ").unwrap_err().to_string().contains("empty"));
    let scored = first.score(question.with_answer("Lyon"), &["Paris", "Paris", "Lyon"]).unwrap();
    assert_eq!((scored.status(), scored.agreeing(), scored.meets(0.0)), (Status::Ok, 1, false));
}

#[test]
fn a_wrong_setting_is_a_usage_error_and_a_missing_file_is_not() {
    assert!(small().temp(0.0).build().unwrap_err().is_usage());
    assert!(!small().model("/no/such.gguf").build().unwrap_err().is_usage());
}

#[test]
fn errors_tell_their_kind() {
    let kind = |builder: DetectorBuilder| builder.build().unwrap_err().kind();
    assert_eq!(kind(small().temp(0.0)), ErrorKind::BadInput);
    assert_eq!(kind(small().config("/no/such.toml")), ErrorKind::Io);
    assert_eq!(
        kind(small().model(concat!(env!("CARGO_MANIFEST_DIR"), "/LICENSE"))),
        ErrorKind::Model
    );
    let long = Question::new("Why?").with_context("word ".repeat(300));
    let error = small().ctx_size(256).build().unwrap().ask(long).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TooLong);
    assert!(error.to_string().contains("`context`"), "{error}");
}

#[test]
fn onnx_runtimes_telemetry_is_off_in_any_program_that_links_the_library() {
    assert_eq!(std::env::var("ORT_DISABLE_TELEMETRY").as_deref(), Ok("1"));
}

#[cfg(unix)]
#[test]
fn a_checker_tries_again_for_a_model_that_it_could_not_have() {
    let sandbox = crate::support::Sandbox::new();
    let folder = sandbox.run("models pull minilm-multilingual").ok().stdout;
    let (usual, home) =
        (std::path::Path::new(folder.trim()).ancestors().nth(3).unwrap(), sandbox.path("home"));
    let mut checker = small().home(&home).offline(true).build_checker().unwrap();
    let reply = cleanse::Reply::new("It costs 4 euros.").with_sources(["It costs 4 euros."]);
    assert!(checker.check(&reply).is_err());
    std::fs::remove_dir_all(&home).ok();
    std::os::unix::fs::symlink(usual, home).unwrap();
    assert!(checker.check(&reply).unwrap().probability().unwrap() > 0.5);
}
