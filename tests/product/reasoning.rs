//! Thinking, markup and line ends in a model's output, on tiny models whose weights spell them.

use serde_json::{Value, json};

use crate::support::tiny::Tiny;
use crate::support::{Sandbox, numbers};

const PLAIN: &str = "{{ messages[-1].content }}";

fn ask(words: &[&str], template: &str, arguments: &str) -> Value {
    let (sandbox, mut tiny) = (Sandbox::for_own_models(), Tiny::saying(words));
    tiny.tokenizer_config["chat_template"] = template.into();
    tiny.save(&sandbox.path("tiny"));
    sandbox.run(&format!("ask {arguments} -m ./tiny -k 2 --json --vectors")).ok().json()
}

#[test]
fn no_format_of_thinking_reaches_the_answer_or_uses_up_its_tokens() {
    let thinker = "{# </think> #}{{ messages[-1].content }}";
    let harmony = [
        "<|channel|>analysis",
        "<|message|>",
        "Bergen?\n",
        "<|end|>",
        "<|start|>assistant",
        "<|channel|>final<|message|>",
        "Oslo",
        "<|return|>",
        // llama.cpp knows gpt-oss by this token, and then lets it go on after `<|end|>`.
        "<|call|>",
    ];
    for (words, template) in [
        (&harmony[..], PLAIN),
        (&["[THINK]", "Bergen?\n", "No.", "[/THINK]", "Oslo"], PLAIN),
        (&["Bergen?\n", "No", ", not that.", "</think>", "\n\n", "Oslo"], thinker),
        (&["\n", "Oslo"], PLAIN),
    ] {
        let found = ask(words, template, "Why -n 2");
        assert_eq!(found["clusters"], json!([{"text": "Oslo", "size": 2}]), "{words:?}");
        assert_eq!(
            (numbers(&found["answer"]["logprobs"]).len(), &found["warnings"]),
            (1, &json!([]))
        );
    }
}

#[test]
fn thinking_past_its_budget_leaves_no_answer_and_names_the_flag() {
    let found = ask(
        &["<think>", "One", " two", " three", "</think>", "Oslo"],
        PLAIN,
        "Why --max-thinking-tokens 2",
    );
    assert_eq!(
        (&found["answer"]["text"], &found["answer"]["finish"]),
        (&json!(""), &json!("length"))
    );
    assert!(found["warnings"][0]["message"].as_str().unwrap().contains("--max-thinking-tokens"));
}

#[test]
fn a_list_that_a_line_end_cuts_says_so_under_a_chat_prompt_only() {
    let list = ["1) Red", "\n", "2) Blue"];
    let found = ask(&list, PLAIN, "Why");
    assert_eq!(
        (&found["answer"]["text"], &found["answer"]["finish"]),
        (&json!("1) Red"), &json!("newline"))
    );
    assert_eq!(found["warnings"][0]["code"], "first_line_only");
    assert_eq!(ask(&list, PLAIN, "Why --prompt paper")["warnings"], json!([]));
    assert_eq!(ask(&list[..2], PLAIN, "Why")["warnings"], json!([]));
}

#[test]
fn a_user_defined_token_is_markup_in_the_template_and_text_in_a_question() {
    let template = "{{ messages[-1].content }}<|stop|>";
    let tokens = numbers(&ask(&["Oslo", "<|stop|>"], template, "'a <|stop|> b'")["prompt_tokens"]);
    // The start token, the question's twelve bytes, and the template's markup.
    assert_eq!((tokens.len(), tokens[13]), (14, 260.0));
}
