//! Matrix products with GGUF's quantized weights, which are read from the file as they lie there.
//!
//! With few tokens the time goes into fetching the weights, so `few` reads them in order and uses
//! them at once. With many it goes into multiplying, so `many` first lays them out for that.

mod few;
mod many;

use std::sync::atomic::AtomicU32;

use crate::Instructions;
use few::{avx2, avx512};
use many::unpack;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Q4_0,
    Q8_0,
    Q4K,
    Q5K,
    Q6K,
}

/// `outputs[token][row]` is the dot product of `weights[row]` and `inputs[token]`.
pub struct Product<'a> {
    pub weights: &'a [u8],
    pub inputs: &'a [f32],
    /// Other threads write to other rows of it.
    pub outputs: *mut f32,
    pub columns: usize,
    pub rows: usize,
}

impl Format {
    pub const ALL: [Self; 5] = [Self::Q4_0, Self::Q8_0, Self::Q4K, Self::Q5K, Self::Q6K];

    /// A block's weights and its bytes.
    pub fn block(self) -> (usize, usize) {
        match self {
            Self::Q4_0 => (32, 18),
            Self::Q8_0 => (32, 34),
            Self::Q4K => (256, few::blocks::Q4K_BYTES),
            Self::Q5K => (256, few::blocks::Q5K_BYTES),
            Self::Q6K => (256, few::blocks::Q6K_BYTES),
        }
    }
}

impl Product<'_> {
    /// # Safety
    ///
    /// The CPU must have the instructions, the sizes agree, and the rows be even. All threads of one
    /// product share `taken`, which starts at 0: each takes the next share when it is free, so that
    /// a slow core holds no one up.
    pub unsafe fn compute(
        &self,
        format: Format,
        on: Instructions,
        taken: &AtomicU32,
        threads: usize,
    ) {
        use Format::*;
        use Instructions::*;
        // AVX-512 unpacks two rows at once for few tokens, and so stays ahead for longer.
        let few_tokens = match (format, on) {
            (_, Avx2) => 4,
            (Q6K, _) => few::MOST_TOKENS,
            _ => 5,
        };
        let are_few = self.inputs.len() <= few_tokens * self.columns;
        // SAFETY: this passes its caller's promises on.
        unsafe {
            match (format, on) {
                (Q4K, Avx2) if are_few => few::compute::<avx2::Q4K>(self, taken, threads),
                (Q5K, Avx2) if are_few => few::compute::<avx2::Q5K>(self, taken, threads),
                (Q6K, Avx2) if are_few => few::compute::<avx2::Q6K>(self, taken, threads),
                (Q4K, Avx512) if are_few => {
                    few::compute::<avx512::Q4K<false>>(self, taken, threads)
                }
                (Q5K, Avx512) if are_few => {
                    few::compute::<avx512::Q5K<false>>(self, taken, threads)
                }
                (Q6K, Avx512) if are_few => {
                    few::compute::<avx512::Q6K<false>>(self, taken, threads)
                }
                (Q4K, Vnni) if are_few => few::compute::<avx512::Q4K<true>>(self, taken, threads),
                (Q5K, Vnni) if are_few => few::compute::<avx512::Q5K<true>>(self, taken, threads),
                (Q6K, Vnni) if are_few => few::compute::<avx512::Q6K<true>>(self, taken, threads),
                (Q4_0, _) => many::compute::<unpack::Q4>(self, on, taken),
                (Q8_0, _) => many::compute::<unpack::Q8>(self, on, taken),
                (Q4K, _) => many::compute::<unpack::WithMinima<4>>(self, on, taken),
                (Q5K, _) => many::compute::<unpack::WithMinima<5>>(self, on, taken),
                (Q6K, _) => many::compute::<unpack::Q6K>(self, on, taken),
            }
        }
    }
}
