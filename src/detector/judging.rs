//! What happens to a question once the language model has done a task for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::Detector;
use super::pacing::{Memory, Paused};
use super::steps::Work;
use crate::method::assessment::{Assessment, milliseconds};
use crate::method::evidence::Evidence;
use crate::method::traits::{Continuations, Round, Ticket};

/// Only a short answer has evidence beside its assessment.
pub(super) type Concluded = (Assessment, Option<Evidence>);

/// A question that waits for the entailment model.
pub(super) struct Backlog {
    pub ticket: Ticket,
    work: Work,
    done: Continuations,
    memory: Memory,
}

impl Backlog {
    pub fn new(ticket: Ticket, work: Work, done: Continuations, memory: Memory) -> Self {
        Self { ticket, work, done, memory }
    }

    pub fn is_in_rounds(&self) -> bool {
        self.done.round != Round::Only
    }
}

impl Detector {
    /// Gives `None` if the question has gone on to another task.
    pub(super) fn take_on(
        &mut self,
        ticket: Ticket,
        mut work: Work,
        done: Continuations,
    ) -> Result<Option<Concluded>> {
        let assessment = match &mut work {
            Work::Short(inquiry) => match self.resume(ticket, inquiry, done)? {
                Some((assessment, evidence)) => return Ok(Some((assessment, Some(evidence)))),
                None => {
                    self.inquiries.insert(ticket, work);
                    return Ok(None);
                }
            },
            Work::Long(inquiry) => self.conclude_long(inquiry, done)?,
            Work::Chat(inquiry) => self.conclude_chat(ticket, inquiry, done)?,
            Work::Supplied(reply) => self.checker.assess(reply)?,
        };
        Ok(Some((assessment, None)))
    }

    /// Judges the next question of the backlog for about this long, and gives its result if it ends.
    pub(super) fn judge_for(&mut self, length: Duration) -> Option<(Ticket, Result<Concluded>)> {
        let Backlog { ticket, work, done, mut memory } = self.backlog.pop_front()?;
        let outcome = self.checker.entailers.pace.clone().slice(length, &mut memory, || {
            // A fault that one text brings out must not take the other questions with it.
            catch_unwind(AssertUnwindSafe(|| self.take_on(ticket, work.clone(), done.clone())))
                .unwrap_or_else(|_| Err(anyhow!("cleanse failed on this text, which is a bug")))
        });
        let mut outcome = outcome.transpose()?;
        if outcome.as_ref().is_err_and(|error| error.is::<Paused>()) {
            self.backlog.push_back(Backlog { ticket, work, done, memory });
            return None;
        }
        if done.round == Round::First {
            let is_unsettled = outcome.as_ref().is_ok_and(|(found, _)| !found.is_settled());
            if is_unsettled && self.llm.draw_the_rest(ticket) {
                self.inquiries.insert(ticket, work);
                self.first_rounds.insert(ticket, memory);
                return None;
            }
            self.llm.cancel(ticket);
        }
        if let Ok((assessment, _)) = &mut outcome {
            assessment.timings.nli_ms = milliseconds(memory.spent);
        }
        Some((ticket, outcome))
    }
}
