//! A token's values, 32 at a time, rounded to 8 bits.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::unpack::Format;
use crate::lanes::Lanes;

/// A value is `scale * number`. llama.cpp rounds more coarsely for K-quants, with a scale for 256.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Inputs {
    /// Each holds four consecutive numbers.
    pub steps: [i32; 8],
    pub scale: f32,
    pub sum: f32,
    /// A sum of products starts here, which takes the weights' offset out of it.
    pub starts: [i32; 2],
}

impl Inputs {
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn rounded<F: Format, L: Lanes>(values: &[f32; 32]) -> Self {
        // Without their signs, floats are ordered like their bits, which compare faster.
        let largest = values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0);
        let scale = f32::from_bits(largest) / 127.0;
        let step = _mm256_set1_ps(scale.max(f32::MIN_POSITIVE).recip());
        // SAFETY: plain numbers become as many plain numbers.
        let [a, b, c, d] = unsafe { transmute::<[f32; 32], [__m256; 4]>(*values) };
        let round = |values| _mm256_cvtps_epi32(_mm256_mul_ps(values, step));
        let (first, second) =
            (_mm256_packs_epi32(round(a), round(b)), _mm256_packs_epi32(round(c), round(d)));
        let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
        let numbers = _mm256_permutevar8x32_epi32(_mm256_packs_epi16(first, second), order);

        // Each half's sums are kept as the products are: the first two numbers of every step
        // apart from the last two.
        let pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), numbers);
        let pairs = _mm256_add_epi16(pairs, _mm256_shuffle_epi32::<0b01_00_11_10>(pairs));
        let pairs = _mm256_add_epi16(pairs, _mm256_shuffle_epi32::<0b10_11_00_01>(pairs));
        // SAFETY: as above.
        let (steps, [first, _, _, _, second, ..]) = unsafe {
            (transmute::<__m256i, [i32; 8]>(numbers), transmute::<__m256i, [[i16; 2]; 8]>(pairs))
        };
        let whole = [first[0] + second[0], first[1] + second[1]];
        let offset = if F::IS_SIGNED && L::HAS_VNNI { 128 } else { F::OFFSET };
        let start = |[early, late]: [i16; 2]| {
            let (early, late) = (-offset * i32::from(early), -offset * i32::from(late));
            if L::HAS_VNNI { early + late } else { late << 16 | early & 0xFFFF }
        };
        let starts = if F::HAS_HALVES { [start(first), start(second)] } else { [start(whole), 0] };
        Self { steps, scale, sum: scale * f32::from(whole[0] + whole[1]), starts }
    }
}
