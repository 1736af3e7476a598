//! GGUF's blocks, unpacked eight rows at a time so that each row has a lane.

use std::arch::x86_64::*;

use crate::lanes::{ROWS, transposed};

/// A panel has up to this many groups of 32 weights from each of its rows.
pub const GROUPS: usize = 8;

/// The same 32 columns of each of a panel's rows.
#[repr(align(64))]
pub struct Group {
    /// A lane of each step holds four consecutive numbers.
    pub steps: [[__m256i; ROWS / 8]; 8],
    /// The scale, and then the minimum or the second half's scale, where the format has either.
    pub factors: [[__m256; ROWS / 8]; 2],
}

pub type Panel = [Group; GROUPS];

/// A weight is `scale * (number - OFFSET) - minimum`.
pub trait Format {
    /// The bytes that hold a row's part of a whole panel.
    const BYTES: usize;
    /// Without it, the sums would not fit in 16 bits. They may wrap round on the way.
    const OFFSET: i32;
    const HAS_MINIMA: bool = false;
    const HAS_HALVES: bool = false;
    const IS_SIGNED: bool = false;

    /// Fills the `eighth` register of these groups.
    ///
    /// # Safety
    ///
    /// The CPU must have AVX2 and F16C, and each row as many groups.
    unsafe fn unpack(rows: &Rows, groups: &mut [Group], eighth: usize);
}

/// Where eight rows' blocks start.
pub struct Rows(pub [*const u8; 8]);

impl Rows {
    /// Turns 16 bytes of each row into four registers with a word from each.
    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn words(&self, offset: usize) -> [__m256i; 4] {
        // SAFETY: the caller has checked the length.
        let both = |row: usize| unsafe {
            _mm256_loadu2_m128i(self.0[row + 4].add(offset).cast(), self.0[row].add(offset).cast())
        };
        transposed([both(0), both(1), both(2), both(3)])
    }

    /// Each row's float16 at this offset.
    #[inline]
    #[target_feature(enable = "avx2,f16c")]
    unsafe fn factor(&self, offset: usize) -> __m256 {
        // SAFETY: the caller has checked the length.
        let of = |row: usize| unsafe { self.0[row].add(offset).cast::<i16>().read_unaligned() };
        _mm256_cvtph_ps(_mm_setr_epi16(of(0), of(1), of(2), of(3), of(4), of(5), of(6), of(7)))
    }
}

/// Moves each byte's bits down by `shift`, or up if that is negative, and keeps those of `mask`.
#[inline]
#[target_feature(enable = "avx2")]
fn bits(words: __m256i, shift: i32, mask: i32) -> __m256i {
    let moved = match shift {
        0.. => _mm256_srl_epi32(words, _mm_cvtsi32_si128(shift)),
        _ => _mm256_sll_epi32(words, _mm_cvtsi32_si128(-shift)),
    };
    _mm256_and_si256(moved, _mm256_set1_epi32(mask))
}

const NIBBLES: i32 = 0x0F0F_0F0F;

/// A block is one group: a factor, and 16 bytes whose low nibbles come before their high ones.
pub struct Q4;

impl Format for Q4 {
    const BYTES: usize = GROUPS * 18;
    const OFFSET: i32 = 8;

    #[target_feature(enable = "avx2,f16c")]
    unsafe fn unpack(rows: &Rows, groups: &mut [Group], eighth: usize) {
        for (start, group) in (0..).step_by(18).zip(groups) {
            // SAFETY: what is read ends within the block.
            let (scale, words) = unsafe { (rows.factor(start), rows.words(start + 2)) };
            group.factors[0][eighth] = scale;
            for (step, word) in words.into_iter().enumerate() {
                group.steps[step][eighth] = bits(word, 0, NIBBLES);
                group.steps[step + 4][eighth] = bits(word, 4, NIBBLES);
            }
        }
    }
}

/// A block is one group: a factor, and 32 signed bytes.
pub struct Q8;

impl Format for Q8 {
    const BYTES: usize = GROUPS * 34;
    const OFFSET: i32 = 0;
    const IS_SIGNED: bool = true;

    #[target_feature(enable = "avx2,f16c")]
    unsafe fn unpack(rows: &Rows, groups: &mut [Group], eighth: usize) {
        for (start, group) in (0..).step_by(34).zip(groups) {
            // SAFETY: what is read ends within the block.
            let (scale, words) =
                unsafe { (rows.factor(start), [rows.words(start + 2), rows.words(start + 18)]) };
            group.factors[0][eighth] = scale;
            for (step, &word) in group.steps.iter_mut().zip(words.as_flattened()) {
                step[eighth] = word;
            }
        }
    }
}

/// A block of eight groups has two factors, 12 bytes of scales and minima, in Q5_K 32 bytes of
/// fifth bits, and four runs of 32 bytes, each with two groups' nibbles.
pub struct WithMinima<const BITS: usize>;

impl<const BITS: usize> Format for WithMinima<BITS> {
    const BYTES: usize = 16 + 32 * BITS;
    const OFFSET: i32 = if BITS == 5 { 16 } else { 0 };
    const HAS_MINIMA: bool = true;

    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn unpack(rows: &Rows, groups: &mut [Group], eighth: usize) {
        let groups = &mut groups[..GROUPS];
        // SAFETY: what is read, here and below, ends within the block.
        let [factors, scales, minima, shared] = unsafe { rows.words(0) };
        let packed = _mm256_packus_epi32(bits(factors, 0, 0xFFFF), bits(factors, 16, 0xFFFF));
        let packed = _mm256_permute4x64_epi64::<0b11_01_10_00>(packed);
        let of_scales = _mm256_cvtph_ps(_mm256_castsi256_si128(packed));
        let of_minima = _mm256_cvtph_ps(_mm256_extracti128_si256::<1>(packed));
        // Four have six bits of a byte. The others have its last two, and a nibble of a shared one.
        let later =
            |top, shift| _mm256_or_si256(bits(shared, shift, NIBBLES), bits(top, 2, 0x3030_3030));
        let (scales, minima) = ([scales, later(scales, 0)], [minima, later(minima, 4)]);
        for (index, group) in groups.iter_mut().enumerate() {
            let scaled = |words: [__m256i; 2], factor| {
                let number = bits(words[index / 4], index as i32 % 4 * 8, 0x3F);
                _mm256_mul_ps(_mm256_cvtepi32_ps(number), factor)
            };
            let (scale, minimum) = (scaled(scales, of_scales), scaled(minima, of_minima));
            group.factors[0][eighth] = scale;
            group.factors[1][eighth] = match Self::OFFSET {
                0 => minimum,
                offset => _mm256_fnmadd_ps(scale, _mm256_set1_ps(offset as f32), minimum),
            };
        }
        for half in 0..2 {
            let fifths = (BITS == 5).then(|| unsafe { rows.words(16 + 16 * half) });
            for run in 0..4 {
                let words = unsafe { rows.words(Self::BYTES - 128 + 32 * run + 16 * half) };
                for (step, word) in words.into_iter().enumerate() {
                    for group in [2 * run, 2 * run + 1] {
                        let low = bits(word, group as i32 % 2 * 4, NIBBLES);
                        let high = fifths.map(|all| bits(all[step], group as i32 - 4, 0x1010_1010));
                        groups[group].steps[4 * half + step][eighth] =
                            high.map_or(low, |high| _mm256_or_si256(low, high));
                    }
                }
            }
        }
    }
}

/// A block of eight groups has 128 bytes of nibbles, 64 of the two high bits, a scale for every 16
/// weights, and one factor.
pub struct Q6K;

impl Format for Q6K {
    const BYTES: usize = 210;
    const OFFSET: i32 = 32;
    const HAS_HALVES: bool = true;

    #[target_feature(enable = "avx2,f16c")]
    unsafe fn unpack(rows: &Rows, groups: &mut [Group], eighth: usize) {
        let groups = &mut groups[..GROUPS];
        // SAFETY: what is read, here and below, ends within the block.
        let (scales, factor) = unsafe { (rows.words(192), rows.factor(208)) };
        for index in 0..2 * GROUPS {
            let shift = _mm_cvtsi32_si128(24 - index as i32 % 4 * 8);
            let scale = _mm256_srai_epi32::<24>(_mm256_sll_epi32(scales[index / 4], shift));
            groups[index / 2].factors[index % 2][eighth] =
                _mm256_mul_ps(_mm256_cvtepi32_ps(scale), factor);
        }
        for (part, four) in groups.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            for half in 0..2 {
                let highs = unsafe { rows.words(128 + 32 * part + 16 * half) };
                for run in 0..2 {
                    let words = unsafe { rows.words(64 * part + 32 * run + 16 * half) };
                    for (step, word) in words.into_iter().enumerate() {
                        for group in [run, run + 2] {
                            let low = bits(word, group as i32 / 2 * 4, NIBBLES);
                            let high = bits(highs[step], 2 * group as i32 - 4, 0x3030_3030);
                            four[group].steps[4 * half + step][eighth] = _mm256_or_si256(low, high);
                        }
                    }
                }
            }
        }
    }
}
