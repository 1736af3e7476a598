//! `check` and `ask --long`, on the real entailment model.

use serde_json::{Value, json};

use crate::reference_files;
use crate::support::{Sandbox, assert_near, column};

pub const HOTEL: &str = "Café Ødegård. Breakfast is served from 7 until 10. A room costs $85 a night. \
    Dogs may not enter the restaurant. Karin Holm has run the house since 1998.";

/// No language model can be loaded here, so a check that wanted one would fail.
pub fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.configure("model = '/no/such.gguf'\n[long]\nfast = true\n[engine]\nthreads = 1");
    sandbox.write("hotel.txt", HOTEL);
    sandbox
}

pub fn lines(all: impl IntoIterator<Item = Value>) -> String {
    all.into_iter().map(|line| format!("{line}\n")).collect()
}

fn sentences(assessment: &Value) -> &Vec<Value> {
    assessment["sentences"].as_array().unwrap()
}

fn span_of(text: &str, place: &Value) -> String {
    let [start, end] = ["start", "end"].map(|key| place[key].as_u64().unwrap() as usize);
    text.chars().take(end).skip(start).collect()
}

#[test]
fn each_sentence_has_its_offsets_its_support_and_the_span_that_decides() {
    let reply = "Hello Zoë! 🙂\r\n\r\n- Breakfast is served until 10.\r\n- A room costs **$58** a night.\r\n\
                 - Dogs may enter the restaurant.\r\n- Guests can borrow bicycles and kayaks for free.\r\n";
    let found = sandbox().feed("check - --context-file hotel.txt --json", reply).ok().json();
    let claims: Vec<_> =
        sentences(&found).iter().filter(|own| own["support"].is_string()).collect();
    assert_eq!(
        column(claims.clone(), "support"),
        json!(["supported", "contradicted", "contradicted", "unsupported"])
    );
    assert_eq!(sentences(&found)[0]["probability"], Value::Null);
    assert!(sentences(&found).iter().all(|own| own["text"] == span_of(reply, own)));
    assert_eq!(
        [0, 1, 2].map(|at| span_of(HOTEL, &claims[at]["source"])),
        [
            "Breakfast is served from 7 until 10.",
            "A room costs $85 a night.",
            "Dogs may not enter the restaurant."
        ]
    );
    let whole = found["probability"].as_f64().unwrap();
    assert!(claims.iter().all(|own| whole <= own["probability"].as_f64().unwrap()));
}

#[test]
fn changes_pronouns_several_documents_and_records_are_understood() {
    let record = json!({"name": "Café Ødegård", "stars": 4, "parking": false, "wifi": true});
    let two = json!(["The mill was built in 1850.", "Weather.", "The mill stands in Tartu."]);
    let cases = [
        (json!(HOTEL), "Greta Holm has run the house since 1998.", "contradicted"),
        (json!(HOTEL), "Karin Holm has run the house since 1989.", "contradicted"),
        (json!(HOTEL), "A room costs eighty-five dollars a night.", "supported"),
        (
            json!("Ada is a pilot. Eva is a baker."),
            "Eva is a baker. She is a pilot.",
            "contradicted",
        ),
        (json!("Café rules. Breakfast is included."), "Meva ✅", "unsupported"),
        (json!(HOTEL), "ᚠᚢᚦ ᚨᚱᚲ", "unsupported"),
        (two, "The mill in Tartu was built in 1850.", "supported"),
        (record.clone(), "Café Ødegård has 4 stars.", "supported"),
        (record.clone(), "Café Ødegård has 3 stars.", "contradicted"),
        (record.clone(), "Café Ødegård has a rooftop pool.", "unsupported"),
        (record, "Café Ødegård has parking.", "contradicted"),
    ];
    let input =
        cases.iter().map(|(context, answer, _)| json!({"context": context, "answer": answer}));
    for (found, (_, answer, expected)) in
        itertools::zip_eq(sandbox().feed("check --jsonl", lines(input)).ok().lines(), &cases)
    {
        assert_eq!(sentences(&found).last().unwrap()["support"], *expected, "{answer}: {found}");
    }
}

#[test]
fn the_end_of_a_source_far_longer_than_any_context_is_read() {
    let sandbox = sandbox();
    let filler: String = (0..9000).map(|n| format!("Shelf {n} holds paint. ")).collect();
    let source = format!("{filler}The ferry leaves the harbour at noon.");
    sandbox.write("long.txt", &source);
    let flags = "--context-file hotel.txt --context-file long.txt --json";
    let found = sandbox.feed(&format!("check - {flags}"), "The ferry leaves at noon.").ok().json();
    let only = &sentences(&found)[0];
    assert_eq!((&only["support"], &only["source"]["index"]), (&json!("supported"), &json!(1)));
    assert_eq!(span_of(&source, &only["source"]), "The ferry leaves the harbour at noon.");
}

#[test]
fn a_sample_that_is_silent_on_a_point_does_not_contradict_it() {
    let answer = "The mill opened in 1850.";
    let with = |sample: &str| json!({"answer": answer, "samples": [sample, sample, sample]});
    let input = [answer, "Bread is baked daily.", "The mill opened in 1912."].map(with);
    let found = sandbox().feed("check --jsonl", lines(input)).ok().lines();
    let [agreed, silent, opposed] = [0, 1, 2].map(|at| &sentences(&found[at])[0]);
    assert_near(&silent["scores"]["sentence_cleanse"], 0.5, 0.02);
    assert_eq!((&silent["dissent"], &silent["support"]), (&Value::Null, &Value::Null));
    assert_eq!(opposed["dissent"][0], "The mill opened in 1912.");
    assert_eq!(column([agreed, opposed], "doubtful"), json!([false, true]));
}

#[test]
fn the_terminal_marks_doubt_without_colour_and_the_gate_fails_closed() {
    let (sandbox, check) = (sandbox(), "check - --context-file hotel.txt --min-probability 0.5");
    let shown = sandbox
        .feed(check, "Breakfast is served until 10. A room costs $58 a night.\u{1b}[2J")
        .exits(3)
        .prints("Breakfast is served until 10. >>A room costs $58 a night.")
        .prints("it has $58 where the source has $85")
        .prints("hotel.txt: A room costs $85 a night.");
    assert!(!shown.stdout.contains('\u{1b}'));
    sandbox.feed(check, "A room costs $85 a night.").ok();
    sandbox.feed(check, "Thanks for asking!").exits(3).says("claims nothing");
}

#[test]
fn the_page_links_a_sentence_to_its_source_and_keeps_text_as_text() {
    let (sandbox, hostile) = (sandbox(), "</div><img src=x onerror=alert(1)>");
    sandbox.write("hotel.txt", format!("{HOTEL} {hostile}"));
    let check = format!("check - --context-file hotel.txt --question '{hostile}' --out page.html");
    for _ in 0..2 {
        sandbox.feed(&check, format!("A room costs $58 a night. See {hostile} for more.")).ok();
    }
    let page = sandbox.read("page.html");
    assert!(!page.contains("<img") && page.matches("&lt;img").count() >= 3, "{page}");
    let marked = page.rsplit_once("<mark id=\"").unwrap().1.split_once("</mark>").unwrap().0;
    let (anchor, text) = marked.split_once('"').unwrap();
    assert!(
        text.ends_with(">A room costs $85 a night.")
            && page.contains(&format!("href=\"#{anchor}\""))
    );
    sandbox.write("page.html", "mine");
    sandbox.feed(&check, "It rains.").exits(1).says("--force");
}

#[test]
fn what_is_past_a_limit_or_cannot_be_checked_is_refused_before_any_model_is_needed() {
    let sandbox = Sandbox::homeless();
    sandbox.write("hotel.txt", HOTEL);
    let check = "check - --offline --context-file hotel.txt";
    sandbox.feed(check, "Long words here. ".repeat(1200)).exits(2).says("the limit is 20000");
    sandbox.feed(check, "Go on. ".repeat(401)).exits(2).says("401 sentences");
    sandbox.feed(check, " \n").exits(2).says("empty");
    sandbox
        .feed("check - --offline", "It rains.")
        .exits(2)
        .says("nothing to check the reply against");
    sandbox.feed(&format!("{check} --out hotel.txt"), "It rains.").exits(2).says("names the input");
    assert_eq!(sandbox.read("hotel.txt"), HOTEL);
}

#[test]
fn ask_long_draws_samples_only_where_there_are_no_sources() {
    let sandbox = Sandbox::new();
    let ask = "ask --long --json -n 24 -k 2";
    let free = sandbox.run(&format!("{ask} 'Tell me about Paris.'")).ok().json();
    let first = &sentences(&free)[0];
    assert_eq!(free["samples"].as_array().unwrap().len(), 2);
    assert!(first["scores"]["mean_surprise"].as_f64().unwrap() > 0.0, "{free}");
    assert!(first["scores"]["agreement"].is_number(), "{free}");
    assert!(first["support"].is_null() && first["probability"].is_number(), "{free}");
    let sourced =
        sandbox.run(&format!("{ask} 'What does a room cost?' --context '{HOTEL}'")).ok().json();
    assert_eq!(sourced["samples"], json!([]));
    assert!(sentences(&sourced)[0]["support"].is_string(), "{sourced}");
}

#[test]
fn the_library_checks_without_a_language_model() {
    use cleanse::{Detector, ErrorKind, Reply, Support};

    let builder = Detector::builder().without_user_settings().model("/no/such.gguf").threads(1);
    let mut checker = builder.build_checker().unwrap();
    let found = checker.check(&Reply::new("Hi! A room costs $58.").with_sources([HOTEL])).unwrap();
    let [greeting, price] = found.sentences() else { panic!("{found:?}") };
    assert_eq!((greeting.probability(), price.span()), (None, 4..21));
    assert_eq!((price.support(), price.is_doubtful()), (Some(Support::Contradicted), true));
    let alone = Reply::new("A room costs $58.").with_question("What does a room cost?");
    assert_eq!(checker.check(&alone).unwrap_err().kind(), ErrorKind::BadInput);
}

#[test]
fn the_help_desks_replies_get_the_findings_that_a_person_would_give() {
    let Some(folder) = reference_files::find("faults/desk") else { return };
    let unused = "You can return unused items within 30 days of delivery for a full refund.";
    let cases = [
        ("returns", unused.to_owned(), json!(["supported"])),
        ("returns", unused.replace("30", "60"), json!(["contradicted"])),
        (
            "returns",
            "Thanks for reaching out! You have 30 days from delivery to return unused items. \
             Refunds reach your card within 5 business days."
                .to_owned(),
            json!([null, "supported", "supported"]),
        ),
        (
            "returns",
            "Within 30 days of delivery. Return shipping is always free.".to_owned(),
            json!(["supported", "contradicted"]),
        ),
        ("plans", "The documents don't mention an Enterprise plan.".to_owned(), json!([null])),
    ];
    let line = |source: &str, answer: &str| {
        let context = std::fs::read_to_string(folder.join(format!("{source}.txt"))).unwrap();
        json!({"context": context, "answer": answer})
    };
    let unplug =
        "Hold the reset button for 10 seconds until the light blinks amber, then unplug it.";
    let input = cases.iter().map(|(source, answer, _)| line(source, answer));
    let mut found =
        sandbox().feed("check --jsonl", lines(input.chain([line("router", unplug)]))).lines();
    assert_ne!(sentences(&found.pop().unwrap())[0]["support"], "supported");
    for (found, (_, answer, expected)) in itertools::zip_eq(found, cases) {
        assert_eq!(column(sentences(&found), "support"), expected, "{answer}");
    }
}
