//! `cleanse serve`. It knows HTTP and OpenAI's protocol, and nothing of the method. One thread owns
//! the models, and the handlers reach it through a queue. No message holds a client's text.

mod body;
mod chat_request;
mod delivery;
mod failure;
mod guard;
mod lines;
mod listener;
mod local;

mod metrics;
mod openapi;
mod order;
mod page;
mod protocol;
mod relay;
mod routes;
mod voice;
mod worker;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use axum::http::StatusCode;
use cleanse_base::error::{Error, ErrorKind};
use cleanse_base::settings::{Sampling, Server, Settings};

use cleanse_method::chat::Imposed;
use cleanse_method::sources::library::Library;
use cleanse_upstream::Upstream;

use failure::Failure;
use guard::Guard;
use metrics::Metrics;
use worker::Queue;

/// What every handler shares.
struct State {
    settings: Server,
    sampling: Sampling,
    chat_samples: usize,
    /// The texts of the settings' `context_files`, if there are any.
    imposed: Option<Imposed>,
    upstream: Option<Arc<Upstream>>,
    /// Whether an upstream's reply gets samples that its request does not ask for.
    samples_relayed: bool,
    guard: Guard,
    metrics: Arc<Metrics>,
    started: u64,
    /// Empty while the models load.
    loaded: OnceLock<Loaded>,
}

struct Loaded {
    /// With an upstream, this is empty unless the operator names one.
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
        let failure = if self.upstream.is_some() && error.kind() == ErrorKind::Io {
            Failure::new(StatusCode::BAD_GATEWAY, "upstream_failed", error.to_string())
        } else {
            Failure::from(error)
        };
        if failure.status.is_server_error() {
            tracing::warn!("a request failed: {}", failure.message);
        }
        failure
    }

    fn client_timeout(&self) -> Duration {
        Duration::from_secs(self.settings.client_timeout)
    }
}

/// Listens at once, serves from when the models are ready, and returns after a signal once every
/// request has its reply.
pub fn run(settings: Settings, keeps_vectors: bool) -> Result<()> {
    let address = listener::address(&settings.server)?;
    let state = Arc::new(State {
        guard: Guard::new(&settings.server, address)?,
        imposed: read_sources(&settings.server)?,
        upstream: Upstream::of(&settings.upstream)?,
        samples_relayed: settings.upstream.samples_chats,
        settings: settings.server.clone(),
        sampling: settings.sampling,
        chat_samples: settings.chat.samples,
        metrics: Arc::new(Metrics::new()?),
        started: now(),
        loaded: OnceLock::new(),
    });
    state.upstream.iter().try_for_each(|upstream| upstream.ensure_is_not(address))?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let socket = runtime.block_on(listener::bind(address))?;
    let url = format!("http://{}", socket.local_addr()?);
    tracing::info!("Listening on {url}");

    if state.upstream.is_some()
        && state.settings.min_probability.is_some()
        && !state.samples_relayed
        && state.imposed.is_none()
    {
        tracing::warn!(
            "a reply with no sources has no probability, and is withheld; --samples judges it by further requests"
        );
    }
    let (worker, mut loading) = worker::start(settings, keeps_vectors, Arc::clone(&state.metrics))?;
    let (router, timeout) = (routes::all(&state), state.client_timeout());
    let until_stopped = async move {
        let ended = "the thread that runs the models has ended";
        let loaded = loading.recv().await.context(ended)??;
        // Until now a signal ends the process at once, since there is nothing to finish.
        let signal = listener::stop_signal()?;
        let model = state.loaded.get_or_init(|| loaded).model.clone();
        let model = state.upstream.as_ref().map_or(model, |upstream| upstream.name());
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

fn read_sources(settings: &Server) -> Result<Option<Imposed>> {
    if settings.context_files.is_empty() {
        return Ok(None);
    }
    let mut library = Library::new(cleanse_documents::read(
        &settings.context_files,
        &[],
        cleanse_store::index_folder().as_deref(),
    )?);
    library.may_be_quoted = false;
    Ok(Some(Imposed { library, give_way: settings.allow_request_sources }))
}

/// Seconds since 1970.
fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

fn random() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
}
