//! A llama.cpp context: its KV cells, the prompt that they hold, and one decoding step.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::context::session::LlamaStateSeqFlags;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_sys_2::LLAMA_FLASH_ATTN_TYPE_DISABLED;

use super::cell_cache::CellFile;
use super::device::Placement;
use super::tap::Tap;
use crate::engine::llama::ggml;

/// More than the 256 sequences that a step can have.
pub const BATCH: usize = 512;

/// On the CPU, flash attention is slower and sums in float16. Past this many tokens it is used all
/// the same, since plain attention's memory grows with the prompt.
const LONG_PROMPT: usize = 1024;

/// The sequence that holds the prompt.
pub const TRUNK: i32 = 0;

self_cell::self_cell! {
    struct Loaded {
        owner: (Arc<LlamaModel>, Arc<Tap>),
        #[covariant]
        dependent: LlamaContext,
    }
}

#[derive(Clone, Copy)]
pub struct Room {
    pub cells: usize,
    pub sequences: usize,
    pub has_long_prompt: bool,
}

impl Room {
    pub fn new(prompt: usize, spare: usize, sequences: usize) -> Self {
        Self { cells: prompt + spare, sequences, has_long_prompt: prompt > LONG_PROMPT }
    }

    /// As llama.cpp makes it.
    pub fn padded(self) -> Self {
        Self { cells: self.cells.next_multiple_of(256), ..self }
    }

    pub fn holds(self, needed: Self) -> bool {
        self.cells >= needed.cells && self.sequences >= needed.sequences
    }

    pub fn grown_to(self, needed: Self) -> Self {
        Self {
            cells: self.cells.max(needed.cells),
            sequences: self.sequences.max(needed.sequences),
            ..self
        }
    }
}

/// One token for one sequence, at its `depth` past the prompt.
pub struct BatchToken {
    pub token: u32,
    pub sequence: i32,
    pub depth: usize,
}

pub struct Context {
    loaded: Loaded,
    tap: Arc<Tap>,
    /// A vector is these layers' outputs, end to end.
    layers: RangeInclusive<u32>,
    room: Room,
    /// The chunks of the prompt in the cells.
    prompt: Vec<Vec<u32>>,
    prompt_length: usize,
    used_cells: usize,
    /// Where the last batch's first logits are.
    first_output: usize,
}

impl Context {
    pub fn new(
        model: Arc<LlamaModel>,
        room: Room,
        layers: RangeInclusive<u32>,
        placement: &Placement,
    ) -> Result<Self> {
        let room = room.padded();
        let mut parameters = LlamaContextParams::default()
            .with_n_ctx(NonZeroU32::new(room.cells.try_into()?))
            .with_n_batch(BATCH as u32)
            .with_n_ubatch(BATCH as u32)
            .with_n_seq_max(room.sequences as u32)
            .with_kv_unified(true)
            .with_n_threads(placement.threads as i32)
            .with_n_threads_batch(placement.threads as i32);
        if !room.has_long_prompt && !placement.uses_gpu() {
            parameters = parameters.with_flash_attention_policy(LLAMA_FLASH_ATTN_TYPE_DISABLED);
        }
        let tap = Tap::new(placement.uses_own_kernel);
        let owner = (model, Arc::clone(&tap));
        let loaded = Loaded::try_new(owner, |(model, tap)| tap.new_context(model, parameters))
            .map_err(|reason| {
                anyhow!(
                    "cannot make room for {} tokens: {reason}\n  \
                     shorten the passage, or lower --samples or --max-tokens",
                    room.cells
                )
            })?;
        Ok(Self {
            loaded,
            tap,
            layers,
            room,
            prompt: Vec::new(),
            prompt_length: 0,
            used_cells: 0,
            first_output: 0,
        })
    }

    pub fn room(&self) -> Room {
        self.room
    }

    pub fn free_cells(&self) -> usize {
        self.room.cells - self.used_cells
    }

    /// Leaves only this prompt in the cells, reading just the chunks that differ from the last
    /// prompt's. The final chunk is always read, for its logits. `instructions` keeps the first.
    pub fn read_prompt(
        &mut self,
        chunks: &[Vec<u32>],
        instructions: Option<&CellFile>,
    ) -> Result<()> {
        let (_, leading) = chunks.split_last().ok_or_else(|| anyhow!("the prompt is empty"))?;
        let kept = leading.iter().zip(&self.prompt).take_while(|(new, old)| new == old).count();
        self.used_cells = chunks[..kept].iter().map(Vec::len).sum();
        let first_stale = Some(self.used_cells as u32);
        self.loaded.with_dependent_mut(|_, context| {
            context.llama_kv_cache_seq_keep(TRUNK);
            context.clear_kv_cache_seq(Some(TRUNK as u32), first_stale, None)
        })?;
        self.prompt = chunks.to_vec();
        self.prompt_length = chunks.iter().map(Vec::len).sum();
        for (index, chunk) in chunks.iter().enumerate().skip(kept) {
            match instructions.filter(|_| index == 0 && !leading.is_empty()) {
                Some(file) => self.restore_or_read(chunk, file)?,
                None => self.read(chunk)?,
            }
        }
        Ok(())
    }

    fn read(&mut self, chunk: &[u32]) -> Result<()> {
        for tokens in chunk.chunks(BATCH) {
            let mut batch = LlamaBatch::new(tokens.len(), 1);
            for (position, &token) in (self.used_cells..).zip(tokens) {
                let is_last = position + 1 == self.prompt_length;
                batch.add(LlamaToken(token as i32), position as i32, &[TRUNK], is_last)?;
            }
            decode(&mut self.loaded, &mut batch)?;
            self.used_cells += tokens.len();
            self.first_output = tokens.len() - 1;
        }
        Ok(())
    }

    /// For the first chunk, while the cells are empty. A failed restoring leaves them so.
    fn restore_or_read(&mut self, chunk: &[u32], file: &CellFile) -> Result<()> {
        let whole = LlamaStateSeqFlags::empty;
        // SAFETY: this program wrote these bytes for this model, and their checksum holds.
        let is_restored = file.read().is_some_and(|state| unsafe {
            self.loaded.with_dependent_mut(|_, c| c.state_seq_set_data_ext(&state, TRUNK, whole()))
        });
        if is_restored {
            self.used_cells = chunk.len();
            return Ok(());
        }
        self.read(chunk)?;
        let context = self.loaded.borrow_dependent();
        let mut state = vec![0; context.state_seq_get_size_ext(TRUNK, whole())];
        // SAFETY: the buffer has the size that llama.cpp asked for.
        let written = unsafe { context.state_seq_get_data_ext(state.as_mut_ptr(), TRUNK, whole()) };
        // A full or read-only disk costs only time.
        file.write(&state[..written]).ok();
        Ok(())
    }

    /// Lets `child` share all of `parent`'s cells. Nothing is copied.
    pub fn fork(&mut self, parent: i32, child: i32) -> Result<()> {
        Ok(self.loaded.with_dependent_mut(|_, context| {
            context.copy_kv_cache_seq(parent, child, None, None)
        })?)
    }

    /// Decodes the rows in one batch, and gives each one's vector.
    pub fn step(&mut self, rows: &[BatchToken]) -> Result<Vec<Arc<[f32]>>> {
        let by_layer = self.step_showing(rows, self.layers.clone())?;
        let joined =
            |row| by_layer[row..].iter().step_by(rows.len()).flat_map(|v| v.iter().copied());
        Ok((0..rows.len()).map(|row| joined(row).collect()).collect())
    }

    /// The same for these layers: the vectors of all rows, one layer after another.
    pub fn step_showing(
        &mut self,
        rows: &[BatchToken],
        layers: RangeInclusive<u32>,
    ) -> Result<Vec<Arc<[f32]>>> {
        let vectors = rows.len() * layers.clone().count();
        let mut batch = LlamaBatch::new(rows.len(), 1);
        for row in rows {
            let position = (self.prompt_length + row.depth) as i32;
            batch.add(LlamaToken(row.token as i32), position, &[row.sequence], true)?;
        }
        let values = self.tap.record(layers, || decode(&mut self.loaded, &mut batch))?;
        self.used_cells += rows.len();
        self.first_output = 0;
        let width = self.loaded.borrow_owner().0.n_embd() as usize;
        ensure!(
            values.len() == vectors * width,
            "the architecture {} does not show its layers' output as one vector a token\n  \
             choose another, such as a LLaMA, Mistral, Gemma or Phi model",
            self.loaded.borrow_owner().0.meta_val_str("general.architecture").unwrap_or_default()
        );
        ensure!(values.iter().all(|x| x.is_finite()), super::sampler::not_finite("vectors"));
        Ok(values.chunks_exact(width).map(Arc::from).collect())
    }

    /// Of a row of the last step; after the prompt, of row 0.
    pub fn logits(&self, row: usize) -> &[f32] {
        self.loaded.borrow_dependent().get_logits_ith((self.first_output + row) as i32)
    }
}

fn decode(loaded: &mut Loaded, batch: &mut LlamaBatch<'_>) -> Result<()> {
    let (outcome, reason) =
        ggml::with_reason(|| loaded.with_dependent_mut(|_, context| context.decode(batch)));
    outcome.map_err(|error| anyhow!("the model failed to decode ({error}): {reason}"))
}
