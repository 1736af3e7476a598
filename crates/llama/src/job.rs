//! One task in the engine: a prompt to read, and then answers to grow.

use std::time::Duration;

use anyhow::Result;
use cleanse_method::traits::{Client, Continuations, Ticket};

use super::answer_tree::AnswerTree;
use super::cell_cache::CellFile;
use super::context::{BATCH, Context};
use super::held_prompt::HeldPrompt;

/// A chat's messages are cut into chunks of this many tokens, so that chats can share the start of
/// one. With fewer, a client could learn another's text by guessing at it and timing the replies.
pub const BLOCK: usize = 16;

/// A task that waits for its turn.
pub struct Order {
    pub ticket: Ticket,
    pub client: Client,
    pub chunks: Vec<Vec<u32>>,
    /// Whether the first chunk holds no user's text, and may be kept on disk.
    pub starts_with_instructions: bool,
    /// Whether the chunks are blocks. They are then read many to a batch, which is faster, but
    /// rounds a prompt otherwise than if its start had been there.
    pub is_in_blocks: bool,
    pub probed_layer: u32,
    pub tree: AnswerTree,
}

/// A task that has its sequences.
pub struct Job {
    pub order: Order,
    pub held: HeldPrompt,
    /// There is one for each answer, and the first is the prompt's.
    pub sequences: Vec<i32>,
    /// How many of the prompt's tokens are in the cells.
    pub read: usize,
    /// How many of those it has taken over and not read.
    pub reused: usize,
    pub prefill: Duration,
    pub decode: Duration,
}

impl Order {
    pub fn prompt_length(&self) -> usize {
        self.chunks.iter().map(Vec::len).sum()
    }

    /// Someone waits for each token of a chat.
    pub fn is_chat(&self) -> bool {
        self.tree.reply.is_some()
    }

    /// The last chunk is always read, for its logits, so only these can come from another prompt.
    pub fn leading_chunks(&self) -> &[Vec<u32>] {
        &self.chunks[..self.chunks.len() - 1]
    }
}

impl Job {
    pub fn is_reading(&self) -> bool {
        self.held.chunks.len() < self.order.chunks.len()
    }

    pub fn is_done(&self) -> bool {
        !self.is_reading() && self.order.tree.is_done()
    }

    /// What has come of it so far.
    pub fn continuations(&self) -> Continuations {
        let tree = &self.order.tree;
        Continuations {
            round: tree.round,
            reply_tokens: tree.reply_tokens().len(),
            prompt_tokens: self.order.chunks.concat(),
            answers: tree.answers(),
            reused_tokens: self.reused,
            prefill: self.prefill,
            decode: self.decode,
        }
    }

    /// Takes the instructions' cells from their file, if they are next and it has them.
    pub fn restore_instructions(&mut self, context: &mut Context, file: &CellFile) -> Result<()> {
        if self.read == 0
            && let Some(state) = file.read()
            && context.restore(self.held.sequence, &state)?
        {
            self.held.chunks.push(self.order.chunks[0].clone());
            (self.read, self.reused) = (self.held.len(), self.held.len());
        }
        Ok(())
    }

    /// Reads one batch of the prompt. Only blocks share a batch.
    pub fn read_on(&mut self, context: &mut Context) -> Result<()> {
        let (index, sequence) = (self.held.chunks.len(), self.held.sequence);
        let unread = &self.order.chunks[index..];
        let most = if self.order.is_in_blocks { BATCH / BLOCK } else { 1 };
        let (chunks, is_last) = (&unread[..most.min(unread.len())], most >= unread.len());
        let (tokens, begun) = (chunks.concat(), self.read - self.held.len());
        if context.is_recurrent() && is_last && index > 0 && begun == 0 {
            self.held.snapshot = Some(context.save(sequence));
        }
        let batch = &tokens[begun..tokens.len().min(begun + BATCH)];
        let is_whole = begun + batch.len() == tokens.len();
        let (start, ends) = (self.read, is_last && is_whole);
        let layer = ends.then_some(self.order.probed_layer);
        let vectors =
            context.tapping(layer, |context| context.read(sequence, start, batch, ends.into()))?;
        self.order.tree.after_prompt =
            vectors.into_values().flatten().next_back().unwrap_or_default();
        self.read += batch.len();
        if is_whole {
            self.held.chunks.extend_from_slice(chunks);
        }
        Ok(())
    }

    /// The cells that it would fill in an empty context.
    pub fn cells(&self) -> usize {
        let branches = self.order.tree.decoded(&self.sequences);
        self.order.prompt_length() + branches.iter().map(|(_, tokens)| tokens.len()).sum::<usize>()
    }

    /// Reads into an empty context all that it had in the last one.
    pub fn read_again(&mut self, context: &mut Context) -> Result<()> {
        let (had_read, trunk) = (std::mem::take(&mut self.read), self.held.sequence);
        self.held = HeldPrompt::empty(trunk, self.order.client);
        while self.read < had_read {
            self.read_on(context)?;
        }
        let branches = self.order.tree.decoded(&self.sequences);
        for (sequence, _) in branches.iter().filter(|(sequence, _)| *sequence != trunk) {
            context.fork(trunk, *sequence, None)?;
        }
        for (sequence, tokens) in branches {
            for (start, batch) in (self.read..).step_by(BATCH).zip(tokens.chunks(BATCH)) {
                context.read(sequence, start, batch, 0)?;
            }
        }
        Ok(())
    }

    /// Frees its answers' cells, and gives what came of it and what a later prompt can use.
    pub fn retire(mut self, context: Option<&mut Context>) -> (Continuations, Option<HeldPrompt>) {
        if self.is_reading() {
            self.held.snapshot = None;
        }
        let reply = self.order.tree.reply_tokens();
        let free = |context: &mut Context| {
            if self.order.is_in_blocks {
                // The next turn starts with this reply, as far as the cells have it.
                let read = context.length_of(self.held.sequence).saturating_sub(self.held.len());
                let blocks = reply[..read.min(reply.len())].chunks_exact(BLOCK);
                self.held.chunks.extend(blocks.map(<[u32]>::to_vec));
            }
            self.sequences[1..].iter().try_for_each(|&sequence| context.truncate(sequence, 0)).ok()
        };
        let is_freed = context.and_then(free).is_some();
        (self.continuations(), is_freed.then_some(self.held))
    }
}
