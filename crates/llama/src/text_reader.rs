//! Reading a plain text in windows, as `llama-perplexity` and `llama-imatrix` do. The arithmetic
//! is llama.cpp's own too, since that is what will run the file that a person chooses.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use cleanse_base::error::ensure_or;
use cleanse_base::settings::Engine;
use cleanse_method::traits::Piece;
use itertools::Itertools;

use super::context::{BATCH, Capacity, Context};
use super::device::Placement;
use super::ggml::{GgufHeader, Importance};
use super::sampler::not_finite;
use super::vocabulary::Vocabulary;

/// The speed is the median of so many tokens.
const TIMED: usize = 9;

pub struct TextReader {
    context: Context,
    vocabulary: Vocabulary,
    /// The tokens in a window.
    pub width: usize,
}

impl TextReader {
    /// The most tokens in a window.
    pub const WIDEST: usize = BATCH;

    pub fn load(path: &Path, engine: &Engine) -> Result<Self> {
        let engine = Engine { own_kernel: false, ..engine.clone() };
        let placement = Placement::choose(path, &GgufHeader::of_decoder(path)?, &engine)?;
        let model = Arc::new(placement.load(path)?);
        let width =
            BATCH.min(model.n_ctx_train().min(engine.ctx_size.unwrap_or(u32::MAX)) as usize);
        ensure_or!(
            BadInput,
            width > TIMED,
            "{width} tokens are too few to read a text in\n  raise --ctx-size"
        );
        // This kind of context has flash attention, as llama.cpp's programs do.
        let capacity = Capacity { cells: width, sequences: 1, has_long_prompt: true };
        let context = Context::new(Arc::clone(&model), capacity, &placement)?;
        Ok(Self { context, vocabulary: Vocabulary::new(model, None), width })
    }

    /// Cuts the text into whole windows, and leaves the rest out. Each starts as a prompt does.
    pub fn windows(&self, name: &str, text: &str) -> Result<Vec<Vec<u32>>> {
        let start = self.vocabulary.tokens(&[])?;
        let tokens = self.vocabulary.tokens(&[Piece::User(text.to_owned())])?;
        let (count, width) = (tokens.len(), self.width);
        ensure_or!(
            BadInput,
            count >= width,
            "{name} has {count} tokens, and must have {width}\n  give a longer text; 5,000 words are plenty"
        );
        let started = |window: &[u32]| [&start, &window[start.len()..]].concat();
        Ok(tokens.chunks_exact(width).map(started).collect())
    }

    /// Gives `each` the tokens of the window's second half, each with the logits before it. The
    /// first half has too little before it to be typical.
    pub fn read(&mut self, window: &[u32], mut each: impl FnMut(&[f32], u32)) -> Result<()> {
        let first = window.len() / 2;
        self.context.truncate(0, 0)?;
        self.context.read(0, 0, window, window.len() - first)?;
        for (row, &token) in window[first + 1..].iter().enumerate() {
            let logits = self.context.logits(row);
            ensure!(logits.iter().all(|&logit| logit < f32::INFINITY), not_finite("logits"));
            each(logits, token);
        }
        Ok(())
    }

    /// How many tokens a second it takes one by one, as when it writes.
    pub fn speed(&mut self, window: &[u32]) -> Result<f64> {
        let time = |at: usize| self.context.time_reading(at, &window[at..=at]);
        let mut times: Vec<_> = (0..TIMED).map(time).try_collect()?;
        times.sort_by(f64::total_cmp);
        Ok(times[TIMED / 2].max(1e-9).recip())
    }

    pub fn importance(mut self, windows: &[Vec<u32>]) -> Result<Importance> {
        self.context.tap.readings().importance = Some(Importance::default());
        for window in windows {
            self.context.truncate(0, 0)?;
            // The last block is computed only for the tokens that have logits.
            self.context.read(0, 0, window, window.len())?;
        }
        Ok(self.context.tap.readings().importance.take().unwrap_or_default())
    }
}
