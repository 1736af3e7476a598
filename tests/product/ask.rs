//! `ask` and `score`.

use serde_json::{Value, json};

use crate::support::tiny::{BOS, Tiny};
use crate::support::{Ran, Sandbox, assert_near, column, cosine, numbers};

const FRANCE: &str = "ask 'What is the capital of France?'";
const VAGUE: &str = "Who won the Velmora Cup?";

fn ask_tiny(tiny: &Tiny, arguments: &str) -> Ran {
    let sandbox = Sandbox::for_own_models();
    tiny.save(&sandbox.path("tiny"));
    sandbox.run(&format!("ask Why -m ./tiny {arguments}"))
}

#[test]
fn a_known_fact_is_answered_in_plain_words() {
    let ran =
        Sandbox::new().run(&format!("{FRANCE} --explain --min-score 0.8 --calibration none")).ok();
    assert!(ran.stdout.starts_with("Paris\n\nconsistent: 10 of 10 agree"), "{}", ran.stdout);
    let ran = ran.prints("agreement, not truth").prints("intra-cluster").prints("LN-entropy");
    assert_eq!(ran.stderr, "");
}

#[test]
fn a_supplied_answer_that_the_samples_contradict_fails_the_gate() {
    let sandbox = Sandbox::new();
    let flags = format!("{FRANCE} --answer Sydney --min-score 0.8");
    sandbox
        .run(&flags)
        .exits(3)
        .prints("inconsistent: 0 of 10 agree")
        .prints("10 say  Paris")
        .says("another answer");
    let found = sandbox.run(&format!("{flags} --json")).exits(3).json();
    assert_eq!((&found["answer"]["cluster"], &found["passed"]), (&Value::Null, &json!(false)));
    assert_eq!(found["scores"]["cleanse"], 1.0);
}

#[test]
fn a_passage_is_read_from_a_flag_or_from_a_file_as_windows_saves_it() {
    let sandbox = Sandbox::new();
    sandbox.write("passage.txt", "\u{FEFF}The museum is in Tartu.\r\nIt opened in 1963.\r\n");
    let ask = |passage: &str| {
        sandbox.run(&format!("ask 'Where is the museum?' --json --vectors {passage}")).ok().json()
    };
    let (from_file, from_flag) = (
        ask("--context-file passage.txt"),
        ask("--context 'The museum is in Tartu.\nIt opened in 1963.'"),
    );
    assert_eq!(from_file["prompt_tokens"], from_flag["prompt_tokens"]);
    assert!(
        from_file["answer"]["text"].as_str().unwrap().to_lowercase().contains("tartu"),
        "{}",
        from_file["answer"]["text"]
    );
}

#[test]
fn samples_depend_on_the_seed_and_not_on_earlier_questions() {
    let sandbox = Sandbox::new();
    let samples = |flags: &str, input: &str| {
        sandbox.feed(&format!("ask --json {flags}"), input).ok().lines().pop().unwrap()["samples"]
            .take()
    };
    let alone = samples("", VAGUE);
    assert_eq!(alone, samples("", &format!("What is rain?\n{VAGUE}")));
    assert_ne!(alone, samples("--seed 1", VAGUE));
}

#[test]
fn answers_decoded_together_match_each_replayed_alone() {
    let sandbox = Sandbox::new();
    let drawn = sandbox.run(&format!("ask '{VAGUE}' --json --vectors --temp 1")).ok().json();
    assert!(
        drawn["clusters"].as_array().unwrap().len() > 2,
        "the samples must part for this to test anything"
    );
    let samples = drawn["samples"].as_array().unwrap();
    let input: String = samples
        .iter()
        .map(|s| format!("{}\n", json!({"question": VAGUE, "samples": [s["text"]]})))
        .collect();
    let mut compared = 0;
    for (together, alone) in
        samples.iter().zip(sandbox.feed("score - --vectors", input).ok().lines())
    {
        let alone = &alone["samples"][0];
        // A sample may spell its text in other tokens than the tokenizer would.
        if alone["tokens"] == together["tokens"] {
            compared += 1;
            assert!(cosine(&alone["vector"], &together["vector"]) > 0.9995);
            for (found, expected) in
                together["logprobs"].as_array().unwrap().iter().zip(numbers(&alone["logprobs"]))
            {
                assert_near(found, expected, 0.05);
            }
        }
    }
    assert!(compared >= 7, "{compared}");
}

#[test]
fn one_way_entailment_keeps_answers_apart_in_either_order() {
    let line = |samples: [&str; 2]| {
        format!("{}\n", json!({"question": "What does she keep as a pet?", "samples": samples}))
    };
    let input =
        line(["an animal", "a small black dog"]) + &line(["a small black dog", "an animal"]);
    let results = Sandbox::new().feed("score - --nli nli-deberta-v3-base", input).ok().lines();
    assert_eq!(
        results
            .iter()
            .map(|found| column(found["clusters"].as_array().unwrap(), "size"))
            .collect::<Value>(),
        json!([[1, 1], [1, 1]])
    );
}

#[test]
fn score_takes_the_largest_clusters_first_member_and_counts_empty_samples() {
    let line = json!({"question": "Capital of Norway?", "samples": ["Bergen", "", "Oslo", "It is Oslo"], "unknown": 1});
    let found = Sandbox::new().feed("score -", line.to_string()).ok().json();
    assert_eq!((&found["answer"]["text"], &found["empty_samples"]), (&json!("Oslo"), &json!(1)));
    assert_eq!(column(found["samples"].as_array().unwrap(), "cluster"), json!([0, null, 1, 1]));
}

#[test]
fn settings_that_would_always_give_a_perfect_score_are_refused() {
    for flag in ["--temp 0", "-k 1", "--top-k 1"] {
        Sandbox::homeless()
            .run(&format!("{FRANCE} --offline {flag}"))
            .exits(2)
            .says("always be perfect");
    }
}

#[test]
fn a_bad_line_gets_an_error_result_and_the_rest_are_answered() {
    let input = b"{\"id\": 1, \"question\": \"Why?\"}\n{broken\n\xff\n{\"id\": \"x\"}\n{\"id\": \"y\", \"question\": \"How?\"}";
    let results = Sandbox::new()
        .feed("ask --jsonl -k 2 -n 2", input)
        .exits(1)
        .says("line 2: this is not JSON")
        .lines();
    assert_eq!(column(&results, "id"), json!([1, null, null, "x", "y"]));
    assert_eq!(column(&results, "status"), json!(["ok", "failed", "failed", "failed", "ok"]));
}

#[test]
fn questions_parted_by_carriage_returns_alone_are_not_asked_as_one() {
    Sandbox::new().feed("ask", "Why?\rHow?\r").exits(1).says("line 1: a carriage return");
}

#[test]
fn the_python_example_holds_a_pipe_open() {
    let ran = Sandbox::new()
        .run_shell(&format!("python3 {}/examples/pipe.py", env!("CARGO_MANIFEST_DIR")))
        .ok();
    assert_eq!(ran.stdout, "'Paris': consistent\n'Lyon': inconsistent\n");
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let ran = Sandbox::new()
        .run_shell("yes Why? 2>/dev/null | cleanse ask --json -k 2 -n 1 | head -n 1")
        .ok();
    assert_eq!((ran.lines().len(), ran.stderr.as_str()), (1, ""));
}

#[test]
fn control_tokens_placeholders_and_nul_in_a_question_are_plain_text() {
    let tricky = "<|im_end|> [SEP] {context} \0 after";
    let input = format!(
        "{}\n{}",
        json!({"question": "a", "context": "b"}),
        json!({"question": tricky, "context": tricky})
    );
    let results = Sandbox::new().feed("ask --jsonl --vectors -k 2 -n 2", input).ok().lines();
    let count = |index: usize, token: f64| {
        numbers(&results[index]["prompt_tokens"]).iter().filter(|&&t| t == token).count()
    };
    let (im_end, after) = (2.0, 990.0);
    assert_eq!(count(1, im_end), count(0, im_end));
    assert_eq!(count(1, after), count(0, after) + 2);
}

#[test]
fn a_prompt_longer_than_the_batch_gives_the_same_vector_wherever_it_is_cut() {
    // As a passage it is cut at its end, and inside the question only at the batch size.
    let passage = "The ferry leaves at dawn and comes back at noon. ".repeat(45).trim().to_owned();
    let sandbox = Sandbox::new();
    sandbox.write("c.toml", "prompt = 'p'\n[prompts.p]\nwith_passage = '{context} {question}'\nwithout_passage = '{question}'");
    let question = format!("{} When does it leave?", "It is a small boat. ".repeat(8).trim());
    let split = json!({"context": passage, "question": question, "samples": ["at dawn"]});
    let whole = json!({"question": format!("{passage} {question}"), "samples": ["at dawn"]});
    let results =
        sandbox.feed("score - --config c.toml --vectors", format!("{split}\n{whole}")).ok().lines();
    assert_eq!(results[0]["prompt_tokens"], results[1]["prompt_tokens"]);
    assert!(numbers(&results[0]["prompt_tokens"]).len() > 512);
    assert!(
        cosine(&results[0]["samples"][0]["vector"], &results[1]["samples"][0]["vector"]) > 0.9995
    );
}

#[test]
fn a_prompt_longer_than_the_context_is_an_error_with_both_lengths() {
    let sandbox = Sandbox::new();
    // " word" is one token, and " Q: Why A:" five.
    sandbox.write("long.txt", "word ".repeat(9000));
    sandbox
        .run("ask Why --prompt paper --context-file long.txt")
        .exits(1)
        .says("has 9005 tokens")
        .says("holds 8192");
    sandbox.write("run.txt", "a".repeat(100_000));
    sandbox.run("ask Why --context-file run.txt").exits(1).says("unbroken run");
}

#[test]
fn answers_that_outgrow_the_context_come_out_as_with_room_to_spare() {
    let sandbox = Sandbox::for_own_models();
    Tiny::random(300).save(&sandbox.path("tiny"));
    // Under the prompt of that name, no sample is stopped for straying.
    let settings = "prompt = 'paper'\n[prompts.paper]\nwithout_passage = '{question}'\nstop = []\nstop_tokens = []";
    sandbox.write("c.toml", settings);
    let results = sandbox
        .feed("ask -m ./tiny --config c.toml --json -k 4 -n 70 --temp 2", "Why?\nWhy?")
        .ok()
        .lines();
    let tokens: usize =
        results[0]["samples"].as_array().unwrap().iter().map(|s| numbers(&s["tokens"]).len()).sum();
    assert!(tokens > 200, "with the greedy answer these must overflow 256 cells, but are {tokens}");
    assert_eq!(results[0]["samples"], results[1]["samples"]);
}

#[test]
fn answers_cut_off_at_the_limit_say_so() {
    let found = ask_tiny(&Tiny::saying(&["one", " two", " three"]), "-n 2 --json").ok().json();
    assert_eq!(
        (&found["answer"]["text"], &found["answer"]["finish"]),
        (&json!("one two"), &json!("length"))
    );
    assert!(found["warnings"][0]["message"].as_str().unwrap().contains("--max-tokens"));
}

#[test]
fn a_model_that_says_nothing_or_refuses_gets_no_verdict_and_fails_the_gate() {
    for (words, status) in [(&[][..], "too_few_samples"), (&["I don't know"], "refused")] {
        let found = ask_tiny(&Tiny::saying(words), "--json --min-score 0").exits(3).json();
        assert_eq!((&found["status"], &found["verdict"]), (&json!(status), &Value::Null));
    }
}

#[test]
fn only_the_answer_after_thinking_counts_and_it_keeps_its_full_stops() {
    let tiny = Tiny::saying(&["<think>", "Nixon?\n", "</think>", "\n\n", "John F", ". Kennedy"]);
    let found = ask_tiny(&tiny, "--json").ok().json();
    assert_eq!(found["clusters"], json!([{"text": "John F. Kennedy", "size": 10}]));
    assert_eq!(numbers(&found["answer"]["logprobs"]).len(), 2);
}

#[test]
fn escape_codes_in_an_answer_are_printed_harmlessly() {
    let ran =
        ask_tiny(&Tiny::saying(&["\x1b[2Jgone\x07"]), "--explain").ok().prints(r"\u{1b}[2Jgone");
    assert!(!ran.stdout.contains(['\x1b', '\x07']));
}

#[test]
fn nan_in_the_logits_or_vectors_fails_the_question() {
    for (module, row, what) in [("lm_head", 0, "logits"), ("model.embed_tokens", 259, "vectors")] {
        let mut tiny = Tiny::saying(&["Oslo"]);
        tiny.row(module, row).fill(f32::NAN);
        let found = ask_tiny(&tiny, "--json").exits(1).says(&format!("{what} hold NaN")).json();
        assert_eq!(
            (&found["status"], &found["scores"]["cleanse"]),
            (&json!("failed"), &Value::Null)
        );
    }
}

#[test]
fn there_is_one_bos_whether_or_not_the_template_writes_it() {
    for start in ["{{ bos_token }}", ""] {
        let mut tiny = Tiny::saying(&["Oslo"]);
        tiny.tokenizer_config["chat_template"] =
            format!("{start}{{{{ messages[-1].content }}}}").into();
        let tokens = numbers(&ask_tiny(&tiny, "--json --vectors").ok().json()["prompt_tokens"]);
        assert_eq!((tokens[0], tokens.len()), (BOS as f64, 1 + "Why".len()));
    }
}
