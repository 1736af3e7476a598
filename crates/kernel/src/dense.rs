//! A small model's linear layer in bytes: 7 bits for a weight, and 8 for an input.
//!
//! Each 64 values have a scale of their own, since DeBERTa's few huge ones would drown the others.
//! It also bounds their length, so that a whole group's products can be summed in 16 bits.

use std::arch::x86_64::*;
use std::array;
use std::mem::transmute;
use std::ops::Range;

use crate::lanes::{Avx2, Avx512, Lanes, ROWS};
use crate::read_ahead::ReadAhead;
use crate::rounding::{self, Sum};
use crate::{Instructions, Shared, Threads};

const GROUP: usize = 64;
/// This many bytes of inputs stay in the cache while the rows pass.
const CACHED_BYTES: usize = 256 << 10;

/// The largest number, and the greatest length of those that one half of a lane sums.
struct Bounds(f32, f32);
// Rounding adds under 3 to a length, and 155 * 211 is under 2^15.
const OF_WEIGHTS: Bounds = Bounds(63.0, 152.0);
const OF_INPUTS: Bounds = Bounds(127.0, 208.0);
/// The instructions want weights without a sign.
const OFFSET: u8 = 64;

pub struct Dense {
    /// The first 16 rows' groups, and then the next rows'.
    weights: Vec<Weights>,
    biases: Vec<f32>,
    groups: usize,
    on: Instructions,
}

/// One group of 16 rows, of which each has a lane. A step is four consecutive numbers.
#[repr(C, align(64))]
struct Weights {
    steps: [[i32; ROWS]; GROUP / 4],
    scales: [f32; ROWS],
}

/// One group of one token.
#[derive(Clone, Copy, Default)]
struct Inputs {
    steps: [[i32; 8]; 2],
    scale: f32,
    /// A sum of products starts here, which takes the weights' offset out of it.
    start: i32,
}

/// A tile's rows against some consecutive tokens.
struct Task<'a> {
    layer: &'a Dense,
    first_row: usize,
    inputs: &'a [Inputs],
    outputs: Shared<f32>,
}

impl Dense {
    pub fn takes(rows: usize, columns: usize) -> bool {
        rows.is_multiple_of(2 * ROWS) && columns.is_multiple_of(GROUP) && rows * columns > 0
    }

    /// `weights` is `[rows, columns]`, with a bias for each row.
    pub fn new(weights: &[f32], biases: &[f32], on: Instructions) -> Self {
        let (rows, columns) = (biases.len(), weights.len() / biases.len());
        assert!(on.is_available() && Self::takes(rows, columns) && weights.len() == rows * columns);
        let (all, groups) = (weights.as_chunks().0, columns / GROUP);
        let packed = |at: usize| {
            let mut packed = Weights { steps: [[0; ROWS]; GROUP / 4], scales: [0.0; ROWS] };
            for row in 0..ROWS {
                let values = &all[(at / groups * ROWS + row) * groups + at % groups];
                // SAFETY: the CPU has the instructions.
                let (steps, scale) = unsafe { rounded(values, &OF_WEIGHTS) };
                packed.scales[row] = scale;
                for (step, four) in packed.steps.iter_mut().zip(steps.as_flattened()) {
                    // This adds the offset to each of the four, within its 7 bits.
                    step[row] = (four & 0x7F7F_7F7F) ^ i32::from_le_bytes([OFFSET; 4]);
                }
            }
            packed
        };
        Self {
            weights: (0..rows / ROWS * groups).map(packed).collect(),
            biases: biases.to_vec(),
            groups,
            on,
        }
    }

    pub fn rows(&self) -> usize {
        self.biases.len()
    }

    /// `inputs` is `[tokens, columns]`, and `outputs` is `[tokens, rows]`.
    pub fn apply(&self, inputs: &[f32], outputs: &mut [f32], threads: Threads<'_>) {
        let (tile_rows, tile_tokens) =
            if self.on == Instructions::Avx2 { (ROWS, 5) } else { (2 * ROWS, 6) };
        let (groups, tiles) = (self.groups, self.rows() / tile_rows);
        let tokens = inputs.len() / (groups * GROUP);
        assert!(inputs.len() == tokens * groups * GROUP && outputs.len() == tokens * self.rows());
        let mut rounded = vec![Inputs::default(); tokens * groups];
        let shared = Shared(rounded.as_mut_ptr());
        // SAFETY: each task has a token of its own, and `new` has checked the CPU.
        threads(tokens, &|token| unsafe {
            let values = &inputs.as_chunks().0[token * groups..];
            for (group, values) in shared.part(token * groups, groups).iter_mut().zip(values) {
                *group = Inputs::of(values, self.on);
            }
        });
        let parts = inputs.len().div_ceil(CACHED_BYTES);
        let at_once = tokens.div_ceil(parts.max(1)).next_multiple_of(tile_tokens);
        let outputs = Shared(outputs.as_mut_ptr());
        threads(parts * tiles, &|task| {
            let (start, first_row) = (task / tiles * at_once, task % tiles * tile_rows);
            let cached = start..tokens.min(start + at_once);
            let task = Task { layer: self, first_row, inputs: &rounded, outputs };
            // SAFETY: only this task has these rows of these tokens, and `new` has checked the CPU.
            unsafe {
                match self.on {
                    Instructions::Avx2 => task.on_avx2(cached),
                    Instructions::Avx512 => task.on_avx512(cached),
                    Instructions::Vnni => task.on_vnni(cached),
                }
            }
        });
    }
}

// SAFETY: each of these passes its caller's promises on.
impl Task<'_> {
    #[target_feature(enable = "avx2,fma")]
    unsafe fn on_avx2(&self, tokens: Range<usize>) {
        unsafe { self.in_tiles::<Avx2, 5>(tokens) }
    }

    #[target_feature(enable = "avx512bw")]
    unsafe fn on_avx512(&self, tokens: Range<usize>) {
        unsafe { self.in_tiles::<Avx512<false>, 6>(tokens) }
    }

    #[target_feature(enable = "avx512bw,avx512vnni")]
    unsafe fn on_vnni(&self, tokens: Range<usize>) {
        unsafe { self.in_tiles::<Avx512<true>, 6>(tokens) }
    }

    /// A tile has `T` tokens.
    #[inline(always)]
    unsafe fn in_tiles<L: Lanes, const T: usize>(&self, mut tokens: Range<usize>) {
        // A thread's tasks are mostly consecutive, so it will want the next rows.
        let (groups, bytes) = (self.layer.groups, L::PANELS * size_of::<Weights>());
        let next = self.layer.weights[(self.first_row / ROWS + L::PANELS) * groups..].as_ptr();
        let lines = (bytes / 64).div_ceil(tokens.len().div_ceil(T).max(1));
        let ahead = &mut ReadAhead::new(next.cast(), lines);
        ahead.allow(groups * bytes);
        while !tokens.is_empty() {
            tokens.start += unsafe {
                match tokens.len() {
                    1 => self.tile::<L, 1>(&tokens, ahead),
                    2 => self.tile::<L, 2>(&tokens, ahead),
                    3 => self.tile::<L, 3>(&tokens, ahead),
                    4 => self.tile::<L, 4>(&tokens, ahead),
                    _ => self.tile::<L, T>(&tokens, ahead),
                }
            };
        }
    }

    /// Takes up to `T` of the tokens, and gives `T`. A short tile repeats its last token.
    #[inline(always)]
    unsafe fn tile<L: Lanes, const T: usize>(
        &self,
        tokens: &Range<usize>,
        ahead: &mut ReadAhead,
    ) -> usize {
        let (&Self { layer, first_row, .. }, groups) = (self, self.layer.groups);
        let token = |index| (tokens.end - 1).min(tokens.start + index);
        let inputs: [_; T] =
            array::from_fn(|index| self.inputs[token(index) * groups..][..groups].as_ptr());
        // SAFETY: each token has as many groups, and each of the layer's arrays has these rows.
        unsafe {
            let mut totals =
                [layer.biases[first_row..].as_ptr().cast::<[L::Floats; 2]>().read_unaligned(); T];
            let panel = |at: usize| &layer.weights[(first_row / ROWS + at) * groups..][..groups];
            for (group, (early, late)) in panel(0).iter().zip(panel(L::PANELS - 1)).enumerate() {
                ahead.step();
                let inputs = inputs.map(|first| &*first.add(group));
                let mut sums = [[L::each(0); 2]; T];
                for (sums, inputs) in sums.iter_mut().zip(inputs) {
                    *sums = [L::each(inputs.start); 2];
                }
                for at in 0..GROUP / 4 {
                    let weights = L::both(&early.steps[at], &late.steps[at]);
                    for (sums, inputs) in sums.iter_mut().zip(inputs) {
                        let four = L::each(inputs.steps.as_flattened()[at]);
                        for (sum, weights) in sums.iter_mut().zip(weights) {
                            *sum = L::add_small(*sum, weights, four);
                        }
                    }
                }
                let scales = L::both(&early.scales, &late.scales);
                for token in 0..T {
                    let scale = L::each_float(inputs[token].scale);
                    for row in 0..2 {
                        let (total, sum) = (&mut totals[token][row], L::widened(sums[token][row]));
                        let added = L::add_scaled(L::load(total), sum, [scales[row], scale]);
                        L::store(total, added);
                    }
                }
            }
            for (token, totals) in tokens.clone().zip(totals) {
                let outputs = self.outputs.part(token * layer.rows() + first_row, L::TILE_ROWS);
                outputs.as_mut_ptr().cast::<[L::Floats; 2]>().write_unaligned(totals);
            }
        }
        T
    }
}

impl Inputs {
    #[target_feature(enable = "avx2,fma")]
    fn of(values: &[f32; GROUP], on: Instructions) -> Self {
        let (steps, scale) = rounded(values, &OF_INPUTS);
        let ([a, b], [c, d]) = (Sum::of_halves(steps[0]), Sum::of_halves(steps[1]));
        let start = a.plus(b).plus(c).plus(d).start(OFFSET.into(), on == Instructions::Vnni);
        Self { steps, scale, start }
    }
}

/// Gives the numbers and their scale, which is NaN if any value is.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn rounded(values: &[f32; GROUP], &Bounds(most, longest): &Bounds) -> ([[i32; 8]; 2], f32) {
    // SAFETY: both times, plain numbers become as many plain numbers.
    let eights = unsafe { transmute::<[f32; GROUP], [__m256; GROUP / 8]>(*values) };
    let squares = eights.iter().fold(_mm256_setzero_ps(), |sum, &x| _mm256_fmadd_ps(x, x, sum));
    let [a, b, c, d, e, f, g, h] = unsafe { transmute::<__m256, [f32; 8]>(squares) };
    let by_length = (a + b + e + f).max(c + d + g + h).sqrt() / longest;
    let by_largest = rounding::largest(values) / most;
    let scale = if by_largest < by_length { by_length } else { by_largest };
    let half = |at: usize| rounding::steps(&values.as_chunks().0[at], scale);
    ([half(0), half(1)], scale)
}
