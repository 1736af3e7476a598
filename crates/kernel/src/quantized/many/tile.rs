//! The innermost loop: a tile's rows against a few tokens, with the sums in registers.

use super::inputs::Inputs;
use super::unpack::{Format, GROUPS, Panel};
use crate::lanes::Lanes;
use crate::read_ahead::ReadAhead;

/// One token's outputs for a tile's rows.
pub type Totals<L> = [<L as Lanes>::Floats; 2];

/// Adds the products of the panels' first `groups` to the tokens' totals, `T` tokens at a time, and
/// gives those that are left.
///
/// # Safety
///
/// The CPU must have the instructions.
#[inline(always)]
pub unsafe fn in_tiles<'a, F: Format, L: Lanes, const T: usize>(
    panels: &[Panel; 2],
    groups: usize,
    inputs: &'a [[Inputs; GROUPS]],
    totals: &'a mut [Totals<L>],
    ahead: &mut ReadAhead,
) -> (&'a [[Inputs; GROUPS]], &'a mut [Totals<L>]) {
    let (inputs, other_inputs) = inputs.as_chunks::<T>();
    let (totals, other_totals) = totals.as_chunks_mut::<T>();
    for (inputs, totals) in inputs.iter().zip(totals) {
        for group in 0..groups.min(GROUPS) {
            ahead.step();
            let inputs = std::array::from_fn(|token| &inputs[token][group]);
            // SAFETY: this passes its caller's promise on.
            unsafe {
                add_part::<F, L, T>(panels, group, 0, inputs, totals);
                if F::HAS_HALVES {
                    add_part::<F, L, T>(panels, group, 1, inputs, totals);
                }
            }
        }
    }
    (other_inputs, other_totals)
}

/// A part is all of a group that has one scale.
#[inline(always)]
unsafe fn add_part<F: Format, L: Lanes, const T: usize>(
    panels: &[Panel; 2],
    group: usize,
    part: usize,
    inputs: [&Inputs; T],
    totals: &mut [Totals<L>; T],
) {
    let (early, late) = (&panels[0][group], &panels[1][group]);
    let steps = if F::HAS_HALVES { 4 * part..4 * part + 4 } else { 0..8 };
    // SAFETY: the caller has the instructions, and each array is aligned and has a lane for each row.
    unsafe {
        let mut sums = [[L::each(0); 2]; T];
        if F::OFFSET != 0 || F::IS_SIGNED && L::HAS_VNNI {
            for (sums, inputs) in sums.iter_mut().zip(inputs) {
                *sums = [L::each(inputs.starts[part]); 2];
            }
        }
        for step in steps {
            let weights = L::both(&early.steps[step], &late.steps[step]);
            for (sums, inputs) in sums.iter_mut().zip(inputs) {
                let four = L::each(inputs.steps[step]);
                for (sum, weights) in sums.iter_mut().zip(weights) {
                    *sum = match F::IS_SIGNED {
                        true => L::add_signed(*sum, weights, four),
                        false => L::add_small(*sum, weights, four),
                    };
                }
            }
        }
        let scales = L::both(&early.factors[part], &late.factors[part]);
        let minima = L::both(&early.factors[1], &late.factors[1]);
        for token in 0..T {
            let (scale, of_values) =
                (L::each_float(inputs[token].scale), L::each_float(inputs[token].sum));
            for row in 0..2 {
                let sum = sums[token][row];
                let sum = if F::IS_SIGNED { sum } else { L::widened(sum) };
                let mut total =
                    L::add_scaled(L::load(&totals[token][row]), sum, [scales[row], scale]);
                if F::HAS_MINIMA {
                    total = L::subtract_product(total, [minima[row], of_values]);
                }
                L::store(&mut totals[token][row], total);
            }
        }
    }
}
