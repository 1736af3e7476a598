//! How a request's reply is to be judged and delivered, whoever writes it.

use cleanse_method::chat::{Chat, MOST_SAMPLES, Message, Route};
use cleanse_upstream::messages::Messages;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::State;
use super::failure::Failure;

use super::protocol::{Judging, Others, Source, Sources};

pub struct Order {
    pub chat: Chat,
    pub unread: Option<Failure>,
    pub terms: Terms,
}

#[derive(Clone, Copy)]
pub struct Terms {
    pub route: Route,
    pub is_annotated: bool,
    pub min_probability: Option<f64>,
}

impl Order {
    pub fn read(route: Route, body: &Value, state: &State) -> Result<Self, Failure> {
        let Messages { all: messages, unread } = Messages::of(route, body);
        let judging = judging(&body["cleanse"])?;
        let floor = state.settings.min_probability;
        // Anyone can type such a message, so it never gets past a gate.
        let is_unjudged =
            is_housekeeping(&messages) && judging == Judging::default() && floor.is_none();
        let terms = Terms {
            route,
            is_annotated: judging
                .annotate
                .unwrap_or(state.settings.annotate && !is_unjudged && !wants_json(body)),
            min_probability: judging.min_probability.into_iter().chain(floor).reduce(f64::max),
        };
        let named = judging.context.map(texts_of).or(is_unjudged.then(Vec::new));
        let mut chat = named.into_iter().fold(Chat::new(messages), Chat::with_sources);
        chat.imposed = state.imposed.clone().filter(|_| !is_unjudged);
        let is_sampled = !is_unjudged && (state.upstream.is_none() || state.samples_relayed);
        chat.samples = match judging.samples.or((!is_sampled).then_some(0)) {
            // Fewer samples agree more easily.
            Some(count) if floor.is_some() && (count > 0 || is_sampled) => {
                Some(count.max(state.chat_samples))
            }
            asked => asked,
        };
        Ok(Self { chat, unread: unread.map(Failure::from), terms })
    }
}

pub fn object(body: &str) -> Result<Value, Failure> {
    let fields: Result<Others, _> = serde_json::from_str(body);
    fields
        .map(Value::Object)
        .map_err(|error| Failure::invalid(format!("the body is no JSON object: {error}")))
}

/// An error names its field, after the `prefix`.
pub fn typed<T: DeserializeOwned>(prefix: &str, value: &Value) -> Result<T, Failure> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let param = format!("{prefix}{}", error.path());
        Failure::invalid_field(param.trim_end_matches('.'), &error.inner().to_string())
    })
}

/// A slip in this object could open a gate, so nothing in it is passed over.
fn judging(given: &Value) -> Result<Judging, Failure> {
    let judging = typed::<Option<Judging>>("cleanse.", given)?.unwrap_or_default();
    if let Some((name, _)) = judging.others.iter().find(|(_, value)| !value.is_null()) {
        return Err(Failure::unsupported(&format!("cleanse.{name}"), "this field"));
    }
    if judging.min_probability.is_some_and(|least| !(0.0..=1.0).contains(&least)) {
        return Err(Failure::invalid_field("cleanse.min_probability", "it must be from 0 to 1"));
    }
    if !matches!(judging.samples, None | Some(0 | 2..=MOST_SAMPLES)) {
        return Err(Failure::invalid_field(
            "cleanse.samples",
            &format!("it must be 0, or from 2 to {MOST_SAMPLES}"),
        ));
    }
    Ok(judging)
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
    let ([Message::User(text)] | [Message::System(_), Message::User(text)]) = messages else {
        return false;
    };
    text.starts_with("### Task:") && text.contains("</chat_history>")
}

/// A line after such a reply would break it.
fn wants_json(body: &Value) -> bool {
    [&body["response_format"], &body["text"]["format"]]
        .iter()
        .any(|format| format["type"].as_str().is_some_and(|kind| kind != "text"))
}
