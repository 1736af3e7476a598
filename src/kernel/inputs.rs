//! A token's values, 256 at a time, rounded to 8 bits.

use std::arch::x86_64::*;
use std::mem::transmute;

pub const WIDTH: usize = 256;

/// Each of the 8 lanes has 32 consecutive values, four in each of eight registers, so that a lane
/// needs only one scale. A value is `scale * number`.
pub struct Inputs {
    pub numbers: [__m256i; 8],
    pub scale: __m256,
    /// Of the lane's values.
    pub sum: __m256,
    /// Minus 32 times the sum of each half of the lane's numbers.
    pub biases: [__m256i; 2],
}

impl Inputs {
    /// llama.cpp rounds them too, but more coarsely, with one scale for all 256.
    #[target_feature(enable = "avx512f")]
    pub fn rounded(values: &[f32; WIDTH]) -> Self {
        let (mut words, mut biases) = ([[0_i32; 8]; 8], [[0_i32; 8]; 2]);
        let (mut scales, mut sums) = ([0.0_f32; 8], [0.0_f32; 8]);
        for (lane, group) in values.as_chunks::<32>().0.iter().enumerate() {
            // SAFETY: here and below, plain numbers become as many plain numbers.
            let halves = unsafe { transmute::<[f32; 32], [__m512; 2]>(*group) };
            let largest = _mm512_max_ps(_mm512_abs_ps(halves[0]), _mm512_abs_ps(halves[1]));
            scales[lane] = _mm512_reduce_max_ps(largest) / 127.0;
            let step = _mm512_set1_ps(scales[lane].max(f32::MIN_POSITIVE).recip());
            for (half, values) in halves.into_iter().enumerate() {
                let numbers = _mm512_cvtps_epi32(_mm512_mul_ps(values, step));
                let packed = unsafe { transmute::<__m128i, [i32; 4]>(_mm512_cvtsepi32_epi8(numbers)) };
                for (register, word) in words[4 * half..].iter_mut().zip(packed) {
                    register[lane] = word;
                }
                let sum = _mm512_reduce_add_epi32(numbers);
                biases[half][lane] = sum.wrapping_mul(-32);
                sums[lane] += scales[lane] * sum as f32;
            }
        }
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
