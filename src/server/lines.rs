//! The routes that take one input line of `ask --jsonl`, `score` or `check --jsonl`.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Extension;
use axum::extract::State as Shared;
use axum::response::Response;

use super::State;
use super::body::Text;
use super::completion::with_probability;
use super::failure::Failure;
use super::worker::Order;
use crate::detector::Event;
use crate::detector::request::Request;
use crate::error::ensure_or;
use crate::evaluation::request_line;
use crate::method::assessment::Warning;
use crate::method::chat::MOST_SAMPLES;
use crate::method::gates::Gates;
use crate::method::question::Question;
use crate::method::traits::Client;

#[derive(Clone, Copy)]
pub enum Route {
    Ask,
    Score,
    Check,
}

pub async fn handle(
    route: Route,
    Shared(state): Shared<Arc<State>>,
    Extension(client): Extension<Client>,
    Text(line): Text,
) -> Result<Response, Failure> {
    let (order, warning) = read(route, &line, &state).map_err(Failure::of_input)?;
    let is_written_here = matches!((route, &order),
        (Route::Ask, Order::Question(request)) if request.question.answer.is_none());
    let mut events = state.loaded()?.queue.submit(order, client).await?;
    let mut assessment = loop {
        if let Event::Done(_, result) = events.next().await? {
            break result.map_err(|error| state.logged(error))?;
        }
    };
    let unknown = request_line::unknown_keys(&line).into_iter();
    for warning in unknown.map(|message| Warning::new("unknown_key", message)).chain(warning) {
        assessment.warn(warning);
    }
    let min_probability = state.settings.min_probability;
    let missed = Gates { min_score: None, min_probability }.apply(&mut assessment);
    if is_written_here && min_probability.is_some() && !missed.is_empty() {
        assessment.withhold();
        state.metrics.withheld.inc();
    }
    Ok(with_probability(assessment.probability(), &assessment))
}

fn read(route: Route, line: &str, state: &State) -> Result<(Order, Option<Warning>)> {
    let mut question = Question::default();
    if let Route::Check = route {
        let mut reply = request_line::read_reply(line, &mut question)?.reply;
        let imposed = state.imposes_sources(!reply.needs_samples());
        if imposed.is_some() {
            reply.sources.clone_from(&state.sources);
        }
        return reply.check().map(|()| (Order::Reply(reply), imposed.flatten()));
    }
    let samples = request_line::read(line, &mut question)?;
    let imposed = state.imposes_sources(!question.passages.is_empty());
    if imposed.is_some() {
        question = question.with_contexts(&state.sources);
    }
    let request = if let Route::Score = route {
        let samples = samples.context("missing field `samples`")?;
        let count = samples.len();
        ensure_or!(
            TooLong,
            count <= MOST_SAMPLES,
            "there are {count} samples, and the server's limit is {MOST_SAMPLES}\n  leave some out"
        );
        Request::supplying(question, &samples)
    } else {
        Request::drawing(question, state.sampling)
    };
    request.check().map(|()| (Order::Question(request), imposed.flatten()))
}
