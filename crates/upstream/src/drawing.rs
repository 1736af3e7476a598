//! One answer from the upstream. It comes as a stream, which is dropped once enough has been said.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use cleanse_base::error::ErrorKind;
use cleanse_method::chat::Route;
use cleanse_method::evidence::{Answer, Finish};
use cleanse_method::text::first_of_several;
use cleanse_method::traits::Stops;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::address::KEY_VARIABLE;
use crate::{Mishap, Response, Said, Upstream};

const ATTEMPTS: u32 = 4;
const LONGEST_PAUSE: u64 = 60;
/// An answer can do without these, and reasoning models refuse them.
const DISPENSABLE: [&str; 4] = ["temperature", "top_p", "seed", "max_tokens"];
const LONGEST_MESSAGE: usize = 300;

/// What all of a writer's requests share.
pub struct Line {
    pub upstream: Arc<Upstream>,
    places: Semaphore,
    refused: Mutex<HashSet<&'static str>>,
}

/// Where an answer ends, at the latest.
#[derive(Clone, Default)]
pub struct Ending {
    pub stops: Stops,
    /// A piece of a stream is a token, or a few.
    pub most_pieces: Option<usize>,
    pub most_bytes: Option<usize>,
    pub is_one_sentence: bool,
}

impl Line {
    pub fn new(upstream: Arc<Upstream>, parallel: usize) -> Self {
        Self { upstream, places: Semaphore::new(parallel), refused: Mutex::default() }
    }

    /// `show` gets each new piece of the answer.
    pub async fn draw(
        &self,
        route: Route,
        body: Value,
        ending: &Ending,
        show: impl Fn(&str),
    ) -> Result<Answer> {
        let _place = self.places.acquire().await?;
        let (mut response, mut said, mut pieces) =
            (self.accepted(route.path(), Some(body)).await?, Said::default(), 0);
        while let Some(frame) = response.next().await? {
            let newest = said.text.len();
            said.hear(&frame);
            if let Some(message) = &said.error {
                return Err(self
                    .upstream
                    .fault(Mishap::Broken, &format!("failed: {}", shortened(message)))
                    .into());
            }
            if let Some(start) = ending.stops.answer_start(said.text.as_bytes())
                && let Some(piece) =
                    said.text.get(newest.max(start)..).filter(|piece| !piece.is_empty())
            {
                pieces += 1;
                if let Some(answer) = ending.reached(&said.text, start, newest, pieces) {
                    return Ok(answer);
                }
                show(piece);
            }
            said.has_ended |=
                frame.is_done() || !response.is_stream && frame.json["choices"].is_array();
            if said.has_ended {
                tokio::spawn(async move { while let Ok(Some(_)) = response.next().await {} });
                let start =
                    ending.stops.answer_start(said.text.as_bytes()).unwrap_or(said.text.len());
                return Ok(answer(
                    &said.text[start..],
                    if said.is_cut_off { Finish::Length } else { Finish::Stop },
                ));
            }
        }
        Err(self.upstream.broke_off("its response held no finished reply").into())
    }

    /// Tries again where the upstream is busy, or refuses a field that is not needed.
    pub async fn accepted(&self, path: &str, mut body: Option<Value>) -> Result<Response> {
        let mut attempts = 0;
        loop {
            body.iter_mut().for_each(|body| self.drop_refused(body));
            let mut response = self
                .upstream
                .send(path, body.as_ref().map(Value::to_string), &HeaderMap::new())
                .await?;
            if response.status.is_success() {
                return Ok(response);
            }
            let (status, frame) = (response.status, response.next().await?);
            let (json, mut said) = (frame.as_ref().map(|frame| &frame.json), Said::default());
            frame.iter().for_each(|frame| said.hear(frame));
            let is_named = |field: &&str| {
                json.is_some_and(|json| json["error"]["param"] == *field)
                    && body.as_ref().is_some_and(|body| body.get(field).is_some())
            };
            if let Some(field) =
                DISPENSABLE.into_iter().find(is_named).filter(|_| status.is_client_error())
            {
                if self.refused.lock().unwrap_or_else(PoisonError::into_inner).insert(field) {
                    tracing::warn!(
                        "the upstream refuses `{field}`, so its answers are drawn without it"
                    );
                }
                continue;
            }
            attempts += 1;
            let is_busy = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
            let asked = response
                .headers
                .get(RETRY_AFTER)
                .and_then(|seconds| seconds.to_str().ok()?.parse().ok());
            let pause = asked.unwrap_or(1 << (attempts - 1));
            if !is_busy || attempts == ATTEMPTS || pause > LONGEST_PAUSE {
                return Err(self.refusal(status, said.error.as_deref()));
            }
            tokio::time::sleep(Duration::from_secs(pause)).await;
        }
    }

    fn drop_refused(&self, body: &mut Value) {
        let refused = self.refused.lock().unwrap_or_else(PoisonError::into_inner);
        body.as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|name, _| !refused.contains(name.as_str())));
    }

    /// Only a refusal of the text itself is that question's fault.
    fn refusal(&self, status: StatusCode, message: Option<&str>) -> anyhow::Error {
        let (kind, advice) = match status.as_u16() {
            400 | 413 | 422 => (ErrorKind::BadInput, String::new()),
            401 | 403 => (
                ErrorKind::Io,
                format!("\n  give its key in --upstream-key-file, or in {KEY_VARIABLE}"),
            ),
            300..=399 | 404 | 405 => {
                (ErrorKind::Io, "\n  check -m, and the path of --upstream".to_owned())
            }
            _ => (ErrorKind::Io, "\n  try again later".to_owned()),
        };
        let message = message
            .map(|text| format!(": {}", shortened(&self.upstream.without_key(text))))
            .unwrap_or_default();
        kind.error(
            self.upstream
                .fault(Mishap::Broken, &format!("answered {status}{message}{advice}"))
                .to_string(),
        )
    }
}

impl Ending {
    /// The answer begins at `start`, and its last piece at `newest`.
    fn reached(&self, text: &str, start: usize, newest: usize, pieces: usize) -> Option<Answer> {
        let until = |end: usize, finish| Some(answer(&text[start..end], finish));
        match self.stops.first(text.as_bytes(), start, newest) {
            Some(stop) if !stop.is_line_end => return until(stop.at, Finish::Stop),
            Some(stop) if !text[stop.at..].trim().is_empty() => {
                return until(stop.at, Finish::Newline);
            }
            _ => {}
        }
        if let Some(end) = self.is_one_sentence.then(|| first_of_several(&text[start..])).flatten()
        {
            until(start + end, Finish::Stop)
        } else if self.most_pieces.is_some_and(|most| pieces > most) {
            until(newest.max(start), Finish::Length)
        } else {
            until(text.len(), Finish::Length)
                .filter(|_| self.most_bytes.is_some_and(|most| text.len() - start >= most))
        }
    }
}

fn answer(text: &str, finish: Finish) -> Answer {
    Answer { finish, ..Answer::supplied(text.trim()) }
}

fn shortened(message: &str) -> String {
    message.chars().take(LONGEST_MESSAGE).collect()
}
