//! Reading a request for a chat completion. A field that would change the reply is either obeyed
//! or refused.

use std::hash::{BuildHasher, RandomState};

use cleanse_method::assessment::Warning;
use cleanse_method::chat::{Chat, Decoding, Message, Origin};
use cleanse_reports::render::annotation;
use itertools::Itertools;
use serde_json::{Value, json};

use super::State;
use super::failure::Failure;
use super::protocol::{self, ChatRequest, Content, Judging, Others, Source, Sources, Texts};

/// These change nothing of a reply. Any `model` gets the loaded one.
const WITHOUT_EFFECT: [&str; 10] = [
    "model",
    "user",
    "metadata",
    "safety_identifier",
    "prompt_cache_key",
    "prompt_cache_retention",
    "service_tier",
    "parallel_tool_calls",
    "prediction",
    "keep_alive",
];

/// Each field, and what an error calls it.
const UNSUPPORTED_IN_MESSAGES: [(&str, &str); 4] =
    [("tool_calls", "tools"), ("function_call", "tools"), ("audio", "audio"), ("images", "images")];

pub struct ChatOrder {
    pub chat: Chat,
    pub delivery: Delivery,
    pub warning: Option<Warning>,
}

/// How the reply reaches its client.
#[derive(Clone, Copy)]
pub struct Delivery {
    pub is_streamed: bool,
    pub streams_usage: bool,
    pub has_logprobs: bool,
    pub is_annotated: bool,
    pub min_probability: Option<f64>,
}

impl ChatOrder {
    pub fn read(body: &str, state: &State) -> Result<Self, Failure> {
        let mut request = parsed(body)?;
        let missing = || Failure::invalid_field("messages", "it is missing");
        let listed = request.messages.take().ok_or_else(missing)?;
        let messages: Vec<_> = listed.into_iter().enumerate().map(message).try_collect()?;
        let decoding = decoding(&mut request, state.settings.temperature)?;
        let (mut streaming, judging) =
            (request.stream_options.unwrap_or_default(), request.cleanse.unwrap_or_default());
        streaming.others.remove("include_obfuscation");
        refuse("", &request.others)?;
        refuse("stream_options.", &streaming.others)?;
        refuse("cleanse.", &judging.others)?;
        let (asked, floor) = (judging.min_probability, state.settings.min_probability);
        if asked.is_some_and(|least| !(0.0..=1.0).contains(&least)) {
            let reason = "it must be from 0 to 1";
            return Err(Failure::invalid_field("cleanse.min_probability", reason));
        }
        // Anyone can type such a message, so it never gets past a gate.
        let is_unjudged =
            is_housekeeping(&messages) && judging == Judging::default() && floor.is_none();
        let delivery = Delivery {
            is_streamed: request.stream.unwrap_or(false),
            streams_usage: streaming.include_usage.unwrap_or(false),
            has_logprobs: decoding.top_logprobs.is_some(),
            is_annotated: judging.annotate.unwrap_or(state.settings.annotate && !is_unjudged),
            min_probability: asked.into_iter().chain(floor).reduce(f64::max),
        };
        let mut chat = Chat::new(messages).with_decoding(decoding);
        chat.samples = judging.samples.or(is_unjudged.then_some(0));
        let named = judging.context.map(texts_of).or(is_unjudged.then(Vec::new));
        let is_named = named.is_some();
        chat = named.into_iter().fold(chat, Chat::with_sources);
        chat.check().map_err(Failure::of_input)?;
        if floor.is_some() {
            // Fewer samples agree more easily.
            chat.samples = chat.samples.map(|count| count.max(state.chat_samples));
        }
        let has_its_own = is_named || !chat.question().1.is_empty();
        let imposed = state.imposes_sources(has_its_own).filter(|_| !is_unjudged);
        if imposed.is_some() {
            chat = chat.with_sources_from(Origin::Settings, state.sources.clone());
        }
        Ok(Self { chat, delivery, warning: imposed.flatten() })
    }
}

fn parsed(body: &str) -> Result<ChatRequest, Failure> {
    let object: Others = serde_json::from_str(body)
        .map_err(|error| Failure::invalid(format!("the body is no JSON object: {error}")))?;
    serde_path_to_error::deserialize(Value::Object(object)).map_err(|error| {
        Failure::invalid_field(&error.path().to_string(), &error.inner().to_string())
    })
}

fn decoding(request: &mut ChatRequest, usual_temperature: f64) -> Result<Decoding, Failure> {
    let (has_logprobs, alternatives) =
        (request.logprobs == Some(true), request.top_logprobs.unwrap_or(0));
    if !has_logprobs && alternatives > 0 {
        return Err(Failure::invalid_field("top_logprobs", "it needs `logprobs` to be true"));
    }
    Ok(Decoding {
        temperature: request.temperature.unwrap_or(usual_temperature),
        top_k: request.top_k.unwrap_or(0),
        top_p: request.top_p.unwrap_or(1.0),
        seed: request.seed.map_or_else(random, |seed| seed as u64),
        frequency_penalty: request.frequency_penalty.unwrap_or(0.0),
        presence_penalty: request.presence_penalty.unwrap_or(0.0),
        stop: match request.stop.take() {
            Some(Texts::One(text)) => vec![text],
            Some(Texts::Many(texts)) => texts,
            None => Vec::new(),
        },
        max_tokens: request.max_tokens.into_iter().chain(request.max_completion_tokens).min(),
        top_logprobs: has_logprobs.then_some(alternatives),
    })
}

fn message((at, given): (usize, protocol::Message)) -> Result<Message, Failure> {
    let protocol::Message { role, content, others } = given;
    let param = |name: &str| format!("messages[{at}].{name}");
    let as_role = match &*role {
        "system" | "developer" => Message::System,
        "user" => Message::User,
        "assistant" => |text: String| Message::Assistant(annotation::without(&text).to_owned()),
        "tool" | "function" => return Err(Failure::unsupported(&param("role"), "tools")),
        _ => {
            let reason = "it must be system, developer, user or assistant";
            return Err(Failure::invalid_field(&param("role"), reason));
        }
    };
    for (name, what) in UNSUPPORTED_IN_MESSAGES {
        if others.get(name).is_some_and(|value| !value.is_null() && *value != json!([])) {
            return Err(Failure::unsupported(&param(name), what));
        }
    }
    let text = match content {
        Some(Content::Text(text)) => Some(text),
        Some(Content::Parts(parts)) if parts.iter().any(|part| part.r#type != "text") => {
            return Err(Failure::unsupported(&param("content"), "images, audio and files"));
        }
        Some(Content::Parts(parts)) => {
            let texts: Option<Vec<_>> = parts.into_iter().map(|part| part.text).collect();
            texts.map(|texts| texts.join("\n"))
        }
        // A reply that was withheld comes back so.
        None => (role == "assistant").then(String::new),
    };
    let reason = "it must be a text or a list of parts, each with `type` and `text`";
    text.map(as_role).ok_or_else(|| Failure::invalid_field(&param("content"), reason))
}

fn texts_of(sources: Sources) -> Vec<String> {
    let text = |source| match source {
        Source::Text(text) => text,
        Source::Record(fields) => Value::Object(fields).to_string(),
    };
    match sources {
        Sources::One(source) => vec![text(source)],
        Sources::Many(all) => all.into_iter().map(text).collect(),
    }
}

/// Open WebUI asks so for a chat's title, tags and follow-ups, and then parses the reply.
fn is_housekeeping(messages: &[Message]) -> bool {
    matches!(messages, [Message::User(text)] if text.starts_with("### Task:") && text.contains("</chat_history>"))
}

pub fn random() -> u64 {
    RandomState::new().hash_one(())
}

/// Many clients spell out a default, which asks for nothing.
fn refuse(prefix: &str, others: &Others) -> Result<(), Failure> {
    for (name, value) in others.iter().filter(|(_, value)| !value.is_null()) {
        let name = format!("{prefix}{name}");
        let (defaults, what) = match name.as_str() {
            name if WITHOUT_EFFECT.contains(&name) => continue,
            "n" => (json!([1]), "more than one choice"),
            "tools" | "functions" => (json!([[]]), "tools"),
            "tool_choice" | "function_call" => (json!(["none", "auto"]), "tools"),
            "response_format" => (json!([{"type": "text"}]), "any format but text"),
            "modalities" => (json!([["text"]]), "any output but text"),
            "logit_bias" => (json!([{}]), "biased logits"),
            "store" => (json!([false]), "stored completions"),
            _ => (json!([]), "this field"),
        };
        if !defaults.as_array().is_some_and(|all| all.contains(value)) {
            return Err(Failure::unsupported(&name, what));
        }
    }
    Ok(())
}
