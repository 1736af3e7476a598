//! Taking several tasks forward in one context. A step reads one batch of one prompt, and then
//! decodes one token of every open answer in a single batch.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use cleanse_method::evidence::TokenState;
use cleanse_method::traits::{Output, Round};
use itertools::Itertools;

use super::Llama;
use super::context::{self, BatchToken, Capacity, Context, LONG_PROMPT, MAX_SEQUENCES, OutOfCells};
use super::held_prompt::HeldPrompt;
use super::job::{Job, Order};

/// The cells that a task's answers get to begin with. Short answers that share their starts need few.
const FIRST_SPARE_CELLS: usize = 96;
/// A chat does not take over the only finished prompt if this many of its tokens would be lost.
const WORTH_KEEPING: usize = 256;

impl Llama {
    pub(super) fn take_step(&mut self) -> Vec<Output> {
        let mut outputs = Vec::new();
        if !self.running.iter().any(Job::is_reading)
            && let Some(order) = self.waiting.pop_front()
        {
            let ticket = order.ticket;
            if !self.has_room_for(&order) {
                self.waiting.push_front(order);
            } else if let Err(error) = self.admit(order) {
                outputs.push(Output::Done(ticket, Err(error)));
            }
        }
        let is_chat_reading = |job: &Job| job.order.is_chat() && job.is_reading();
        let was_chat_reading = self.running.iter().any(is_chat_reading);
        let stepped = self.read_prompt(&mut outputs).and_then(|()| {
            // A chat's first token goes out before anything else is computed.
            let has_chat_begun = was_chat_reading && !self.running.iter().any(is_chat_reading);
            if has_chat_begun { Ok(()) } else { self.decode_answers(&mut outputs) }
        });
        if let Err(error) = stepped {
            let message = format!("{:#}", self.placement.explain(error));
            while !self.running.is_empty() {
                outputs.push(self.retire(0, Err(anyhow!("{message}"))));
            }
        }
        for job in &mut self.running {
            let (ticket, tree) = (job.order.ticket, &mut job.order.tree);
            outputs.extend(tree.new_tokens().map(|tokens| Output::Tokens(ticket, tokens)));
            outputs.extend(tree.new_text().map(|text| Output::Text(ticket, text)));
            if tree.ends_first_round() {
                outputs.push(Output::Done(ticket, Ok(job.continuations())));
            }
        }
        while let Some(index) = self.running.iter().position(Job::is_done) {
            outputs.push(self.retire(index, Ok(())));
        }
        outputs
    }

    /// Reads the order's prompt with nothing beside it, and lends its sequence to `read_on`, which
    /// may add `more` tokens.
    pub(super) fn after_prompt<T>(
        &mut self,
        order: Order,
        more: usize,
        read_on: impl FnOnce(&mut Context, i32) -> Result<T>,
    ) -> Result<T> {
        ensure!(self.waiting.is_empty() && self.running.is_empty(), "the model is busy");
        let needed = Capacity::new(order.prompt_length(), more, 1);
        self.admit(order)?;
        let needed = self.capacity().map_or(needed, |now| now.grown_to(needed));
        let read = self.make_room(needed).and_then(|()| {
            let (context, job) = (self.context.as_mut().ok_or(OutOfCells)?, &mut self.running[0]);
            while job.is_reading() {
                job.read_on(context)?;
            }
            read_on(context, job.held.sequence)
        });
        self.retire(0, read.as_ref().map(drop).map_err(|_| OutOfCells.into()));
        read
    }

    fn capacity(&self) -> Option<Capacity> {
        self.context.as_ref().map(|context| context.capacity)
    }

    /// Contexts of different kinds give different numbers, and cannot take each other's cells.
    fn kind(&self, capacity: Capacity) -> [bool; 2] {
        [capacity.padded().cells > self.short_context, capacity.has_long_prompt]
    }

    /// What the running jobs and this order need together. Alone, an order gets the kind of
    /// context that suits it, so that its results do not depend on the questions before it.
    fn needed_with(&self, order: &Order) -> Capacity {
        let mut alone =
            Capacity::new(order.prompt_length(), FIRST_SPARE_CELLS, order.tree.answer_count());
        // A short chat between two turns of a long one must not cost that its cells.
        alone.has_long_prompt |= order.is_chat()
            && self.capacity().is_some_and(|now| now.has_long_prompt)
            && self.idle.iter().any(|held| held.len() > LONG_PROMPT);
        let together = self.running.iter().fold(alone, |sum, job| Capacity {
            cells: sum.cells + job.cells(),
            sequences: sum.sequences + job.sequences.len(),
            ..sum
        });
        match self.capacity().filter(|_| !self.running.is_empty()) {
            Some(now) => Capacity {
                has_long_prompt: now.has_long_prompt || alone.has_long_prompt,
                ..now.grown_to(together)
            },
            None => together,
        }
    }

    /// An order waits for sequences, and for the running jobs to end if it needs another kind of
    /// context. A long chat would hold up all behind it, so for that they are read again instead.
    fn has_room_for(&self, order: &Order) -> bool {
        let needed = self.needed_with(order);
        let suits = |now: Capacity| {
            let has_long_prompt = now.has_long_prompt || order.is_chat() && needed.has_long_prompt;
            self.kind(Capacity { has_long_prompt, ..now }) == self.kind(needed)
        };
        self.running.is_empty()
            || needed.sequences <= MAX_SEQUENCES && self.capacity().is_some_and(suits)
    }

    fn admit(&mut self, order: Order) -> Result<()> {
        let started = Instant::now();
        let mut needed = self.needed_with(&order);
        // Between a conversation's turns, chat clients ask for a title and the like.
        let spares_idle = order.is_chat()
            && matches!(&self.idle[..], [only] if only.beyond(&order) >= WORTH_KEEPING);
        // The finished prompts keep their sequences, but for the one that is taken over.
        let kept = self.idle.len().saturating_sub(usize::from(!spares_idle));
        needed.sequences = (needed.sequences + kept).min(MAX_SEQUENCES);
        self.make_room(needed).map_err(|error| self.placement.explain(error))?;
        let context = self.context.as_mut().ok_or(OutOfCells)?;

        let shared = |held: &HeldPrompt| std::cmp::Reverse(held.shared(&order, context));
        let best = self.idle.iter().position_min_by_key(shared).filter(|_| !spares_idle);
        let taken_over = best.map(|best| self.idle.remove(best));
        let mut sequences = taken_over.iter().map(|held| held.sequence).collect_vec();
        let busy = self.running.iter().flat_map(|job| &job.sequences);
        let idle = self.idle.iter().map(|held| &held.sequence);
        let used: HashSet<i32> = busy.chain(&sequences).chain(idle).copied().collect();
        let free =
            (0..context.capacity.sequences as i32).filter(|sequence| !used.contains(sequence));
        sequences.extend(free.take(order.tree.answer_count() - sequences.len()));
        while sequences.len() < order.tree.answer_count() {
            let oldest = self.idle.remove(0).sequence;
            context.truncate(oldest, 0)?;
            sequences.push(oldest);
        }
        let mut held = taken_over.unwrap_or_else(|| HeldPrompt::empty(sequences[0], order.client));
        let others = self.running.iter().filter(|job| !job.is_reading()).map(|job| &job.held);
        held.take_start_of(&order, others.chain(&self.idle), context)?;
        let (read, prefill, decode) = (held.len(), started.elapsed(), Duration::ZERO);
        self.running.push(Job { order, held, sequences, read, reused: read, prefill, decode });
        Ok(())
    }

    /// Keeps the cells where it can, and otherwise has the running jobs read their tokens again.
    fn make_room(&mut self, needed: Capacity) -> Result<()> {
        let kept = self.capacity().filter(|&now| self.kind(now) == self.kind(needed));
        match self.context.take().zip(kept) {
            Some((context, now)) if now.holds(needed) => self.context = Some(context),
            Some((context, now)) => {
                let idle = std::mem::take(&mut self.idle);
                self.context = Some(context.grown(now.grown_to(needed), &self.placement)?);
                self.idle = idle;
            }
            None => {
                self.idle.clear();
                let cells = self.running.iter().map(|job| job.cells() + FIRST_SPARE_CELLS).sum();
                let highest = self.running.iter().flat_map(|job| &job.sequences).max();
                let sequences = highest.map_or(0, |&highest| highest as usize + 1);
                let needed = needed.grown_to(Capacity { cells, sequences, ..needed });
                let mut context = Context::new(Arc::clone(&self.model), needed, &self.placement)?;
                for job in &mut self.running {
                    job.read_again(&mut context)?;
                }
                self.context = Some(context);
            }
        }
        Ok(())
    }

    /// Does `work` on the jobs, in a larger context if it runs out of cells.
    fn with_room<T>(
        &mut self,
        mut work: impl FnMut(&mut Context, &mut [Job]) -> Result<T>,
    ) -> Result<T> {
        loop {
            let prompts = self.running.iter().map(|job| job.order.prompt_length());
            let (longest, prompts) = (prompts.clone().max().unwrap_or(0), prompts.sum());
            let needed = match &mut self.context {
                None => Capacity::new(longest, FIRST_SPARE_CELLS, 1),
                Some(context) => match work(context, &mut self.running) {
                    Err(error) if error.is::<OutOfCells>() => {
                        let now = context.capacity;
                        let answers = now.cells.saturating_sub(prompts);
                        Capacity { cells: now.cells + answers.max(256), ..now }
                    }
                    outcome => return outcome,
                },
            };
            self.make_room(needed)?;
        }
    }

    /// Reads one batch of the prompt that is being read. After its last, the answers begin.
    fn read_prompt(&mut self, outputs: &mut Vec<Output>) -> Result<()> {
        let Some(index) = self.running.iter().position(Job::is_reading) else { return Ok(()) };
        let (started, job) = (Instant::now(), &self.running[index]);
        let is_at_instructions = job.order.starts_with_instructions && job.held.chunks.is_empty();
        let cache = self.cell_cache.as_ref().filter(|_| is_at_instructions).zip(self.capacity());
        let file = cache.map(|(cache, now)| cache.file(&job.order.chunks[0], self.kind(now)));
        // Beside other cells, the instructions' would be rounded otherwise than alone.
        let is_alone = self.running.len() + self.idle.len() == 1;
        self.with_room(|context, jobs| {
            let job = &mut jobs[index];
            let Some(file) = &file else { return job.read_on(context) };
            job.restore_instructions(context, file)?;
            job.read_on(context)?;
            if is_alone && job.read == job.order.chunks[0].len() {
                // A full or read-only disk costs only time.
                file.write(&context.save(job.held.sequence)).ok();
            }
            Ok(())
        })?;
        let (context, job) = (self.context.as_mut().ok_or(OutOfCells)?, &mut self.running[index]);
        job.prefill += started.elapsed();
        if !job.is_reading()
            && let Err(error) = job.order.tree.begin(context, &job.sequences, &self.vocabulary)
        {
            outputs.push(self.retire(index, Err(error)));
        }
        Ok(())
    }

    fn decode_answers(&mut self, outputs: &mut Vec<Output>) -> Result<()> {
        let waiting = |job: &Job| job.order.tree.waiting(&job.sequences, job.order.prompt_length());
        let mut tokens: Vec<(usize, BatchToken)> =
            self.running.iter().flat_map(waiting).enumerate().collect();
        if tokens.is_empty() {
            return Ok(());
        }
        if context::is_recurrent(&self.model) {
            // llama.cpp takes such a batch in the order of its sequences, and so come the vectors.
            tokens.sort_by_key(|(_, token)| token.sequence);
        }
        let (started, layers) = (Instant::now(), [self.layer, self.probed_layer]);
        let batch = tokens.iter().map(|&(_, token)| token).collect_vec();
        let vectors = self.with_room(|context, _| context.decode(&batch, layers))?;
        let state = |row: usize| {
            let [vector, probed] = layers.map(|layer| Arc::clone(&vectors[&layer][row]));
            TokenState { vector, probed }
        };
        let mut decoded =
            (0..batch.len()).map(state).enumerate().sorted_by_key(|&(row, _)| tokens[row].0);

        let (context, mut failures) = (self.context.as_mut().ok_or(OutOfCells)?, Vec::new());
        for (index, job) in self.running.iter_mut().enumerate().filter(|(_, job)| !job.is_reading())
        {
            let rows = decoded.by_ref().take(job.order.tree.branch_count()).collect_vec();
            let advanced = job.order.tree.advance(rows, context, &job.sequences, &self.vocabulary);
            failures.extend(advanced.err().map(|error| (index, error)));
        }
        let has_grown = |job: &Job| !job.is_reading() && job.order.tree.round != Round::First;
        for job in self.running.iter_mut().filter(|job| has_grown(job)) {
            job.decode += started.elapsed();
        }
        for (index, error) in failures.into_iter().rev() {
            outputs.push(self.retire(index, Err(error)));
        }
        Ok(())
    }

    /// A failure takes the context with it, since a NaN in any cell would reach every sequence.
    pub(super) fn retire(&mut self, index: usize, outcome: Result<()>) -> Output {
        if outcome.is_err() {
            (self.context, self.idle) = (None, Vec::new());
        }
        let job = self.running.remove(index);
        let ticket = job.order.ticket;
        let (continuations, held) = job.retire(self.context.as_mut());
        self.idle.extend(held);
        Output::Done(ticket, outcome.map(|()| continuations))
    }
}
