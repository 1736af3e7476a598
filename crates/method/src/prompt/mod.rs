//! From a question to a prompt, and from a model's output to its answer. Pure functions.

mod chat;
pub mod reasoning;
mod stand_ins;
pub mod stops;

use anyhow::{Result, ensure};
use cleanse_base::digest;
use cleanse_base::error::{ErrorKind, ensure_or};
use cleanse_base::settings::{Example, Language, PromptTemplate, Settings};
use itertools::Itertools;

use crate::chat::Message;
use crate::language;
use crate::question::{Question, Turn};
use crate::traits::{ChatFormat, Piece, Prompt, Stops};
use stand_ins::StandIns;

/// All that decides how a question is put to a model.
#[derive(Clone, Copy)]
pub struct Prompter<'a> {
    template: &'a PromptTemplate,
    chat_format: Option<&'a ChatFormat>,
    /// The sentence is added to the template's system text. English examples are then left out, since a
    /// model follows their language more readily than any instruction.
    language_instruction: Option<&'a str>,
}

impl<'a> Prompter<'a> {
    pub fn new(
        settings: &'a Settings,
        chat_format: Option<&'a ChatFormat>,
        language: Language,
    ) -> Result<Self> {
        let language_instruction = settings.instruction_for(language);
        Ok(Self { template: settings.template()?, chat_format, language_instruction })
    }

    /// A model that answers freely keeps to the question's language unbidden.
    pub fn long(settings: &'a Settings, chat_format: Option<&'a ChatFormat>) -> Result<Self> {
        let template = settings.template_named(&settings.long.prompt)?;
        Ok(Self { template, chat_format, language_instruction: None })
    }

    /// The same, with the template for a full answer.
    pub fn in_full(self, settings: &'a Settings) -> Result<Self> {
        Ok(Self { template: settings.template_named(&settings.long.full_prompt)?, ..self })
    }

    pub fn ask(&self, question: &Question) -> Result<Prompt> {
        let mut stand_ins = StandIns::default();
        let messages = self.messages(question, &mut stand_ins)?;
        self.assemble(&messages, &stand_ins, question)
    }

    /// The same prompt, then its answer, and then the question `next` from the settings.
    pub fn follow_up(&self, question: &Question, answer: &str, next: &str) -> Result<Prompt> {
        let mut stand_ins = StandIns::default();
        let mut messages = self.messages(question, &mut stand_ins)?;
        messages.push(Message::Assistant(stand_ins.add(Piece::Answer(answer.to_owned()))));
        messages.push(self.later_question(next));
        self.assemble(&messages, &stand_ins, question)
    }

    /// A client's own messages, with no instruction and no example. Neighbours of one role are
    /// joined, since many templates refuse them. The model is offered no tools, so their results come as the user's.
    pub fn chat(&self, messages: &[Message], stop: &[String]) -> Result<Prompt> {
        let mut stand_ins = StandIns::default();
        let is_call = |&(at, said): &(usize, &Message)| {
            said.text().is_empty()
                && matches!(messages.get(at + 1), Some(Message::Tool(_) | Message::Assistant(_)))
        };
        let as_spoken = |(_, said): (usize, &Message)| match said {
            Message::Tool(text) => Message::User(format!("A tool gave this result:\n{text}")),
            other => other.clone(),
        };
        let spoken =
            messages.iter().enumerate().filter(|said| !is_call(said)).map(as_spoken).collect_vec();
        let runs = spoken.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b));
        let joined = runs.map(|run| {
            let text = run.iter().map(Message::text).join("\n\n");
            let piece =
                if matches!(run[0], Message::Assistant(_)) { Piece::Answer } else { Piece::User };
            run[0].with_text(stand_ins.add(piece(text)))
        });
        let joined = joined.collect_vec();
        let prompt = self.assemble(&joined, &stand_ins, &Question::default()).map_err(|error| {
            let cause = error.to_string();
            ErrorKind::BadInput.error(format!(
                "{}\n  put any system message first, and let the user and the assistant take turns",
                cause.lines().next().unwrap_or_default()
            ))
        })?;
        Ok(Prompt {
            stops: Stops { strings: stop.to_vec(), tokens: Vec::new(), ..prompt.stops },
            banned: Vec::new(),
            key: digest::of_parts(messages.iter().map(Message::text)),
            longest_field: "`messages`",
            ..prompt
        })
    }

    /// The passage stands in the conversation's first turn, so that a follow-up starts as the
    /// prompt before it did, and can reuse its cells.
    fn messages(&self, question: &Question, stand_ins: &mut StandIns) -> Result<Vec<Message>> {
        let (template, has_passage) = (self.template, question.context.is_some());
        let (key, layout) = match has_passage {
            true => ("with_passage", &template.with_passage),
            false => ("without_passage", &template.without_passage),
        };
        let has_layout = !layout.is_empty();
        ensure_or!(BadInput, has_layout, "the prompt has no {key}\n  add it to the prompt's table");
        let first_question = |passage: &str, question: &str| {
            let parts = layout.split("{context}").map(|part| part.replace("{question}", question));
            Message::User(parts.collect_vec().join(passage))
        };
        let system =
            |text: &String| std::iter::once(&**text).chain(self.language_instruction).join(" ");
        let mut messages = template.system.iter().map(system).map(Message::System).collect_vec();
        let is_english =
            |e: &Example| language::of_question(&e.question.as_str().into()) == Language::English;
        let suits = |e: &&Example| {
            e.context.is_some() == has_passage
                && (self.language_instruction.is_none() || !is_english(e))
        };
        for example in template.examples.iter().filter(suits) {
            let passage = example.context.as_deref().unwrap_or_default();
            messages.push(first_question(passage, &example.question));
            messages.push(Message::Assistant(example.answer.clone()));
        }
        let passage = question.context.clone().map(|text| stand_ins.add(Piece::User(text)));
        let passage = passage.unwrap_or_default();
        let turns = question.history.iter().cloned().chain([Turn::User(question.text.clone())]);
        messages.extend(turns.enumerate().map(|(at, turn)| match turn {
            Turn::User(text) if at == 0 => {
                first_question(&passage, &stand_ins.add(Piece::User(text)))
            }
            Turn::User(text) => self.later_question(&stand_ins.add(Piece::User(text))),
            Turn::Assistant(text) => Message::Assistant(stand_ins.add(Piece::Answer(text))),
        }));
        Ok(messages)
    }

    fn later_question(&self, text: &str) -> Message {
        Message::User(match self.template.without_passage.as_str() {
            "" => text.to_owned(),
            layout => layout.replace("{question}", text),
        })
    }

    fn assemble(
        &self,
        messages: &[Message],
        stand_ins: &StandIns,
        question: &Question,
    ) -> Result<Prompt> {
        let chat_format = self.chat_format.filter(|_| self.template.chat);
        let text = match chat_format {
            Some(format) => {
                reasoning::without_analysis(chat::render(format, messages)?, &format.template)
            }
            None => plain(messages, &self.template.answer_cue),
        };
        ensure!(
            stand_ins.are_all_in(&text),
            "the model's chat template leaves the question or an earlier turn out\n  \
             use a prompt with chat = false"
        );
        let passage = question.context.as_deref().unwrap_or_default();
        let history = question.history.iter().map(Turn::text);
        let spelt_out = |said: &Message| {
            said.with_text(stand_ins.pieces(said.text()).iter().map(Piece::text).join(""))
        };
        let lengths = [
            ("`question`", question.text.len()),
            ("the passage (`context`)", passage.len()),
            ("`history`", history.clone().map(str::len).sum()),
        ];
        Ok(Prompt {
            client: Default::default(),
            pieces: stand_ins.pieces(&text),
            messages: messages
                .iter()
                .filter(|_| self.template.chat && chat_format.is_none())
                .map(spelt_out)
                .collect(),
            stops: Stops {
                strings: self.template.stop.clone(),
                tokens: self.template.stop_tokens.clone(),
                thinking: reasoning::thinking_after(&text, chat_format.map(|f| &*f.template)),
                is_chat: chat_format.is_some(),
            },
            banned: self.template.banned.clone(),
            key: digest::of_parts([passage, &question.text].into_iter().chain(history)),
            longest_field: lengths.into_iter().max_by_key(|field| field.1).unwrap_or_default().0,
        })
    }
}

fn plain(messages: &[Message], answer_cue: &str) -> String {
    let written = |message: &Message| match message {
        Message::System(text) => format!("{text}\n\n"),
        Message::User(text) | Message::Tool(text) => format!("{text}{answer_cue}"),
        Message::Assistant(text) => format!(" {text}\n\n"),
    };
    messages.iter().map(written).join("")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text_of(name: &str, template: Option<&str>, question: &Question) -> String {
        let format = template.map(|t| ChatFormat { template: t.into(), ..ChatFormat::default() });
        let template = &Settings::built_in().prompts[name];
        let prompter =
            Prompter { template, chat_format: format.as_ref(), language_instruction: None };
        prompter.ask(question).unwrap().pieces.iter().map(Piece::text).join("")
    }

    #[test]
    fn a_conversation_has_its_passages_in_the_first_turn() {
        let history = [Turn::User("Who?".into()), Turn::Assistant("Ada".into())];
        let question =
            Question::new("Why?").with_contexts(["One.", " ", "Two."]).with_history(history);
        assert_eq!(text_of("paper", None, &question), "One.\n\nTwo. Q: Who? A: Ada\n\nQ: Why? A:");
    }

    #[test]
    fn a_template_with_channels_is_opened_at_the_final_one() {
        let template = "{# <|channel|> #}{{ messages[-1].content }}<|end|><|start|>assistant";
        let text = text_of("short", Some(template), &Question::new("Why?"));
        assert_eq!(text, "Why?<|end|><|start|>assistant<|channel|>final<|message|>");
    }

    #[test]
    fn a_question_in_another_language_gets_only_the_examples_that_are_not_in_english() {
        let mut settings = Settings::built_in();
        let (question, answer) = ("Кто это?".to_owned(), "Ада".to_owned());
        let example = Example { context: None, question, answer };
        settings.prompts.get_mut("short").unwrap().examples.push(example);
        let prompt = Prompter::new(&settings, None, Language::Other).unwrap().ask(&"Где?".into());
        let expected = "Answer with a short phrase only, not a sentence. \
                        Answer in the language of the question.\n\n\
                        Кто это?\nAnswer: Ада\n\nГде?\nAnswer:";
        assert_eq!(prompt.unwrap().pieces.iter().map(Piece::text).join(""), expected);
    }

    #[test]
    fn no_tools_are_not_iterable() {
        let template = "{% if tools is iterable and tools | length > 0 %}tools{% endif %}\
                        {% if messages is iterable %}{{ messages[-1].content }}{% endif %}";
        assert_eq!(text_of("short", Some(template), &Question::new("Why?")), "Why?");
    }

    #[test]
    fn the_paper_prompt_ignores_the_chat_template() {
        let question = Question::new("Who?").with_context("A story.");
        assert_eq!(text_of("paper", Some("unused"), &question), "A story. Q: Who? A:");
    }

    #[test]
    fn a_follow_up_comes_after_the_answer_which_stays_text() {
        let template = &Settings::built_in().prompts["paper"];
        let prompter = Prompter { template, chat_format: None, language_instruction: None };
        let prompt = prompter.follow_up(&"Who?".into(), "{question}", "Sure?").unwrap();
        let text = prompt.pieces.iter().map(Piece::text).join("");
        assert_eq!(text, "Q: Who? A: {question}\n\nQ: Sure? A:");
    }

    #[test]
    fn placeholders_in_users_text_stay_text() {
        let question = Question::new("{context}\u{100000}?").with_context("{question} {{ 1 }}");
        let expected = "{question} {{ 1 }} Q: {context}\u{100000}? A:";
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
