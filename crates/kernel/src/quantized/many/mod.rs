//! A product with many tokens. A panel of rows is unpacked into the first-level cache, with a lane
//! for each row, and all the tokens then pass over it.

mod inputs;
mod tile;
pub mod unpack;

use std::array;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Product;
use crate::Instructions;
use crate::lanes::{Avx2, Avx512, Lanes};
use crate::read_ahead::ReadAhead;
use inputs::Inputs;
use tile::{Totals, in_tiles};
use unpack::{Format, GROUPS, Panel, ROWS, Rows};

/// At most this many tokens share each unpacking of the weights.
const MOST_TOKENS: usize = 128;
const WIDTH: usize = 32 * GROUPS;

pub unsafe fn compute<F: Format>(product: &Product<'_>, on: Instructions, taken: &AtomicU32) {
    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn on_avx2<F: Format>(product: &Product<'_>, taken: &AtomicU32) {
        unsafe { take_panels::<F, Avx2, 2, 4>(product, taken) }
    }
    #[target_feature(enable = "avx512bw,avx512dq")]
    unsafe fn on_avx512<F: Format>(product: &Product<'_>, taken: &AtomicU32) {
        unsafe { take_panels::<F, Avx512<false>, 1, 8>(product, taken) }
    }
    #[target_feature(enable = "avx512bw,avx512dq,avx512vnni")]
    unsafe fn on_vnni<F: Format>(product: &Product<'_>, taken: &AtomicU32) {
        unsafe { take_panels::<F, Avx512<true>, 1, 8>(product, taken) }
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

/// A panel's rows fill `R` registers, and a tile has `T` tokens.
#[inline(always)]
unsafe fn take_panels<F: Format, L: Lanes, const R: usize, const T: usize>(
    product: &Product<'_>,
    taken: &AtomicU32,
) {
    let &Product { columns, rows, .. } = product;
    let (panels, all) = (rows.div_ceil(ROWS), product.inputs.len() / columns);
    let at_once = all.div_ceil(all.div_ceil(MOST_TOKENS).max(1)).next_multiple_of(T).max(T);
    let (mut rounded, mut rounded_part, mut totals) = (Vec::new(), None, Vec::new());
    // SAFETY: a panel is plain numbers.
    let mut panel: Panel = unsafe { std::mem::zeroed() };
    // A thread takes its next rows early, so that it can fetch them meanwhile.
    let take = || taken.fetch_add(1, Relaxed) as usize;
    let mut next = take();
    loop {
        let now = std::mem::replace(&mut next, take());
        let (part, firsts) = (now / panels, [now, next].map(|share| share % panels * ROWS));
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
            totals.resize(tokens, Totals([0.0; ROWS]));
            add_rows::<F, L, R, T>(product, firsts, &rounded, &mut panel, &mut totals);
            for (token, Totals(sums)) in (part * at_once..).zip(&totals) {
                let outputs = product.outputs.add(token * rows + firsts[0]);
                match rows - firsts[0] {
                    ROWS.. => outputs.cast::<[f32; ROWS]>().write(*sums),
                    left => outputs.copy_from_nonoverlapping(sums.as_ptr(), left),
                }
            }
        }
    }
}

/// `rounded` holds each token's inputs for the first panel's columns, then for the second's, and so on.
#[inline(always)]
unsafe fn add_rows<F: Format, L: Lanes, const R: usize, const T: usize>(
    product: &Product<'_>,
    [first, next]: [usize; 2],
    rounded: &[[Inputs; GROUPS]],
    panel: &mut Panel,
    totals: &mut [Totals],
) {
    let row_bytes = product.weights.len() / product.rows;
    // Past the last row, that one stands in.
    let start = |row: usize| product.weights[row.min(product.rows - 1) * row_bytes..].as_ptr();
    let mut rows: [_; ROWS / 8] =
        array::from_fn(|eighth| Rows(array::from_fn(|row| start(first + 8 * eighth + row))));
    // Half of what lies ahead is fetched while unpacking, and half while multiplying.
    let lines = (ROWS * F::BYTES).div_ceil(2 * 64);
    let ahead = &mut ReadAhead::new(start(next), lines.div_ceil(totals.len().div_ceil(T) * GROUPS));
    for (column, inputs) in (0..).step_by(WIDTH).zip(rounded.chunks(totals.len())) {
        let groups = &mut panel[..GROUPS.min((product.columns - column) / 32)];
        ahead.allow(ROWS * F::BYTES);
        // SAFETY: the caller has the instructions, and each row has these groups.
        unsafe {
            for (eighth, rows) in rows.iter_mut().enumerate() {
                ahead.fetch(lines / (ROWS / 8));
                F::unpack(rows, groups, eighth);
                rows.0 = rows.0.map(|row| row.wrapping_add(F::BYTES));
            }
            let (inputs, totals) = in_tiles::<F, L, R, T>(groups, inputs, totals, ahead);
            let (inputs, totals) = in_tiles::<F, L, R, 3>(groups, inputs, totals, ahead);
            let (inputs, totals) = in_tiles::<F, L, R, 2>(groups, inputs, totals, ahead);
            in_tiles::<F, L, R, 1>(groups, inputs, totals, ahead);
        }
    }
}
