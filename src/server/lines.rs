//! The routes that take one input line of `ask --jsonl`, `score` or `check --jsonl`.

use std::sync::Arc;

use anyhow::Result;
use axum::Extension;
use axum::extract::State as Shared;
use axum::response::Response;
use cleanse_method::assessment::{Code, Warning};
use cleanse_method::case::{Case, Leeway};
use cleanse_method::chat::{Imposed, MOST_SAMPLES};
use cleanse_method::gates::Gates;
use cleanse_method::question::Question;
use cleanse_method::traits::Client;

use super::State;
use super::body::Text;
use super::delivery::with_probability;
use super::failure::Failure;

use crate::evaluation::request_line;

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
    let (case, warning) = read(route, &line, &state).map_err(Failure::of_input)?;
    let is_written_here = case.samples.is_none() && case.supplied_answer().is_none();
    let mut assessment =
        state.loaded()?.queue.submit(Case { client, ..case }).await?.assessment(&state).await?;
    for message in request_line::unknown_keys(&line) {
        assessment.warnings.push(Warning::new(Code::UnknownKey, message));
    }
    assessment.warnings.extend(warning);
    let min_probability = state.settings.min_probability;
    let missed = Gates { min_probability, ..Gates::default() }.apply(&mut assessment);
    if is_written_here && min_probability.is_some() && !missed.is_empty() {
        assessment.withhold();
        state.metrics.withheld.inc();
    }
    Ok(with_probability(assessment.probability(), axum::Json(&assessment)))
}

fn read(route: Route, line: &str, state: &State) -> Result<(Case, Option<Warning>)> {
    let mut question = Question::default();
    let mut case = match route {
        Route::Check => request_line::read_reply(line, &mut question)?.case,
        Route::Ask => request_line::read(line, &mut question)
            .map(|_| Case::any(question, state.sampling, Leeway::Form))?,
        Route::Score => {
            let samples = request_line::read_samples(line, &mut question)?;
            Case::short(question, state.sampling).with_samples(&samples)
        }
    };
    let has_its_own = case.has_sources() || !case.needs_writer();
    let imposed = state.imposed.as_ref().filter(|imposed| !(imposed.give_way && has_its_own));
    case.question = case.question.with_library(imposed.map(|imposed| &imposed.library));
    case.logged.iter_mut().for_each(|chat| chat.imposed.clone_from(&state.imposed));
    case.check_sample_count(MOST_SAMPLES)?;
    let warning = imposed
        .filter(|_| has_its_own)
        .map(|_| Warning::new(Code::SourcesIgnored, Imposed::OVERRULING));
    case.check().map(|()| (case, warning))
}
