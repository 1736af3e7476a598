//! How a local model is to write its reply. What it cannot do is refused, and a field that it does
//! not know is named in a warning.

use cleanse_method::assessment::{Code, Warning};
use cleanse_method::chat::{Decoding, Route};
use cleanse_upstream::messages;
use itertools::Itertools;
use serde_json::{Value, json};

use super::failure::Failure;
use super::order::typed;
use super::protocol::{ChatRequest, Texts};
use super::random;

/// These change nothing of a reply. Any `model` gets the loaded one.
const WITHOUT_EFFECT: &str = "model user metadata safety_identifier prompt_cache_key prompt_cache_retention \
    service_tier parallel_tool_calls prediction keep_alive";
const MOST_NAMED: usize = 10;

pub struct Writing {
    pub decoding: Decoding,
    pub is_streamed: bool,
    pub streams_usage: bool,
    pub warnings: Vec<Warning>,
}

impl Writing {
    pub fn read(route: Route, mut body: Value, usual_temperature: f64) -> Result<Self, Failure> {
        if let Some(fields) = body.as_object_mut() {
            fields.shift_remove(messages::key(route));
            if route == Route::Responses {
                fields.shift_remove("instructions");
                let limit = fields.shift_remove("max_output_tokens");
                fields.extend(limit.map(|limit| ("max_tokens".to_owned(), limit)));
            }
        }
        if route != Route::Chat
            && let Some(name) = ["logprobs", "top_logprobs"]
                .into_iter()
                .find(|name| !body[name].is_null() && body[name] != 0 && body[name] != false)
        {
            return Err(Failure::unsupported(name, "log-probabilities but in a chat"));
        }
        if route != Route::Chat {
            body["logprobs"] = Value::Null;
        }
        let mut request: ChatRequest = typed("", &body)?;
        let decoding = decoding(&mut request, usual_temperature)?;
        let (mut unknown, mut warnings) = (Vec::new(), Vec::new());
        for (name, value) in request.others.iter().filter(|(_, value)| !value.is_null()) {
            match name.as_str() {
                "tools" | "functions" if *value == json!([]) => {}
                "tools" | "functions" => {
                    let message =
                        "the local model was offered none of the tools; an upstream can call them";
                    warnings.push(Warning::new(Code::ToolsNotOffered, message));
                }
                name if WITHOUT_EFFECT.split(' ').contains(&name) || is_default(name, value)? => {}
                _ => unknown.push(name.chars().take(80).collect::<String>()),
            }
        }
        let named = unknown.iter().take(MOST_NAMED).map(|name| format!("`{name}`")).join(", ");
        warnings.extend((!unknown.is_empty()).then(|| {
            Warning::new(Code::UnknownKey, format!("these fields are not read: {named}"))
        }));
        let streams_usage =
            request.stream_options.and_then(|options| options.include_usage) == Some(true);
        Ok(Self { decoding, is_streamed: request.stream == Some(true), streams_usage, warnings })
    }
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

/// Many clients spell out a default, which asks for nothing. Any other value of these would give
/// the client a reply of a kind that it has not asked for.
fn is_default(name: &str, value: &Value) -> Result<bool, Failure> {
    let (defaults, what) = match name {
        "n" | "best_of" => (json!([1]), "more than one choice"),
        "tool_choice" | "function_call" => {
            (json!(["none", "auto"]), "a required tool, but with an upstream")
        }
        "response_format" => (json!([{"type": "text"}]), "any format but text"),
        "text" if value["format"].is_null() || value["format"]["type"] == "text" => {
            return Ok(true);
        }
        "text" => (json!([]), "any format but text"),
        "modalities" => (json!([["text"]]), "any output but text"),
        "logit_bias" => (json!([{}]), "biased logits"),
        "echo" => (json!([false]), "repeating the prompt"),
        "suffix" => (json!([""]), "filling in"),
        "background" => (json!([false]), "stored responses"),
        "store" => return Ok(*value == false),
        _ => return Ok(false),
    };
    let is_default = defaults.as_array().is_some_and(|all| all.contains(value));
    is_default.then_some(true).ok_or_else(|| Failure::unsupported(name, what))
}
