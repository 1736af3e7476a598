//! A matrix product on several threads. An output does not depend on the tokens beside it.

use std::arch::x86_64::*;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::inputs::{Inputs, WIDTH};
use super::weights::Weights;

/// Tokens that share each unpacking of the weights.
const TOKENS: usize = 8;
/// This many tokens' inputs, and this many rows' weights, stay in the second-level cache.
const CACHED_TOKENS: usize = 6 * TOKENS;
const CACHED_ROWS: usize = 32;
const SHARES_A_THREAD: usize = 12;
/// The CPU's own prefetching stops at the end of each page of the mapped file.
const PAGE: usize = 4096;

/// `outputs[token][row]` is the dot product of `weights[row]` and `inputs[token]`.
pub struct Product<'a> {
    pub weights: &'a [u8],
    pub inputs: &'a [f32],
    /// Other threads write to other rows of it.
    pub outputs: *mut f32,
    pub columns: usize,
    pub rows: usize,
}

impl Product<'_> {
    /// # Safety
    ///
    /// The sizes must agree, and the rows be even. All threads of one product share `taken`, which
    /// starts at 0: each takes the next share when it is free, so that a slow core holds no one up.
    #[target_feature(enable = "avx512f,avx512dq,avx512vnni")]
    pub unsafe fn compute<W: Weights>(&self, taken: &AtomicU32, threads: usize) {
        let share = self.rows.div_ceil(SHARES_A_THREAD * threads).next_multiple_of(CACHED_ROWS);
        let (shares, blocks) = (self.rows.div_ceil(share), self.columns / WIDTH);
        let (mut rounded, mut rounded_part) = (Vec::new(), None);
        loop {
            let next = taken.fetch_add(1, Relaxed) as usize;
            let (part, start) = (next / shares, next % shares * share);
            let Some(inputs) = self.inputs.chunks(CACHED_TOKENS * self.columns).nth(part) else { return };
            if rounded_part.replace(part) != Some(part) {
                rounded.clear();
                rounded.extend(inputs.as_chunks().0.iter().map(|block| Inputs::rounded(block)));
            }
            let rows = start..self.rows.min(start + share);
            for first in rows.clone().step_by(CACHED_ROWS) {
                for (group, inputs) in rounded.chunks(TOKENS * blocks).enumerate() {
                    let tile = match inputs.len() / blocks {
                        1 => Self::tile::<W, 1>,
                        2 => Self::tile::<W, 2>,
                        3 => Self::tile::<W, 3>,
                        4 => Self::tile::<W, 4>,
                        5 => Self::tile::<W, 5>,
                        6 => Self::tile::<W, 6>,
                        7 => Self::tile::<W, 7>,
                        _ => Self::tile::<W, TOKENS>,
                    };
                    let token = part * CACHED_TOKENS + group * TOKENS;
                    // SAFETY: these rows and tokens are this thread's alone.
                    unsafe { tile(self, first..rows.end.min(first + CACHED_ROWS), token, inputs) };
                }
            }
        }
    }

    /// For `N` tokens from `first_token` on, whose blocks `inputs` holds.
    #[target_feature(enable = "avx512f,avx512dq,avx512vnni")]
    unsafe fn tile<W: Weights, const N: usize>(
        &self,
        rows: Range<usize>,
        first_token: usize,
        inputs: &[Inputs],
    ) {
        let blocks = self.columns / WIDTH;
        let row_bytes = blocks * W::BYTES;
        let read_ahead = PAGE.next_multiple_of(2 * row_bytes);
        for row in rows.step_by(2) {
            let (mut totals, pair) = ([_mm512_setzero_ps(); N], &self.weights[row * row_bytes..]);
            for block in 0..blocks {
                let ahead = pair.as_ptr().wrapping_add(read_ahead + 2 * block * W::BYTES);
                for line in (0..2 * W::BYTES).step_by(64) {
                    _mm_prefetch::<_MM_HINT_T1>(ahead.wrapping_add(line).cast());
                }
                // SAFETY: both rows have this block, and so has each of the `N` tokens.
                unsafe {
                    let first = pair.as_ptr().add(block * W::BYTES);
                    let weights = W::unpack([first, first.add(row_bytes)]);
                    for (token, total) in totals.iter_mut().enumerate() {
                        *total = weights.add_to(*total, inputs.get_unchecked(token * blocks + block));
                    }
                }
            }
            for (token, total) in (first_token..).zip(totals) {
                let sum = |lanes| _mm512_mask_reduce_add_ps(lanes, total);
                // SAFETY: these two outputs are the caller's alone.
                unsafe {
                    let outputs = self.outputs.add(token * self.rows + row);
                    outputs.cast::<[f32; 2]>().write([sum(0x00FF), sum(0xFF00)]);
                }
            }
        }
    }
}
