//! A language model's attention over only those cells of its cache that a token can see. The rest
//! are empty, or later in the prompt, or of other samples and conversations.

use std::arch::x86_64::*;
use std::array;
use std::ops::Range;

use ndarray::{ArrayView2, ArrayView3, s};

use crate::{Shared, softmax};

/// Cells are taken or left in runs of this many, and the widths must be multiples of it.
pub const RUN: usize = 8;
/// So many tokens share each reading of the cache.
const TILE: usize = 4;

/// The last axis of each must be dense. Keys and values are the bits of float16.
pub struct Visible<'a> {
    /// This is `[heads, tokens, width]`.
    pub queries: ArrayView3<'a, f32>,
    /// This is `[shared heads, cells, width]`.
    pub keys: ArrayView3<'a, u16>,
    /// This is `[shared heads, width, cells]`.
    pub values: ArrayView3<'a, u16>,
    /// This is `[tokens, cells]`, and minus infinity where a token cannot see a cell.
    pub mask: ArrayView2<'a, f32>,
    pub scale: f32,
}

/// A few tokens, and the first cell of each run that one of them can see.
struct Tile {
    tokens: Range<usize>,
    runs: Vec<usize>,
}

impl Visible<'_> {
    /// Writes one thread's part of `[heads, tokens, width]`.
    ///
    /// # Safety
    ///
    /// The CPU must have AVX2, and `outputs` that size. Each thread must have its own number.
    #[target_feature(enable = "avx2,fma,f16c")]
    pub unsafe fn compute(&self, outputs: *mut f32, thread: usize, threads: usize) {
        let ((heads, tokens, _), width) = (self.queries.dim(), self.values.dim().1);
        let tiles: Vec<_> = (0..tokens).step_by(TILE).map(|start| self.tile_at(start)).collect();
        let (tasks, mut weights) = (heads * tiles.len(), Vec::new());
        for task in tasks * thread / threads..tasks * (thread + 1) / threads {
            let (head, tile) = (task / tiles.len(), &tiles[task % tiles.len()]);
            let start = (head * tokens + tile.tokens.start) * width;
            // SAFETY: only this task has these tokens of this head.
            let outputs = unsafe { Shared(outputs).part(start, tile.tokens.len() * width) };
            match tile.tokens.len() {
                1 => self.attend::<8, 1>(head, tile, &mut weights, outputs),
                2 => self.attend::<4, 2>(head, tile, &mut weights, outputs),
                _ => self.attend::<2, TILE>(head, tile, &mut weights, outputs),
            }
        }
    }

    fn tile_at(&self, start: usize) -> Tile {
        let tokens = start..self.queries.dim().1.min(start + TILE);
        let masks: Vec<_> = tokens.clone().map(|token| self.mask_of(token)).collect();
        let is_seen = |&run: &usize| {
            masks.iter().any(|mask| mask[run..run + RUN].iter().any(|&x| x > f32::NEG_INFINITY))
        };
        Tile { tokens, runs: (0..self.mask.ncols()).step_by(RUN).filter(is_seen).collect() }
    }

    fn mask_of(&self, token: usize) -> &[f32] {
        self.mask.row(token).to_slice().expect("a dense mask")
    }

    /// Takes `R` rows of the cache at once against `T` tokens. A short tile repeats its last token.
    #[target_feature(enable = "avx2,fma,f16c")]
    fn attend<const R: usize, const T: usize>(
        &self,
        head: usize,
        tile: &Tile,
        weights: &mut Vec<f32>,
        outputs: &mut [f32],
    ) {
        let shared = s![head / (self.queries.dim().0 / self.keys.dim().0), .., ..];
        let (keys, values, seen) =
            (self.keys.slice(shared), self.values.slice(shared), tile.runs.len() * RUN);
        let within: [_; T] = array::from_fn(|index| index.min(tile.tokens.len() - 1));
        let queries = within.map(|at| {
            self.queries
                .slice(s![head, tile.tokens.start + at, ..])
                .to_slice()
                .expect("dense queries")
        });
        let masks = within.map(|at| self.mask_of(tile.tokens.start + at));
        weights.resize(T * seen, 0.0);
        for at in (0..seen).step_by(R) {
            let cell = tile.runs[at / RUN] + at % RUN;
            // Each key lies in another page, where the CPU's own prefetching does not look.
            for (ahead, start) in (2 * RUN..2 * RUN + R)
                .flat_map(|ahead| (0..keys.ncols()).step_by(32).map(move |start| (ahead, start)))
            {
                _mm_prefetch::<_MM_HINT_T1>(
                    keys.as_ptr()
                        .wrapping_add((cell + ahead) * keys.strides()[0] as usize + start)
                        .cast(),
                );
            }
            // SAFETY: each query is as wide as a key.
            let scores =
                unsafe { dots::<R, T>(&keys, cell, (0..keys.ncols()).step_by(RUN), queries) };
            for (index, (scores, mask)) in scores.as_chunks::<R>().0.iter().zip(masks).enumerate() {
                let (weights, mask) = (&mut weights[index * seen + at..][..R], &mask[cell..][..R]);
                (0..R).for_each(|row| weights[row] = scores[row] * self.scale + mask[row]);
            }
        }
        weights.chunks_mut(seen.max(1)).take(tile.tokens.len()).for_each(softmax::normalize);
        let weights = within.map(|at| &weights[at * seen..][..seen]);
        for at in (0..values.nrows()).step_by(R) {
            // SAFETY: the runs lie within the cache, and the weights have one for each.
            let mixed = unsafe { dots::<R, T>(&values, at, tile.runs.iter().copied(), weights) };
            for (output, mixed) in
                outputs.chunks_exact_mut(values.nrows()).zip(mixed.as_chunks::<R>().0)
            {
                output[at..][..R].copy_from_slice(mixed);
            }
        }
    }
}

/// Each vector's dot products with the `R` rows from `first` on. A row's runs are at `starts`, and a
/// vector's end to end.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
unsafe fn dots<const R: usize, const T: usize>(
    matrix: &ArrayView2<'_, u16>,
    first: usize,
    starts: impl Iterator<Item = usize>,
    vectors: [&[f32]; T],
) -> [f32; 8] {
    const { assert!(R * T == 8) };
    assert!(first + R <= matrix.nrows());
    let (mut sums, stride) = ([_mm256_setzero_ps(); 8], matrix.strides()[0] as usize);
    for (run, start) in starts.enumerate() {
        for row in 0..R {
            // SAFETY: the caller has checked the runs.
            unsafe {
                let halves =
                    _mm_loadu_si128(matrix.as_ptr().add((first + row) * stride + start).cast());
                for (index, vector) in vectors.iter().enumerate() {
                    let (sum, vector) = (
                        &mut sums[index * R + row],
                        _mm256_loadu_ps(vector.as_ptr().add(run * RUN)),
                    );
                    *sum = _mm256_fmadd_ps(_mm256_cvtph_ps(halves), vector, *sum);
                }
            }
        }
    }
    let four = |at: usize| {
        _mm256_hadd_ps(
            _mm256_hadd_ps(sums[at], sums[at + 1]),
            _mm256_hadd_ps(sums[at + 2], sums[at + 3]),
        )
    };
    let (early, late) = (four(0), four(4));
    let total = _mm256_add_ps(
        _mm256_permute2f128_ps::<0x20>(early, late),
        _mm256_permute2f128_ps::<0x31>(early, late),
    );
    // SAFETY: plain numbers become as many plain numbers.
    unsafe { std::mem::transmute(total) }
}
