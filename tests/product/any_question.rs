//! `ask` on whatever people type: facts, explanations, questions about today, and whole conversations.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::check::lines;
use crate::support::server::warns;
use crate::support::{Sandbox, column, json_lines};

const WHY: &str = "'Why is the sky blue?'";
const DATED: &str = "'Who won the most recent World Cup?'";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.configure("model = 'smollm2-135m:F16'\n[sampling]\nmax_tokens = 12\n[long]\nmax_tokens = 12\n[engine]\nthreads = 1");
    sandbox
}

#[test]
fn few_questions_are_mistaken_for_another_kind() {
    let kinds = include_str!("../accuracy/questions.txt").lines().skip(1);
    let asked = kinds.map(|line| line.split_once(": ").unwrap());
    let asked = asked.flat_map(|(kind, all)| all.split('|').map(move |text| (kind, text)));
    let input = lines(asked.clone().map(|(_, text)| json!({"question": text})));
    let found = sandbox().feed("ask --jsonl -k 2 -n 2", input).ok().lines();
    let is_mistaken = |((kind, _), found): &((&str, &str), Value)| {
        found["sentences"].is_array() != (*kind == "full")
            || warns(found, "depends_on_date") != (*kind == "dated")
    };
    let mistaken = asked.zip_eq(found).filter(is_mistaken).map(|(asked, _)| asked).collect_vec();
    assert!(mistaken.len() <= 3, "{mistaken:#?}");
}

#[test]
fn an_explanation_is_judged_by_sentence_unless_a_phrase_was_asked_for() {
    let sandbox = sandbox();
    let found = sandbox.run(&format!("ask {WHY} -n 40 --json --vectors")).ok().json();
    let first = &found["sentences"][0];
    assert_eq!(first["vector"].as_array().unwrap().len(), 576);
    assert!(first["scores"]["sentence_cleanse"].is_number(), "{}", first["scores"]);
    assert!(first["probability"].is_number() && found["probability_basis"] == "general");
    for flags in ["--prompt short", "--min-score 0", "--answer scattering"] {
        let found = sandbox.run(&format!("ask {WHY} --json {flags}")).json();
        assert!(found["sentences"].is_null() && found["verdict"].is_string(), "{flags}");
    }
    sandbox.write(
        "why.jsonl",
        json!({"question": "Why is the sky blue?", "answers": ["scattering"]}).to_string(),
    );
    sandbox.run("eval why.jsonl --out run.jsonl").ok();
    assert!(json_lines(&sandbox.read("run.jsonl"))[1]["verdict"].is_string());
}

#[test]
fn an_answer_that_depends_on_the_date_says_so_and_is_low_unless_it_has_a_source() {
    let sandbox = sandbox();
    sandbox.run(&format!("ask {DATED} --min-probability 0.3")).exits(3).says("today's date");
    for flags in ["--answer France", "--long"] {
        let found = sandbox.run(&format!("ask {DATED} {flags} --json")).ok().json();
        assert!(
            warns(&found, "depends_on_date") && found["probability"].as_f64() <= Some(0.25),
            "{found}"
        );
    }
    let found = sandbox.run(&format!("ask {DATED} --context 'Spain won the World Cup.' --json"));
    assert!(!warns(&found.ok().json(), "depends_on_date"));
}

#[test]
fn a_question_that_needs_an_earlier_turn_is_low_without_one() {
    let turns = json!([{"role": "user", "content": "Who wrote Dune?"}, {"role": "assistant", "content": "Frank Herbert"}]);
    let asked = [
        ("Where was he buried?", json!([])),
        ("Where was he buried?", turns),
        ("Is it safe to eat snow?", json!([])),
    ];
    let input = lines(asked.map(|(text, history)| json!({"question": text, "history": history})));
    let found = sandbox().feed("ask --jsonl -k 2", input).ok().lines();
    assert_eq!(
        found.iter().map(|found| warns(found, "needs_earlier_turn")).collect_vec(),
        [true, false, false]
    );
    assert!(found[0]["probability"].as_f64() <= Some(0.25));
}

#[test]
fn refusals_are_known_by_their_meaning_and_titles_and_denials_are_answers() {
    let refusals = "That isn't covered in the documents provided.|That isn't something I can answer.|\
        The text doesn’t mention it.|It is impossible to tell from the passage.|I'm afraid I can't say.|\
        Unfortunately, I don't have that data.|This cannot be determined.|Not enough information.|\
        I'm not familiar with that bridge.|I have never heard of it.|The date is not given.|\
        I must decline to answer.|No clue|Hard to say.|That is beyond my knowledge.|I can't recall.|\
        Not Mentioned|I DON'T KNOW THAT|There's no way to know.|Das weiß ich leider nicht.|\
        No tengo esa información.";
    let answers = "I Cannot Tell a Lie|I Don't Know How to Love Him|No|No, it does not.|It never opened.|\
        Not until 1932|He did not know the way home|The Unknown Soldier|Opened boxes cannot be returned.|\
        none|It cannot fly|They could not find the ship|I think 1932, but I'm not sure.|no refunds|\
        because the cause was unknown|insufficient funding|a lack of information|the unknown|\
        Refunds are not given for sale items|It does not help digestion";
    let sandbox = sandbox();
    for (texts, status) in [(refusals, "refused"), (answers, "ok")] {
        let line = |text| json!({"question": "When did the bridge open?", "samples": [text, text]});
        let found = sandbox.feed("score -", lines(texts.split('|').map(line))).ok().lines();
        let mistaken =
            texts.split('|').zip_eq(found).filter(|(_, found)| found["status"] != status);
        assert_eq!(mistaken.map(|(text, _)| text).collect_vec(), [""; 0]);
    }
}

#[test]
fn without_the_embedder_a_question_still_gets_its_short_answer() {
    let sandbox = Sandbox::with_random_model("llama", 2);
    sandbox.write("any.toml", "any_question = true");
    let found = sandbox
        .run(&format!("ask {WHY} -m model.gguf -n 4 --config any.toml --offline --json"))
        .ok()
        .json();
    assert!(warns(&found, "no_embedder") && found["sentences"].is_null(), "{found}");
}

#[test]
fn a_terminal_holds_a_conversation_that_can_be_edited_and_begun_anew() {
    let (sandbox, root) = (sandbox(), env!("CARGO_MANIFEST_DIR"));
    // The left arrow mends a slip, and two up arrows bring the second question back.
    let keys =
        ["Who wrote Dne?\x1b[D\x1b[D\x1b[Du", "When was he born?", "/new", "\x1b[A\x1b[A", "/what"];
    sandbox.write("keys", keys.join("\n"));
    let command = format!(
        "python3 '{root}/tests/clients/terminal.py' keys 'cleanse ask --json --vectors -k 2 >out'"
    );
    sandbox.run_shell(&command).ok().prints("/new forgets them").prints("are forgotten");
    let found = json_lines(&sandbox.read("out"));
    assert_eq!(
        column(&found, "question"),
        json!(["Who wrote Dune?", "When was he born?", "When was he born?"])
    );
    let prompts =
        found.iter().map(|found| found["prompt_tokens"].as_array().unwrap()).collect_vec();
    assert!(prompts[1].starts_with(prompts[0]) && !prompts[2].starts_with(prompts[0]));
}
