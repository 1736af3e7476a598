//! The language model on llama.cpp. Only this folder knows of KV cells.

mod answer_tree;
pub mod cell_cache;
mod context;
mod device;
pub mod ggml;
mod held_prompt;
mod job;
mod kernel;
mod partial_answer;
mod reply;
mod sampler;
mod scheduler;
mod tap;
mod text_reader;
mod trace;
mod vocabulary;

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use crate::error::{ensure_or, require};
use crate::method::traits::{
    ChatFormat, LanguageModel, Output, Piece, Prompt, Task, Ticket, Trace,
};
use crate::settings::{Engine, Sampling};
use answer_tree::{AnswerTree, TokenSource};
use cell_cache::CellCache;
pub use device::{Placement, device_names, has_gpu};
use ggml::GgufHeader;
use job::{BLOCK, Order};
use partial_answer::Limits;
use reply::Reply;
use sampler::Sampler;
use scheduler::Scheduler;
pub use text_reader::TextReader;
use vocabulary::Vocabulary;

/// Instructions of so many tokens have their cells kept on disk.
const KEPT_LENGTHS: RangeInclusive<usize> = 16..=1024;

pub struct Llama {
    name: String,
    chat_format: Option<ChatFormat>,
    /// The most tokens in a prompt and one answer.
    limit: usize,
    /// The fewest tokens that a layer looks back on.
    window: usize,
    scheduler: Scheduler,
}

impl Llama {
    pub fn load(name: &str, path: &Path, engine: &Engine) -> Result<Self> {
        let header = GgufHeader::of_decoder(path)?;
        let placement = Placement::choose(path, &header, engine)?;
        let model = Arc::new(placement.load(path)?);
        let blocks = model.n_layer();
        let layer = engine.layer.unwrap_or(blocks.div_ceil(2));
        require!(
            (1..=blocks).contains(&layer),
            "{name} has no layer {layer}\n  set --layer between 1 and {blocks}"
        );
        let (trained, architecture) = (model.n_ctx_train(), header.architecture());
        let tokens_in = |key: &str| {
            let count = header.number(&format!("{architecture}.{key}")).filter(|&count| count > 0);
            count.map_or(usize::MAX, |count| count as usize)
        };
        let template = header.text("tokenizer.chat_template");
        let vocabulary = Vocabulary::new(Arc::clone(&model), template.as_deref());
        let short_context = tokens_in("rope.scaling.original_context_length");
        Ok(Self {
            name: name.to_owned(),
            chat_format: template.map(|template| vocabulary.chat_format(template)),
            limit: engine.ctx_size.map_or(trained, |size| size.min(trained)) as usize,
            window: tokens_in("attention.sliding_window"),
            scheduler: Scheduler::new(model, placement, vocabulary, layer, short_context),
        })
    }

    /// Keeps the instructions' KV cells in `folder`, for later processes. `path` is the model's.
    pub fn keeping_instructions(mut self, folder: &Path, path: &Path) -> Self {
        self.scheduler.cell_cache = CellCache::new(folder, path, self.placement());
        self
    }

    pub fn placement(&self) -> &Placement {
        &self.scheduler.placement
    }

    /// Does what `trace` does, and gives `each` every token with the logits before it.
    pub fn trace_with(
        &mut self,
        prompt: &Prompt,
        tokens: &[u32],
        each: &mut dyn FnMut(&[f32], u32),
    ) -> Result<Trace> {
        let order = self.order(Ticket(0), prompt, Task::Replay(vec![String::new()]))?;
        let (start, layers) = (order.prompt_length(), self.scheduler.model.n_layer());
        self.check_fits(prompt, start, tokens.len())?;
        self.scheduler.after_prompt(order, tokens.len(), |context, sequence| {
            trace::read(context, sequence, start, tokens, layers, each)
        })
    }

    /// Refuses a prompt of `length` tokens that leaves no room for `answer` more.
    fn check_fits(&self, prompt: &Prompt, length: usize, answer: usize) -> Result<()> {
        let (name, limit) = (&self.name, self.limit);
        let (what, total, field) = match length >= limit {
            true => ("prompt has", length, prompt.longest_field),
            false if answer > length => {
                ("prompt and the answer have", length + answer, "`answer` or `samples`")
            }
            false => ("prompt and the answer have", length + answer, prompt.longest_field),
        };
        let advice = match limit < self.scheduler.model.n_ctx_train() as usize {
            true => "raise --ctx-size",
            false => "choose a model with a longer context",
        };
        ensure_or!(
            TooLong,
            length + answer <= limit,
            "the {what} {total} tokens, and {name} holds {limit}\n  shorten {field}, or {advice}"
        );
        Ok(())
    }

    fn order(&self, ticket: Ticket, prompt: &Prompt, task: Task) -> Result<Order> {
        let vocabulary = &self.scheduler.vocabulary;
        let tokens = vocabulary.tokens(&prompt.pieces)?;
        ensure_or!(BadInput, !tokens.is_empty(), "the prompt is empty");
        self.check_fits(prompt, tokens.len(), 1)?;
        let drawing = |sampling: Sampling| {
            let banned = prompt.banned.iter().filter_map(|text| vocabulary.first_token(text));
            let limits = Limits {
                stops: prompt.stops.clone(),
                answer_tokens: sampling.max_tokens,
                thinking_tokens: sampling.max_thinking_tokens,
                all_tokens: self.limit - tokens.len(),
            };
            let sampler = Sampler::new(sampling, banned.collect(), prompt.key);
            AnswerTree::new(TokenSource::Drawn(sampler), limits)
        };
        let tree = match task {
            Task::Draw(sampling) => drawing(Sampling { until_settled: false, ..sampling }),
            Task::Answer { sampling, strays_from: None } => drawing(sampling),
            Task::Answer { sampling, strays_from: Some(question) } => {
                drawing(sampling).stopping_strays(vocabulary.tokens(&[Piece::User(question)])?)
            }
            Task::Reply { decoding, sampling, has_sources } => {
                drawing(sampling).with_reply(Reply::new(decoding, prompt.key, has_sources))
            }
            Task::Replay(texts) => {
                let with_tokens = |text: String| {
                    let own = vocabulary.continuation(prompt, &tokens, &text)?;
                    self.check_fits(prompt, tokens.len(), own.len()).map(|()| (text, own))
                };
                AnswerTree::new(
                    TokenSource::Supplied(texts.into_iter().map(with_tokens).try_collect()?),
                    Limits::none(),
                )
            }
        };
        let mut chunks = vocabulary.chunks(&prompt.pieces, &tokens)?;
        // A recurrent state is saved only once, so smaller chunks would gain it nothing.
        let is_in_blocks = tree.reply_tokens().is_some() && !self.scheduler.is_recurrent();
        if is_in_blocks {
            chunks = chunks.iter().flat_map(|own| own.chunks(BLOCK)).map(<[u32]>::to_vec).collect();
        }
        // llama.cpp saves no cells from before a sliding window, which would move the others.
        let starts_with_instructions = chunks.len() > 1
            && !is_in_blocks
            && KEPT_LENGTHS.contains(&chunks[0].len())
            && chunks[0].len() < self.window
            && vocabulary.instructions(&prompt.pieces)?.starts_with(&chunks[0]);
        Ok(Order {
            ticket,
            client: prompt.client,
            chunks,
            starts_with_instructions,
            is_in_blocks,
            tree,
        })
    }
}

impl LanguageModel for Llama {
    fn chat_format(&self) -> Option<&ChatFormat> {
        self.chat_format.as_ref()
    }

    fn layer(&self) -> u32 {
        self.scheduler.layer
    }

    fn tokens(&self, prompt: &Prompt) -> Result<Vec<u32>> {
        self.scheduler.vocabulary.tokens(&prompt.pieces)
    }

    fn submit(&mut self, ticket: Ticket, prompt: &Prompt, task: Task) -> Result<()> {
        self.order(ticket, prompt, task).map(|order| self.scheduler.submit(order))
    }

    fn step(&mut self) -> Vec<Output> {
        self.scheduler.step()
    }

    fn draw_the_rest(&mut self, ticket: Ticket) -> bool {
        self.scheduler.draw_the_rest(ticket)
    }

    fn cancel(&mut self, ticket: Ticket) {
        self.scheduler.cancel(ticket);
    }

    fn trace(&mut self, prompt: &Prompt, tokens: &[u32]) -> Result<Trace> {
        self.trace_with(prompt, tokens, &mut |_, _| {})
    }
}
