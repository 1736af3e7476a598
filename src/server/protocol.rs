//! The bodies that the server takes and gives. The OpenAPI document is made from these types.

use cleanse_method::assessment::Assessment;
use cleanse_method::question::{Id, Turn};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The fields that a type does not name.
pub type Others = Map<String, Value>;

/// An upstream gets all but `cleanse`. A local model takes these, whatever the `model`.
#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a JSON object")]
#[expect(dead_code, reason = "`order` reads the messages and `cleanse`, on every route")]
pub struct ChatRequest {
    #[schemars(with = "Vec<cleanse_upstream::messages::Written>")]
    pub messages: Option<IgnoredAny>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub top_k: Option<usize>,
    pub seed: Option<i128>,
    pub stop: Option<Texts>,
    pub max_tokens: Option<usize>,
    pub max_completion_tokens: Option<usize>,
    pub frequency_penalty: Option<f64>,
    pub presence_penalty: Option<f64>,
    pub logprobs: Option<bool>,
    pub top_logprobs: Option<usize>,
    pub stream: Option<bool>,
    pub stream_options: Option<StreamOptions>,
    pub cleanse: Option<Judging>,
    #[serde(flatten)]
    pub others: Others,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "it must be a text or a list of texts")]
pub enum Texts {
    One(String),
    Many(Vec<String>),
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct StreamOptions {
    pub include_usage: Option<bool>,
}

/// How the reply is to be judged.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
pub struct Judging {
    pub context: Option<Sources>,
    /// 0, or from 2 to 32. None are drawn where there are sources.
    pub samples: Option<usize>,
    /// From 0 to 1. A reply with a lower probability is withheld.
    pub min_probability: Option<f64>,
    /// Whether to add a line with the probability to the reply.
    pub annotate: Option<bool>,
    #[serde(flatten)]
    pub others: Others,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "it must be a text or a list of texts, or else JSON objects")]
pub enum Sources {
    One(Source),
    Many(Vec<Source>),
}

/// A text, or a record, which is checked as the text of its JSON.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Source {
    Text(String),
    Record(Map<String, Value>),
}

/// One line of input, as the commands take it. `/v1/ask` needs `question`, `/v1/score` needs that
/// and up to 32 `samples`, and `/v1/check` needs `answer`.
#[derive(JsonSchema)]
#[expect(
    dead_code,
    reason = "`request_line` reads the fields one by one, to keep numbers as written"
)]
pub struct Line {
    id: Option<Id>,
    question: Option<String>,
    context: Option<Sources>,
    history: Option<Vec<Turn>>,
    answer: Option<String>,
    samples: Option<Vec<String>>,
}

/// A whole reply, or one chunk of a stream.
#[derive(Serialize, JsonSchema)]
pub struct Completion {
    pub id: String,
    pub object: &'static str,
    pub created: u64,
    pub model: String,
    pub choices: Vec<Choice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Usage>")]
    pub usage: Option<Value>,
    /// In a stream, this is on the chunk that has a `finish_reason`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleanse: Option<Box<Assessment>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Choice {
    pub index: u8,
    #[serde(flatten)]
    pub text: ChoiceText,
    pub logprobs: Option<Value>,
    /// `stop`, `length`, or `content_filter` for a reply that was withheld.
    pub finish_reason: Option<&'static str>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChoiceText {
    Message { role: &'static str, content: Option<String>, refusal: () },
    Delta(Value),
    Text(String),
}

#[derive(Serialize, JsonSchema)]
pub struct Usage {
    pub prompt_tokens: usize,
    pub completion_tokens: usize,
    pub total_tokens: usize,
    pub prompt_tokens_details: Value,
}

/// With 429 and 503, `Retry-After` says when to try again.
#[derive(Serialize, JsonSchema)]
pub struct ErrorBody<'a> {
    pub error: &'a super::failure::Failure,
}
