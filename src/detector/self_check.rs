//! P(True) (Kadavath et al., 2022): how readily the model calls its own answer correct.

use crate::method::evidence::Answer;
use crate::method::traits::Task;
use crate::settings::SelfCheck;

/// Has the model read each reply to the check's question, those that say yes first.
pub fn task(check: &SelfCheck) -> Task {
    Task::Replay([&check.yes[..], &check.no].concat())
}

pub fn p_true(check: &SelfCheck, replies: &[Answer]) -> f64 {
    let chance = |reply: &Answer| f64::from(reply.logprobs.iter().sum::<f32>()).exp();
    let total = |replies: &[Answer]| replies.iter().map(chance).sum::<f64>();
    total(&replies[..check.yes.len()]) / total(replies)
}
