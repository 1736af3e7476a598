//! The language model on llama.cpp. Only this folder knows of KV cells. May import `ggml/`,
//! `kernel/`, `prompt/` and plain data.

mod branches;
pub mod cell_cache;
mod context;
mod device;
pub mod ggml;
mod kernel;
mod partial_answer;
mod sampler;
mod tap;
mod trace;
mod vocabulary;

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use itertools::Itertools;
use llama_cpp_2::model::LlamaModel;

use crate::engine::llama::ggml::GgufHeader;
use crate::error::require;
use crate::method::traits::{ChatFormat, Continuations, LanguageModel, Prompt, Stops, Trace};
use crate::settings::{Engine, Sampling};
use branches::Guide;
use cell_cache::{CellCache, CellFile};
use context::{Context, Room};
pub use device::{Placement, device_names, has_gpu};
use sampler::Sampler;
use vocabulary::Vocabulary;

/// KV cells for the answers, to begin with. Short answers that share their starts need few.
const FIRST_SPARE_CELLS: usize = 96;
/// Instructions of so many tokens have their cells kept on disk.
const KEPT_LENGTHS: RangeInclusive<usize> = 16..=1024;

pub struct Llama {
    name: String,
    model: Arc<LlamaModel>,
    pub placement: Placement,
    vocabulary: Vocabulary,
    chat_format: Option<ChatFormat>,
    /// One, unless an experiment wants all.
    layers: RangeInclusive<u32>,
    /// The most tokens in a prompt and one answer.
    limit: usize,
    /// Phi-3 and its like turn positions at another rate in a context larger than this.
    short_context: usize,
    /// The fewest tokens that a layer looks back on.
    window: usize,
    context: Option<Context>,
    cell_cache: Option<CellCache>,
}

impl Llama {
    pub fn load(name: &str, path: &Path, engine: &Engine) -> Result<Self> {
        let header = GgufHeader::of_decoder(path)?;
        let placement = Placement::choose(path, &header, engine)?;
        let model = placement.load(path)?;
        let architecture = header.architecture();
        ensure!(
            !model.is_recurrent() && !model.is_hybrid(),
            "{name} is a recurrent or hybrid model ({architecture}), whose state cannot be forked\n  \
             choose a transformer, such as a LLaMA, Mistral, Gemma or Phi model"
        );
        let blocks = model.n_layer();
        let layer = engine.layer.unwrap_or(blocks.div_ceil(2));
        require!(
            (1..=blocks).contains(&layer),
            "{name} has no layer {layer}\n  set --layer between 1 and {blocks}"
        );
        let trained = model.n_ctx_train();
        let tokens_in = |key: &str| {
            let count = header.number(&format!("{architecture}.{key}")).filter(|&count| count > 0);
            count.map_or(usize::MAX, |count| count as usize)
        };
        let model = Arc::new(model);
        let vocabulary = Vocabulary::new(Arc::clone(&model));
        Ok(Self {
            name: name.to_owned(),
            chat_format: header.text("tokenizer.chat_template").map(|t| vocabulary.chat_format(t)),
            vocabulary,
            model,
            placement,
            layers: layer..=layer,
            limit: engine.ctx_size.map_or(trained, |size| size.min(trained)) as usize,
            short_context: tokens_in("rope.scaling.original_context_length"),
            window: tokens_in("attention.sliding_window"),
            context: None,
            cell_cache: None,
        })
    }

    /// Keeps the instructions' KV cells in `folder`, for later processes. `path` is the model's.
    pub fn keeping_instructions(self, folder: &Path, path: &Path) -> Self {
        Self { cell_cache: CellCache::new(folder, path, &self.placement), ..self }
    }

    /// Each vector then holds all layers, end to end.
    pub fn showing_every_layer(self) -> Self {
        Self { layers: 1..=self.model.n_layer(), context: None, ..self }
    }

    /// Of one layer's vector.
    pub fn width(&self) -> usize {
        self.model.n_embd() as usize
    }

    /// The greedy answer, and then the samples of each sampling in turn.
    pub fn draw(
        &mut self,
        prompt: &Prompt,
        samplings: &[Sampling],
        max_tokens: usize,
    ) -> Result<Continuations> {
        let chunks = self.vocabulary.prompt_chunks(&prompt.pieces)?;
        let left = self.tokens_left(chunks.iter().map(Vec::len).sum(), 1)?;
        let banned = prompt.banned.iter().filter_map(|text| self.vocabulary.first_token(text));
        let sampler = Sampler::new(samplings, banned.collect(), prompt.key);
        let max_tokens = max_tokens.min(left);
        self.follow(prompt, &chunks, &Guide::Draw { sampler, stops: &prompt.stops, max_tokens })
    }

    /// How many tokens may follow a prompt of this length.
    fn tokens_left(&self, prompt: usize, needed: usize) -> Result<usize> {
        let (name, limit) = (&self.name, self.limit);
        let what = if prompt >= limit { "prompt has" } else { "prompt and the answer have" };
        let length = if prompt >= limit { prompt } else { prompt + needed };
        let advice = match limit < self.model.n_ctx_train() as usize {
            true => "raise --ctx-size",
            false => "choose a model with a longer context",
        };
        ensure!(
            prompt + needed <= limit,
            "the {what} {length} tokens, and {name} holds {limit}\n  shorten the passage, or {advice}"
        );
        Ok(limit - prompt)
    }

    /// Contexts of different kinds give different numbers.
    fn kind(&self, room: Room) -> [bool; 2] {
        [room.padded().cells > self.short_context, room.has_long_prompt]
    }

    /// For a prompt's first chunk, unless it holds users' text.
    fn cell_file(&self, prompt: &Prompt, chunk: &[u32], room: Room) -> Option<CellFile> {
        // llama.cpp saves no cells from before a sliding window, which would move the others.
        let is_kept = KEPT_LENGTHS.contains(&chunk.len())
            && chunk.len() < self.window
            && self.vocabulary.instructions(&prompt.pieces).ok()?.starts_with(chunk);
        Some(self.cell_cache.as_ref().filter(|_| is_kept)?.file(chunk, self.kind(room)))
    }

    /// Taken, so that a context which fails half-way is dropped with its cells.
    fn take_context(&mut self, room: Room) -> Result<Context> {
        match self.context.take().filter(|context| self.kind(context.room()) == self.kind(room)) {
            Some(context) if context.room().holds(room) => Ok(context),
            smaller => {
                let room = smaller.map_or(room, |context| context.room().grown_to(room));
                Context::new(Arc::clone(&self.model), room, self.layers.clone(), &self.placement)
                    .map_err(|error| self.placement.explain(error))
            }
        }
    }

    /// Starts with a small context, and starts again with a larger one if the answers outgrow it.
    /// The same seeds give the same answers again.
    fn follow(
        &mut self,
        prompt: &Prompt,
        chunks: &[Vec<u32>],
        guide: &Guide<'_>,
    ) -> Result<Continuations> {
        let prompt_tokens = chunks.concat();
        let (mut spare, mut prefill, started) = (FIRST_SPARE_CELLS, Duration::ZERO, Instant::now());
        loop {
            let room = Room::new(prompt_tokens.len(), spare, guide.answer_count());
            let mut context = self.take_context(room)?;
            let reading = Instant::now();
            let file = chunks.first().and_then(|chunk| self.cell_file(prompt, chunk, room));
            context.read_prompt(chunks, file.as_ref()).map_err(|e| self.placement.explain(e))?;
            prefill += reading.elapsed();
            let answers = branches::grow(&mut context, &self.vocabulary, guide)?;
            spare = 3 * (context.room().cells - prompt_tokens.len());
            self.context = Some(context);
            if let Some(answers) = answers {
                let decode = started.elapsed().saturating_sub(prefill);
                return Ok(Continuations { answers, prompt_tokens, prefill, decode });
            }
        }
    }
}

impl LanguageModel for Llama {
    fn chat_format(&self) -> Option<&ChatFormat> {
        self.chat_format.as_ref()
    }

    fn layer(&self) -> u32 {
        *self.layers.start()
    }

    fn generate(&mut self, prompt: &Prompt, sampling: &Sampling) -> Result<Continuations> {
        self.draw(prompt, std::slice::from_ref(sampling), sampling.max_tokens)
    }

    fn replay(&mut self, prompt: &Prompt, texts: &[&str]) -> Result<Continuations> {
        let chunks = self.vocabulary.prompt_chunks(&prompt.pieces)?;
        let prompt_tokens = chunks.concat();
        let tokens_of = |text: &&str| self.vocabulary.continuation(prompt, &prompt_tokens, text);
        let scripts: Vec<Vec<u32>> = texts.iter().map(tokens_of).try_collect()?;
        self.tokens_left(prompt_tokens.len(), scripts.iter().map(Vec::len).max().unwrap_or(0))?;
        let mut replayed = self.follow(prompt, &chunks, &Guide::Follow(&scripts))?;
        // Tokens may spell a text differently, for example where a vocabulary lacks a byte.
        for (answer, text) in replayed.answers.iter_mut().zip(texts) {
            let start = Stops::default().answer_start(text.as_bytes()).unwrap_or(text.len());
            answer.text =
                if answer.tokens.is_empty() { "" } else { text[start..].trim() }.to_owned();
        }
        Ok(replayed)
    }

    fn trace(&mut self, prompt: &Prompt, tokens: &[u32]) -> Result<Trace> {
        let chunks = self.vocabulary.prompt_chunks(&prompt.pieces)?;
        let length = chunks.iter().map(Vec::len).sum();
        self.tokens_left(length, tokens.len())?;
        let mut context = self.take_context(Room::new(length, tokens.len(), 1))?;
        context.read_prompt(&chunks, None)?;
        let trace = trace::read(&mut context, tokens, self.model.n_layer())?;
        self.context = Some(context);
        Ok(trace)
    }
}
