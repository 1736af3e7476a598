//! A prompt in the cells, whose start a later prompt can take over.

use anyhow::Result;
use cleanse_method::traits::Client;

use super::context::Context;
use super::job::Order;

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
    pub fn shared(&self, order: &Order, context: &Context) -> usize {
        let equal = self.equal_chunks(order.client, order.leading_chunks());
        if !context.is_recurrent() {
            return if context.holds_start_of(self.sequence) { equal } else { 0 };
        }
        let reaches_snapshot = self.snapshot.is_some() && equal + 1 >= self.chunks.len();
        if reaches_snapshot { self.chunks.len() - 1 } else { 0 }
    }

    /// Becomes the longest start of the order that it or one of the `others` holds.
    pub fn take_start_of<'a>(
        &mut self,
        order: &Order,
        others: impl Iterator<Item = &'a Self>,
        context: &mut Context,
    ) -> Result<()> {
        let held = self.shared(order, context);
        let offers = others.map(|other| (other.shared(order, context), other));
        let better = offers.filter(|&(count, _)| count > held).max_by_key(|&(count, _)| count);
        self.client = order.client;
        self.chunks = order.leading_chunks()[..better.map_or(held, |(count, _)| count)].to_vec();
        let snapshot = self.snapshot.take();
        if better.is_none() && !context.is_recurrent() {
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
