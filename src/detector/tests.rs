//! The pipeline's logic, on scripted models.

use cleanse_base::settings::{Language, Settings};
use cleanse_method::calibration::{Calibration, Table};
use itertools::Itertools;

use super::scripted::{self, Calls};
use super::*;
use crate::{ErrorKind, Gate, Gates, Status, Turn, Verdict, Warning};

const GERMAN: &str = "Wie heißt die Hauptstadt von Norwegen?";
const SCRIPTS: [&[&str]; 5] = [
    &["Where?", "Oslo", "Oslo", "OSLO", "Oslo", "Bergen"],
    &["Who?", "Ada", "Ada", "Ada"],
    &["Colours?", "Red\nBlue", "Red\nBlue", "Red\nGreen"],
    &["Hm?", "...", "?!", "…", "%"],
    &[GERMAN, "Oslo", "Oslo", "Bergen"],
];

fn detector_with(change: impl FnOnce(&mut Settings)) -> (Detector, Calls) {
    let mut settings = Settings::built_in();
    change(&mut settings);
    scripted::detector(&SCRIPTS, settings)
}

fn detector() -> (Detector, Calls) {
    detector_with(|_| {})
}

/// The detector has a calibration that holds for the scripted models, and gives every answer one half.
fn calibrated() -> Detector {
    let (mut detector, _) = detector();
    let entailer = detector.entailer().unwrap();
    let mut scope =
        detector.setup.scope(&entailer, Language::English, detector.sampling()).unwrap();
    scope.conditions.nli_sha256 = entailer.sha256().unwrap();
    let (formula, on) = (
        toml::from_str("intercept = 0\nterms = []").unwrap(),
        Table::built_in().rows[1].fitted_on.clone(),
    );
    let on = cleanse_method::calibration::Origin { without_passage: 1, ..on };
    let table = Table { rows: vec![Calibration::new(formula, None, on, scope)] };
    Arc::make_mut(&mut detector.setup).table = Some(Arc::new(table));
    detector
}

fn codes(assessment: &Assessment) -> Vec<&str> {
    assessment.warnings().iter().map(Warning::code).collect()
}

fn events_until_idle(detector: &mut Detector) -> Vec<Event> {
    std::iter::from_fn(|| (!detector.is_idle()).then(|| detector.step())).flatten().collect()
}

#[test]
fn drawn_samples_are_grouped_scored_and_gated() {
    let mut found = detector().0.ask("Where?").unwrap();
    // Three of the six pairs lie in one cluster, and all vectors are equal.
    assert_eq!((found.agreeing(), found.scores().cleanse()), (3, Some(0.5)));
    assert_eq!((found.verdict(), found.passed()), (Some(Verdict::Mixed), None));
    let gates = Gates::default().min_score(0.5);
    assert_eq!((gates.apply(&mut found), found.passed()), (vec![], Some(true)));
    let missed = gates.min_probability(0.0).apply(&mut found);
    assert_eq!((missed, found.passed()), (vec![Gate::MinProbability(0.0)], Some(false)));
}

#[test]
fn only_the_models_own_output_under_the_calibrations_sampling_gets_a_probability() {
    let mut detector = calibrated();
    assert_eq!(detector.ask("Where?").unwrap().probability(), Some(0.5));
    let answered = detector.ask(Question::new("Where?").with_answer("Bergen")).unwrap();
    assert_eq!((answered.answer().unwrap().text(), answered.agreeing()), ("Bergen", 1));
    let scored = detector.score("Where?", &["Bergen", "oslo", "Oslo"]).unwrap();
    assert_eq!(scored.answer().unwrap().text(), "oslo");
    let hotter = Case::short("Where?".into(), Sampling { temp: 1.0, ..detector.sampling() });
    let hotter = detector.assess(hotter).unwrap();
    for (found, reason) in [
        (answered, "a supplied answer"),
        (scored, "supplied samples"),
        (hotter, "--temp 0.5, not 1"),
    ] {
        assert_eq!(found.probability(), None);
        assert!(found.warnings().last().unwrap().message().ends_with(reason), "{found:?}");
    }
}

#[test]
fn the_first_line_of_a_longer_answer_says_so_and_gets_no_probability() {
    let found = calibrated().ask("Colours?").unwrap();
    assert_eq!(
        (found.probability(), codes(&found)),
        (None, vec!["first_line_only", "no_probability"])
    );
}

#[test]
fn punctuation_alone_is_empty_and_a_symbol_is_not() {
    let found = detector().0.ask("Hm?").unwrap();
    assert_eq!((found.answer(), found.status()), (None, Status::TooFewSamples));
    assert_eq!(found.samples().iter().map(|sample| sample.text()).collect_vec(), ["", "", "%"]);
}

#[test]
fn the_self_check_follows_the_answer_and_its_time_is_counted() {
    let (mut detector, calls) = detector_with(|settings| settings.all_scores = true);
    let found = detector.ask("Who?").unwrap();
    // "Yes" has one token more than "No", and so 1/e of its probability.
    assert!((found.scores().get("p_true").unwrap() - 1.0 / (1.0 + 1_f64.exp())).abs() < 1e-9);
    assert!(calls.lock().unwrap()[1].contains("Who?\nAnswer: Ada\n\nIs that answer correct?"));
    assert_eq!((found.timings.prefill_ms, found.timings.decode_ms), (2, 20));
}

#[test]
fn a_question_in_another_language_gets_its_instruction_and_its_entailment_model() {
    let (mut detector, calls) = detector();
    assert!(detector.ask(GERMAN).unwrap().warnings().is_empty());
    detector.ask("Where?").unwrap();
    let calls = calls.lock().unwrap();
    assert!(calls[0].contains("language of the question") && !calls[2].contains("language"));
    assert_eq!([&calls[1], &calls[3]], ["multilingual: Bergen > Oslo", "English: Bergen > Oslo"]);
    let (mut english, _) = detector_with(|settings| settings.nli = "nli-deberta-v3-base".into());
    assert_eq!(codes(&english.ask(GERMAN).unwrap()), ["not_english"]);
}

#[test]
fn bad_and_long_requests_are_refused_by_field_before_any_model_runs() {
    let (mut detector, calls) = detector();
    let (question, long) = (|| Question::new("Who?"), "word ".repeat(1001));
    let unanswered = question().with_history([Turn::User("Hi".into())]);
    for (refused, kind, text) in [
        (
            detector.ask(question().with_answer(&long)),
            ErrorKind::TooLong,
            "`answer` has 1001 words",
        ),
        (
            detector.score(question(), &["a", &long]),
            ErrorKind::TooLong,
            "one of `samples` has 1001",
        ),
        (
            detector.score(question(), &[&long[..60], &long[..70]]),
            ErrorKind::TooLong,
            "`samples` is too long",
        ),
        (
            detector.ask(question().with_context(long.repeat(300))),
            ErrorKind::TooLong,
            "`context` has",
        ),
        (detector.ask(unanswered), ErrorKind::BadInput, "do not alternate"),
        (detector.ask(" "), ErrorKind::BadInput, "empty"),
    ] {
        let error = refused.unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(text), "{error}");
    }
    assert!(calls.lock().unwrap().is_empty() && detector.is_idle());
}

#[test]
fn each_question_has_its_own_events_and_one_that_fails_or_is_cancelled_harms_no_other() {
    let (mut detector, _) = detector();
    let fewer = Sampling { samples: 2, ..detector.sampling() };
    let [kept, failing, cancelled] =
        ["Where?", "Unscripted?", "Who?"].map(|text| detector.submit(text, fewer).unwrap());
    // A whole question in between leaves the others' events waiting.
    assert_eq!(detector.ask("Who?").unwrap().agreeing(), 2);
    detector.cancel(cancelled);
    let events = events_until_idle(&mut detector);
    let [Event::Text(a, text), Event::Done(b, Ok(found)), Event::Done(c, Err(error))] = &events[..]
    else {
        panic!("{events:?}");
    };
    assert_eq!([*a, *b, *c], [kept, kept, failing]);
    assert_eq!((&**text, found.samples().len(), error.kind()), ("Oslo", 2, ErrorKind::Model));
}

#[test]
fn the_second_half_of_the_samples_is_drawn_only_if_the_first_is_divided() {
    let scripts: [&[&str]; 3] = [
        &["Agreed?", "Oslo", "Oslo", "Oslo", "Oslo", "Rome", "Rome", "Rome"],
        &["Refuted?", "Oslo", "Rome", "Bonn", "Rome", "Oslo", "Oslo", "Oslo"],
        &["Divided?", "Oslo", "Oslo", "Rome", "Oslo", "Oslo", "Bonn", "Oslo"],
    ];
    let mut settings = Settings::built_in();
    (settings.sampling.samples, settings.sampling.until_settled) = (6, true);
    let (mut detector, calls) = scripted::detector(&scripts, settings);

    let mut counts = |question| {
        calls.lock().unwrap().clear();
        let found = detector.ask(question).unwrap();
        (found.agreeing(), found.samples().len())
    };
    assert_eq!(["Agreed?", "Refuted?", "Divided?"].map(&mut counts), [(3, 3), (0, 3), (4, 6)]);
    assert!(calls.lock().unwrap().iter().all_unique(), "a pair was judged in both rounds");
    assert!(detector.is_idle());
}

fn long_check() -> Reply {
    let facts = (0..300).map(|number| format!("Crate {number} holds {} brass lamps.", number + 7));
    Reply::new(facts.clone().join(" "))
        .with_sources([facts.map(|fact| fact.replace("holds", "has")).join("\n")])
}

#[test]
fn a_short_question_overtakes_a_long_check_which_stops_once_it_is_cancelled() {
    let (mut detector, calls) = detector();
    let long = detector.submit_reply(&long_check()).unwrap();
    while calls.lock().unwrap().is_empty() {
        assert!(detector.step().is_empty());
    }
    let short = detector.submit("Where?", detector.sampling()).unwrap();
    let mut events = std::iter::repeat_with(|| detector.step()).flatten();
    assert_eq!(events.find(|event| matches!(event, Event::Done(..))).unwrap().ticket(), short);
    detector.cancel(long);
    let judged = calls.lock().unwrap().len();
    assert!(detector.is_idle() && detector.step().is_empty());
    assert!(judged < 150 && calls.lock().unwrap().len() == judged, "{judged} pairs");
}

#[test]
fn a_pair_that_fails_in_a_shared_batch_fails_only_its_own_case() {
    let (mut detector, _) = detector();
    for text in ["The tea holds poison.", "The tea holds milk."] {
        detector.submit_reply(&Reply::new(text).with_samples(["The tea holds water."])).unwrap();
    }
    let are_ok = events_until_idle(&mut detector)
        .into_iter()
        .map(|event| matches!(event, Event::Done(_, Ok(_))));
    assert_eq!(are_ok.collect_vec(), [false, true]);
}
