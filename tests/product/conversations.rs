//! Earlier turns, several passages, and what else a line of JSON may hold.

use serde_json::{Value, json};

use crate::support::gguf::spelled;
use crate::support::logs::results;
use crate::support::{Sandbox, column};

fn exchange(question: &str, answer: &str) -> Value {
    json!([{"role": "user", "content": question}, {"role": "assistant", "content": answer}])
}

#[test]
fn ask_score_and_eval_read_the_history_and_every_passage() {
    let sandbox = Sandbox::with_random_model("llama", 2);
    let line = json!({
        "question": "Why?", "context": ["One.", "Two."], "history": exchange("Who?", "Ada"),
        "samples": ["so", "thus"],
    });
    let flags = "-m model.gguf --prompt paper -k 2 -n 4";
    let [asked, scored] = ["ask --jsonl", "score -"].map(|command| {
        sandbox.feed(&format!("{command} {flags} --vectors"), line.to_string()).ok().json()
    });
    for found in [&asked, &scored] {
        assert_eq!(
            spelled(&found["prompt_tokens"]),
            "<s>One.\n\nTwo. Q: Who? A: Ada\n\nQ: Why? A:"
        );
    }
    sandbox.write("q.jsonl", line.to_string());
    sandbox.run(&format!("eval q.jsonl {flags} --out run.jsonl")).ok();
    assert_eq!(
        results(&sandbox.read("run.jsonl"))[0]["answer"]["logprobs"],
        asked["answer"]["logprobs"]
    );

    sandbox.write("two.txt", "Two.\n");
    let by_flags = sandbox
        .run(&format!("ask Why {flags} --context One. --context-file two.txt --json --vectors"));
    assert_eq!(spelled(&by_flags.ok().json()["prompt_tokens"]), "<s>One.\n\nTwo. Q: Why A:");
}

#[test]
fn a_follow_up_reuses_the_earlier_turns_and_is_answered_as_in_a_new_process() {
    for architecture in ["llama", "lfm2"] {
        let sandbox = Sandbox::with_random_model(architecture, 2);
        let first = json!({"context": "A_story.", "question": "Who?"});
        let second =
            json!({"context": "A_story.", "question": "Why?", "history": exchange("Who?", "Ada")});
        let ask = "ask --jsonl -m model.gguf --vectors -k 3 -n 4 --temp 1";
        let found = sandbox.feed(ask, format!("{first}\n{second}")).ok().lines();
        let alone = sandbox.feed(ask, second.to_string()).ok().json();
        assert!(found[1]["samples"] == alone["samples"], "{architecture}");
        // Only the turn before is read again, now with its answer. A letter is a token here.
        let reread = "Who?\nAnswer:".len() + 2;
        let earlier = found[0]["prompt_tokens"].as_array().unwrap().len();
        assert_eq!(found[1]["timings"]["reused_tokens"], earlier - reread, "{architecture}");
    }
}

#[test]
fn an_unknown_key_is_named_once_with_the_likely_one_and_the_programs_own_output_has_none() {
    let (sandbox, ask) =
        (Sandbox::with_random_model("llama", 2), "ask --jsonl -m model.gguf -k 2 -n 2");
    let line = json!({"question": "Why?", "response": "So", "contexts": ["Because."], "colour": 1});
    let ran = sandbox
        .feed(ask, format!("{line}\n{line}"))
        .ok()
        .says("line 1: the key \"colour\" is not read");
    let ran = ran
        .says("\"response\" is not read; did you mean \"answer\"?")
        .says("did you mean \"context\"?");
    assert_eq!(ran.stderr.lines().count(), 3);
    assert_eq!(ran.lines()[1]["warnings"].to_string().matches("unknown_key").count(), 3);
    assert_eq!(sandbox.feed("score - -m model.gguf", ran.stdout).ok().stderr, "");
}

#[test]
fn numbers_keep_their_digits_and_controls_are_escaped() {
    let sandbox = Sandbox::with_random_model("llama", 2);
    let line = "{\"id\": 12345678901234567890123, \"question\": \"W\u{9b}\u{202e}?\", \"samples\": [3.10, 3.1]}";
    let ran =
        sandbox.feed("score - -m model.gguf", line).ok().prints("\"id\":12345678901234567890123,");
    assert_eq!(column(ran.json()["samples"].as_array().unwrap(), "text"), json!(["3.10", "3.1"]));
    ran.prints(r"W\u009b\u202e?");
}

#[test]
fn a_long_answer_is_refused_with_no_model_on_the_machine() {
    let ask = format!("ask Why --offline --answer '{}'", "word ".repeat(1100));
    Sandbox::homeless().run(&ask).exits(2).says("`answer` has 1100 words, and the limit is 1000");
}
