//! A prompt in the cells, whose start a later prompt can take over.

use anyhow::Result;

use super::context::Context;
use super::job::Order;
use crate::method::traits::Client;

pub struct HeldPrompt {
    pub sequence: i32,
    client: Client,
    /// The chunks that have been read whole. An answer's tokens may follow them in the cells.
    pub chunks: Vec<Vec<u32>>,
    /// A recurrent state cannot be cut back, so it is saved before the prompt's last chunk.
    pub snapshot: Option<Vec<u8>>,
}

impl HeldPrompt {
    pub fn empty(sequence: i32, client: Client) -> Self {
        Self { sequence, client, chunks: Vec::new(), snapshot: None }
    }

    pub fn len(&self) -> usize {
        self.chunks.iter().map(Vec::len).sum()
    }

    /// How many of its tokens follow the start that it has in common with the order.
    pub fn beyond(&self, order: &Order) -> usize {
        let equal = &self.chunks[..self.equal_chunks(order.client, &order.chunks)];
        self.len() - equal.iter().map(Vec::len).sum::<usize>()
    }

    fn equal_chunks(&self, client: Client, chunks: &[Vec<u32>]) -> usize {
        chunks.iter().zip(&self.chunks).take_while(|(a, b)| client == self.client && a == b).count()
    }

    /// How many of the order's leading chunks it can supply.
    pub fn shared(&self, order: &Order, context: &Context, is_recurrent: bool) -> usize {
        let equal = self.equal_chunks(order.client, order.leading_chunks());
        match is_recurrent {
            true if self.snapshot.is_some() && equal + 1 >= self.chunks.len() => {
                self.chunks.len() - 1
            }
            false if context.holds_start_of(self.sequence) => equal,
            _ => 0,
        }
    }

    /// Becomes the longest start of the order that it or one of the `others` holds.
    pub fn take_start_of<'a>(
        &mut self,
        order: &Order,
        others: impl Iterator<Item = &'a Self>,
        context: &mut Context,
        is_recurrent: bool,
    ) -> Result<()> {
        let own = self.shared(order, context, is_recurrent);
        let offers = others.map(|other| (other.shared(order, context, is_recurrent), other));
        let better = offers.filter(|&(count, _)| count > own).max_by_key(|&(count, _)| count);
        self.client = order.client;
        self.chunks = order.leading_chunks()[..better.map_or(own, |(count, _)| count)].to_vec();
        let snapshot = self.snapshot.take();
        if better.is_none() && !is_recurrent {
            return context.truncate(self.sequence, self.len());
        }
        context.truncate(self.sequence, 0)?;
        let state = better.map_or(snapshot.as_ref(), |(_, other)| other.snapshot.as_ref());
        match (state.filter(|_| !self.chunks.is_empty()), better) {
            (Some(state), _) if !context.restore(self.sequence, state)? => self.chunks.clear(),
            (None, Some((_, other))) => {
                context.fork(other.sequence, self.sequence, Some(self.len()))?
            }
            _ => {}
        }
        Ok(())
    }
}
