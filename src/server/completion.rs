//! A chat completion, whole or as a stream of chunks.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::State as Shared;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::{Extension, Json};
use cleanse_base::error::Error;
use cleanse_method::assessment::{Assessment, Warning};
use cleanse_method::case::Case;
use cleanse_method::gates::Gates;
use cleanse_method::question::Question;
use cleanse_method::traits::{Client, Token};
use cleanse_reports::render::annotation;
use futures_util::{StreamExt, stream};
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::body::Text;
use super::chat_request::{ChatOrder, Delivery, random};
use super::failure::Failure;
use super::protocol::{Choice, ChoiceText, Completion, ErrorBody, Usage};
use super::worker::Events;
use super::{State, now};
use crate::detector::{Event, Written};

/// OpenAI gives this for a token that is ruled out.
const LEAST_LOGPROB: f32 = -9999.0;

struct Replying {
    state: Arc<State>,
    events: Events,
    delivery: Delivery,
    warning: Option<Warning>,
    id: String,
    created: u64,
    model: String,
    /// The text that has gone to the client, and the tokens that have not.
    sent: String,
    tokens: Vec<Token>,
    written: Option<Written>,
}

enum Part {
    Text(String),
    End(Ending),
}

struct Ending {
    /// All that has not been sent.
    text: String,
    finish_reason: &'static str,
    usage: Usage,
    assessment: Box<Assessment>,
}

pub async fn handle(
    Shared(state): Shared<Arc<State>>,
    Extension(client): Extension<Client>,
    Text(body): Text,
) -> Result<Response, Failure> {
    let ChatOrder { chat, delivery, warning } = ChatOrder::read(&body, &state)?;
    drop(body);
    let loaded = state.loaded()?;
    let (events, model) =
        (loaded.queue.submit(Case { client, ..Case::chat(chat) }).await?, loaded.model.clone());
    let (id, created) = (format!("chatcmpl-{:016x}", random()), now());
    let (sent, tokens, written) = Default::default();
    let completion =
        Replying { state, events, delivery, warning, id, created, model, sent, tokens, written };
    if delivery.is_streamed { Ok(completion.streamed()) } else { completion.whole().await }
}

pub fn with_probability(probability: Option<f64>, body: &impl Serialize) -> Response {
    let header = probability.map(|found| ("x-cleanse-probability", found.to_string()));
    (AppendHeaders(header), Json(body)).into_response()
}

impl Replying {
    async fn whole(mut self) -> Result<Response, Failure> {
        let Ending { text, finish_reason, usage, assessment } = loop {
            if let Part::End(ending) = self.next().await? {
                break ending;
            }
        };
        let content =
            Some(text).filter(|text| !text.is_empty() || finish_reason != "content_filter");
        let probability = assessment.probability();
        let message = ChoiceText::Message { role: "assistant", content, refusal: () };
        let mut body = self.with(message, Some(finish_reason));
        (body.usage, body.cleanse) = (Some(Some(usage)), Some(assessment));
        Ok(with_probability(probability, &body))
    }

    fn streamed(mut self) -> Response {
        let opening = self.chunk(json!({"role": "assistant", "content": ""})).to_string();
        let rest = stream::unfold(Some(self), async |open: Option<Self>| {
            let mut completion = open?;
            let (chunks, has_ended) = completion.next_chunks().await;
            let lines =
                chunks.iter().map(Value::to_string).chain(has_ended.then(|| "[DONE]".to_owned()));
            Some((stream::iter(lines.collect_vec()), (!has_ended).then_some(completion)))
        });
        let lines = stream::iter([opening]).chain(rest.flatten());
        let events = lines.map(|line| Ok::<_, Infallible>(sse::Event::default().data(line)));
        // Without the header, nginx would gather the chunks.
        let unbuffered = [("x-accel-buffering", "no")];
        (unbuffered, Sse::new(events).keep_alive(KeepAlive::default())).into_response()
    }

    /// Tells too whether they are the last.
    async fn next_chunks(&mut self) -> (Vec<Value>, bool) {
        let Ending { text, finish_reason, usage, assessment } = match self.next().await {
            Ok(Part::Text(text)) => return (vec![self.chunk(json!({"content": text}))], false),
            Ok(Part::End(ending)) => ending,
            Err(failure) => return (vec![json!(ErrorBody { error: &failure })], true),
        };
        let has_rest = !text.is_empty() || !self.tokens.is_empty();
        let mut chunks = Vec::from_iter(has_rest.then(|| self.chunk(json!({"content": text}))));
        let last = self.with(ChoiceText::Delta(json!({})), Some(finish_reason));
        chunks.push(json!(Completion { cleanse: Some(assessment), ..last }));
        if self.delivery.streams_usage {
            chunks
                .push(json!(Completion { usage: Some(Some(usage)), ..self.envelope(Vec::new()) }));
        }
        (chunks, true)
    }

    /// Text comes before the end only in a stream that no gate holds back.
    async fn next(&mut self) -> Result<Part, Failure> {
        let flows = self.delivery.is_streamed && self.delivery.min_probability.is_none();
        loop {
            match self.events.next().await? {
                Event::Text(_, text) if flows => {
                    self.sent.push_str(&text);
                    return Ok(Part::Text(text));
                }
                Event::Text(..) => {}
                Event::Tokens(_, tokens) => self.tokens.extend(tokens),
                Event::Written(_, written) => self.written = Some(written),
                Event::Done(_, judged) => return self.end(judged).map(Part::End),
            }
        }
    }

    /// A reply that was written but could not be judged is delivered, with no probability.
    fn end(&mut self, judged: Result<Box<Assessment>, Error>) -> Result<Ending, Failure> {
        let judged = judged.map_err(|error| self.state.logged(error));
        let Some(written) = self.written.take() else {
            return Err(judged.err().unwrap_or_else(|| Failure::invalid("no reply was written")));
        };
        let mut assessment = judged.unwrap_or_else(|failure| {
            Box::new(Assessment::failed(&Question::default(), &anyhow::anyhow!(failure.message)))
        });
        assessment.warnings.extend(self.warning.take());
        let Delivery { min_probability, is_annotated, .. } = self.delivery;
        let missed = Gates { min_score: None, min_probability }.apply(&mut assessment);
        let is_withheld = min_probability.is_some() && !missed.is_empty();
        let (reply, finish_reason) = if is_withheld {
            assessment.withhold();
            self.tokens.clear();
            self.state.metrics.withheld.inc();
            ("", "content_filter")
        } else {
            (&*written.text, if written.is_cut_off { "length" } else { "stop" })
        };
        let mut text = reply.strip_prefix(&self.sent).unwrap_or_default().to_owned();
        text.extend(is_annotated.then(|| annotation::after(reply, &assessment, is_withheld)));
        let usage = Usage {
            prompt_tokens: written.prompt_tokens,
            completion_tokens: written.reply_tokens,
            total_tokens: written.prompt_tokens + written.reply_tokens,
            prompt_tokens_details: json!({"cached_tokens": written.reused_tokens}),
        };
        Ok(Ending { text, finish_reason, usage, assessment })
    }

    fn chunk(&mut self, delta: Value) -> Value {
        json!(self.with(ChoiceText::Delta(delta), None))
    }

    /// Takes the tokens that have not been sent.
    fn with(&mut self, text: ChoiceText, finish_reason: Option<&'static str>) -> Completion {
        let tokens = self.tokens.drain(..).map(described).collect_vec();
        let has_logprobs =
            self.delivery.has_logprobs && !(self.delivery.is_streamed && tokens.is_empty());
        let logprobs = has_logprobs.then(|| json!({"content": tokens, "refusal": null}));
        self.envelope(vec![Choice { index: 0, text, logprobs, finish_reason }])
    }

    fn envelope(&self, choices: Vec<Choice>) -> Completion {
        let object =
            if self.delivery.is_streamed { "chat.completion.chunk" } else { "chat.completion" };
        let (id, model, usage) =
            (self.id.clone(), self.model.clone(), self.delivery.streams_usage.then_some(None));
        Completion { id, object, created: self.created, model, choices, usage, cleanse: None }
    }
}

fn described(Token { bytes, logprob, alternatives }: Token) -> Value {
    let entry = |(bytes, logprob): (Vec<u8>, f32)| json!({"token": String::from_utf8_lossy(&bytes), "logprob": logprob.max(LEAST_LOGPROB), "bytes": bytes});
    let mut described = entry((bytes, logprob));
    described["top_logprobs"] = alternatives.into_iter().map(entry).collect();
    described
}
