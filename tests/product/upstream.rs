//! `ask` and `eval`, with another server's model.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;
use serde_json::json;

use crate::support::llama_server::LlamaServer;
use crate::support::upstream::{Mock, Sent};
use crate::support::{Sandbox, column, json_lines};

const QUIZ: &str =
    "question,answer\nWhat is the capital of France?,Paris\nWhat is the capital of Italy?,Rome\n";

#[test]
fn llama_servers_model_gives_the_local_answer_with_no_vectors() {
    let sandbox = Sandbox::new();
    let model = sandbox.run("models path smollm2-135m:F16").ok().stdout;
    let Some(peer) = LlamaServer::start(model.trim(), "-c 2048 --jinja --alias small") else {
        return;
    };
    sandbox.write("quiz.csv", QUIZ);
    let flags = format!("--upstream {} -k 3", peer.url);
    for context in ["", "--context 'The capital of France is Paris.'"] {
        let asked = format!("ask 'What is the capital of France?' {context} --json");
        let found =
            sandbox.run(&format!("{asked} {flags}")).ok().says("sends 4 requests to small").json();
        assert_eq!(
            found["answer"]["text"],
            sandbox.run(&format!("{asked} -k 3")).ok().json()["answer"]["text"]
        );
        assert!(
            found["probability"].as_f64().unwrap() > 0.5 && found["probability_basis"] == "general",
            "{found}"
        );
        for score in ["cleanse", "answer_cleanse", "cosine", "eigenscore", "probe", "perplexity"] {
            assert!(found["scores"][score].is_null(), "{score}");
        }
    }
    let long =
        sandbox.run(&format!("ask 'Describe Paris.' --long -n 20 --json {flags}")).ok().json();
    assert!(long["probability"].is_number() && long["answer"]["finish"] == "length", "{long}");
    sandbox
        .run(&format!("eval quiz.csv --out run.jsonl {flags}"))
        .ok()
        .says("up to 8 requests")
        .says("2 questions in run.jsonl");
    assert!(sandbox.read("run.jsonl").contains("\"correct_meaning\":true"));
    sandbox.run("report run.jsonl").ok().prints("small");
}

#[test]
fn an_outage_ends_a_run_that_then_resumes_and_a_busy_or_strict_upstream_is_asked_again() {
    let stage = Arc::new(AtomicUsize::new(0));
    let seen = Arc::clone(&stage);
    let mock = Mock::start(move |request| {
        if request.body.get("top_p").is_some() {
            return Sent::whole(
                "400 No",
                json!({"error": {"message": "unsupported", "param": "top_p"}}),
            );
        }
        let is_busy = seen.compare_exchange(2, 3, Ordering::SeqCst, Ordering::SeqCst).is_ok();
        if is_busy || seen.load(Ordering::SeqCst) == 0 && request.text.contains("Italy") {
            return Sent::whole(
                "503 Busy\r\nRetry-After: 0",
                json!({"error": {"message": "loading"}}),
            );
        }
        Sent::reply(request, json!({"content": "Paris\n"}))
    });
    let sandbox = Sandbox::new().with("CLEANSE_UPSTREAM_KEY", "sk-upstream-secret");
    sandbox.write("quiz.csv", QUIZ);
    let command =
        format!("eval quiz.csv --out run.jsonl -k 2 --upstream '{}?key=hidden' -m big", mock.url);
    let ran =
        sandbox.run(&command).exits(1).says("answered 503").says("resumes").says("refuses `top_p`");
    assert!(!sandbox.read("run.jsonl").contains("Italy"));
    stage.store(2, Ordering::SeqCst);
    sandbox.run(&command).ok().says("50.0% right");
    let log = sandbox.read("run.jsonl");
    assert_eq!(column(&json_lines(&log)[1..], "verdict"), json!(["consistent", "consistent"]));
    assert!(
        ["secret", "hidden"].iter().all(|word| !log.contains(word) && !ran.stderr.contains(word))
    );
    assert!(
        mock.requests().iter().all(|request| request.head.contains("bearer sk-upstream-secret"))
    );
    sandbox
        .run(&command.replace("big", "other"))
        .exits(1)
        .says("the model was big and is now other");
}

#[test]
fn a_model_must_be_named_among_several_and_a_settled_question_sends_fewer_requests() {
    let mock = Mock::start(|request| match request.head.starts_with("get") {
        true => Sent::whole("200 OK", json!({"data": [{"id": "one"}, {"id": "two"}]})),
        false => Sent::reply(request, json!({"content": "Oslo"})),
    });
    let (sandbox, command) =
        (Sandbox::new(), format!("ask 'Capital of Norway?' --upstream {}", mock.url));
    sandbox.run(&command).exits(2).says("name one with -m: one, two");
    sandbox.run(&format!("{command} -m two --until-settled")).ok().prints("5 of 5 agree");
    let sent = mock.requests().split_off(1).into_iter().map(|request| request.body).collect_vec();
    assert_eq!((sent.len(), sent.iter().filter(|body| body["temperature"] == 0).count()), (6, 1));
}
