//! Blocks on AVX2, unpacked one row at a time and laid out like [`Inputs`].

use std::arch::x86_64::*;

use super::blocks::{Kernel, Q4K_BYTES, Q5K_BYTES, Q6K_BYTES, RowPair, read, six_bits};
use super::inputs::Inputs;
use crate::lanes::transposed;

pub type Q4K = Avx2<WithMinima<Q4K_BYTES>>;
pub type Q5K = Avx2<WithMinima<Q5K_BYTES>>;
pub type Q6K = Avx2<SixBits>;

pub struct Avx2<W>(W);

pub trait Weights {
    const BYTES: usize;

    unsafe fn unpack(block: *const u8) -> Self;

    /// Adds each lane's dot product to `total`.
    unsafe fn add_to(&self, total: __m256, inputs: &Inputs) -> __m256;
}

impl<W: Weights> Kernel for Avx2<W> {
    const BYTES: usize = W::BYTES;

    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn dots<const N: usize>(rows: &RowPair<'_>, tokens: [&[Inputs]; N]) -> [[f32; 2]; N] {
        let mut totals = [[_mm256_setzero_ps(); 2]; N];
        for block in 0..tokens[0].len() {
            for (row, start) in rows.block(block, W::BYTES).into_iter().enumerate() {
                // This keeps the compiler from copying the inputs to the stack for the second row.
                let tokens = std::hint::black_box(&tokens);
                // SAFETY: the row has this block, and so has each token.
                unsafe {
                    let weights = W::unpack(start);
                    for (total, token) in totals.iter_mut().zip(tokens) {
                        total[row] = weights.add_to(total[row], token.get_unchecked(block));
                    }
                }
            }
        }
        let mut dots = [[0.0; 2]; N];
        for (dot, [first, second]) in dots.iter_mut().zip(totals) {
            let pairs = _mm256_hadd_ps(first, second);
            let fours =
                _mm_add_ps(_mm256_castps256_ps128(pairs), _mm256_extractf128_ps::<1>(pairs));
            let both = _mm_hadd_ps(fours, fours);
            *dot = [_mm_cvtss_f32(both), _mm_cvtss_f32(_mm_movehdup_ps(both))];
        }
        dots
    }
}

pub struct WithMinima<const BYTES: usize> {
    numbers: [[__m256i; 4]; 2],
    scale: __m256,
    minimum: __m256,
}

impl<const BYTES: usize> Weights for WithMinima<BYTES> {
    const BYTES: usize = BYTES;

    #[inline]
    #[target_feature(enable = "avx2,f16c")]
    unsafe fn unpack(block: *const u8) -> Self {
        // SAFETY: what is read ends within the block.
        let half = |start: usize| unsafe {
            let ([a, b], [c, d]) =
                (nibbles(block, BYTES - 128 + start), nibbles(block, BYTES - 96 + start));
            let mut groups = [a, b, c, d];
            if BYTES == Q5K_BYTES {
                let high = read(block, 16 + start);
                add_high_bits(&mut groups, _mm256_set_m128i(_mm_srli_epi32::<4>(high), high), 1);
            }
            transposed(groups)
        };
        // SAFETY: what is read ends within the block.
        let factors = |which: usize| unsafe {
            let bytes = _mm_cvtsi64_si128(six_bits(read(block, 4), which));
            scaled(_mm256_cvtepu8_epi32(bytes), read(block, 2 * which))
        };
        Self { numbers: [half(0), half(16)], scale: factors(0), minimum: factors(1) }
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn add_to(&self, total: __m256, inputs: &Inputs) -> __m256 {
        let run = if BYTES == Q4K_BYTES { 8 } else { 4 };
        let dot = dot(_mm256_setzero_si256(), self.numbers.as_flattened(), &inputs.numbers, run);
        let total = _mm256_fnmadd_ps(self.minimum, inputs.sum, total);
        _mm256_fmadd_ps(dot, _mm256_mul_ps(self.scale, inputs.scale), total)
    }
}

pub struct SixBits {
    numbers: [[__m256i; 4]; 2],
    scales: [__m256; 2],
}

impl Weights for SixBits {
    const BYTES: usize = Q6K_BYTES;

    #[inline]
    #[target_feature(enable = "avx2,f16c")]
    unsafe fn unpack(block: *const u8) -> Self {
        // SAFETY: what is read ends within the block.
        let half = |start: usize| unsafe {
            let ([a, c], [b, d]) = (nibbles(block, start), nibbles(block, 32 + start));
            let high = _mm256_set_m128i(read(block, 160 + start), read(block, 128 + start));
            let mut groups = [a, b, c, d];
            add_high_bits(&mut groups, high, 2);
            transposed(groups)
        };
        // SAFETY: the scales and their factor end the block.
        let (pairs, factor) =
            unsafe { (_mm256_cvtepi16_epi32(read(block, 192)), read(block, 208)) };
        let even = _mm256_srai_epi32::<24>(_mm256_slli_epi32::<24>(pairs));
        let odd = _mm256_srai_epi32::<8>(pairs);
        Self { numbers: [half(0), half(16)], scales: [scaled(even, factor), scaled(odd, factor)] }
    }

    #[inline]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn add_to(&self, total: __m256, inputs: &Inputs) -> __m256 {
        let first = dot(inputs.biases[0], &self.numbers[0], &inputs.numbers[..4], 2);
        let second = dot(inputs.biases[1], &self.numbers[1], &inputs.numbers[4..], 2);
        let both = _mm256_fmadd_ps(first, self.scales[0], _mm256_mul_ps(second, self.scales[1]));
        _mm256_fmadd_ps(both, inputs.scale, total)
    }
}

/// `run` is how many registers' products fit in 16 bits together.
#[inline]
#[target_feature(enable = "avx2")]
fn dot(mut sum: __m256i, weights: &[__m256i], inputs: &[__m256i], run: usize) -> __m256 {
    let mut short = _mm256_setzero_si256();
    for (count, (weight, input)) in (1..).zip(weights.iter().zip(inputs)) {
        short = _mm256_add_epi16(short, _mm256_maddubs_epi16(*weight, *input));
        if count % run == 0 {
            sum = _mm256_add_epi32(sum, _mm256_madd_epi16(short, _mm256_set1_epi16(1)));
            short = _mm256_setzero_si256();
        }
    }
    _mm256_cvtepi32_ps(sum)
}

/// Gives the low and the high nibbles of 16 bytes, beside those that come 128 weights later.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn nibbles(block: *const u8, offset: usize) -> [__m256i; 2] {
    // SAFETY: the caller has checked the length.
    let bytes = unsafe { _mm256_set_m128i(read(block, offset + 64), read(block, offset)) };
    let mask = _mm256_set1_epi8(0x0F);
    [_mm256_and_si256(bytes, mask), _mm256_and_si256(_mm256_srli_epi32::<4>(bytes), mask)]
}

/// Each group in turn takes the lowest `count` bits that are left in each byte of `high`.
#[inline]
#[target_feature(enable = "avx2")]
fn add_high_bits(groups: &mut [__m256i; 4], mut high: __m256i, count: i32) {
    for group in groups {
        let bits = _mm256_and_si256(high, _mm256_set1_epi8((1 << count) - 1));
        *group = _mm256_or_si256(*group, _mm256_slli_epi32::<4>(bits));
        high = _mm256_srl_epi32(high, _mm_cvtsi32_si128(count));
    }
}

/// The factor is the bits of a float16.
#[inline]
#[target_feature(enable = "avx2,f16c")]
fn scaled(integers: __m256i, factor: i16) -> __m256 {
    _mm256_mul_ps(_mm256_cvtepi32_ps(integers), _mm256_cvtph_ps(_mm_set1_epi16(factor)))
}
