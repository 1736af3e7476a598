//! How a case reaches the models: it says what it wants, and waits until the scheduler has served it.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use anyhow::Result;
use cleanse_method::judge::{Embedder, Examiner, Judge};
use cleanse_method::traits::{
    Continuations, Examined, Exhibit, Judgement, Meaning, Pair, Prompt, Task, Ticket,
};
use futures_util::future::BoxFuture;
use itertools::Itertools;

use super::Event;
use super::judges::Entailer;
use super::scheduler::Models;

/// One thread runs all cases, so its locks never wait. They only let a detector change threads.
#[derive(Clone)]
pub struct Link {
    pub ticket: Ticket,
    pub(super) models: Arc<Mutex<Models>>,
    pub(super) wants: Arc<Mutex<Wants>>,
}

/// What one case waits for, and what it has been given.
#[derive(Default)]
pub(super) struct Wants {
    pub is_writing: bool,
    /// Whether the text that is being drawn is the answer that will be judged.
    pub shows_text: bool,
    pub written: Option<Continuations>,
    pub pairs: VecDeque<WantedPair>,
    /// A case that wants work of a small model that fills a turn alone says how many bytes it has.
    pub turn: Option<usize>,
    /// No pair is judged twice for one case. Those that still wait have `None`.
    pub judged: HashMap<[u8; 32], Option<Judgement>>,
    pub judged_bytes: usize,
    pub judging_time: Duration,
    pub failure: Option<anyhow::Error>,
    pub wakers: Vec<Waker>,
    pub events: Vec<Event>,
}

pub(super) struct WantedPair {
    pub entailer: Arc<Entailer>,
    texts: [String; 3],
}

/// An entailment model, reached through the scheduler. One case uses only one.
pub struct LinkedJudge<'a>(pub &'a Link, pub Arc<Entailer>);

impl Link {
    pub fn models(&self) -> MutexGuard<'_, Models> {
        self.models.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn wants(&self) -> MutexGuard<'_, Wants> {
        self.wants.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the writer a task. Nothing is computed yet, so a prompt that is too long costs nothing.
    pub fn order(&self, prompt: &Prompt, task: Task) -> Result<()> {
        self.models().writer()?.submit(self.ticket, prompt, task)
    }

    /// Waits for the end of the task's round.
    pub async fn written(&self, shows_text: bool) -> Result<Continuations> {
        self.wants().is_writing = true;
        self.wants().shows_text = shows_text;
        self.until(|wants| wants.written.take()).await
    }

    /// Does the work when the scheduler gives this case a turn.
    async fn in_turn<T>(&self, bytes: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.wants().turn = Some(bytes);
        self.until(|wants| wants.turn.is_none().then_some(())).await?;
        let started = Instant::now();
        let outcome = work();
        self.wants().judging_time += started.elapsed();
        outcome
    }

    async fn until<T>(&self, is_there: impl Fn(&mut Wants) -> Option<T>) -> Result<T> {
        poll_fn(|context| {
            let mut wants = self.wants();
            let outcome = wants.failure.take().map(Err).or_else(|| is_there(&mut wants).map(Ok));
            wants.wakers.extend(outcome.is_none().then(|| context.waker().clone()));
            outcome.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

impl Judge for LinkedJudge<'_> {
    fn judge<'a>(&'a self, pairs: &'a [Pair<'a>]) -> BoxFuture<'a, Result<Vec<Judgement>>> {
        let (keys, mut wants) = (pairs.iter().map(Pair::key).collect_vec(), self.0.wants());
        for (&key, pair) in keys.iter().zip(pairs) {
            if let Entry::Vacant(entry) = wants.judged.entry(key) {
                entry.insert(None);
                let texts = [pair.question, pair.premise, pair.hypothesis].map(String::from);
                wants.pairs.push_back(WantedPair { entailer: Arc::clone(&self.1), texts });
            }
        }
        Box::pin(self.0.until(move |wants| keys.iter().map(|key| wants.judged[key]).collect()))
    }
}

impl Examiner for LinkedJudge<'_> {
    fn examine(&self, exhibit: Exhibit) -> BoxFuture<'_, Result<Examined>> {
        let bytes = exhibit.passages.len() + exhibit.hypothesis().len();
        Box::pin(self.0.in_turn(bytes, move || self.1.model().examine(&exhibit)))
    }
}

impl Embedder for Link {
    fn embed_few(&self, texts: Vec<String>) -> BoxFuture<'_, Result<Vec<Meaning>>> {
        // The embedder takes a quarter of an entailment model's time for a text.
        let bytes = texts.iter().map(String::len).sum::<usize>() / 4;
        Box::pin(self.in_turn(bytes, move || self.models().judges.embedder()?.embed(&texts)))
    }
}

impl Wants {
    pub fn waits_for_judges(&self) -> bool {
        self.turn.is_some() || !self.pairs.is_empty()
    }
}

impl WantedPair {
    pub fn pair(&self) -> Pair<'_> {
        let [question, premise, hypothesis] = &self.texts;
        Pair { question, premise, hypothesis }
    }

    /// The model reads the question before each of the two texts.
    pub fn bytes(&self) -> usize {
        self.texts[0].len() + self.texts.iter().map(String::len).sum::<usize>()
    }
}
