//! A product with many tokens. A panel of rows is unpacked into the first-level cache, with a lane
//! for each row, and all the tokens then pass over it.

mod inputs;
mod tile;
pub mod unpack;

use std::array;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Product;
use crate::Instructions;
use crate::lanes::{Avx2, Avx512, Lanes, ROWS};
use crate::read_ahead::ReadAhead;
use inputs::Inputs;
use tile::{Totals, in_tiles};
use unpack::{Format, GROUPS, Panel, Rows};

/// At most this many tokens share each unpacking of the weights.
const MOST_TOKENS: usize = 128;
const WIDTH: usize = 32 * GROUPS;

pub unsafe fn compute<F: Format>(product: &Product<'_>, on: Instructions, taken: &AtomicU32) {
    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn on_avx2<F: Format>(product: &Product<'_>, taken: &AtomicU32) {
        unsafe { take_panels::<F, Avx2, 4>(product, taken) }
    }
    #[target_feature(enable = "avx512bw,avx512dq")]
    unsafe fn on_avx512<F: Format>(product: &Product<'_>, taken: &AtomicU32) {
        unsafe { take_panels::<F, Avx512<false>, 6>(product, taken) }
    }
    #[target_feature(enable = "avx512bw,avx512dq,avx512vnni")]
    unsafe fn on_vnni<F: Format>(product: &Product<'_>, taken: &AtomicU32) {
        unsafe { take_panels::<F, Avx512<true>, 6>(product, taken) }
    }
    // SAFETY: each of these passes its caller's promises on.
    unsafe {
        match on {
            Instructions::Avx2 => on_avx2::<F>(product, taken),
            Instructions::Avx512 => on_avx512::<F>(product, taken),
            Instructions::Vnni => on_vnni::<F>(product, taken),
        }
    }
}

/// A tile has `T` tokens.
#[inline(always)]
unsafe fn take_panels<F: Format, L: Lanes, const T: usize>(
    product: &Product<'_>,
    taken: &AtomicU32,
) {
    let &Product { columns, rows, .. } = product;
    let (tiles, all) = (rows.div_ceil(L::TILE_ROWS), product.inputs.len() / columns);
    let at_once = all.div_ceil(all.div_ceil(MOST_TOKENS).max(1)).next_multiple_of(T).max(T);
    let (mut rounded, mut rounded_part, mut totals) = (Vec::new(), None, Vec::new());
    // SAFETY: a panel is plain numbers.
    let mut panels: [Panel; 2] = unsafe { std::mem::zeroed() };
    // A thread takes its next rows early, so that it can fetch them meanwhile.
    let take = || taken.fetch_add(1, Relaxed) as usize;
    let mut next = take();
    loop {
        let now = std::mem::replace(&mut next, take());
        let (part, firsts) = (now / tiles, [now, next].map(|share| share % tiles * L::TILE_ROWS));
        let Some(inputs) = product.inputs.chunks(at_once * columns).nth(part) else { return };
        let tokens = inputs.len() / columns;
        // SAFETY: the caller has the instructions, the sizes agree, and these outputs are this
        // thread's alone.
        unsafe {
            if rounded_part.replace(part) != Some(part) {
                rounded.resize(tokens * columns.div_ceil(WIDTH), [Inputs::default(); GROUPS]);
                for (token, values) in inputs.chunks(columns).enumerate() {
                    for (group, values) in values.as_chunks().0.iter().enumerate() {
                        rounded[group / GROUPS * tokens + token][group % GROUPS] =
                            Inputs::rounded::<F, L>(values);
                    }
                }
            }
            totals.clear();
            totals.resize(tokens, [L::each_float(0.0); 2]);
            add_rows::<F, L, T>(product, firsts, &rounded, &mut panels, &mut totals);
            for (token, sums) in (part * at_once..).zip(&totals) {
                let outputs = product.outputs.add(token * rows + firsts[0]);
                match rows - firsts[0] {
                    left if left < L::TILE_ROWS => {
                        outputs.copy_from_nonoverlapping(sums.as_ptr().cast(), left)
                    }
                    _ => outputs.cast::<Totals<L>>().write_unaligned(*sums),
                }
            }
        }
    }
}

/// `rounded` holds each token's inputs for the first panel's columns, then for the second's, and so on.
#[inline(always)]
unsafe fn add_rows<F: Format, L: Lanes, const T: usize>(
    product: &Product<'_>,
    [first, next]: [usize; 2],
    rounded: &[[Inputs; GROUPS]],
    panels: &mut [Panel; 2],
    totals: &mut [Totals<L>],
) {
    let row_bytes = product.weights.len() / product.rows;
    // Past the last row, that one stands in.
    let start = |row: usize| product.weights[row.min(product.rows - 1) * row_bytes..].as_ptr();
    let mut rows: [_; 2 * ROWS / 8] =
        array::from_fn(|eighth| Rows(array::from_fn(|row| start(first + 8 * eighth + row))));
    let rows = &mut rows[..L::TILE_ROWS / 8];
    // A little over half of what lies ahead is fetched while unpacking, and the rest while multiplying.
    let (lines, steps) = (L::TILE_ROWS * F::BYTES / 64, totals.len().div_ceil(T) * GROUPS);
    let ahead = &mut ReadAhead::new(start(next), (3 * lines).div_ceil(7 * steps));
    for (column, inputs) in (0..).step_by(WIDTH).zip(rounded.chunks(totals.len())) {
        let groups = GROUPS.min((product.columns - column) / 32);
        ahead.allow(L::TILE_ROWS * F::BYTES);
        // SAFETY: the caller has the instructions, and each row has these groups.
        unsafe {
            for (eighth, rows) in rows.iter_mut().enumerate() {
                ahead.fetch((4 * lines).div_ceil(7 * L::TILE_ROWS / 8));
                F::unpack(rows, &mut panels[8 * eighth / ROWS][..groups], eighth % (ROWS / 8));
                rows.0 = rows.0.map(|row| row.wrapping_add(F::BYTES));
            }
            let (inputs, totals) = in_tiles::<F, L, T>(panels, groups, inputs, totals, ahead);
            let (inputs, totals) = in_tiles::<F, L, 3>(panels, groups, inputs, totals, ahead);
            let (inputs, totals) = in_tiles::<F, L, 2>(panels, groups, inputs, totals, ahead);
            in_tiles::<F, L, 1>(panels, groups, inputs, totals, ahead);
        }
    }
}
