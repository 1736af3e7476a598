//! A token's values, 256 at a time, rounded to 8 bits.

use std::arch::x86_64::*;
use std::mem::transmute;

use crate::rounding::{self, Sum};

pub const WIDTH: usize = 256;

/// Each of the 8 lanes has 32 consecutive values, four in each of eight registers, so that a lane
/// needs only one scale. A value is `scale * number`.
pub struct Inputs {
    pub numbers: [__m256i; 8],
    pub scale: __m256,
    /// Each lane holds the sum of its values.
    pub sum: __m256,
    /// Each lane holds minus 32 times the sum of one half of its numbers.
    pub biases: [__m256i; 2],
}

impl Inputs {
    /// llama.cpp rounds them too, but more coarsely, with one scale for all 256.
    #[target_feature(enable = "avx2")]
    pub fn rounded(values: &[f32; WIDTH]) -> Self {
        let (mut words, mut biases) = ([[0_i32; 8]; 8], [[0_i32; 8]; 2]);
        let (mut scales, mut sums) = ([0.0_f32; 8], [0.0_f32; 8]);
        for (lane, group) in values.as_chunks::<32>().0.iter().enumerate() {
            scales[lane] = rounding::largest(group) / 127.0;
            let steps = rounding::steps(group, scales[lane]);
            for (register, step) in words.iter_mut().zip(steps) {
                register[lane] = step;
            }
            for (register, half) in biases.iter_mut().zip(Sum::of_halves(steps)) {
                register[lane] = -32 * half.total();
                sums[lane] += scales[lane] * half.total() as f32;
            }
        }
        // SAFETY: plain numbers become as many plain numbers.
        unsafe {
            Self {
                numbers: transmute::<[[i32; 8]; 8], [__m256i; 8]>(words),
                scale: transmute::<[f32; 8], __m256>(scales),
                sum: transmute::<[f32; 8], __m256>(sums),
                biases: transmute::<[[i32; 8]; 2], [__m256i; 2]>(biases),
            }
        }
    }
}
