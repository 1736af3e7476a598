//! What judging asks of the small models. It only says what it wants next, and waits, so that one
//! scheduler can batch the work of many sentences and requests.

use std::task::Poll;

use anyhow::Result;
use futures_util::future::{BoxFuture, poll_fn};

use crate::traits::{Examined, Exhibit, Judgement, Meaning, Pair};

const TEXTS_A_TURN: usize = 24;

pub trait Judge: Sync {
    /// Gives one judgement for each pair, in order.
    fn judge<'a>(&'a self, pairs: &'a [Pair<'a>]) -> BoxFuture<'a, Result<Vec<Judgement>>>;
}

pub trait Examiner: Sync {
    fn examine(&self, exhibit: Exhibit) -> BoxFuture<'_, Result<Examined>>;

    /// Whether a claim that finds no support is examined again, beside more of the sources.
    fn looks_again(&self) -> bool {
        true
    }
}

pub trait Embedder: Sync {
    /// Takes so few texts that other cases need not wait long.
    fn embed_few(&self, texts: Vec<String>) -> BoxFuture<'_, Result<Vec<Meaning>>>;
}

impl dyn Embedder + '_ {
    pub async fn embed(&self, texts: &[String]) -> Result<Vec<Meaning>> {
        let mut meanings = Vec::new();
        for few in texts.chunks(TEXTS_A_TURN) {
            meanings.extend(self.embed_few(few.to_vec()).await?);
        }
        Ok(meanings)
    }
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
