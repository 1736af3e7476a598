//! A linear layer in 16-bit integers, of which AVX2 multiplies twice as many at once as of floats.
//!
//! Each row and each token is scaled to one length, at which no dot product can pass 32 bits. That
//! leaves about four digits to a value, with no scales within a row.

use std::array;
use std::ops::Range;

use crate::lanes::{Avx2, Avx512, Lanes};
use crate::read_ahead::ReadAhead;
use crate::{Instructions, Shared, Threads};

/// This is the root of 2^31, less room for rounding.
const LENGTH: f32 = 46_000.0;
const MOST_COLUMNS: usize = 1 << 16;
const ROWS: usize = 16;
const UNROLLED: usize = 4;
/// This many tokens' inputs stay in the cache while the rows pass.
const CACHED_TOKENS: usize = 80;

pub struct Dense {
    /// For each 16 rows and each two columns, every row has a lane.
    weights: Vec<Step>,
    scales: Vec<f32>,
    biases: Vec<f32>,
    columns: usize,
    on: Instructions,
}

/// Sixteen rows against some consecutive tokens.
struct Task<'a> {
    layer: &'a Dense,
    first_row: usize,
    numbers: &'a [[i16; 2]],
    scales: &'a [f32],
    outputs: Shared<f32>,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Step([[i16; 2]; ROWS]);

impl Dense {
    /// AVX-512 without VNNI multiplies floats as fast, and so is not among them.
    pub fn faster_instructions() -> Option<Instructions> {
        Instructions::best().filter(|&best| best != Instructions::Avx512)
    }

    pub fn takes(rows: usize, columns: usize) -> bool {
        rows.is_multiple_of(ROWS)
            && columns.is_multiple_of(16)
            && (1..=MOST_COLUMNS).contains(&columns)
    }

    /// `weights` is `[rows, columns]`, with a bias for each row.
    pub fn new(weights: &[f32], biases: &[f32], on: Instructions) -> Self {
        let (rows, columns) = (biases.len(), weights.len() / biases.len());
        assert!(on.is_available() && Self::takes(rows, columns) && weights.len() == rows * columns);
        let (mut steps, mut scales) = (Vec::with_capacity(weights.len() / 32), Vec::new());
        let mut numbers = vec![[0; 2]; ROWS * columns / 2];
        for panel in weights.chunks(ROWS * columns) {
            for (row, numbers) in panel.chunks(columns).zip(numbers.chunks_mut(columns / 2)) {
                // SAFETY: the CPU has the instructions.
                scales.push(unsafe { round(row, numbers) });
            }
            let step = |at| Step(array::from_fn(|row| numbers[row * columns / 2 + at]));
            steps.extend((0..columns / 2).map(step));
        }
        Self { weights: steps, scales, biases: biases.to_vec(), columns, on }
    }

    pub fn rows(&self) -> usize {
        self.biases.len()
    }

    /// `inputs` is `[tokens, columns]`, and `outputs` is `[tokens, rows]`.
    pub fn apply(&self, inputs: &[f32], outputs: &mut [f32], threads: Threads<'_>) {
        let (tokens, steps, panels) =
            (inputs.len() / self.columns, self.columns / 2, self.rows() / ROWS);
        assert!(inputs.len() == tokens * self.columns && outputs.len() == tokens * self.rows());
        let (mut numbers, mut scales) = (vec![[0; 2]; tokens * steps], vec![0.0; tokens]);
        let shared = (Shared(numbers.as_mut_ptr()), Shared(scales.as_mut_ptr()));
        // SAFETY: each task has a token of its own, and `new` has checked the CPU.
        threads(tokens, &|token| unsafe {
            let values = &inputs[token * self.columns..][..self.columns];
            shared.1.part(token, 1)[0] = round(values, shared.0.part(token * steps, steps));
        });
        let outputs = Shared(outputs.as_mut_ptr());
        threads(tokens.div_ceil(CACHED_TOKENS) * panels, &|task| {
            let (start, first_row) = (task / panels * CACHED_TOKENS, task % panels * ROWS);
            let cached = start..tokens.min(start + CACHED_TOKENS);
            let task = Task { layer: self, first_row, numbers: &numbers, scales: &scales, outputs };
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
        unsafe { self.in_tiles::<Avx2, 2, 5>(tokens) }
    }

    #[target_feature(enable = "avx512bw")]
    unsafe fn on_avx512(&self, tokens: Range<usize>) {
        unsafe { self.in_tiles::<Avx512<false>, 1, 10>(tokens) }
    }

    #[target_feature(enable = "avx512bw,avx512vnni")]
    unsafe fn on_vnni(&self, tokens: Range<usize>) {
        unsafe { self.in_tiles::<Avx512<true>, 1, 10>(tokens) }
    }

    /// The rows fill `R` registers, and a tile has `T` tokens.
    #[inline(always)]
    unsafe fn in_tiles<L: Lanes, const R: usize, const T: usize>(&self, mut tokens: Range<usize>) {
        // A thread's tasks are mostly consecutive, so it will want the next rows.
        let steps = self.layer.columns / 2;
        let next = self.layer.weights[(self.first_row / ROWS + 1) * steps..].as_ptr().cast();
        let ahead = &mut ReadAhead::new(next, UNROLLED.div_ceil(tokens.len().div_ceil(T)));
        ahead.allow(steps * size_of::<Step>());
        while !tokens.is_empty() {
            tokens.start += unsafe {
                match tokens.len() {
                    1 => self.tile::<L, R, 1>(&tokens, ahead),
                    2 => self.tile::<L, R, 2>(&tokens, ahead),
                    3 => self.tile::<L, R, 3>(&tokens, ahead),
                    _ => self.tile::<L, R, T>(&tokens, ahead),
                }
            };
        }
    }

    /// Takes up to `T` of the tokens, and gives `T`. A short tile repeats its last token.
    #[inline(always)]
    unsafe fn tile<L: Lanes, const R: usize, const T: usize>(
        &self,
        tokens: &Range<usize>,
        ahead: &mut ReadAhead,
    ) -> usize {
        let (&Self { layer, first_row, .. }, steps) = (self, self.layer.columns / 2);
        let token = |index| (tokens.end - 1).min(tokens.start + index);
        let inputs: [_; T] =
            array::from_fn(|index| self.numbers[token(index) * steps..][..steps].as_ptr());
        let weights = layer.weights[first_row / ROWS * steps..][..steps].as_chunks::<UNROLLED>().0;
        // SAFETY: each token has as many steps, and each of the layer's arrays has these rows.
        unsafe {
            let mut sums = [[L::each(0); R]; T];
            for (start, run) in (0..).step_by(UNROLLED).zip(weights) {
                ahead.step();
                for (at, step) in (start..).zip(run) {
                    let weights = step.0.as_ptr().cast::<[L::Integers; R]>().read();
                    for (sums, input) in sums.iter_mut().zip(inputs) {
                        let two = L::each(input.add(at).cast::<i32>().read_unaligned());
                        for (sum, weights) in sums.iter_mut().zip(weights) {
                            *sum = L::add_wide(*sum, weights, two);
                        }
                    }
                }
            }
            let of_rows =
                |all: &[f32]| all[first_row..].as_ptr().cast::<[L::Floats; R]>().read_unaligned();
            let scales = of_rows(&layer.scales);
            for (token, sums) in tokens.clone().zip(sums) {
                let (mut totals, scale) =
                    (of_rows(&layer.biases), L::each_float(self.scales[token]));
                for row in 0..R {
                    totals[row] = L::add_scaled(totals[row], sums[row], [scales[row], scale]);
                }
                let outputs = self.outputs.part(token * layer.rows() + first_row, ROWS);
                outputs.as_mut_ptr().cast::<[L::Floats; R]>().write_unaligned(totals);
            }
        }
        T
    }
}

/// Gives the scale, which is NaN if any value is.
#[target_feature(enable = "avx2,fma")]
fn round(values: &[f32], numbers: &mut [[i16; 2]]) -> f32 {
    let (mut squares, mut largest) = ([0.0_f32; 16], [0_u32; 16]);
    for run in values.as_chunks::<16>().0 {
        squares = array::from_fn(|lane| run[lane].mul_add(run[lane], squares[lane]));
        // Without their signs, floats are ordered like their bits.
        largest = array::from_fn(|lane| largest[lane].max(run[lane].abs().to_bits()));
    }
    let by_length = squares.iter().sum::<f32>().sqrt() / LENGTH;
    let by_largest = f32::from_bits(largest.into_iter().max().unwrap_or(0)) / f32::from(i16::MAX);
    let scale = if by_length < by_largest { by_largest } else { by_length };
    let step = scale.max(f32::MIN_POSITIVE).recip();
    // Past 2^23 a float has no fraction, so the sum's lowest bits are the rounded number.
    let shift = (3 << 22) as f32;
    for (number, value) in numbers.as_flattened_mut().iter_mut().zip(values) {
        *number = value.mul_add(step, shift).to_bits() as i16;
    }
    scale
}
