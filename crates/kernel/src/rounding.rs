//! Floats rounded to bytes, 32 at a time.

use std::arch::x86_64::*;
use std::mem::transmute;

/// The largest magnitude, or NaN if any value is.
#[inline]
pub fn largest(values: &[f32]) -> f32 {
    // Without their signs, floats are ordered like their bits, which compare faster.
    f32::from_bits(values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0))
}

/// A value is `scale * number`. A step is four consecutive numbers.
#[inline]
#[target_feature(enable = "avx2")]
pub fn steps(values: &[f32; 32], scale: f32) -> [i32; 8] {
    let factor = _mm256_set1_ps(scale.max(f32::MIN_POSITIVE).recip());
    // SAFETY: plain numbers become as many plain numbers, here and below.
    let [a, b, c, d] = unsafe { transmute::<[f32; 32], [__m256; 4]>(*values) };
    let round = |values| _mm256_cvtps_epi32(_mm256_mul_ps(values, factor));
    let shorts = |early, late| _mm256_packs_epi32(round(early), round(late));
    let bytes = _mm256_packs_epi16(shorts(a, b), shorts(c, d));
    let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    unsafe { transmute(_mm256_permutevar8x32_epi32(bytes, order)) }
}

/// A sum of some steps' numbers, kept as a lane without VNNI keeps their products: the first two of
/// every step apart from the last two.
#[derive(Clone, Copy)]
pub struct Sum([i16; 2]);

impl Sum {
    /// Those of the first four steps, and of the last four.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn of_halves(steps: [i32; 8]) -> [Self; 2] {
        // SAFETY: as above.
        let numbers = unsafe { transmute::<[i32; 8], __m256i>(steps) };
        let pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), numbers);
        let pairs = _mm256_add_epi16(pairs, _mm256_shuffle_epi32::<0b01_00_11_10>(pairs));
        let pairs = _mm256_add_epi16(pairs, _mm256_shuffle_epi32::<0b10_11_00_01>(pairs));
        // SAFETY: as above.
        let [first, _, _, _, second, ..] = unsafe { transmute::<__m256i, [[i16; 2]; 8]>(pairs) };
        [Self(first), Self(second)]
    }

    #[inline]
    pub fn plus(self, other: Self) -> Self {
        Self([self.0[0] + other.0[0], self.0[1] + other.0[1]])
    }

    #[inline]
    pub fn total(self) -> i32 {
        i32::from(self.0[0]) + i32::from(self.0[1])
    }

    /// Where a sum of products must start, to take the weights' offset out of it.
    #[inline]
    pub fn start(self, offset: i32, has_vnni: bool) -> i32 {
        let [early, late] = self.0.map(|half| -offset * i32::from(half));
        if has_vnni { early + late } else { late << 16 | early & 0xFFFF }
    }
}
