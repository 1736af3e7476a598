//! The language model on llama.cpp, and its files. Only this crate knows of KV cells.

#![warn(clippy::undocumented_unsafe_blocks)]

mod answer_tree;
pub mod cell_cache;
mod context;
pub mod convert;
mod device;
pub mod ggml;
mod held_prompt;
mod job;
mod kernel;
pub mod memory;
mod pace;
mod partial_answer;
mod reply;
mod sampler;
mod scheduler;
mod tap;
mod text_reader;
mod trace;
mod vocabulary;

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use cleanse_base::error::ensure_or;
use cleanse_base::settings::{Engine, Sampling};
use cleanse_method::probe;
use cleanse_method::traits::{
    ChatFormat, LanguageModel, Output, Piece, Prompt, Task, Ticket, Trace,
};
use itertools::Itertools;
use llama_cpp_2::model::LlamaModel;

use answer_tree::{AnswerTree, TokenSource};
use cell_cache::CellCache;
use context::Context;
pub use device::{Placement, device_names, has_gpu};
use ggml::GgufHeader;
use held_prompt::HeldPrompt;
use job::{BLOCK, Job, Order};
pub use pace::Pace;
use partial_answer::Limits;
use reply::ChatReply;
use sampler::Sampler;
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
    /// Phi-3 and its like turn positions at another rate in a context with more cells than this.
    short_context: usize,
    model: Arc<LlamaModel>,
    placement: Placement,
    vocabulary: Vocabulary,
    layer: u32,
    probed_layer: u32,
    cell_cache: Option<CellCache>,
    /// There is none at first and after a failure. Running jobs then read their tokens again.
    context: Option<Context>,
    waiting: VecDeque<Order>,
    running: Vec<Job>,
    /// The prompts of finished jobs, oldest first. A new job takes one over, so there are never
    /// more than the most jobs that have run together, and one.
    idle: Vec<HeldPrompt>,
}

impl Llama {
    pub fn load(name: &str, path: &Path, engine: &Engine) -> Result<Self> {
        let header = GgufHeader::of_decoder(path)?;
        let placement = Placement::choose(path, &header, engine)?;
        let model = Arc::new(placement.load(path)?);
        let blocks = model.n_layer();
        let layer = engine.layer.unwrap_or(blocks.div_ceil(2));
        ensure_or!(
            Usage,
            (1..=blocks).contains(&layer),
            "{name} has no layer {layer}\n  set --layer between 1 and {blocks}"
        );
        let trained = model.n_ctx_train();
        let tokens_in = |key| {
            header.size(key).filter(|&count| count > 0).map_or(usize::MAX, |count| count as usize)
        };
        let template = header.text("tokenizer.chat_template");
        let vocabulary = Vocabulary::new(Arc::clone(&model), template.as_deref());
        Ok(Self {
            name: name.to_owned(),
            chat_format: template.map(|template| vocabulary.chat_format(template)),
            limit: engine.ctx_size.map_or(trained, |size| size.min(trained)) as usize,
            window: tokens_in("attention.sliding_window"),
            short_context: tokens_in("rope.scaling.original_context_length"),
            model,
            placement,
            vocabulary,
            layer,
            probed_layer: probe::layer_of(blocks),
            cell_cache: None,
            context: None,
            waiting: VecDeque::new(),
            running: Vec::new(),
            idle: Vec::new(),
        })
    }

    /// Keeps the instructions' KV cells in `folder`, for later processes. `path` is the model's.
    pub fn keeping_instructions(mut self, folder: &Path, path: &Path) -> Self {
        self.cell_cache = CellCache::new(folder, path, self.placement());
        self
    }

    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    /// What the model makes of these tokens after the prompt, at every layer. `each` is given every
    /// token, with the logits before it. No task may be under way.
    pub fn trace(
        &mut self,
        prompt: &Prompt,
        tokens: &[u32],
        each: &mut dyn FnMut(&[f32], u32),
    ) -> Result<Trace> {
        let order = self.order(Ticket(0), prompt, Task::Replay(vec![String::new()]))?;
        let (start, layers) = (order.prompt_length(), self.model.n_layer());
        self.check_fits(prompt, start, tokens.len())?;
        self.after_prompt(order, tokens.len(), |context, sequence| {
            trace::read(context, sequence, start, tokens, layers, each)
        })
    }

    /// Refuses a prompt of `length` tokens that leaves no room for `answer` more.
    fn check_fits(&self, prompt: &Prompt, length: usize, answer: usize) -> Result<()> {
        let (name, limit) = (&self.name, self.limit);
        let is_prompt_alone = length >= limit;
        let what = if is_prompt_alone { "prompt has" } else { "prompt and the answer have" };
        let total = if is_prompt_alone { length } else { length + answer };
        let blames_answer = !is_prompt_alone && answer > length;
        let field = if blames_answer { "`answer` or `samples`" } else { prompt.longest_field };
        let can_grow = limit < self.model.n_ctx_train() as usize;
        let advice =
            if can_grow { "raise --ctx-size" } else { "choose a model with a longer context" };
        ensure_or!(
            TooLong,
            length + answer <= limit,
            "the {what} {total} tokens, and {name} holds {limit}\n  shorten {field}, or {advice}"
        );
        Ok(())
    }

    fn order(&self, ticket: Ticket, prompt: &Prompt, task: Task) -> Result<Order> {
        let vocabulary = &self.vocabulary;
        let tokens = vocabulary.tokens(&prompt.pieces)?;
        ensure_or!(BadInput, !tokens.is_empty(), "the prompt is empty");
        self.check_fits(prompt, tokens.len(), 1)?;
        let drawing = |sampling: Sampling, reply, question| {
            let banned = prompt.banned.iter().filter_map(|text| vocabulary.first_token(text));
            let limits = Limits {
                stops: prompt.stops.clone(),
                answer_tokens: sampling.max_tokens,
                thinking_tokens: sampling.max_thinking_tokens,
                all_tokens: self.limit - tokens.len(),
            };
            let sampler = Sampler { sampling, banned: banned.collect(), question_key: prompt.key };
            AnswerTree::new(TokenSource::Drawn(sampler), limits, reply, question)
        };
        let tree = match task {
            Task::Draw(sampling) => {
                drawing(Sampling { until_settled: false, ..sampling }, None, None)
            }
            Task::Answer { sampling, strays_from } => {
                let question = strays_from.map(|text| vocabulary.tokens(&[Piece::User(text)]));
                drawing(sampling, None, question.transpose()?)
            }
            Task::Reply { decoding, sampling } => {
                drawing(sampling, Some(ChatReply::new(decoding, prompt.key)), None)
            }
            Task::Again { .. } => anyhow::bail!("only an upstream can sample its reply"),
            Task::Replay(texts) => {
                let with_tokens = |text: String| {
                    let answer = vocabulary.continuation(prompt, &tokens, &text)?;
                    self.check_fits(prompt, tokens.len(), answer.len()).map(|()| (text, answer))
                };
                let texts = texts.into_iter().map(with_tokens).try_collect()?;
                AnswerTree::new(TokenSource::Supplied(texts), Limits::none(), None, None)
            }
        };
        let mut chunks = vocabulary.chunks(&prompt.pieces, &tokens)?;
        // A recurrent state is saved only once, so smaller chunks would gain it nothing.
        let is_in_blocks = tree.reply.is_some() && !context::is_recurrent(&self.model);
        if is_in_blocks {
            chunks = chunks.iter().flat_map(|chunk| chunk.chunks(BLOCK)).map(Vec::from).collect();
        }
        // llama.cpp saves no cells from before a sliding window, which would move the others.
        let starts_with_instructions = chunks.len() > 1
            && !is_in_blocks
            && KEPT_LENGTHS.contains(&chunks[0].len())
            && chunks[0].len() < self.window
            && vocabulary.instructions(&prompt.pieces)?.starts_with(&chunks[0]);
        let client = prompt.client;
        Ok(Order {
            ticket,
            client,
            chunks,
            starts_with_instructions,
            is_in_blocks,
            probed_layer: self.probed_layer,
            tree,
        })
    }
}

impl LanguageModel for Llama {
    fn chat_format(&self) -> Option<&ChatFormat> {
        self.chat_format.as_ref()
    }

    fn layer(&self) -> u32 {
        self.layer
    }

    fn tokens(&self, prompt: &Prompt) -> Result<Vec<u32>> {
        self.vocabulary.tokens(&prompt.pieces)
    }

    fn submit(&mut self, ticket: Ticket, prompt: &Prompt, task: Task) -> Result<()> {
        self.order(ticket, prompt, task).map(|order| self.waiting.push_back(order))
    }

    fn step(&mut self) -> Vec<Output> {
        self.take_step()
    }

    fn draw_the_rest(&mut self, ticket: Ticket) -> bool {
        let job = self.running.iter_mut().find(|job| job.order.ticket == ticket);
        job.map(|job| job.order.tree.begin_second_round()).is_some()
    }

    fn cancel(&mut self, ticket: Ticket) {
        self.waiting.retain(|order| order.ticket != ticket);
        if let Some(index) = self.running.iter().position(|job| job.order.ticket == ticket) {
            self.retire(index, Ok(()));
        }
    }
}
