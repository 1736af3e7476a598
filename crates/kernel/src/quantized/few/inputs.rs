//! A token's values, 256 at a time, rounded to 8 bits.

use std::arch::x86_64::*;
use std::mem::transmute;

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
            // Without their signs, floats are ordered like their bits, which compare faster.
            let largest = group.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0);
            scales[lane] = f32::from_bits(largest) / 127.0;
            let step = _mm256_set1_ps(scales[lane].max(f32::MIN_POSITIVE).recip());
            // SAFETY: plain numbers become as many plain numbers.
            let halves = unsafe { transmute::<[f32; 32], [[__m256; 2]; 2]>(*group) };
            for (half, [first, second]) in halves.into_iter().enumerate() {
                let shorts = |values| {
                    let numbers = _mm256_cvtps_epi32(_mm256_mul_ps(values, step));
                    _mm_packs_epi32(
                        _mm256_castsi256_si128(numbers),
                        _mm256_extracti128_si256::<1>(numbers),
                    )
                };
                let bytes = _mm_packs_epi16(shorts(first), shorts(second));
                // SAFETY: as above.
                let packed = unsafe { transmute::<__m128i, [i32; 4]>(bytes) };
                for (register, word) in words[4 * half..].iter_mut().zip(packed) {
                    register[lane] = word;
                }
                // SAFETY: as above.
                let sum: i32 = unsafe { transmute::<__m128i, [i8; 16]>(bytes) }
                    .into_iter()
                    .map(i32::from)
                    .sum();
                biases[half][lane] = -32 * sum;
                sums[lane] += scales[lane] * sum as f32;
            }
        }
        // SAFETY: as above.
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
