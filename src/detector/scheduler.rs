//! The one scheduler. It serves what the cases under way want of the models, in batches and in turn.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use cleanse_base::error::{Error, ErrorKind};
use cleanse_method::assessment::Assessment;
use cleanse_method::traits::{LanguageModel, Output, Ticket};
use futures_util::future::{BoxFuture, pending};
use itertools::Itertools;

use super::Event;
use super::judges::Judges;
use super::link::{Link, WantedPair};

/// A batch of pairs holds about this much text. On two cores that takes a fifth of a second, which
/// is how long a new case waits for its turn.
const BATCH_BYTES: usize = 1600;
const BATCH_BYTES_ON_A_GPU: usize = 32_000;
/// A writer that only waits for room in its cache must not spin for as long as a batch took.
const LEAST_TURN: Duration = Duration::from_millis(5);

pub struct Models {
    pub writer: Option<Box<dyn LanguageModel>>,
    pub judges: Judges,
}

pub struct Scheduler {
    models: Arc<Mutex<Models>>,
    jobs: Vec<Job>,
    /// These have not been handed out yet.
    events: Vec<Event>,
    tickets: u64,
    /// How much longer than the writer the judges have worked, in seconds, while both were wanted.
    judges_lead: f64,
}

struct Job {
    link: Link,
    work: BoxFuture<'static, Result<Assessment>>,
}

impl Models {
    pub fn writer(&mut self) -> Result<&mut Box<dyn LanguageModel>> {
        let message = "the reply has neither sources nor samples\n  give some, or have a Detector draw samples";
        self.writer.as_mut().ok_or_else(|| ErrorKind::BadInput.error(message))
    }
}

impl Scheduler {
    pub fn new(models: Models) -> Self {
        let (jobs, events, tickets, judges_lead) = Default::default();
        Self { models: Arc::new(Mutex::new(models)), jobs, events, tickets, judges_lead }
    }

    pub fn link(&mut self) -> Link {
        self.tickets += 1;
        Link {
            ticket: Ticket(self.tickets),
            models: Arc::clone(&self.models),
            wants: Arc::default(),
        }
    }

    /// Takes the work as far as its first wait, so that bad input is refused at once.
    pub fn spawn(
        &mut self,
        link: Link,
        mut work: BoxFuture<'static, Result<Assessment>>,
    ) -> Result<Ticket> {
        let ticket = link.ticket;
        match resume(work.as_mut()) {
            Poll::Ready(outcome) => self.events.push(done(ticket, Ok(outcome?))),
            Poll::Pending => self.jobs.push(Job { link, work }),
        }
        Ok(ticket)
    }

    /// Runs one piece of work to its end. Other cases go on meanwhile, and their events wait.
    pub fn run<T>(&mut self, work: impl AsyncFnOnce(&Link) -> Result<T>) -> Result<T> {
        let link = self.link();
        self.jobs.push(Job { link: link.clone(), work: Box::pin(pending()) });
        let mut work = pin!(work(&link));
        loop {
            if let Poll::Ready(outcome) = resume(work.as_mut()) {
                self.cancel(link.ticket);
                return outcome;
            }
            self.advance();
        }
    }

    pub fn step(&mut self) -> Vec<Event> {
        self.advance();
        std::mem::take(&mut self.events)
    }

    /// `follow` is shown its text after each turn, as far as that is new.
    pub fn wait_for(&mut self, ticket: Ticket, mut follow: impl FnMut(&str)) -> Result<Assessment> {
        loop {
            let mut written = String::new();
            let is_kept =
                |event: &mut Event| event.ticket() != ticket && matches!(event, Event::Done(..));
            for event in self.events.extract_if(.., |event| !is_kept(event)) {
                match event {
                    Event::Text(of, text) if of == ticket => written += &text,
                    Event::Done(_, outcome) => {
                        return outcome.map(|found| *found).map_err(Error::into_cause);
                    }
                    _ => {}
                }
            }
            follow(&written);
            self.advance();
        }
    }

    pub fn cancel(&mut self, ticket: Ticket) {
        self.jobs.extract_if(.., |job| job.link.ticket == ticket).for_each(Job::end);
        self.events.retain(|event| event.ticket() != ticket);
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty() && self.events.is_empty()
    }

    /// Gives one turn to the writer or to the judges, who get equal time, and resumes every case.
    fn advance(&mut self) {
        let writes = self.jobs.iter().any(|job| job.link.wants().is_writing);
        let judges = self.jobs.iter().any(|job| job.link.wants().waits_for_judges());
        let started = Instant::now();
        if !(writes && judges) {
            self.judges_lead = 0.0;
        }
        let is_writers = writes && self.judges_lead >= 0.0;
        if is_writers {
            self.write();
            self.judges_lead -= started.elapsed().max(LEAST_TURN).as_secs_f64();
        } else if judges {
            self.serve_judges();
        }
        let has_ended = |Job { link, work }: &mut Job| {
            link.wants().wakers.drain(..).for_each(Waker::wake);
            let outcome = resume(work.as_mut());
            self.events.append(&mut link.wants().events);
            outcome.map(|outcome| self.events.push(done(link.ticket, outcome))).is_ready()
        };
        self.jobs.extract_if(.., has_ended).for_each(Job::end);
        // A case that was given a whole turn has used it as it resumed.
        if judges && !is_writers {
            self.judges_lead += started.elapsed().as_secs_f64();
        }
    }

    fn write(&mut self) {
        let outputs = self.jobs[0].link.models().writer().map(|writer| writer.step());
        for output in outputs.into_iter().flatten() {
            let (Output::Text(ticket, _) | Output::Tokens(ticket, _) | Output::Done(ticket, _)) =
                output;
            let Some(job) = self.jobs.iter().find(|job| job.link.ticket == ticket) else {
                continue;
            };
            let mut wants = job.link.wants();
            wants.is_writing &= !matches!(output, Output::Done(..));
            match output {
                Output::Text(_, text) if wants.shows_text => {
                    wants.events.push(Event::Text(ticket, text))
                }
                Output::Text(..) => {}
                Output::Tokens(_, tokens) => wants.events.push(Event::Tokens(ticket, tokens)),
                Output::Done(_, Ok(written)) => wants.written = Some(written),
                Output::Done(_, Err(error)) => wants.failure = Some(error),
            }
        }
    }

    /// The case that has been served least comes first, so a short one never waits for a long one.
    fn serve_judges(&self) {
        let waiting =
            self.jobs.iter().map(|job| &job.link).filter(|link| link.wants().waits_for_judges());
        let waiting = waiting.sorted_by_cached_key(|link| link.wants().judged_bytes).collect_vec();
        let turn = waiting[0].wants().turn.take();
        match turn {
            Some(bytes) => waiting[0].wants().judged_bytes += bytes,
            None => judge(&Self::batch_of(waiting)),
        }
    }

    /// Cases that are about as far along as the first fill its batch.
    fn batch_of(waiting: Vec<&Link>) -> Vec<(&Link, WantedPair)> {
        let entailer = Arc::clone(&waiting[0].wants().pairs[0].entailer);
        let room = if entailer.device.is_gpu { BATCH_BYTES_ON_A_GPU } else { BATCH_BYTES };
        let (level, mut bytes, mut batch) = (waiting[0].wants().judged_bytes + room, 0, Vec::new());
        for link in waiting {
            let mut wants = link.wants();
            while wants.judged_bytes < level
                && let Some(next) = wants.pairs.pop_front_if(|next| {
                    Arc::ptr_eq(&next.entailer, &entailer)
                        && (bytes == 0 || bytes + next.bytes() <= room)
                })
            {
                (bytes, wants.judged_bytes) =
                    (bytes + next.bytes(), wants.judged_bytes + next.bytes());
                batch.push((link, next));
            }
        }
        batch
    }
}

impl Job {
    /// A task that has stopped after its first round still has its place in the cache.
    fn end(self) {
        self.link.models().writer.iter_mut().for_each(|writer| writer.cancel(self.link.ticket));
    }
}

/// A batch that fails is tried again pair by pair, so that only the case at fault fails.
fn judge(batch: &[(&Link, WantedPair)]) {
    let (pairs, started) =
        (batch.iter().map(|(_, next)| next.pair()).collect_vec(), Instant::now());
    let outcome = guarded(|| batch[0].1.entailer.model().judge(&pairs)).flatten();
    match (outcome, batch) {
        (Ok(judged), _) => {
            let each = started.elapsed() / batch.len() as u32;
            for ((link, wanted), judgement) in batch.iter().zip(judged) {
                link.wants().judged.insert(wanted.pair().key(), Some(judgement));
                link.wants().judging_time += each;
            }
        }
        (Err(error), [(link, _)]) => link.wants().failure = Some(error),
        (Err(_), _) => batch.chunks(1).for_each(judge),
    }
}

fn resume<T>(work: Pin<&mut (impl Future<Output = Result<T>> + ?Sized)>) -> Poll<Result<T>> {
    guarded(|| work.poll(&mut Context::from_waker(Waker::noop())))
        .unwrap_or_else(|bug| Poll::Ready(Err(bug)))
}

/// A fault that one text brings out must not take the other cases with it.
fn guarded<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| anyhow!("cleanse failed on this text, which is a bug"))
}

fn done(ticket: Ticket, outcome: Result<Assessment>) -> Event {
    Event::Done(ticket, outcome.map(Box::new).map_err(Error::new))
}
