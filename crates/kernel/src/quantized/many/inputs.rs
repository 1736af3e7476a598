//! A token's values, 32 at a time, rounded to 8 bits.

use super::unpack::Format;
use crate::lanes::Lanes;
use crate::rounding::{self, Sum};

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
        let scale = rounding::largest(values) / 127.0;
        let steps = rounding::steps(values, scale);
        let [first, second] = Sum::of_halves(steps);
        let whole = first.plus(second);
        let offset = if F::IS_SIGNED && L::HAS_VNNI { 128 } else { F::OFFSET };
        let start = |sum: Sum| sum.start(offset, L::HAS_VNNI);
        let starts = if F::HAS_HALVES { [start(first), start(second)] } else { [start(whole), 0] };
        Self { steps, scale, sum: scale * whole.total() as f32, starts }
    }
}
