//! Samples that are stopped early, or never drawn.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::server::{self, Server, asking};

fn samples(assessment: &Value) -> &[Value] {
    assessment["samples"].as_array().unwrap()
}

#[test]
fn a_stray_sample_is_stopped_and_says_so_but_not_under_the_papers_prompt() {
    let ask = "ask 'Tell me a story' -k 4 -n 40 --temp 1.5 --top-k 50 --json --calibration none";
    let sandbox = Sandbox::new();
    let found = sandbox.run(&format!("{ask} --prompt long")).ok().json();
    // Beside a supplied answer, every sample is drawn to its end.
    let whole = sandbox.run(&format!("{ask} --prompt long --answer Once")).ok().json();
    assert!(samples(&whole).iter().all(|drawn| drawn["finish"] != "unneeded"));

    assert!(samples(&found).iter().any(|drawn| drawn["finish"] == "unneeded"), "{found}");
    for (drawn, whole) in samples(&found).iter().zip(samples(&whole)) {
        let [tokens, all] = [drawn, whole].map(|drawn| drawn["tokens"].as_array().unwrap());
        assert!(all.starts_with(tokens), "{drawn} is not the start of {whole}");
        assert!(drawn["finish"] == "unneeded" || tokens == all);
    }
    sandbox.write("paper.toml", "[prompts.paper]\nstop = []\nstop_tokens = []");
    let paper = sandbox.run(&format!("{ask} --prompt paper --config paper.toml")).ok().json();
    assert!(samples(&paper).iter().any(|drawn| drawn["finish"] == "length"));
    assert!(samples(&paper).iter().all(|drawn| drawn["finish"] != "unneeded"));
}

#[test]
fn sampling_until_settled_gives_the_first_half_of_the_same_samples_or_all_of_them() {
    let (sandbox, line) =
        (Sandbox::new(), |question| format!("{}\n", json!({"question": question})));
    let questions = [
        "What is the capital of France?",
        "Who painted Guernica?",
        "Name a fruit.",
        "Who won in 1966?",
        "What is the largest moon?",
        "Which metal rusts?",
    ];
    let ask = |flags: &str| {
        let command = format!("ask --jsonl -k 8 -n 6 --temp 1 --calibration none {flags}");
        sandbox.feed(&command, questions.map(line).concat()).ok().lines()
    };
    let (settled, whole) = (ask("--until-settled"), ask(""));
    let mut others = 0;
    for (settled, whole) in settled.iter().zip(&whole) {
        let count = samples(settled).len();
        let (first, answer) = (&samples(whole)[..4], &whole["answer"]["cluster"]);
        let agreeing = first.iter().filter(|drawn| drawn["cluster"] == *answer).count();
        assert!(count == 8 || count == 4 && [0, 4].contains(&agreeing), "{settled}");
        let pairs = samples(settled).iter().zip(samples(whole));
        others += pairs.filter(|(one, other)| one["text"] != other["text"]).count();
    }
    // A batch of another size sums in another order, which changes a sample now and then.
    assert!(others <= 2, "{others} samples differ");
    let counts = settled.iter().map(|drawn| samples(drawn).len());
    assert_eq!((counts.clone().min(), counts.max()), (Some(4), Some(8)));
}

#[test]
fn the_server_draws_all_its_samples_unless_it_is_told_to_settle() {
    // Such wild samples all disagree with the reply, which settles it.
    let start = |flag| {
        Server::start(
            &server::sandbox(),
            &format!("--calibration none --temp 1.5 --top-k 50 {flag}"),
        )
    };
    let questions = [
        "Who painted Guernica?",
        "What is the largest moon?",
        "Who wrote Emma?",
        "Where is Tartu?",
    ];
    let fewest = |server: &Server, more: Value| {
        let ask =
            |text| server.chat(&asking(&format!("{text} Answer in one sentence."), more.clone()));
        let count = |text| samples(&ask(text)["cleanse"]).len();
        questions.map(count).into_iter().min()
    };
    assert_eq!(fewest(&start(""), json!({"cleanse": {}})), Some(5));
    let settling = start("--until-settled");
    assert_eq!(fewest(&settling, json!({"cleanse": {}})), Some(3));
    assert_eq!(fewest(&settling, json!({"cleanse": {"samples": 5}})), Some(5));
}
