//! Products of the narrow matrices of attention, a few rows at a time and only for some columns.

use std::ops::Range;

use ndarray::ArrayView2;

/// Six rows against sixteen columns fill AVX2's registers.
pub const ROWS: usize = 6;
const COLUMNS: usize = 16;

type Tile = [[f32; COLUMNS]; ROWS];

/// A right-hand matrix, cut into panels of sixteen columns.
pub struct Panels {
    values: Vec<[f32; COLUMNS]>,
    depth: usize,
}

impl Panels {
    pub fn of(matrix: ArrayView2<'_, f32>) -> Self {
        let (depth, columns) = matrix.dim();
        let mut values = vec![[0.0; COLUMNS]; columns.div_ceil(COLUMNS) * depth];
        for (at, column) in matrix.columns().into_iter().enumerate() {
            let panel = &mut values[at / COLUMNS * depth..][..depth];
            panel.iter_mut().enumerate().for_each(|(row, line)| line[at % COLUMNS] = column[row]);
        }
        Self { values, depth }
    }

    /// The length of a row of products, which is padded to whole panels.
    pub fn width(&self) -> usize {
        self.values.len() / self.depth * COLUMNS
    }

    /// Writes at least these columns of the products of up to six rows, which lie `stride` apart.
    pub fn multiply(
        &self,
        rows: &[f32],
        stride: usize,
        columns: Range<usize>,
        products: &mut [f32],
    ) {
        let count = rows.len().div_ceil(stride);
        let rows = std::array::from_fn(|row| &rows[row.min(count - 1) * stride..][..self.depth]);
        let width = self.width();
        for panel in columns.start / COLUMNS..columns.end.div_ceil(COLUMNS) {
            let tile = fastest_tile(rows, &self.values[panel * self.depth..][..self.depth]);
            for (row, sums) in tile.iter().enumerate().take(count) {
                products[row * width + panel * COLUMNS..][..COLUMNS].copy_from_slice(sums);
            }
        }
    }
}

fn fastest_tile(rows: [&[f32]; ROWS], panel: &[[f32; COLUMNS]]) -> Tile {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn fused(rows: [&[f32]; ROWS], panel: &[[f32; COLUMNS]]) -> Tile {
            tile::<true>(rows, panel)
        }
        // SAFETY: the CPU has the instructions.
        return unsafe { fused(rows, panel) };
    }
    tile::<{ cfg!(target_arch = "aarch64") }>(rows, panel)
}

/// Where a CPU cannot fuse a product with its sum, `mul_add` is a slow call.
#[inline(always)]
fn tile<const FUSES: bool>(rows: [&[f32]; ROWS], panel: &[[f32; COLUMNS]]) -> Tile {
    let (mut tile, rows) = ([[0.0; COLUMNS]; ROWS], rows.map(|row| &row[..panel.len()]));
    for (at, line) in panel.iter().enumerate() {
        for row in 0..ROWS {
            let factor = rows[row][at];
            for (sum, &value) in tile[row].iter_mut().zip(line) {
                *sum = if FUSES { factor.mul_add(value, *sum) } else { factor * value + *sum };
            }
        }
    }
    tile
}
