//! The upstream as a language model. Each answer is a request of its own, since many servers
//! ignore `n`, and none has vectors or log-probabilities.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use cleanse_base::digest;
use cleanse_base::error::{ErrorKind, ensure_or};
use cleanse_base::settings::{Sampling, UpstreamSettings};
use cleanse_method::chat::{Relayed, Route};
use cleanse_method::evidence::Answer;
use cleanse_method::prompt::reasoning::answer_in;
use cleanse_method::text::first_of_several;
use cleanse_method::traits::{
    ChatFormat, Continuations, LanguageModel, Output, Piece, Prompt, Round, Stops, Task, Ticket,
};
use futures_util::future::try_join_all;
use itertools::Itertools;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use crate::Upstream;
use crate::drawing::{Ending, Line};

/// The judges wait no longer than this for their turn.
const STEP: Duration = Duration::from_millis(5);
/// Samples may outlast a reply by a quarter of its length, and this many bytes.
const GRACE: usize = 50;
/// These would change what a sample is, or have it kept.
const NOT_FOR_SAMPLES: [&str; 8] = [
    "n",
    "best_of",
    "logprobs",
    "top_logprobs",
    "stream_options",
    "store",
    "metadata",
    "background",
];

pub struct Writer {
    line: Arc<Line>,
    model: Option<String>,
    /// The requests run on a thread of their own, which ends when `_running` is dropped.
    runtime: Handle,
    _running: oneshot::Sender<()>,
    outputs: (Sender<Output>, Receiver<Output>),
    tasks: HashMap<Ticket, (AbortHandle, Option<oneshot::Sender<()>>)>,
}

/// The requests of one task.
struct Order {
    route: Route,
    bodies: Vec<Value>,
    ending: Ending,
    /// How many of them are sent at first.
    first_round: usize,
}

impl Writer {
    pub fn new(upstream: Arc<Upstream>, settings: &UpstreamSettings) -> Result<Self> {
        let (runtime, (_running, dropped)) =
            (Builder::new_current_thread().enable_all().build()?, oneshot::channel());
        let handle = runtime.handle().clone();
        std::thread::spawn(move || runtime.block_on(dropped));
        Ok(Self {
            line: Arc::new(Line::new(upstream, settings.parallel)),
            model: settings.model.clone(),
            runtime: handle,
            _running,
            outputs: channel(),
            tasks: HashMap::new(),
        })
    }

    /// Gives the model's name, which is the upstream's only one unless the settings choose.
    pub fn settle_model(&mut self) -> Result<String> {
        if let Some(name) = &self.model {
            return Ok(name.clone());
        }
        let (line, (listed, listing)) = (Arc::clone(&self.line), channel());
        self.runtime.spawn(async move {
            let ask = async { anyhow::Ok(line.accepted("/models", None).await?.next().await?) };
            listed.send(ask.await).ok()
        });
        let list = listing.recv()??.map(|frame| frame.json).unwrap_or_default();
        let names = list["data"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|model| model["id"].as_str())
            .collect_vec();
        ensure_or!(
            Usage,
            names.len() == 1,
            "the upstream {} lists {} models\n  name one with -m{}",
            self.line.upstream.name(),
            names.len(),
            names
                .iter()
                .take(12)
                .enumerate()
                .map(|(at, name)| format!("{} {name}", if at == 0 { ":" } else { "," }))
                .join("")
        );
        Ok(self.model.insert(names[0].to_owned()).clone())
    }

    /// The greedy answer comes first.
    fn order(&self, prompt: &Prompt, sampling: Sampling) -> Result<Order> {
        let lack = || {
            ErrorKind::BadInput
                .error("no model of the upstream is named\n  start the server with -m NAME")
        };
        // Thinking counts as tokens there, so the answer's own limit is kept here.
        let max_tokens = sampling.max_tokens + sampling.max_thinking_tokens;
        let mut body = json!({"model": self.model.as_ref().ok_or_else(lack)?, "stream": true, "max_tokens": max_tokens});
        let route = if prompt.messages.is_empty() {
            body["prompt"] = prompt.pieces.iter().map(Piece::text).join("").into();
            Route::Completions
        } else {
            body["messages"] = json!(prompt.messages);
            Route::Chat
        };
        let samples = samples_of(&body, route, prompt, sampling);
        body["temperature"] = 0.into();
        let stops = Stops { is_chat: route == Route::Chat, ..prompt.stops.clone() };
        let ending = Ending { stops, most_pieces: Some(sampling.max_tokens), ..Ending::default() };
        Ok(Order {
            route,
            bodies: [vec![body], samples].concat(),
            ending,
            first_round: 1 + sampling.first_round(),
        })
    }

    fn start(&mut self, ticket: Ticket, Order { route, bodies, ending, first_round }: Order) {
        let (line, outputs, (go_on, goes_on)) =
            (Arc::clone(&self.line), self.outputs.0.clone(), oneshot::channel());
        let work = async move {
            let (mut answers, mut decode, mut goes_on) =
                (Vec::<Answer>::new(), Duration::ZERO, Some(goes_on));
            let rounds = if first_round < bodies.len() {
                vec![(Round::First, first_round), (Round::Second, bodies.len())]
            } else {
                vec![(Round::Only, bodies.len())]
            };
            for (round, end) in rounds {
                let (started, line, ending, outputs) = (Instant::now(), &line, &ending, &outputs);
                let draw = |at: usize| {
                    line.draw(route, bodies[at].clone(), ending, move |piece| {
                        (at == 0).then(|| outputs.send(Output::Text(ticket, piece.to_owned())));
                    })
                };
                let drawn = try_join_all((answers.len()..end).map(draw)).await.map(|more| {
                    answers.extend(more);
                    decode += started.elapsed();
                    Continuations {
                        round,
                        answers: answers.clone(),
                        decode,
                        ..Continuations::default()
                    }
                });
                outputs.send(Output::Done(ticket, drawn)).ok()?;
                goes_on.take()?.await.ok()?;
            }
            Some(())
        };
        self.cancel(ticket);
        self.tasks.insert(ticket, (self.runtime.spawn(work).abort_handle(), Some(go_on)));
    }
}

/// The client's own request, sent again for samples of its reply.
fn again(
    Relayed { route, request, reply, .. }: &Relayed,
    prompt: &Prompt,
    sampling: Sampling,
) -> Result<Order> {
    let mut fields: serde_json::Map<_, _> =
        serde_json::from_str(request).context("the request is no JSON object")?;
    ensure_or!(
        BadInput,
        fields.get("conversation").is_none_or(Value::is_null),
        "samples would be added to the stored `conversation`, so none are drawn"
    );
    fields.retain(|name, _| !NOT_FOR_SAMPLES.contains(&name.as_str()));
    let mut body = Value::Object(fields);
    body["stream"] = true.into();
    if *route == Route::Responses {
        body["store"] = false.into();
    }
    // A tool that the upstream runs itself must not run again.
    if body["tools"].as_array().is_some_and(|tools| !tools.is_empty()) {
        body["tool_choice"] = "none".into();
    }
    let (most_bytes, is_one_sentence) =
        (Some(reply.len() + reply.len() / 4 + GRACE), first_of_several(reply).is_none());
    let ending = Ending { most_bytes, is_one_sentence, ..Ending::default() };
    Ok(Order {
        route: *route,
        bodies: samples_of(&body, *route, prompt, sampling),
        ending,
        first_round: sampling.samples,
    })
}

/// `top_k` is left out, since OpenAI's protocol lacks it.
fn samples_of(body: &Value, route: Route, prompt: &Prompt, sampling: Sampling) -> Vec<Value> {
    let sample = |number: usize| {
        let mut body = body.clone();
        (body["temperature"], body["top_p"]) = (sampling.temp.into(), sampling.top_p.into());
        if route != Route::Responses {
            let hash =
                digest::of_parts([&prompt.key[..], &sampling.seed.to_le_bytes(), &[number as u8]]);
            // Some servers take only a signed 32-bit seed.
            body["seed"] = (u32::from_le_bytes(std::array::from_fn(|at| hash[at])) >> 1).into();
        }
        body
    };
    (0..sampling.samples).map(sample).collect()
}

impl LanguageModel for Writer {
    fn chat_format(&self) -> Option<&ChatFormat> {
        None
    }

    fn layer(&self) -> u32 {
        0
    }

    fn tokens(&self, _: &Prompt) -> Result<Vec<u32>> {
        bail!("an upstream does not tell a prompt's tokens")
    }

    fn submit(&mut self, ticket: Ticket, prompt: &Prompt, task: Task) -> Result<()> {
        let order = match task {
            Task::Draw(sampling) => {
                self.order(prompt, Sampling { until_settled: false, ..sampling })?
            }
            Task::Answer { sampling, .. } => self.order(prompt, sampling)?,
            Task::Again { relayed, sampling } => again(&relayed, prompt, sampling)?,
            Task::Replay(texts) => {
                let answers = texts.iter().map(|text| Answer::supplied(answer_in(text))).collect();
                self.outputs
                    .0
                    .send(Output::Done(
                        ticket,
                        Ok(Continuations { answers, ..Continuations::default() }),
                    ))
                    .ok();
                return Ok(());
            }
            Task::Reply { .. } => {
                return Err(ErrorKind::BadInput.error(
                    "a chat needs a local model\n  send it through `cleanse serve --upstream`",
                ));
            }
        };
        self.start(ticket, order);
        Ok(())
    }

    fn step(&mut self) -> Vec<Output> {
        self.outputs.1.recv_timeout(STEP).into_iter().chain(self.outputs.1.try_iter()).collect()
    }

    fn draw_the_rest(&mut self, ticket: Ticket) -> bool {
        let go_on = self.tasks.get_mut(&ticket).and_then(|(_, go_on)| go_on.take());
        go_on.is_some_and(|go_on| go_on.send(()).is_ok())
    }

    fn cancel(&mut self, ticket: Ticket) {
        self.tasks.remove(&ticket).inspect(|(work, _)| work.abort());
    }
}
