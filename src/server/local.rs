//! A reply of the local model, as frames.

use std::collections::VecDeque;
use std::sync::Arc;

use axum::Extension;
use axum::extract::State as Shared;
use axum::http::StatusCode;
use axum::response::Response;
use cleanse_method::assessment::Assessment;
use cleanse_method::case::Case;
use cleanse_method::chat::Route;
use cleanse_method::traits::{Client, Token};
use cleanse_upstream::{Frame, Said};
use itertools::Itertools;
use serde_json::{Value, json};

use super::State;
use super::body::Text;
use super::chat_request::Writing;
use super::delivery::{Author, Delivery};
use super::failure::Failure;
use super::order::{self, Order};
use super::protocol::Usage;
use super::voice::Voice;
use super::worker::Events;
use crate::detector::{Event, Written};

/// OpenAI gives this for a token that is ruled out.
const LEAST_LOGPROB: f32 = -9999.0;

struct Local {
    state: Arc<State>,
    events: Events,
    voice: Voice,
    ready: VecDeque<Frame>,
    /// The text that is in frames, and the tokens that are not, if the client wants them.
    sent: String,
    tokens: Option<Vec<Token>>,
    is_written: bool,
}

pub async fn handle(
    route: Route,
    Shared(state): Shared<Arc<State>>,
    Extension(client): Extension<Client>,
    Text(body): Text,
) -> Result<Response, Failure> {
    let body = order::object(&body)?;
    let Order { chat, unread, terms } = Order::read(route, &body, &state)?;
    unread.map_or(Ok(()), Err)?;
    let Writing { decoding, is_streamed, streams_usage, warnings } =
        Writing::read(route, body, state.settings.temperature)?;
    let (tokens, chat) = (decoding.top_logprobs.map(|_| Vec::new()), chat.with_decoding(decoding));
    chat.check().map_err(Failure::of_input)?;
    let loaded = state.loaded()?;
    let events = loaded.queue.submit(Case { client, ..Case::chat(chat) }).await?;
    let mut voice = Voice::new(route, is_streamed, loaded.model.clone());
    voice.streams_usage = streams_usage;
    let ready = voice.opening().into();
    let local = Local {
        state: Arc::clone(&state),
        events,
        voice,
        ready,
        sent: String::new(),
        tokens,
        is_written: false,
    };
    Delivery::respond(local, state, terms, is_streamed, warnings).await
}

impl Author for Local {
    async fn next(&mut self) -> Result<Option<Frame>, Failure> {
        while self.ready.is_empty() && !self.is_written {
            match self.events.next().await? {
                Event::Text(_, text) => self.say(text),
                Event::Tokens(_, more) => self.tokens.get_or_insert_default().extend(more),
                Event::Written(_, written) => self.close(written),
                Event::Done(_, judged) => {
                    return Err(judged.map_or_else(
                        |error| self.state.logged(error),
                        |_| self.broke_off("it wrote nothing"),
                    ));
                }
            }
        }
        Ok(self.ready.pop_front())
    }

    async fn judge(&mut self, _: &Said) -> Result<Assessment, Failure> {
        self.events.assessment(&self.state).await
    }

    fn broke_off(&self, cause: &str) -> Failure {
        Failure::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "model_failed",
            format!("the model failed: {cause}"),
        )
    }
}

impl Local {
    fn say(&mut self, text: String) {
        let has_tokens = self.tokens.as_ref().is_some_and(|tokens| !tokens.is_empty());
        if self.voice.is_streamed && (has_tokens || !text.is_empty()) {
            self.sent += &text;
            let logprobs = self.logprobs().filter(|_| has_tokens);
            self.ready.push_back(self.voice.piece(text, logprobs));
        }
    }

    fn close(
        &mut self,
        Written { text, is_cut_off, prompt_tokens, reused_tokens, reply_tokens }: Written,
    ) {
        self.say(text.strip_prefix(&self.sent).unwrap_or_default().to_owned());
        let (total_tokens, details) =
            (prompt_tokens + reply_tokens, json!({"cached_tokens": reused_tokens}));
        let usage = if self.voice.route == Route::Responses {
            json!({
                "input_tokens": prompt_tokens, "input_tokens_details": {"cached_tokens": reused_tokens, "cache_write_tokens": 0},
                "output_tokens": reply_tokens,
                "output_tokens_details": {"reasoning_tokens": 0}, "total_tokens": total_tokens,
            })
        } else {
            json!(Usage {
                prompt_tokens,
                completion_tokens: reply_tokens,
                total_tokens,
                prompt_tokens_details: details
            })
        };
        let logprobs = self.logprobs().filter(|_| !self.voice.is_streamed);
        self.ready.extend(self.voice.closing(
            &text,
            if is_cut_off { "length" } else { "stop" },
            Some(usage),
            logprobs,
        ));
        self.is_written = true;
    }

    /// Takes the tokens that have not been sent.
    fn logprobs(&mut self) -> Option<Value> {
        Some(
            json!({"content": self.tokens.as_mut()?.drain(..).map(described).collect_vec(), "refusal": null}),
        )
    }
}

fn described(Token { bytes, logprob, alternatives }: Token) -> Value {
    let entry = |(bytes, logprob): (Vec<u8>, f32)| json!({"token": String::from_utf8_lossy(&bytes), "logprob": logprob.max(LEAST_LOGPROB), "bytes": bytes});
    let mut described = entry((bytes, logprob));
    described["top_logprobs"] = alternatives.into_iter().map(entry).collect();
    described
}
