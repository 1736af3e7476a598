//! Judging in slices, so that one long reply does not hold up every other question.
//!
//! The method is a pure function of its judgements. A slice that runs out of time gives up with
//! [`Paused`], and the next starts over with those judgements remembered.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;

use crate::digest;
use crate::method::traits::{EntailmentModel, Judgement, Pair};

/// The time is looked at after this many pairs.
const GROUP: usize = 8;

#[derive(Debug)]
pub struct Paused;

impl std::fmt::Display for Paused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the judging has paused")
    }
}

impl std::error::Error for Paused {}

/// What one question's earlier slices have found, in either round of its samples.
#[derive(Default)]
pub struct Memory {
    judged: HashMap<[u8; 32], Judgement>,
    pub spent: Duration,
}

struct Slice {
    memory: Memory,
    length: Duration,
    started: Instant,
    /// It is set by the first new judgement, so that every slice gets further.
    deadline: Option<Instant>,
}

/// It holds the slice that is under way, for all entailment models of a detector.
#[derive(Clone, Default)]
pub struct Pace(Arc<Mutex<Option<Slice>>>);

struct Paced {
    model: Box<dyn EntailmentModel>,
    name: String,
    pace: Pace,
}

impl Pace {
    pub fn over(&self, name: &str, model: Box<dyn EntailmentModel>) -> Box<dyn EntailmentModel> {
        Box::new(Paced { model, name: name.to_owned(), pace: self.clone() })
    }

    /// Lets `work` make new judgements for about this long.
    pub fn slice<T>(&self, length: Duration, memory: &mut Memory, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        *self.now() =
            Some(Slice { memory: std::mem::take(memory), length, started, deadline: None });
        let outcome = work();
        *memory = self.now().take().map(|slice| slice.memory).unwrap_or_default();
        memory.spent += started.elapsed();
        outcome
    }

    fn now(&self) -> MutexGuard<'_, Option<Slice>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl EntailmentModel for Paced {
    fn judge(&mut self, pairs: &[Pair<'_>]) -> Result<Vec<Judgement>> {
        let mut now = self.pace.now();
        let Some(slice) = now.as_mut() else { return self.model.judge(pairs) };
        let key = |own: &Pair<'_>| {
            digest::of_parts([own.question, own.premise, own.hypothesis, &self.name])
        };
        let keys = pairs.iter().map(key).collect_vec();
        let is_new = |(key, _): &(&_, _)| !slice.memory.judged.contains_key(*key);
        let (new_keys, new): (Vec<&_>, Vec<_>) =
            keys.iter().zip(pairs.iter().copied()).filter(is_new).unzip();
        for (keys, group) in new_keys.chunks(GROUP).zip(new.chunks(GROUP)) {
            anyhow::ensure!(slice.deadline.is_none_or(|at| Instant::now() < at), Paused);
            // Starting over must cost little beside the work that is new.
            let length = slice.length.max(4 * slice.started.elapsed());
            slice.deadline.get_or_insert(Instant::now() + length);
            slice.memory.judged.extend(keys.iter().map(|&&key| key).zip(self.model.judge(group)?));
        }
        Ok(keys.iter().map(|key| slice.memory.judged[key]).collect())
    }

    fn check_length(&self, pair: &Pair<'_>) -> Result<()> {
        self.model.check_length(pair)
    }

    fn is_multilingual(&self) -> bool {
        self.model.is_multilingual()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It notes each premise, and takes longer than a slice.
    struct Slow(Arc<Mutex<Vec<String>>>);

    impl EntailmentModel for Slow {
        fn judge(&mut self, pairs: &[Pair<'_>]) -> Result<Vec<Judgement>> {
            std::thread::sleep(Duration::from_millis(50));
            self.0.lock().unwrap().extend(pairs.iter().map(|pair| pair.premise.to_owned()));
            Ok(pairs.iter().map(|pair| Judgement::certain(pair.premise.len() == 1)).collect())
        }
    }

    #[test]
    fn work_in_slices_judges_each_pair_once_and_ends_with_all_its_judgements() {
        let (pace, asked, mut memory) = (Pace::default(), Arc::default(), Memory::default());
        let mut model = pace.over("slow", Box::new(Slow(Arc::clone(&asked))));
        let premises = (0..40).map(|number| number.to_string()).collect_vec();
        let pairs = premises.iter().map(|premise| Pair::plain(premise, "")).collect_vec();
        let slices =
            (0..5).map(|_| pace.slice(Duration::ZERO, &mut memory, || model.judge(&pairs)));
        let slices = slices.collect_vec();
        assert!(slices[0].as_ref().unwrap_err().is::<Paused>());
        let entailed = slices[4].as_ref().unwrap().iter().positions(|own| own.entails);
        assert_eq!(entailed.collect_vec(), (0..10).collect_vec());
        assert_eq!(*asked.lock().unwrap(), premises);
    }
}
