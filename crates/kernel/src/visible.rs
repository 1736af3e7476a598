//! A language model's attention over only those cells of its cache that a token can see. A server
//! holds many conversations in one cache, and each token sees a small part of it.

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

impl Tile {
    /// A short tile repeats its last token.
    fn token(&self, index: usize) -> usize {
        (self.tokens.start + index).min(self.tokens.end - 1)
    }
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
        let (tasks, mut weights) = (heads * tiles.len(), array::from_fn(|_| Vec::new()));
        for task in tasks * thread / threads..tasks * (thread + 1) / threads {
            let (head, tile) = (task / tiles.len(), &tiles[task % tiles.len()]);
            let start = (head * tokens + tile.tokens.start) * width;
            // SAFETY: only this task has these tokens of this head.
            let outputs = unsafe { Shared(outputs).part(start, tile.tokens.len() * width) };
            self.weigh(head, tile, &mut weights);
            self.mix(head, tile, &weights, outputs);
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

    /// The rows of keys or of values that this head reads.
    fn rows<'a>(&self, all: &'a ArrayView3<'_, u16>, head: usize) -> impl Fn(usize) -> &'a [u16] {
        let of_head = all.slice(s![head / (self.queries.dim().0 / all.dim().0), .., ..]);
        move |row| of_head.index_axis_move(ndarray::Axis(0), row).to_slice().expect("a dense cache")
    }

    /// Gives each token's share of attention for every cell of the tile's runs.
    #[target_feature(enable = "avx2,fma,f16c")]
    fn weigh(&self, head: usize, tile: &Tile, weights: &mut [Vec<f32>; TILE]) {
        let queries = array::from_fn(|index| {
            self.queries.slice(s![head, tile.token(index), ..]).to_slice().expect("dense queries")
        });
        let masks: [_; TILE] = array::from_fn(|index| self.mask_of(tile.token(index)));
        let (key, width) = (self.rows(&self.keys, head), self.keys.dim().2);
        weights.iter_mut().for_each(|row| row.resize(tile.runs.len() * RUN, 0.0));
        for at in (0..tile.runs.len() * RUN).step_by(2) {
            let cell = tile.runs[at / RUN] + at % RUN;
            let scores = dots([key(cell), key(cell + 1)], (0..width).step_by(RUN), queries);
            for (next, scores) in scores.into_iter().enumerate() {
                for (index, score) in scores.into_iter().enumerate() {
                    weights[index][at + next] = score * self.scale + masks[index][cell + next];
                }
            }
        }
        weights[..tile.tokens.len()].iter_mut().for_each(|row| softmax::normalize(row));
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    fn mix(&self, head: usize, tile: &Tile, weights: &[Vec<f32>; TILE], outputs: &mut [f32]) {
        let (value, width) = (self.rows(&self.values, head), self.values.dim().1);
        let weights = array::from_fn(|index| &*weights[tile.token(index) - tile.tokens.start]);
        for at in (0..width).step_by(2) {
            let [first, second] =
                dots([value(at), value(at + 1)], tile.runs.iter().copied(), weights);
            for (index, output) in outputs.chunks_exact_mut(width).enumerate() {
                (output[at], output[at + 1]) = (first[index], second[index]);
            }
        }
    }
}

/// Each row's dot product with each vector. A row's runs are at `starts`, and a vector's end to end.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn dots(
    rows: [&[u16]; 2],
    starts: impl Iterator<Item = usize>,
    vectors: [&[f32]; TILE],
) -> [[f32; TILE]; 2] {
    let mut sums = [[_mm256_setzero_ps(); TILE]; 2];
    for (run, start) in starts.enumerate() {
        // SAFETY: each slice has the length of what is loaded.
        let (rows, vectors) = unsafe {
            (
                rows.map(|row| _mm_loadu_si128(row[start..start + RUN].as_ptr().cast())),
                vectors.map(|vector| _mm256_loadu_ps(vector[run * RUN..][..RUN].as_ptr())),
            )
        };
        for (sums, row) in sums.iter_mut().zip(rows) {
            let row = _mm256_cvtph_ps(row);
            for (sum, vector) in sums.iter_mut().zip(vectors) {
                *sum = _mm256_fmadd_ps(row, vector, *sum);
            }
        }
    }
    sums.map(|[a, b, c, d]| {
        let halves = _mm256_hadd_ps(_mm256_hadd_ps(a, b), _mm256_hadd_ps(c, d));
        let total = _mm_add_ps(_mm256_castps256_ps128(halves), _mm256_extractf128_ps::<1>(halves));
        wide::f32x4::from(total).to_array()
    })
}
