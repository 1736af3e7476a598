//! GGUF's blocks of 256 weights, and what a set of instructions must do with them.
//!
//! In Q4_K and Q5_K a weight is `scale * number - minimum`. A block has two factors, 12 bytes of
//! scales and minima, in Q5_K 32 bytes of fifth bits, and 128 bytes of nibbles.
//!
//! In Q6_K a weight is `scale * (number - 32)`, with a scale for every 16. A block has 128 bytes of
//! nibbles, 64 of the two high bits, 16 of scales, and one factor.

use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

use super::inputs::Inputs;

pub const Q4K_BYTES: usize = 144;
pub const Q5K_BYTES: usize = 176;
pub const Q6K_BYTES: usize = 210;

/// The CPU's own prefetching stops at the end of each page of the mapped file.
const PAGE: usize = 4096;

/// One type of block, on one set of instructions.
pub trait Kernel {
    const BYTES: usize;

    /// Each of `N` tokens' dot products with both rows.
    ///
    /// # Safety
    ///
    /// The CPU must have the instructions, and each token as many blocks as each row.
    unsafe fn dots<const N: usize>(rows: &RowPair<'_>, tokens: [&[Inputs]; N]) -> [[f32; 2]; N];
}

pub struct RowPair<'a> {
    bytes: &'a [u8],
    read_ahead: usize,
}

impl<'a> RowPair<'a> {
    pub fn all_in(weights: &'a [u8], row_bytes: usize) -> impl Iterator<Item = Self> {
        let read_ahead = PAGE.next_multiple_of(2 * row_bytes);
        weights.chunks_exact(2 * row_bytes).map(move |bytes| Self { bytes, read_ahead })
    }

    /// Where each row's block of this number starts. Later rows are fetched meanwhile.
    #[inline(always)]
    pub fn block(&self, number: usize, block_bytes: usize) -> [*const u8; 2] {
        let ahead = self.bytes.as_ptr().wrapping_add(self.read_ahead + 2 * number * block_bytes);
        for line in (0..2 * block_bytes).step_by(64) {
            // SAFETY: a prefetch never faults, and every x86-64 CPU has it.
            unsafe { _mm_prefetch::<_MM_HINT_T1>(ahead.wrapping_add(line).cast()) };
        }
        let first = self.bytes.as_ptr().wrapping_add(number * block_bytes);
        [first, first.wrapping_add(self.bytes.len() / 2)]
    }
}

/// The eight scales (`which` is 0) or minima (1), a byte each. Four have six bits of a byte. The
/// others have its last two, and a nibble of a shared one.
#[inline(always)]
pub fn six_bits(words: [u32; 3], which: usize) -> i64 {
    let later = (words[2] >> (4 * which) & 0x0F0F_0F0F) | (words[which] >> 2 & 0x3030_3030);
    i64::from(later) << 32 | i64::from(words[which] & 0x3F3F_3F3F)
}

/// `T` must be plain numbers that end within the block.
#[inline(always)]
pub unsafe fn read<T>(block: *const u8, offset: usize) -> T {
    // SAFETY: the caller has checked the length.
    unsafe { block.add(offset).cast::<T>().read_unaligned() }
}
