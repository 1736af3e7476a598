//! Reading a request for a chat completion. A field that would change the reply is either obeyed
//! or refused.

use std::hash::{BuildHasher, RandomState};

use itertools::Itertools;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::State;
use super::failure::Failure;
use crate::method::assessment::Warning;
use crate::method::chat::{Chat, Decoding, Message, Origin};
use crate::render::annotation;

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

pub struct ChatRequest {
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

/// An object whose fields are taken one by one, so that an error names its field.
struct Fields {
    /// What stands before a field's name, such as `cleanse.`.
    prefix: String,
    left: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "it must be a text or a list of texts")]
enum Texts {
    One(String),
    Many(Vec<String>),
}

impl ChatRequest {
    pub fn read(body: &str, state: &State) -> Result<Self, Failure> {
        let object = serde_json::from_str(body)
            .map_err(|error| Failure::invalid(format!("the body is no JSON object: {error}")))?;
        let mut fields = Fields { prefix: String::new(), left: object };
        let listed: Vec<Map<String, Value>> = fields.require("messages")?;
        let numbered = listed.into_iter().enumerate();
        let messages =
            numbered.map(|(at, left)| message(Fields { prefix: format!("messages[{at}]."), left }));
        let messages: Vec<_> = messages.try_collect()?;
        let decoding = decoding(&mut fields, state.settings.temperature)?;
        let (mut streaming, mut own) = (fields.inner("stream_options")?, fields.inner("cleanse")?);

        let (asked, floor) = (own.take("min_probability")?, state.settings.min_probability);
        if asked.is_some_and(|least| !(0.0..=1.0).contains(&least)) {
            return Err(own.invalid("min_probability", "it must be from 0 to 1"));
        }
        let min_probability = asked.into_iter().chain(floor).reduce(f64::max);
        // Anyone can type such a message, so it never gets past a gate.
        let is_chore = is_chore(&messages) && own.left.is_empty() && min_probability.is_none();
        let delivery = Delivery {
            is_streamed: fields.take("stream")?.unwrap_or(false),
            streams_usage: streaming.take("include_usage")?.unwrap_or(false),
            has_logprobs: decoding.top_logprobs.is_some(),
            is_annotated: own.take("annotate")?.unwrap_or(state.settings.annotate && !is_chore),
            min_probability,
        };
        let mut chat = Chat::new(messages).with_decoding(decoding);
        chat.samples = own.take("samples")?.or(is_chore.then_some(0));
        let named = sources(&mut own)?.or(is_chore.then(Vec::new));
        let is_named = named.is_some();
        chat = named.into_iter().fold(chat, Chat::with_sources);
        streaming.left.remove("include_obfuscation");
        [fields, streaming, own].into_iter().try_for_each(Fields::refuse_the_rest)?;
        chat.check().map_err(Failure::of_input)?;
        if floor.is_some() {
            // Fewer samples agree more easily.
            chat.samples = chat.samples.map(|count| count.max(state.chat_samples));
        }
        let imposed =
            state.imposes_sources(is_named || !chat.question().1.is_empty()).filter(|_| !is_chore);
        if imposed.is_some() {
            chat = chat.with_sources_from(Origin::Settings, state.sources.clone());
        }
        Ok(Self { chat, delivery, warning: imposed.flatten() })
    }
}

fn decoding(fields: &mut Fields, usual_temperature: f64) -> Result<Decoding, Failure> {
    let (has_logprobs, alternatives) = (fields.take("logprobs")?, fields.take("top_logprobs")?);
    if has_logprobs != Some(true) && alternatives.is_some_and(|count| count > 0) {
        return Err(fields.invalid("top_logprobs", "it needs `logprobs` to be true"));
    }
    let limits = [fields.take("max_tokens")?, fields.take("max_completion_tokens")?];
    let seed = fields.take::<i128>("seed")?.map(|seed| seed as u64);
    Ok(Decoding {
        temperature: fields.take("temperature")?.unwrap_or(usual_temperature),
        top_k: fields.take("top_k")?.unwrap_or(0),
        top_p: fields.take("top_p")?.unwrap_or(1.0),
        seed: seed.unwrap_or_else(random),
        frequency_penalty: fields.take("frequency_penalty")?.unwrap_or(0.0),
        presence_penalty: fields.take("presence_penalty")?.unwrap_or(0.0),
        stop: match fields.take("stop")? {
            Some(Texts::One(text)) => vec![text],
            Some(Texts::Many(texts)) => texts,
            None => Vec::new(),
        },
        max_tokens: limits.into_iter().flatten().min(),
        top_logprobs: (has_logprobs == Some(true)).then(|| alternatives.unwrap_or(0)),
    })
}

fn message(mut fields: Fields) -> Result<Message, Failure> {
    let role: String = fields.require("role")?;
    let as_role = match &*role {
        "system" | "developer" => Message::System,
        "user" => Message::User,
        "assistant" => |text: String| Message::Assistant(annotation::without(&text).to_owned()),
        "tool" | "function" => return Err(fields.unsupported("role", "tools")),
        _ => return Err(fields.invalid("role", "it must be system, developer, user or assistant")),
    };
    for (name, what) in [
        ("tool_calls", "tools"),
        ("function_call", "tools"),
        ("audio", "audio"),
        ("images", "images"),
    ] {
        if fields.take::<Value>(name)?.is_some_and(|value| value != json!([])) {
            return Err(fields.unsupported(name, what));
        }
    }
    let text_of =
        |part: &Value, fields: &Fields| match (part["type"].as_str(), part["text"].as_str()) {
            (Some("text"), Some(text)) => Ok(text.to_owned()),
            (Some("text") | None, _) => {
                Err(fields.invalid("content", "a part must have `type` and `text`"))
            }
            _ => Err(fields.unsupported("content", "images, audio and files")),
        };
    Ok(as_role(match fields.take("content")? {
        Some(Value::String(text)) => text,
        Some(Value::Array(parts)) => parts
            .iter()
            .map(|part| text_of(part, &fields))
            .process_results(|mut all| all.join("\n"))?,
        // A reply that was withheld comes back so.
        None if role == "assistant" => String::new(),
        _ => return Err(fields.invalid("content", "it must be a text or a list of parts")),
    }))
}

/// A record is checked as the text of its JSON.
fn sources(own: &mut Fields) -> Result<Option<Vec<String>>, Failure> {
    let Some(context) = own.take("context")? else { return Ok(None) };
    let all = if let Value::Array(all) = context { all } else { vec![context] };
    let text_of =
        |source: Value| match source {
            Value::String(text) => Ok(text),
            Value::Object(_) => Ok(source.to_string()),
            _ => Err(own
                .invalid("context", "it must be a text or a list of texts, or else JSON objects")),
        };
    all.into_iter().map(text_of).try_collect().map(Some)
}

/// Open WebUI asks so for a chat's title, tags and follow-ups, and then parses the reply.
fn is_chore(messages: &[Message]) -> bool {
    matches!(messages, [Message::User(text)] if text.starts_with("### Task:") && text.contains("</chat_history>"))
}

pub fn random() -> u64 {
    RandomState::new().hash_one(())
}

impl Fields {
    /// Null stands for a field that is not given.
    fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, Failure> {
        let value = self.left.remove(name).unwrap_or_default();
        serde_json::from_value(value).map_err(|error| self.invalid(name, &error.to_string()))
    }

    fn require<T: DeserializeOwned>(&mut self, name: &str) -> Result<T, Failure> {
        self.take(name)?.ok_or_else(|| self.invalid(name, "it is missing"))
    }

    fn inner(&mut self, name: &str) -> Result<Self, Failure> {
        Ok(Self { prefix: format!("{name}."), left: self.take(name)?.unwrap_or_default() })
    }

    fn invalid(&self, name: &str, reason: &str) -> Failure {
        let param = format!("{}{name}", self.prefix);
        Failure::invalid(format!("`{param}`: {reason}")).about(&param)
    }

    fn unsupported(&self, name: &str, what: &str) -> Failure {
        let param = format!("{}{name}", self.prefix);
        Failure::unsupported(
            &param,
            format!("`{param}`: cleanse does not support {what}; leave it out"),
        )
    }

    /// Many clients spell out a default, which asks for nothing.
    fn refuse_the_rest(self) -> Result<(), Failure> {
        let is_top = self.prefix.is_empty();
        for (name, value) in self.left.iter().filter(|(_, value)| !value.is_null()) {
            let (defaults, what) = match name.as_str() {
                _ if !is_top => (json!([]), "this field"),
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
                return Err(self.unsupported(name, what));
            }
        }
        Ok(())
    }
}
