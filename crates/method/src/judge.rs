//! What judging asks of an entailment model. It only says which pairs it wants next, and waits, so
//! that one scheduler can batch the pairs of many sentences and requests.

use std::task::Poll;

use anyhow::Result;
use futures_util::future::{BoxFuture, poll_fn};

use crate::traits::{Judgement, Pair};

pub trait Judge: Sync {
    /// Gives one judgement for each pair, in order.
    fn judge<'a>(&'a self, pairs: &'a [Pair<'a>]) -> BoxFuture<'a, Result<Vec<Judgement>>>;
}

impl dyn Judge + '_ {
    pub async fn one(&self, premise: &str, hypothesis: &str) -> Result<Judgement> {
        Ok(self.judge(&[Pair::plain(premise, hypothesis)]).await?[0])
    }
}

/// Lets other work have its turn, in the middle of a long computation.
pub async fn pause() {
    let mut has_paused = false;
    poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}
