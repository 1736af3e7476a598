//! The innermost loop: a panel's rows against a few tokens, with the sums in registers.

use super::inputs::Inputs;
use super::unpack::{Format, GROUPS, Group, ROWS};
use crate::lanes::Lanes;
use crate::read_ahead::ReadAhead;

/// One token's outputs for a panel's rows.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Totals(pub [f32; ROWS]);

/// Adds a panel's products to the tokens' totals, `T` tokens at a time, and gives those that are left.
///
/// # Safety
///
/// The CPU must have the instructions.
#[inline(always)]
pub unsafe fn in_tiles<'a, F: Format, L: Lanes, const R: usize, const T: usize>(
    groups: &[Group],
    inputs: &'a [[Inputs; GROUPS]],
    totals: &'a mut [Totals],
    ahead: &mut ReadAhead,
) -> (&'a [[Inputs; GROUPS]], &'a mut [Totals]) {
    const { assert!(R * L::COUNT == ROWS) };
    let (inputs, other_inputs) = inputs.as_chunks::<T>();
    let (totals, other_totals) = totals.as_chunks_mut::<T>();
    for (inputs, totals) in inputs.iter().zip(totals) {
        for (index, group) in groups.iter().enumerate().take(GROUPS) {
            ahead.step();
            let inputs = std::array::from_fn(|token| &inputs[token][index]);
            // SAFETY: this passes its caller's promise on.
            unsafe {
                add_part::<F, L, R, T>(group, 0, inputs, totals);
                if F::HAS_HALVES {
                    add_part::<F, L, R, T>(group, 1, inputs, totals);
                }
            }
        }
    }
    (other_inputs, other_totals)
}

/// A part is all of a group that has one scale.
#[inline(always)]
unsafe fn add_part<F: Format, L: Lanes, const R: usize, const T: usize>(
    group: &Group,
    part: usize,
    inputs: [&Inputs; T],
    totals: &mut [Totals; T],
) {
    let steps = if F::HAS_HALVES { 4 * part..4 * part + 4 } else { 0..8 };
    // SAFETY: the caller has the instructions, and each array is aligned and has a lane for each row.
    unsafe {
        let mut sums = [[L::each(0); R]; T];
        if F::OFFSET != 0 || F::IS_SIGNED && L::HAS_VNNI {
            for (sums, inputs) in sums.iter_mut().zip(inputs) {
                *sums = [L::each(inputs.starts[part]); R];
            }
        }
        for step in steps {
            let weights = group.steps[step].as_ptr().cast::<[L::Integers; R]>().read();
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
        let factors = |which: usize| group.factors[which].as_ptr().cast::<[L::Floats; R]>().read();
        let (scales, minima) = (factors(part), factors(1));
        for token in 0..T {
            let (scale, of_values) =
                (L::each_float(inputs[token].scale), L::each_float(inputs[token].sum));
            for row in 0..R {
                let sum = sums[token][row];
                let sum = if F::IS_SIGNED { sum } else { L::widened(sum) };
                // Volatile keeps the totals in memory, and the registers free for the sums.
                let place = totals[token].0.as_mut_ptr().cast::<L::Floats>().add(row);
                let mut total = L::add_scaled(place.read_volatile(), sum, [scales[row], scale]);
                if F::HAS_MINIMA {
                    total = L::subtract_product(total, [minima[row], of_values]);
                }
                place.write_volatile(total);
            }
        }
    }
}
