//! What the products need of a set of instructions. A register has one lane for each of some rows.

use std::arch::x86_64::*;
use std::ptr::{from_mut, from_ref};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Instructions {
    Avx2,
    Avx512,
    Vnni,
}

impl Instructions {
    pub fn best() -> Option<Self> {
        [Self::Vnni, Self::Avx512, Self::Avx2].into_iter().find(|set| set.is_available())
    }

    pub fn is_available(self) -> bool {
        use std::is_x86_feature_detected as has;
        match self {
            Self::Avx2 => has!("avx2") && has!("fma") && has!("f16c"),
            Self::Avx512 => has!("avx512bw") && has!("avx512dq"),
            Self::Vnni => Self::Avx512.is_available() && has!("avx512vnni"),
        }
    }
}

/// Weights are laid out in panels of this many rows.
pub const ROWS: usize = 16;

/// The methods are inlined, to be compiled with their caller's instructions, which the CPU must have.
/// In a build for any CPU, a closure around one of them may stay a slow call.
pub trait Lanes {
    type Integers: Copy;
    type Floats: Copy;
    const COUNT: usize;
    /// Without VNNI, a lane sums the products of small numbers in two halves of 16 bits.
    const HAS_VNNI: bool;
    /// A tile's rows fill two registers, so that each input is loaded once for two products.
    const TILE_ROWS: usize = 2 * Self::COUNT;
    const PANELS: usize = Self::TILE_ROWS / ROWS;

    /// Loads a tile's two registers from aligned lines of its first panel and its last.
    #[inline(always)]
    unsafe fn both<T, U>(first: &U, last: &U) -> [T; 2] {
        const { assert!(size_of::<U>() == 4 * ROWS) };
        let (first, last) = (from_ref(first).cast::<T>(), from_ref(last).cast::<T>());
        // SAFETY: a line has a lane for each of a panel's rows.
        unsafe { [first.read(), if Self::PANELS == 1 { first.add(1) } else { last }.read()] }
    }

    /// Gives one of a tile's totals. With AVX2's few registers, volatile keeps it in memory.
    #[inline(always)]
    fn load(total: &Self::Floats) -> Self::Floats {
        // SAFETY: the place is a reference's.
        if Self::COUNT == 8 { unsafe { from_ref(total).read_volatile() } } else { *total }
    }

    #[inline(always)]
    fn store(total: &mut Self::Floats, value: Self::Floats) {
        // SAFETY: as above.
        if Self::COUNT == 8 {
            unsafe { from_mut(total).write_volatile(value) }
        } else {
            *total = value
        }
    }

    unsafe fn each(value: i32) -> Self::Integers;
    unsafe fn each_float(value: f32) -> Self::Floats;
    /// Adds each lane's four products of an unsigned weight and an input.
    unsafe fn add_small(
        sum: Self::Integers,
        weights: Self::Integers,
        inputs: Self::Integers,
    ) -> Self::Integers;
    /// Does the same for signed weights of all 8 bits. With VNNI, it takes each as 128 more.
    unsafe fn add_signed(
        sum: Self::Integers,
        weights: Self::Integers,
        inputs: Self::Integers,
    ) -> Self::Integers;

    /// Turns what `add_small` has summed into 32 bits.
    unsafe fn widened(sum: Self::Integers) -> Self::Integers;
    /// Gives `total + sum * (a * b)`.
    unsafe fn add_scaled(
        total: Self::Floats,
        sum: Self::Integers,
        factors: [Self::Floats; 2],
    ) -> Self::Floats;
    unsafe fn subtract_product(total: Self::Floats, factors: [Self::Floats; 2]) -> Self::Floats;
}

pub struct Avx2;
pub struct Avx512<const VNNI: bool>;

// SAFETY: in each method, the caller has the instructions.
impl Lanes for Avx2 {
    type Integers = __m256i;
    type Floats = __m256;
    const COUNT: usize = 8;
    const HAS_VNNI: bool = false;

    #[inline(always)]
    unsafe fn each(value: i32) -> __m256i {
        unsafe { _mm256_set1_epi32(value) }
    }

    #[inline(always)]
    unsafe fn each_float(value: f32) -> __m256 {
        unsafe { _mm256_set1_ps(value) }
    }

    #[inline(always)]
    unsafe fn add_small(sum: __m256i, weights: __m256i, inputs: __m256i) -> __m256i {
        unsafe { in_order(_mm256_add_epi16(sum, _mm256_maddubs_epi16(weights, inputs))) }
    }

    #[inline(always)]
    unsafe fn add_signed(sum: __m256i, weights: __m256i, inputs: __m256i) -> __m256i {
        unsafe {
            let signed = _mm256_sign_epi8(inputs, weights);
            let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(weights), signed);
            in_order(_mm256_add_epi32(sum, Self::widened(pairs)))
        }
    }

    #[inline(always)]
    unsafe fn widened(sum: __m256i) -> __m256i {
        unsafe { _mm256_madd_epi16(sum, _mm256_set1_epi16(1)) }
    }

    #[inline(always)]
    unsafe fn add_scaled(total: __m256, sum: __m256i, [a, b]: [__m256; 2]) -> __m256 {
        unsafe { _mm256_fmadd_ps(_mm256_cvtepi32_ps(sum), _mm256_mul_ps(a, b), total) }
    }

    #[inline(always)]
    unsafe fn subtract_product(total: __m256, [a, b]: [__m256; 2]) -> __m256 {
        unsafe { _mm256_fnmadd_ps(a, b, total) }
    }
}

// SAFETY: as above.
impl<const VNNI: bool> Lanes for Avx512<VNNI> {
    type Integers = __m512i;
    type Floats = __m512;
    const COUNT: usize = 16;
    const HAS_VNNI: bool = VNNI;

    #[inline(always)]
    unsafe fn each(value: i32) -> __m512i {
        unsafe { _mm512_set1_epi32(value) }
    }

    #[inline(always)]
    unsafe fn each_float(value: f32) -> __m512 {
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    unsafe fn add_small(sum: __m512i, weights: __m512i, inputs: __m512i) -> __m512i {
        unsafe {
            match VNNI {
                true => _mm512_dpbusd_epi32(sum, weights, inputs),
                false => in_order_512(_mm512_add_epi16(sum, _mm512_maddubs_epi16(weights, inputs))),
            }
        }
    }

    #[inline(always)]
    unsafe fn add_signed(sum: __m512i, weights: __m512i, inputs: __m512i) -> __m512i {
        unsafe {
            if VNNI {
                let unsigned = _mm512_xor_si512(weights, _mm512_set1_epi8(i8::MIN));
                return _mm512_dpbusd_epi32(sum, unsigned, inputs);
            }
            let (negative, zero) = (_mm512_movepi8_mask(weights), _mm512_setzero_si512());
            let signed = _mm512_mask_sub_epi8(inputs, negative, zero, inputs);
            let pairs = _mm512_maddubs_epi16(_mm512_abs_epi8(weights), signed);
            in_order_512(_mm512_add_epi32(sum, Self::widened(pairs)))
        }
    }

    #[inline(always)]
    unsafe fn widened(sum: __m512i) -> __m512i {
        if VNNI { sum } else { unsafe { _mm512_madd_epi16(sum, _mm512_set1_epi16(1)) } }
    }

    #[inline(always)]
    unsafe fn add_scaled(total: __m512, sum: __m512i, [a, b]: [__m512; 2]) -> __m512 {
        unsafe { _mm512_fmadd_ps(_mm512_cvtepi32_ps(sum), _mm512_mul_ps(a, b), total) }
    }

    #[inline(always)]
    unsafe fn subtract_product(total: __m512, [a, b]: [__m512; 2]) -> __m512 {
        unsafe { _mm512_fnmadd_ps(a, b, total) }
    }
}

/// Within each half, turns four registers' words so that each register has a word from all four.
#[inline]
#[target_feature(enable = "avx2")]
pub fn transposed([a, b, c, d]: [__m256i; 4]) -> [__m256i; 4] {
    let (early_ab, early_cd) = (_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d));
    let (late_ab, late_cd) = (_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d));
    [
        _mm256_unpacklo_epi64(early_ab, early_cd),
        _mm256_unpackhi_epi64(early_ab, early_cd),
        _mm256_unpacklo_epi64(late_ab, late_cd),
        _mm256_unpackhi_epi64(late_ab, late_cd),
    ]
}

/// Does nothing, but keeps the compiler from regrouping a sum, which would run it out of registers.
#[inline]
#[target_feature(enable = "avx2")]
fn in_order(mut sum: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {0} */", inout(ymm_reg) sum, options(nomem, nostack, preserves_flags))
    };
    sum
}

#[inline]
#[target_feature(enable = "avx512f")]
fn in_order_512(mut sum: __m512i) -> __m512i {
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("/* {0} */", inout(zmm_reg) sum, options(nomem, nostack, preserves_flags))
    };
    sum
}
