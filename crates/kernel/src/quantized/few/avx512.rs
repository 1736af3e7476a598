//! Blocks on AVX-512, unpacked two rows at a time. Lanes 0 to 7 hold the first row and lanes
//! 8 to 15 the second, each laid out like [`Inputs`]. The sums are the same with and without VNNI.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use super::blocks::{self, Kernel, Q4K_BYTES, Q5K_BYTES, Q6K_BYTES, RowPair, six_bits};
use super::inputs::Inputs;

pub type Q4K<const VNNI: bool> = Avx512<WithMinima<Q4K_BYTES>, VNNI>;
pub type Q5K<const VNNI: bool> = Avx512<WithMinima<Q5K_BYTES>, VNNI>;
pub type Q6K<const VNNI: bool> = Avx512<SixBits, VNNI>;

pub struct Avx512<W, const VNNI: bool>(PhantomData<W>);

pub trait Weights {
    const BYTES: usize;

    unsafe fn unpack(rows: [*const u8; 2]) -> Self;

    /// Adds each lane's dot product to `total`.
    unsafe fn add_to<const VNNI: bool>(&self, total: __m512, inputs: &Inputs) -> __m512;
}

impl<W: Weights> Kernel for Avx512<W, true> {
    const BYTES: usize = W::BYTES;

    #[inline]
    #[target_feature(enable = "avx512bw,avx512dq,avx512vnni")]
    unsafe fn dots<const N: usize>(rows: &RowPair<'_>, tokens: [&[Inputs]; N]) -> [[f32; 2]; N] {
        // SAFETY: this passes its caller's promises on.
        unsafe { dots::<W, true, N>(rows, tokens) }
    }
}

impl<W: Weights> Kernel for Avx512<W, false> {
    const BYTES: usize = W::BYTES;

    #[inline]
    #[target_feature(enable = "avx512bw,avx512dq")]
    unsafe fn dots<const N: usize>(rows: &RowPair<'_>, tokens: [&[Inputs]; N]) -> [[f32; 2]; N] {
        // SAFETY: this passes its caller's promises on.
        unsafe { dots::<W, false, N>(rows, tokens) }
    }
}

/// This is inlined, as `add_to` and `dot` are, to be compiled with its caller's instructions.
#[inline(always)]
unsafe fn dots<W: Weights, const VNNI: bool, const N: usize>(
    rows: &RowPair<'_>,
    tokens: [&[Inputs]; N],
) -> [[f32; 2]; N] {
    // SAFETY: the caller has the instructions, and both rows and each token have every block.
    unsafe {
        let mut totals = [_mm512_setzero_ps(); N];
        for block in 0..tokens[0].len() {
            let weights = W::unpack(rows.block(block, W::BYTES));
            for (total, token) in totals.iter_mut().zip(&tokens) {
                *total = weights.add_to::<VNNI>(*total, token.get_unchecked(block));
            }
        }
        let mut dots = [[0.0; 2]; N];
        for (dot, total) in dots.iter_mut().zip(totals) {
            *dot = [
                _mm512_mask_reduce_add_ps(0x00FF, total),
                _mm512_mask_reduce_add_ps(0xFF00, total),
            ];
        }
        dots
    }
}

/// Makes a register whose lanes are given by an expression of the lane's number.
macro_rules! lanes {
    (|$lane:ident| $value:expr) => {
        const {
            let (mut values, mut $lane) = ([0_i32; 16], 0_i32);
            while $lane < 16 {
                values[$lane as usize] = $value;
                $lane += 1;
            }
            // SAFETY: any 64 bytes are a register of integers.
            unsafe { std::mem::transmute::<[i32; 16], __m512i>(values) }
        }
    };
}

pub struct WithMinima<const BYTES: usize> {
    numbers: [__m512i; 8],
    scale: __m512,
    minimum: __m512,
}

impl<const BYTES: usize> Weights for WithMinima<BYTES> {
    const BYTES: usize = BYTES;

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn unpack(rows: [*const u8; 2]) -> Self {
        // SAFETY: what is read ends within the block.
        let (factors, minimum_factors, packed, low) = unsafe {
            (read(rows, 0), read(rows, 2), read::<[u32; 3]>(rows, 4), read(rows, BYTES - 128))
        };
        let mut numbers = nibbles(low, lanes!(|lane| lane / 2 * 4), lanes!(|lane| lane % 2 * 4));
        if BYTES == Q5K_BYTES {
            // SAFETY: a Q5_K block holds its fifth bits here.
            let [first, second] = unsafe { read(rows, 16) };
            let high = [_mm512_zextsi256_si512(first), _mm512_zextsi256_si512(second)];
            let (words, turns) = (lanes!(|lane| lane / 8 * 16), lanes!(|lane| lane % 8 + 28));
            add_bits(&mut numbers, high, words, turns, 0x10);
        }
        let both_rows = |set: usize| {
            _mm512_cvtepu8_epi32(_mm_set_epi64x(six_bits(packed[1], set), six_bits(packed[0], set)))
        };
        let (scale, minimum) =
            (scaled(both_rows(0), factors), scaled(both_rows(1), minimum_factors));
        Self { numbers, scale, minimum }
    }

    #[inline(always)]
    unsafe fn add_to<const VNNI: bool>(&self, total: __m512, inputs: &Inputs) -> __m512 {
        let run = if BYTES == Q4K_BYTES { 8 } else { 4 };
        // SAFETY: the caller has the instructions.
        unsafe {
            let dot = dot::<VNNI>(_mm512_setzero_si512(), &self.numbers, &inputs.numbers, run);
            let scale = _mm512_mul_ps(self.scale, _mm512_broadcast_f32x8(inputs.scale));
            let total = _mm512_fnmadd_ps(self.minimum, _mm512_broadcast_f32x8(inputs.sum), total);
            _mm512_fmadd_ps(dot, scale, total)
        }
    }
}

pub struct SixBits {
    numbers: [__m512i; 8],
    scales: [__m512; 2],
}

impl Weights for SixBits {
    const BYTES: usize = Q6K_BYTES;

    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn unpack(rows: [*const u8; 2]) -> Self {
        // SAFETY: what is read ends within the block.
        let (low, high, [first, second], factors) =
            unsafe { (read(rows, 0), read(rows, 128), read(rows, 192), read(rows, 208)) };
        let words = lanes!(|lane| lane / 4 * 8 + lane % 2 * 4);
        let mut numbers = nibbles(low, words, lanes!(|lane| lane % 4 / 2 * 4));
        let (words, turns) = (lanes!(|lane| lane / 4 * 8), lanes!(|lane| lane % 4 * 2 + 28));
        add_bits(&mut numbers, high, words, turns, 0x30);
        let pairs = _mm512_cvtepi16_epi32(_mm256_set_m128i(second, first));
        let even = _mm512_srai_epi32::<24>(_mm512_slli_epi32::<24>(pairs));
        let odd = _mm512_srai_epi32::<8>(pairs);
        Self { numbers, scales: [scaled(even, factors), scaled(odd, factors)] }
    }

    #[inline(always)]
    unsafe fn add_to<const VNNI: bool>(&self, total: __m512, inputs: &Inputs) -> __m512 {
        // SAFETY: the caller has the instructions.
        unsafe {
            let first = _mm512_broadcast_i64x4(inputs.biases[0]);
            let first = dot::<VNNI>(first, &self.numbers[..4], &inputs.numbers[..4], 2);
            let second = _mm512_broadcast_i64x4(inputs.biases[1]);
            let second = dot::<VNNI>(second, &self.numbers[4..], &inputs.numbers[4..], 2);
            let both =
                _mm512_fmadd_ps(first, self.scales[0], _mm512_mul_ps(second, self.scales[1]));
            _mm512_fmadd_ps(both, _mm512_broadcast_f32x8(inputs.scale), total)
        }
    }
}

/// `run` is how many registers' products fit in 16 bits together, which VNNI need not mind.
#[inline(always)]
unsafe fn dot<const VNNI: bool>(
    mut sum: __m512i,
    weights: &[__m512i],
    inputs: &[__m256i],
    run: usize,
) -> __m512 {
    // SAFETY: the caller has the instructions.
    unsafe {
        let mut short = _mm512_setzero_si512();
        for (count, (&weight, &input)) in (1..).zip(weights.iter().zip(inputs)) {
            let input = _mm512_broadcast_i64x4(input);
            if VNNI {
                sum = _mm512_dpbusd_epi32(sum, weight, input);
                continue;
            }
            short = _mm512_add_epi16(short, _mm512_maddubs_epi16(weight, input));
            if count % run == 0 {
                sum = _mm512_add_epi32(sum, _mm512_madd_epi16(short, _mm512_set1_epi16(1)));
                short = _mm512_setzero_si512();
            }
        }
        _mm512_cvtepi32_ps(sum)
    }
}

/// A row's 128 bytes are four runs of 32. `words` counts within the first halves of both rows'
/// runs, and then within their second halves.
#[inline]
#[target_feature(enable = "avx512f")]
fn nibbles([a, b]: [[__m512i; 2]; 2], words: __m512i, turns: __m512i) -> [__m512i; 8] {
    let firsts = |[start, end]: [__m512i; 2]| _mm512_shuffle_i32x4::<0b10_00_10_00>(start, end);
    let seconds = |[start, end]: [__m512i; 2]| _mm512_shuffle_i32x4::<0b11_01_11_01>(start, end);
    let mut numbers = [_mm512_setzero_si512(); 8];
    add_bits(&mut numbers[..4], [firsts(a), firsts(b)], words, turns, 0x0F);
    add_bits(&mut numbers[4..], [seconds(a), seconds(b)], words, turns, 0x0F);
    numbers
}

/// Each lane takes consecutive `words` of `source`, turns them right, and keeps each byte's `mask`.
#[inline]
#[target_feature(enable = "avx512f")]
fn add_bits(
    numbers: &mut [__m512i],
    source: [__m512i; 2],
    mut words: __m512i,
    turns: __m512i,
    mask: i8,
) {
    for register in numbers {
        let bits = _mm512_rorv_epi32(_mm512_permutex2var_epi32(source[0], words, source[1]), turns);
        *register = _mm512_or_si512(*register, _mm512_and_si512(bits, _mm512_set1_epi8(mask)));
        words = _mm512_add_epi32(words, _mm512_set1_epi32(1));
    }
}

/// Each row's factor is the bits of a float16.
#[inline]
#[target_feature(enable = "avx512f")]
fn scaled(integers: __m512i, [first, second]: [i16; 2]) -> __m512 {
    let factors = _mm256_set_m128i(_mm_set1_epi16(second), _mm_set1_epi16(first));
    _mm512_mul_ps(_mm512_cvtepi32_ps(integers), _mm512_cvtph_ps(factors))
}

#[inline]
unsafe fn read<T>([first, second]: [*const u8; 2], offset: usize) -> [T; 2] {
    // SAFETY: the caller has checked the length.
    unsafe { [blocks::read(first, offset), blocks::read(second, offset)] }
}
