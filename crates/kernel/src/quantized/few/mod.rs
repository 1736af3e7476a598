//! A product of K-quants with a few tokens. Each block is unpacked into registers, with a lane for
//! each of its groups.

pub mod avx2;
pub mod avx512;
pub mod blocks;
mod inputs;

use std::array;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Product;
use blocks::{Kernel, RowPair};
use inputs::{Inputs, WIDTH};

pub const MOST_TOKENS: usize = 8;
const SHARES_A_THREAD: usize = 12;
/// A share is a multiple of this, so that two threads seldom write to one line of the cache.
const ROWS_TOGETHER: usize = 32;

#[target_feature(enable = "avx2")]
pub unsafe fn compute<K: Kernel>(product: &Product<'_>, taken: &AtomicU32, threads: usize) {
    let share = product.rows.div_ceil(SHARES_A_THREAD * threads).next_multiple_of(ROWS_TOGETHER);
    let blocks = product.columns / WIDTH;
    let rounded: Vec<_> =
        product.inputs.as_chunks().0.iter().map(|block| Inputs::rounded(block)).collect();
    let tile = match rounded.len() / blocks {
        0 => return,
        1 => tile::<K, 1>,
        2 => tile::<K, 2>,
        3 => tile::<K, 3>,
        4 => tile::<K, 4>,
        5 => tile::<K, 5>,
        6 => tile::<K, 6>,
        7 => tile::<K, 7>,
        _ => tile::<K, MOST_TOKENS>,
    };
    loop {
        let start = taken.fetch_add(1, Relaxed) as usize * share;
        if start >= product.rows {
            return;
        }
        // SAFETY: these rows are this thread's alone.
        unsafe { tile(product, start..product.rows.min(start + share), &rounded) };
    }
}

/// Computes these rows for the `N` tokens whose blocks `inputs` holds.
unsafe fn tile<K: Kernel, const N: usize>(
    product: &Product<'_>,
    rows: Range<usize>,
    inputs: &[Inputs],
) {
    let blocks = product.columns / WIDTH;
    let row_bytes = blocks * K::BYTES;
    let tokens: [_; N] = array::from_fn(|token| &inputs[token * blocks..][..blocks]);
    let pairs = RowPair::all_in(&product.weights[rows.start * row_bytes..], row_bytes);
    for (row, pair) in rows.step_by(2).zip(pairs) {
        // SAFETY: the lengths agree, and these outputs are the caller's alone.
        unsafe {
            for (token, dots) in K::dots(&pair, tokens).into_iter().enumerate() {
                product.outputs.add(token * product.rows + row).cast::<[f32; 2]>().write(dots);
            }
        }
    }
}
