//! A llama.cpp context: its KV cells, the sequences that share them, and decoding one batch.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use cleanse_base::settings::CacheType;
use llama_cpp_2::DecodeError;
use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::context::params::{KvCacheType, LlamaContextParams};
use llama_cpp_2::context::session::LlamaStateSeqFlags;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_sys_2 as sys;

use super::device::Placement;
use super::tap::Tap;
use crate::ggml;

/// llama.cpp holds no more sequences than this.
pub const MAX_SEQUENCES: usize = 256;
/// The most tokens in a batch, which has capacity for one from every sequence.
pub const BATCH: usize = 512;

/// On the CPU, flash attention is slower and sums in float16. Past this many tokens it is used all
/// the same, since plain attention's memory grows with the prompt.
pub const LONG_PROMPT: usize = 1024;

/// For each of some layers, one vector a token.
pub type Vectors = BTreeMap<u32, Vec<Arc<[f32]>>>;

self_cell::self_cell! {
    struct Loaded {
        owner: (Arc<LlamaModel>, Arc<Tap>),
        #[covariant]
        dependent: LlamaContext,
    }
}

#[derive(Clone, Copy)]
pub struct Capacity {
    pub cells: usize,
    pub sequences: usize,
    pub has_long_prompt: bool,
}

impl Capacity {
    pub fn new(prompt: usize, spare: usize, sequences: usize) -> Self {
        Self { cells: prompt + spare, sequences, has_long_prompt: prompt > LONG_PROMPT }
    }

    /// llama.cpp rounds the cells up in this way.
    pub fn padded(self) -> Self {
        Self { cells: self.cells.next_multiple_of(256), ..self }
    }

    pub fn holds(self, needed: Self) -> bool {
        self.cells >= needed.cells && self.sequences >= needed.sequences
    }

    pub fn grown_to(self, needed: Self) -> Self {
        let sequences = self.sequences.max(needed.sequences);
        Self { cells: self.cells.max(needed.cells), sequences, ..self }
    }
}

#[derive(Clone, Copy)]
pub struct BatchToken {
    pub token: u32,
    pub sequence: i32,
    pub position: usize,
}

/// The batch does not fit in the free cells. Nothing has changed.
#[derive(Debug)]
pub struct OutOfCells;

impl std::fmt::Display for OutOfCells {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the model's context has no free cells")
    }
}

impl std::error::Error for OutOfCells {}

pub struct Context {
    loaded: Loaded,
    pub tap: Arc<Tap>,
    pub capacity: Capacity,
    /// The row of the last batch that has its first logits.
    first_output: usize,
}

impl Context {
    pub fn new(model: Arc<LlamaModel>, capacity: Capacity, placement: &Placement) -> Result<Self> {
        let capacity = capacity.padded();
        let mut parameters = LlamaContextParams::default()
            .with_n_ctx(NonZeroU32::new(capacity.cells.try_into()?))
            .with_n_batch(BATCH as u32)
            .with_n_ubatch(BATCH as u32)
            .with_n_seq_max(capacity.sequences as u32)
            .with_kv_unified(true)
            .with_type_k(in_ggml(placement.cache.cache_type_k))
            .with_type_v(in_ggml(placement.cache.cache_type_v))
            .with_n_threads(placement.threads as i32)
            .with_n_threads_batch(placement.threads as i32);
        // llama.cpp reads a quantized cache only with flash attention.
        if !capacity.has_long_prompt && !placement.uses_gpu() && !placement.cache.is_quantized() {
            parameters =
                parameters.with_flash_attention_policy(sys::LLAMA_FLASH_ATTN_TYPE_DISABLED);
        }
        let tap = Arc::new(Tap::new(placement.uses_own_kernel));
        let owner = (model, Arc::clone(&tap));
        let loaded = Loaded::try_new(owner, |(model, tap)| tap.new_context(model, parameters))
            .map_err(|reason| {
                anyhow!(
                    "cannot make room for {} tokens: {reason}\n  \
                     shorten the passage, or lower --samples or --max-tokens",
                    capacity.cells
                )
            })?;
        Ok(Self { loaded, tap, capacity, first_output: 0 })
    }

    /// Moves every sequence to a larger context. This one is freed first, to keep the peak low.
    pub fn grown(self, capacity: Capacity, placement: &Placement) -> Result<Self> {
        let (model, old) =
            (Arc::clone(&self.loaded.borrow_owner().0), self.loaded.borrow_dependent());
        let mut state = vec![0; old.get_state_size()];
        // SAFETY: the buffer has the size that llama.cpp asked for.
        let written = unsafe { old.copy_state_data(state.as_mut_ptr()) };
        drop(self);
        let mut grown = Self::new(model, capacity, placement)?;
        // SAFETY: llama.cpp has just written these bytes, for the same model.
        let read = grown
            .loaded
            .with_dependent_mut(|_, new| unsafe { new.set_state_data(&state[..written]) });
        ensure!(
            read == written && read > 0,
            "llama.cpp cannot move this model's state to a larger context\n  \
             lower --samples or --max-tokens"
        );
        Ok(grown)
    }

    pub fn is_recurrent(&self) -> bool {
        is_recurrent(&self.loaded.borrow_owner().0)
    }

    /// Reads at most [`BATCH`] tokens from position `start` on, with logits for the last `outputs`.
    pub fn read(
        &mut self,
        sequence: i32,
        start: usize,
        tokens: &[u32],
        outputs: usize,
    ) -> Result<()> {
        let placed = |(position, &token)| BatchToken { token, sequence, position };
        self.run(&(start..).zip(tokens).map(placed).collect::<Vec<_>>(), outputs)
    }

    /// The seconds that it takes to [`read`](Self::read) these tokens into the first sequence,
    /// which begins afresh at position 0.
    pub fn time_reading(&mut self, start: usize, tokens: &[u32]) -> Result<f64> {
        if start == 0 {
            self.truncate(0, 0)?;
        }
        let started = Instant::now();
        self.read(0, start, tokens, tokens.len())?;
        // A GPU has finished only when its logits are here.
        self.logits(0);
        Ok(started.elapsed().as_secs_f64())
    }

    fn run(&mut self, tokens: &[BatchToken], outputs: usize) -> Result<()> {
        let mut batch = LlamaBatch::new(tokens.len(), 1);
        self.first_output = tokens.len() - outputs;
        for (row, &BatchToken { token, sequence, position }) in tokens.iter().enumerate() {
            let has_logits = row >= self.first_output;
            batch.add(LlamaToken(token as i32), position as i32, &[sequence], has_logits)?;
        }
        let (outcome, reason) = ggml::with_reason(|| {
            self.loaded.with_dependent_mut(|_, context| context.decode(&mut batch))
        });
        outcome.map_err(|error| match error {
            DecodeError::NoKvCacheSlot => OutOfCells.into(),
            _ => anyhow!("the model failed to decode ({error}): {reason}"),
        })
    }

    /// Decodes the tokens in one batch, and gives each layer's vectors of them.
    pub fn decode(
        &mut self,
        tokens: &[BatchToken],
        layers: impl IntoIterator<Item = u32>,
    ) -> Result<Vectors> {
        let vectors = self.tapping(layers, |context| context.run(tokens, tokens.len()))?;
        ensure!(
            vectors.values().all(|rows| rows.len() == tokens.len()),
            "the architecture {} does not show its layers' output as one vector a token\n  \
             choose another, such as Llama, Mistral, Qwen or Phi",
            self.architecture()
        );
        Ok(vectors)
    }

    /// Gives what these layers put out in the one batch that `work` computes.
    pub fn tapping(
        &mut self,
        layers: impl IntoIterator<Item = u32>,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Vectors> {
        self.tap.readings().layers = layers.into_iter().map(|layer| (layer, Vec::new())).collect();
        let outcome = work(self);
        let layers = std::mem::take(&mut self.tap.readings().layers);
        let width = self.loaded.borrow_owner().0.n_embd() as usize;
        // Gemma 3n carries four streams, of which the first passes through its blocks.
        let streams = if self.architecture() == "gemma3n" { 4 } else { 1 };
        let rows = |values: Vec<f32>| {
            values[..values.len() / streams].chunks_exact(width).map(Arc::from).collect()
        };
        outcome.map(|()| layers.into_iter().map(|(layer, values)| (layer, rows(values))).collect())
    }

    fn architecture(&self) -> String {
        self.loaded.borrow_owner().0.meta_val_str("general.architecture").unwrap_or_default()
    }

    /// The logits of a row of the last batch. After a prompt, they are in row 0.
    pub fn logits(&self, row: usize) -> &[f32] {
        self.loaded.borrow_dependent().get_logits_ith((self.first_output + row) as i32)
    }

    /// Lets `child` share `parent`'s cells, up to position `end`. A recurrent state is always
    /// shared whole, and llama.cpp copies it once either of them moves on.
    pub fn fork(&mut self, parent: i32, child: i32, end: Option<usize>) -> Result<()> {
        Ok(self.loaded.with_dependent_mut(|_, context| {
            context.copy_kv_cache_seq(parent, child, None, end.map(|end| end as u32))
        })?)
    }

    /// Keeps only a sequence's first tokens. A recurrent state can be cut only to none.
    pub fn truncate(&mut self, sequence: i32, length: usize) -> Result<()> {
        let is_cut = self.loaded.with_dependent_mut(|_, context| {
            context.clear_kv_cache_seq(Some(sequence as u32), Some(length as u32), None)
        })?;
        ensure!(is_cut, "llama.cpp cannot take this model back to an earlier token");
        Ok(())
    }

    /// False once llama.cpp has reused cells that a sliding window had left behind.
    pub fn holds_start_of(&self, sequence: i32) -> bool {
        self.loaded.borrow_dependent().kv_cache_seq_pos_min(sequence) == 0
    }

    pub fn length_of(&self, sequence: i32) -> usize {
        (self.loaded.borrow_dependent().kv_cache_seq_pos_max(sequence) + 1) as usize
    }

    pub fn save(&self, sequence: i32) -> Vec<u8> {
        let (context, whole) = (self.loaded.borrow_dependent(), LlamaStateSeqFlags::empty);
        let mut state = vec![0; context.state_seq_get_size_ext(sequence, whole())];
        // SAFETY: the buffer has the size that llama.cpp asked for.
        let written =
            unsafe { context.state_seq_get_data_ext(state.as_mut_ptr(), sequence, whole()) };
        state.truncate(written);
        state
    }

    /// Fills an empty sequence with what [`save`](Self::save) gave. A failure leaves it empty.
    pub fn restore(&mut self, sequence: i32, state: &[u8]) -> Result<bool> {
        // SAFETY: llama.cpp checks every read against the length, and the sizes against the model.
        let is_restored = self.loaded.with_dependent_mut(|_, context| unsafe {
            context.state_seq_set_data_ext(state, sequence, LlamaStateSeqFlags::empty())
        });
        if !is_restored {
            self.truncate(sequence, 0)?;
        }
        Ok(is_restored)
    }
}

pub fn is_recurrent(model: &LlamaModel) -> bool {
    model.is_recurrent() || model.is_hybrid()
}

fn in_ggml(kind: CacheType) -> KvCacheType {
    KvCacheType::from(match kind {
        CacheType::F32 => sys::GGML_TYPE_F32,
        CacheType::F16 => sys::GGML_TYPE_F16,
        CacheType::Bf16 => sys::GGML_TYPE_BF16,
        CacheType::Q8_0 => sys::GGML_TYPE_Q8_0,
        CacheType::Q5_1 => sys::GGML_TYPE_Q5_1,
        CacheType::Q5_0 => sys::GGML_TYPE_Q5_0,
        CacheType::Q4_1 => sys::GGML_TYPE_Q4_1,
        CacheType::Q4_0 => sys::GGML_TYPE_Q4_0,
        CacheType::Iq4Nl => sys::GGML_TYPE_IQ4_NL,
    })
}
