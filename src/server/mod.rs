//! `cleanse serve`. It knows HTTP and OpenAI's protocol, and nothing of the method. One thread owns
//! the models, and the handlers reach it through a queue. No message holds a client's text.

mod body;
mod chat_request;
mod completion;
mod failure;
mod guard;
mod lines;
mod listener;
mod metrics;
mod openapi;
mod protocol;
mod routes;
mod worker;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use axum::http::StatusCode;
use cleanse_base::error::Error;
use cleanse_base::settings::{Sampling, Server, Settings};
use cleanse_base::text_file;
use cleanse_method::assessment::{Code, Warning};
use cleanse_method::question::{MAX_TEXT, check_length};
use itertools::Itertools;

use crate::detector::Detector;
use failure::Failure;
use guard::Guard;
use metrics::Metrics;
use worker::Queue;

/// What every handler shares.
struct State {
    settings: Server,
    sampling: Sampling,
    chat_samples: usize,
    /// The texts of the settings' `context_files`.
    sources: Vec<String>,
    guard: Guard,
    metrics: Arc<Metrics>,
    started: u64,
    /// Empty while the models load.
    loaded: OnceLock<Loaded>,
}

struct Loaded {
    model: String,
    queue: Queue,
}

impl State {
    fn loaded(&self) -> Result<&Loaded, Failure> {
        let message = "the models are still loading; try again shortly";
        let loading = || Failure::new(StatusCode::SERVICE_UNAVAILABLE, "loading", message);
        self.loaded.get().ok_or_else(loading)
    }

    /// Tells whoever runs the server of a failure that is not the client's.
    fn logged(&self, error: Error) -> Failure {
        let failure = Failure::from(error);
        if failure.status.is_server_error() {
            tracing::warn!("a request failed: {}", failure.message);
        }
        failure
    }

    /// Whether a request is checked against the operator's sources, and if so, what it is to be told.
    fn imposes_sources(&self, has_its_own: bool) -> Option<Option<Warning>> {
        let message = "this server checks every reply against its own sources, so the request's were not used";
        let gives_way =
            self.sources.is_empty() || has_its_own && self.settings.allow_request_sources;
        (!gives_way).then(|| has_its_own.then(|| Warning::new(Code::SourcesIgnored, message)))
    }

    fn client_timeout(&self) -> Duration {
        Duration::from_secs(self.settings.client_timeout)
    }
}

/// Listens at once, serves from when `load` has given the models, and returns after a signal once
/// every request has its reply.
pub fn run(
    settings: &Settings,
    load: impl FnOnce() -> Result<Detector> + Send + 'static,
) -> Result<()> {
    let address = listener::address(&settings.server)?;
    let state = Arc::new(State {
        guard: Guard::new(&settings.server, address)?,
        sources: read_sources(&settings.server)?,
        settings: settings.server.clone(),
        sampling: settings.sampling,
        chat_samples: settings.chat.samples,
        metrics: Arc::new(Metrics::new()?),
        started: now(),
        loaded: OnceLock::new(),
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let socket = runtime.block_on(listener::bind(address))?;
    let url = format!("http://{}", socket.local_addr()?);
    tracing::info!("Listening on {url}");

    let (worker, mut loading) = worker::start(&state.settings, Arc::clone(&state.metrics), load)?;
    let (router, timeout) = (routes::all(&state), state.client_timeout());
    let until_stopped = async move {
        let ended = "the thread that runs the models has ended";
        let loaded = loading.recv().await.context(ended)??;
        // Until now a signal ends the process at once, since there is nothing to finish.
        let signal = listener::stop_signal()?;
        let model = state.loaded.get_or_init(|| loaded).model.clone();
        tracing::info!("Serving {model}. Give clients the base URL {url}/v1, or open {url}");
        tokio::select! {
            () = signal => tracing::info!("Finishing the requests under way; a second signal ends them."),
            _ = loading.recv() => anyhow::bail!(ended),
        }
        Ok(())
    };
    runtime.block_on(listener::serve(socket, router, timeout, until_stopped))?;
    // This drops the queue, and the thread then frees the models, as Metal demands before an exit.
    drop(runtime);
    worker.join().ok().context("the thread that runs the models has failed")
}

fn read_sources(settings: &Server) -> Result<Vec<String>> {
    let read = |path: &PathBuf| text_file::read_source(path, MAX_TEXT);
    let sources: Vec<String> = settings.context_files.iter().map(read).try_collect()?;
    check_length("context_files", &sources).map(|()| sources)
}

/// Seconds since 1970.
fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
