//! A request on its way to the upstream, and the frames that come back.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State as Shared;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use cleanse_method::assessment::{Assessment, Code, Warning};
use cleanse_method::case::Case;
use cleanse_method::chat::{Chat, Relayed, Route, without_annotation};
use cleanse_method::prompt::reasoning;
use cleanse_method::traits::Client;

use cleanse_upstream::{self as upstream, Fault, Frame, Mishap, Said, Upstream, messages};
use serde_json::Value;

use super::State;
use super::body::Text;
use super::delivery::{Author, Delivery};
use super::failure::Failure;

use super::order::{self, Order};

/// The upstream's headers that start so are the client's business.
const PASSED_HEADERS: [&str; 4] = ["retry-after", "x-ratelimit-", "x-request-id", "x-should-retry"];

struct Relay {
    link: Link,
    /// This is `None` once the last frame has come.
    response: Option<upstream::Response>,
    chat: Chat,
    client: Client,
    route: Route,
    request: String,
}

/// One request's use of the upstream, for the metrics and the operator's log.
struct Link(Arc<State>, Arc<Upstream>);

pub async fn handle(
    route: Route,
    Shared(state): Shared<Arc<State>>,
    Extension(client): Extension<Client>,
    headers: HeaderMap,
    Text(text): Text,
) -> Result<Response, Failure> {
    let (body, model) = (order::object(&text)?, &state.loaded()?.model);
    let Order { chat, unread, terms } = Order::read(route, &body, &state)?;
    if terms.min_probability.is_some() && body["n"].as_u64() > Some(1) {
        return Err(Failure::unsupported("n", "more than one choice under a gate"));
    }
    let request = upstream::edited(&text, &body, &for_upstream(route, body.clone(), model));
    drop((text, body));
    let link = Link::new(&state)?;
    let response = link
        .1
        .send(route.path(), Some(request.clone()), &headers)
        .await
        .map_err(|fault| link.failure(fault))?;
    if !response.status.is_success() {
        return link.pass_on(response).await;
    }
    let message = "the request has parts that are no text, such as images or stored turns; what they tell is no source";
    let warnings = Vec::from_iter(unread.map(|_| Warning::new(Code::SourcesIgnored, message)));
    let (status, headers, is_streamed) =
        (response.status, passed(&response.headers), response.is_stream);
    let relay = Relay { link, response: Some(response), chat, client, route, request };
    Ok((status, headers, Delivery::respond(relay, state, terms, is_streamed, warnings).await?)
        .into_response())
}

pub async fn models(
    Shared(state): Shared<Arc<State>>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    // The operator's key must open no other path.
    let path = uri.path().trim_start_matches("/v1");
    if path.to_lowercase().replace("%2e", ".").contains("..") {
        return Err(Failure::new(
            StatusCode::NOT_FOUND,
            "model_not_found",
            "there is no such model",
        ));
    }
    let link = Link::new(&state)?;
    let response = link.1.send(path, None, &headers).await.map_err(|fault| link.failure(fault))?;
    link.pass_on(response).await
}

/// Takes out all that is this server's: its key, and its lines after earlier replies.
fn for_upstream(route: Route, mut body: Value, model: &str) -> Value {
    body.as_object_mut().map(|fields| fields.shift_remove("cleanse"));
    if body["model"].is_null() && !model.is_empty() {
        body["model"] = model.into();
    }
    let turns =
        body.get_mut(messages::key(route)).and_then(Value::as_array_mut).into_iter().flatten();
    for content in
        turns.filter(|turn| turn["role"] == "assistant").filter_map(|turn| turn.get_mut("content"))
    {
        let last = match content {
            Value::Array(parts) => parts.last_mut().and_then(|part| part.get_mut("text")),
            text => Some(text),
        };
        if let Some(Value::String(text)) = last {
            text.truncate(without_annotation(text).len());
        }
    }
    body
}

fn passed(headers: &HeaderMap) -> HeaderMap {
    let kept = headers
        .iter()
        .filter(|(name, _)| PASSED_HEADERS.iter().any(|start| name.as_str().starts_with(start)));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

impl Author for Relay {
    async fn next(&mut self) -> Result<Option<Frame>, Failure> {
        let Some(response) = &mut self.response else { return Ok(None) };
        let Some(mut frame) = response.next().await.map_err(|fault| self.link.failure(fault))?
        else {
            return Ok(None);
        };
        if frame.is_done()
            || matches!(
                frame.json["type"].as_str(),
                Some("response.completed" | "response.incomplete")
            )
        {
            self.response.take().into_iter().for_each(upstream::Response::finish);
        } else if !frame.json["error"].is_null() || frame.json["type"] == "error" {
            frame = Frame::read(frame.event, self.link.1.without_key(&frame.data));
        }
        Ok(Some(frame))
    }

    async fn judge(&mut self, said: &Said) -> Result<Assessment, Failure> {
        // Thinking passes unjudged, as it does in a field of its own.
        let thought = reasoning::length_of_opening_thought(&said.text);
        let reply = if thought > 0 { said.text[thought..].trim_start() } else { &said.text };
        let (mut chat, state) = (std::mem::take(&mut self.chat), &self.link.0);

        let is_unsampled = chat.samples == Some(0) && !chat.may_have_sources();
        let lack = reply
            .trim()
            .is_empty()
            .then_some("the reply has no text")
            .or(is_unsampled.then_some(Relayed::UNSAMPLED));
        if let Some(reason) = lack {
            return Ok(Assessment::unjudged(&chat.asked(|_| false), reply, reason));
        }
        let request = std::mem::take(&mut self.request);
        chat.relayed = Some(Relayed {
            route: self.route,
            request,
            reply: reply.to_owned(),
            is_cut_off: said.is_cut_off,
        });
        let case = Case { client: self.client, ..Case::chat(chat) };
        state.loaded()?.queue.submit_patiently(case).await?.assessment(state).await
    }

    fn broke_off(&self, cause: &str) -> Failure {
        self.link.0.metrics.upstream_failures.inc();
        self.link.1.broke_off(cause).into()
    }
}

impl Link {
    fn new(state: &Arc<State>) -> Result<Self, Failure> {
        let upstream =
            state.upstream.clone().ok_or_else(|| Failure::invalid("there is no upstream"))?;
        state.metrics.relaying.inc();
        Ok(Self(Arc::clone(state), upstream))
    }

    fn failure(&self, fault: Fault) -> Failure {
        self.0.metrics.upstream_failures.inc();
        let failure = Failure::from(fault);
        tracing::warn!("a request failed: {}", failure.message);
        failure
    }

    /// A body that is no JSON, such as a proxy's page, would mean nothing to a client.
    async fn pass_on(&self, mut response: upstream::Response) -> Result<Response, Failure> {
        let (status, headers) = (response.status, passed(&response.headers));
        let whole = response.next().await.map_err(|fault| self.failure(fault))?;
        Ok(match whole.filter(|whole| !whole.json.is_null() && !status.is_redirection()) {
            Some(whole) => (
                status,
                headers,
                [(CONTENT_TYPE, "application/json")],
                self.1.without_key(&whole.data),
            )
                .into_response(),
            None => {
                let mut failure = self.failure(self.1.fault(
                    Mishap::Broken,
                    &format!("answered {status}, with no JSON; check --upstream"),
                ));
                if status.is_client_error() || status.is_server_error() {
                    failure.status = status;
                }
                (headers, failure).into_response()
            }
        })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.0.metrics.relaying.dec();
    }
}
