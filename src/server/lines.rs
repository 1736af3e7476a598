//! The routes that take one input line of `ask --jsonl`, `score` or `check --jsonl`.

use std::sync::Arc;

use anyhow::{Context, Result};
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

pub async fn ask(state: Shared<Arc<State>>, Text(line): Text) -> Result<Response, Failure> {
    let order = |question: &mut Question| {
        request_line::read(&line, question)?;
        checked(Request::drawing(question.clone(), state.sampling))
    };
    assess(&state, &line, order).await
}

pub async fn score(state: Shared<Arc<State>>, Text(line): Text) -> Result<Response, Failure> {
    let order = |question: &mut Question| {
        let samples = request_line::read(&line, question)?.context("missing field `samples`")?;
        let count = samples.len();
        ensure_or!(
            TooLong,
            count <= MOST_SAMPLES,
            "there are {count} samples, and the server's limit is {MOST_SAMPLES}\n  leave some out"
        );
        checked(Request::supplying(question.clone(), &samples))
    };
    assess(&state, &line, order).await
}

pub async fn check(state: Shared<Arc<State>>, Text(line): Text) -> Result<Response, Failure> {
    let order = |question: &mut Question| {
        let mut reply = request_line::read_reply(&line, question)?.reply;
        if reply.needs_samples() {
            reply.sources.clone_from(&state.sources);
        }
        reply.check().map(|()| Order::Reply(reply))
    };
    assess(&state, &line, order).await
}

fn checked(request: Request) -> Result<Order> {
    request.check().map(|()| Order::Question(request))
}

async fn assess(
    state: &State,
    line: &str,
    order: impl FnOnce(&mut Question) -> Result<Order>,
) -> Result<Response, Failure> {
    let order = order(&mut Question::default()).map_err(Failure::of_input)?;
    let mut events = state.loaded()?.queue.submit(order).await?;
    let mut assessment = loop {
        if let Event::Done(_, result) = events.next().await? {
            break result.map_err(|error| state.logged(error))?;
        }
    };
    for message in request_line::unknown_keys(line) {
        assessment.warn(Warning::new("unknown_key", message));
    }
    Gates { min_score: None, min_probability: state.settings.min_probability }
        .apply(&mut assessment);
    Ok(with_probability(assessment.probability(), &assessment))
}
