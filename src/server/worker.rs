//! The thread that owns the models, and the queue before it.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use anyhow::Result;
use axum::http::StatusCode;
use cleanse_base::error::Error;
use cleanse_base::settings::Settings;
use cleanse_method::assessment::Assessment;
use cleanse_method::case::Case;
use cleanse_method::traits::Ticket;
use cleanse_store::Store;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::failure::Failure;
use super::metrics::Metrics;
use super::{Loaded, State};
use crate::detector::files::Files;
use crate::detector::{Detector, Event};

/// llama.cpp's tokenizers recurse, and expect the stack of a main thread.
const STACK: usize = 16 << 20;

pub struct Queue {
    jobs: mpsc::Sender<Job>,
    /// There is one for each request that may run or wait.
    places: Arc<Semaphore>,
}

/// One request's events. Dropping it cancels the request.
pub struct Events(UnboundedReceiver<Event>);

struct Job {
    case: Case,
    begun: oneshot::Sender<Result<(), Error>>,
    listener: Listener,
}

struct Listener {
    /// The channel need not be bounded, since a reply's tokens are.
    events: UnboundedSender<Event>,
    place: OwnedSemaphorePermit,
}

impl Queue {
    /// Waits until the case has its turn, and has passed the model's own limits.
    pub async fn submit(&self, case: Case) -> Result<Events, Failure> {
        let place = Arc::clone(&self.places).try_acquire_owned().map_err(|_| {
            let message = "the queue is full; try again shortly";
            Failure::new(StatusCode::TOO_MANY_REQUESTS, "queue_full", message)
        })?;
        self.submit_in(place, case).await
    }

    /// A reply that an upstream has written waits for a place, since it has been paid for.
    pub async fn submit_patiently(&self, case: Case) -> Result<Events, Failure> {
        self.submit_in(Arc::clone(&self.places).acquire_owned().await.map_err(|_| ended())?, case)
            .await
    }

    async fn submit_in(&self, place: OwnedSemaphorePermit, case: Case) -> Result<Events, Failure> {
        let ((begun, has_begun), (events, received)) = (oneshot::channel(), unbounded_channel());
        let job = Job { case, begun, listener: Listener { events, place } };
        self.jobs.send(job).map_err(|_| ended())?;
        has_begun.await.map_err(|_| ended())??;
        Ok(Events(received))
    }
}

impl Events {
    pub async fn next(&mut self) -> Result<Event, Failure> {
        self.0.recv().await.ok_or_else(ended)
    }

    pub async fn assessment(&mut self, state: &State) -> Result<Assessment, Failure> {
        loop {
            if let Event::Done(_, judged) = self.next().await? {
                return judged.map(|found| *found).map_err(|error| state.logged(error));
            }
        }
    }
}

fn ended() -> Failure {
    Failure::new(StatusCode::SERVICE_UNAVAILABLE, "stopped", "the models have stopped")
}

/// The receiver gives the outcome of loading, and closes when the thread ends.
pub fn start(
    settings: Settings,
    keeps_vectors: bool,
    metrics: Arc<Metrics>,
) -> Result<(JoinHandle<()>, UnboundedReceiver<Result<Loaded>>)> {
    let ((loaded, loading), (jobs, received)) = (unbounded_channel(), mpsc::channel());
    let parallel = settings.server.parallel;
    let queue = Queue { jobs, places: Arc::new(Semaphore::new(parallel + settings.server.queue)) };
    let thread =
        std::thread::Builder::new().stack_size(STACK).spawn(move || match prepare(&settings) {
            Ok((detector, unloaded)) => {
                let model = unloaded
                    .as_ref()
                    .map_or(&detector.setup.writer.name, |files| &files.model_name)
                    .clone();
                loaded.send(Ok(Loaded { model, queue })).ok();
                let (waiting, running) = Default::default();
                Worker { detector, unloaded, keeps_vectors, parallel, metrics, waiting, running }
                    .work(&received);
            }
            Err(error) => drop(loaded.send(Err(error))),
        })?;
    Ok((thread, loading))
}

/// Fetches all that a request could need. The language model is only looked at, and its files are given back.
fn prepare(settings: &Settings) -> Result<(Detector, Option<Files>)> {
    let files = Files::fetch_unless_upstream(&Store::new(None, settings)?, settings)?;
    let mut detector = Detector::without_writer(None, settings)?;
    match &files {
        Some(files) => drop(files.facts()?),
        None => detector = detector.with_upstream(false)?,
    }
    detector.prepare_to_serve().map(|()| (detector, files))
}

struct Worker {
    detector: Detector,
    /// The language model, until a request needs it.
    unloaded: Option<Files>,
    keeps_vectors: bool,
    parallel: usize,
    metrics: Arc<Metrics>,
    waiting: VecDeque<Job>,
    running: HashMap<Ticket, Listener>,
}

impl Worker {
    /// Returns once the queue has been dropped, and nothing is left to do.
    fn work(mut self, jobs: &mpsc::Receiver<Job>) {
        loop {
            if self.running.is_empty() && self.waiting.is_empty() {
                let Ok(job) = jobs.recv() else { return };
                self.waiting.push_back(job);
            }
            self.waiting.extend(jobs.try_iter());
            self.drop_those_who_left();
            while self.running.len() < self.parallel
                && let Some(job) = self.waiting.pop_front()
            {
                self.begin(job);
            }
            self.show_load();
            for event in self.detector.step() {
                self.deliver(event);
            }
        }
    }

    fn drop_those_who_left(&mut self) {
        let before = self.waiting.len() + self.running.len();
        self.waiting.retain(|job| !job.listener.events.is_closed());
        for (ticket, _) in self.running.extract_if(|_, listener| listener.events.is_closed()) {
            self.detector.cancel(ticket);
        }
        self.metrics.cancelled.inc_by((before - self.waiting.len() - self.running.len()) as u64);
    }

    fn begin(&mut self, Job { mut case, begun, listener }: Job) {
        let submitted = self
            .load_for(&mut case)
            .map_err(Error::new)
            .and_then(|()| self.detector.submit_case(case));
        begun.send(submitted.map(|ticket| drop(self.running.insert(ticket, listener)))).ok();
    }

    fn load_for(&mut self, case: &mut Case) -> Result<()> {
        self.detector.read_logged(case)?;
        if let Some(files) = self.unloaded.as_ref().filter(|_| case.needs_writer()) {
            self.detector
                .load_writer(files, self.keeps_vectors)
                .inspect_err(|error| tracing::warn!("{error:#}"))?;
            self.unloaded = None;
            let writer = &self.detector.setup.writer;
            tracing::info!("Loaded {} on {}", writer.name, writer.device.name);
        }
        Ok(())
    }

    fn deliver(&mut self, event: Event) {
        self.metrics.note(&event);
        let ticket = event.ticket();
        if !matches!(event, Event::Done(..)) {
            self.running.get(&ticket).map(|listener| listener.events.send(event));
        } else if let Some(Listener { events, place }) = self.running.remove(&ticket) {
            // Its client may send the next request the moment that it has this reply.
            drop(place);
            self.show_load();
            events.send(event).ok();
        }
    }

    fn show_load(&self) {
        self.metrics.running.set(self.running.len() as i64);
        self.metrics.waiting.set(self.waiting.len() as i64);
    }
}
