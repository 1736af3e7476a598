//! From a question to a prompt, and from a model's output to its answer. Pure functions.

mod chat;
mod stops;

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::digest;
use crate::method::question::Question;
use crate::method::traits::{ChatFormat, Piece, Prompt, Stops};
use crate::settings::PromptTemplate;
use chat::Turn;

// These stand in for users' text until the template is rendered, so that nothing in that text is
// ever read as a placeholder or as markup. They are private-use characters.
const PASSAGE: char = '\u{10FF01}';
const QUESTION: char = '\u{10FF02}';
const ANSWER: char = '\u{10FF03}';

pub fn build(
    template: &PromptTemplate,
    chat_format: Option<&ChatFormat>,
    question: &Question,
) -> Result<Prompt> {
    assemble(template, chat_format, &turns(template, question.context.is_some())?, question, "")
}

/// The same prompt, then its answer, then the question `next`.
pub fn follow_up(
    template: &PromptTemplate,
    chat_format: Option<&ChatFormat>,
    question: &Question,
    answer: &str,
    next: &str,
) -> Result<Prompt> {
    let next = match template.without_passage.as_str() {
        "" => next.to_owned(),
        text => text.replace("{question}", next),
    };
    let mut turns = turns(template, question.context.is_some())?;
    turns.extend([Turn::Assistant(ANSWER.to_string()), Turn::User(next)]);
    assemble(template, chat_format, &turns, question, answer)
}

fn assemble(
    template: &PromptTemplate,
    chat_format: Option<&ChatFormat>,
    turns: &[Turn],
    question: &Question,
    answer: &str,
) -> Result<Prompt> {
    let passage = question.context.as_deref().unwrap_or_default();
    let text = match chat_format.filter(|_| template.chat) {
        Some(format) => chat::render(format, turns)?,
        None => plain(turns, &template.answer_cue),
    };
    ensure!(
        text.contains(QUESTION),
        "the model's chat template leaves the question out\n  use a prompt with chat = false"
    );
    Ok(Prompt {
        pieces: pieces(&text, passage, &question.text, answer),
        stops: Stops {
            strings: template.stop.clone(),
            tokens: template.stop_tokens.clone(),
            starts_thinking: text.trim_end().ends_with(stops::THINK),
        },
        banned: template.banned.clone(),
        key: digest::of_parts([passage, &question.text]),
    })
}

fn turns(template: &PromptTemplate, has_passage: bool) -> Result<Vec<Turn>> {
    let (key, text) = match has_passage {
        true => ("with_passage", &template.with_passage),
        false => ("without_passage", &template.without_passage),
    };
    ensure!(!text.is_empty(), "the prompt has no {key}\n  add it to the prompt's table");
    let text = text
        .replace("{context}", &PASSAGE.to_string())
        .replace("{question}", &QUESTION.to_string());
    let mut turns: Vec<Turn> = template.system.iter().cloned().map(Turn::System).collect();
    for example in template.examples.iter().filter(|e| e.context.is_some() == has_passage) {
        let passage = example.context.as_deref().unwrap_or_default();
        turns.push(Turn::User(text.replace(PASSAGE, passage).replace(QUESTION, &example.question)));
        turns.push(Turn::Assistant(example.answer.clone()));
    }
    turns.push(Turn::User(text));
    Ok(turns)
}

fn plain(turns: &[Turn], answer_cue: &str) -> String {
    let written = |turn: &Turn| match turn {
        Turn::System(text) => format!("{text}\n\n"),
        Turn::User(text) => format!("{text}{answer_cue}"),
        Turn::Assistant(text) => format!(" {text}\n\n"),
    };
    turns.iter().map(written).join("")
}

fn pieces(text: &str, passage: &str, question: &str, answer: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for part in text.split_inclusive([PASSAGE, QUESTION, ANSWER]) {
        pieces.push(Piece::Template(part.trim_end_matches([PASSAGE, QUESTION, ANSWER]).to_owned()));
        match part.chars().next_back() {
            Some(PASSAGE) => pieces.push(Piece::User(passage.to_owned())),
            Some(QUESTION) => pieces.push(Piece::User(question.to_owned())),
            Some(ANSWER) => pieces.push(Piece::Answer(answer.to_owned())),
            _ => {}
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;

    fn text_of(name: &str, template: Option<&str>, question: &Question) -> String {
        let format = template.map(|t| ChatFormat { template: t.into(), ..ChatFormat::default() });
        let prompt = build(&Settings::built_in().prompts[name], format.as_ref(), question).unwrap();
        prompt.pieces.iter().map(Piece::text).join("")
    }

    #[test]
    fn the_paper_prompt_ignores_the_chat_template() {
        let question = Question::new("Who?").with_context("A story.");
        assert_eq!(text_of("paper", Some("unused"), &question), "A story. Q: Who? A:");
    }

    #[test]
    fn a_follow_up_comes_after_the_answer_which_stays_text() {
        let template = &Settings::built_in().prompts["paper"];
        let prompt = follow_up(template, None, &"Who?".into(), "{question}", "Sure?").unwrap();
        let text = prompt.pieces.iter().map(Piece::text).join("");
        assert_eq!(text, "Q: Who? A: {question}\n\nQ: Sure? A:");
    }

    #[test]
    fn placeholders_in_users_text_stay_text() {
        let question = Question::new("{context}\u{10FF01}?").with_context("{question} {{ 1 }}");
        let expected = "{question} {{ 1 }} Q: {context}\u{10FF01}? A:";
        assert_eq!(text_of("paper", None, &question), expected);
    }

    #[test]
    fn a_model_without_a_template_gets_the_examples_as_plain_text() {
        let text = text_of("short", None, &Question::new("Why?"));
        let expected = "Answer with a short phrase only, not a sentence.\n\n\
                        Which planet is closest to the Sun?\nAnswer: Mercury\n\n\
                        Who wrote the novel Pride and Prejudice?\nAnswer: Jane Austen\n\n\
                        Why?\nAnswer:";
        assert_eq!(text, expected);
    }

    #[test]
    fn a_template_with_no_system_role_gets_the_instruction_in_the_first_turn() {
        let refuses = "{% if messages[0].role != 'user' %}{{ raise_exception('no') }}{% endif %}";
        let drops = "{% for m in messages if m.role == 'user' %}[{{ m.content }}]{% endfor %}";
        for template in [drops.to_owned(), format!("{refuses}{drops}")] {
            let text = text_of("short", Some(&template), &Question::new("Why?"));
            assert!(text.starts_with("[Answer with a short phrase only, not a sentence.\n\nWhich"));
            assert!(text.ends_with("[Why?]"), "{text}");
        }
    }

    #[test]
    fn a_chat_template_sees_the_examples_as_turns_and_python_methods_work() {
        let template = "{% for m in messages %}\n  {% if m.role.startswith('a') %}\n\
                        [{{ m['content'].strip() }}]{% endif %}\n{% endfor %}\n\
                        {{ messages[0].content.split(' ')[0] }} {{ messages[-1].content }}";
        let text = text_of("short", Some(template), &Question::new("Why?"));
        assert_eq!(text, "[Mercury][Jane Austen]Answer Why?");
    }
}
