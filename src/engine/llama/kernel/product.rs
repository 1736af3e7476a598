//! A matrix product on several threads. An output does not depend on the tokens beside it.

use std::array;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::blocks::{Kernel, RowPair};
use super::inputs::{Inputs, WIDTH};

/// Tokens that share each unpacking of the weights.
const TOKENS: usize = 8;
/// This many tokens' inputs, and this many rows' weights, stay in the second-level cache.
const CACHED_TOKENS: usize = 6 * TOKENS;
const CACHED_ROWS: usize = 32;
const SHARES_A_THREAD: usize = 12;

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
    #[target_feature(enable = "avx2")]
    pub unsafe fn compute<K: Kernel>(&self, taken: &AtomicU32, threads: usize) {
        let share = self.rows.div_ceil(SHARES_A_THREAD * threads).next_multiple_of(CACHED_ROWS);
        let (shares, blocks) = (self.rows.div_ceil(share), self.columns / WIDTH);
        let (mut rounded, mut rounded_part) = (Vec::new(), None);
        loop {
            let next = taken.fetch_add(1, Relaxed) as usize;
            let (part, start) = (next / shares, next % shares * share);
            let Some(inputs) = self.inputs.chunks(CACHED_TOKENS * self.columns).nth(part) else {
                return;
            };
            if rounded_part.replace(part) != Some(part) {
                rounded.clear();
                rounded.extend(inputs.as_chunks().0.iter().map(|block| Inputs::rounded(block)));
            }
            let rows = start..self.rows.min(start + share);
            for first in rows.clone().step_by(CACHED_ROWS) {
                for (group, inputs) in rounded.chunks(TOKENS * blocks).enumerate() {
                    let tile = match inputs.len() / blocks {
                        1 => Self::tile::<K, 1>,
                        2 => Self::tile::<K, 2>,
                        3 => Self::tile::<K, 3>,
                        4 => Self::tile::<K, 4>,
                        5 => Self::tile::<K, 5>,
                        6 => Self::tile::<K, 6>,
                        7 => Self::tile::<K, 7>,
                        _ => Self::tile::<K, TOKENS>,
                    };
                    let token = part * CACHED_TOKENS + group * TOKENS;
                    // SAFETY: these rows and tokens are this thread's alone.
                    unsafe { tile(self, first..rows.end.min(first + CACHED_ROWS), token, inputs) };
                }
            }
        }
    }

    /// Computes these rows for the `N` tokens from `first_token` on, whose blocks `inputs` holds.
    unsafe fn tile<K: Kernel, const N: usize>(
        &self,
        rows: Range<usize>,
        first_token: usize,
        inputs: &[Inputs],
    ) {
        let blocks = self.columns / WIDTH;
        let row_bytes = blocks * K::BYTES;
        let tokens: [_; N] = array::from_fn(|token| &inputs[token * blocks..][..blocks]);
        let pairs = RowPair::all_in(&self.weights[rows.start * row_bytes..], row_bytes);
        for (row, pair) in rows.step_by(2).zip(pairs) {
            // SAFETY: the lengths agree, and these outputs are the caller's alone.
            unsafe {
                for (token, dots) in (first_token..).zip(K::dots(&pair, tokens)) {
                    self.outputs.add(token * self.rows + row).cast::<[f32; 2]>().write(dots);
                }
            }
        }
    }
}
