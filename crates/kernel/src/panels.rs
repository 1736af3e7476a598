//! Products of the narrow matrices of attention, a few rows at a time and only for some columns.

use std::array;
use std::ops::Range;

use wide::f32x4;

/// Six rows against one panel fill AVX2's registers.
pub const ROWS: usize = 6;
const COLUMNS: usize = 16;

#[derive(Clone)]
#[repr(align(64))]
struct Line([f32; COLUMNS]);

/// A right-hand matrix, cut into panels of sixteen columns.
pub struct Panels {
    lines: Vec<Line>,
    depth: usize,
}

impl Panels {
    pub fn of_rows(rows: &[&[f32]]) -> Self {
        let mut panels = Self::blank(rows.len(), rows[0].len());
        for (at, row) in rows.iter().enumerate() {
            let (whole, rest) = row.as_chunks();
            for (panel, line) in whole.iter().enumerate() {
                panels.lines[panel * rows.len() + at].0 = *line;
            }
            if !rest.is_empty() {
                panels.lines[whole.len() * rows.len() + at].0[..rest.len()].copy_from_slice(rest);
            }
        }
        panels
    }

    pub fn of_columns(columns: &[&[f32]]) -> Self {
        let Self { mut lines, depth } = Self::blank(columns[0].len(), columns.len());
        for (first, eight) in (0..).step_by(8).zip(columns.chunks(8)) {
            let panel = &mut lines[first / COLUMNS * depth..][..depth];
            transpose(eight, |row, values| panel[row].0.as_chunks_mut().0[first / 8 % 2] = values);
        }
        Self { lines, depth }
    }

    fn blank(depth: usize, columns: usize) -> Self {
        Self { lines: vec![Line([0.0; COLUMNS]); columns.div_ceil(COLUMNS) * depth], depth }
    }

    /// The length of a row of products, which is padded to whole panels.
    pub fn width(&self) -> usize {
        self.lines.len() / self.depth * COLUMNS
    }

    /// Writes at least these columns of the products of up to six rows.
    pub fn multiply(&self, rows: &[&[f32]], columns: Range<usize>, products: &mut [f32]) {
        let products = &mut products[..rows.len() * self.width()];
        let rows = array::from_fn(|row| rows[row.min(rows.len() - 1)]);
        let panels = columns.start / COLUMNS..columns.end.div_ceil(COLUMNS);
        // SAFETY: the CPU has the instructions.
        #[cfg(target_arch = "x86_64")]
        match crate::Instructions::best() {
            Some(crate::Instructions::Avx2) => {
                return unsafe { self.on_avx2(rows, panels, products) };
            }
            Some(_) => return unsafe { self.on_avx512(rows, panels, products) },
            None => {}
        }
        for panel in panels {
            self.tile::<1, { cfg!(target_arch = "aarch64") }>(rows, panel, products);
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    fn on_avx2(&self, rows: [&[f32]; ROWS], panels: Range<usize>, products: &mut [f32]) {
        panels.for_each(|panel| self.tile::<1, true>(rows, panel, products));
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f")]
    fn on_avx512(&self, rows: [&[f32]; ROWS], panels: Range<usize>, products: &mut [f32]) {
        for panel in panels.clone().step_by(2) {
            match panels.end - panel {
                1 => self.tile::<1, true>(rows, panel, products),
                _ => self.tile::<2, true>(rows, panel, products),
            }
        }
    }

    /// Takes `P` panels from the `first` on. Where a CPU cannot fuse a product with its sum,
    /// `mul_add` is a slow call.
    #[inline(always)]
    fn tile<const P: usize, const FUSES: bool>(
        &self,
        rows: [&[f32]; ROWS],
        first: usize,
        products: &mut [f32],
    ) {
        let (mut tile, depth) = ([[[0.0; COLUMNS]; P]; ROWS], self.depth);
        let panels: [_; P] =
            array::from_fn(|panel| &self.lines[(first + panel) * depth..][..depth]);
        let rows = rows.map(|row| &row[..depth]);
        for at in 0..depth {
            for (panel, lines) in panels.iter().enumerate() {
                let Line(line) = lines[at];
                for row in 0..ROWS {
                    let (factor, sums) = (rows[row][at], tile[row][panel]);
                    tile[row][panel] = array::from_fn(|column| match FUSES {
                        true => factor.mul_add(line[column], sums[column]),
                        false => factor * line[column] + sums[column],
                    });
                }
            }
        }
        for (sums, products) in tile.iter().zip(products.chunks_mut(self.width())) {
            products[first * COLUMNS..][..P * COLUMNS].copy_from_slice(sums.as_flattened());
        }
    }
}

/// Hands over each column of up to eight rows, with its number. The last row fills it up.
#[inline(always)]
pub fn transpose(rows: &[&[f32]], mut put: impl FnMut(usize, [f32; 8])) {
    let length = rows[0].len();
    let rows: [_; 8] = array::from_fn(|row| &rows[row.min(rows.len() - 1)][..length]);
    for block in 0..length / 4 {
        let four = |row: usize| f32x4::from_array(rows[row].as_chunks().0[block]);
        let upper = f32x4::transpose([four(0), four(1), four(2), four(3)]);
        let lower = f32x4::transpose([four(4), four(5), four(6), four(7)]);
        for at in 0..4 {
            let ([a, b, c, d], [e, f, g, h]) = (upper[at].to_array(), lower[at].to_array());
            put(4 * block + at, [a, b, c, d, e, f, g, h]);
        }
    }
    (length / 4 * 4..length).for_each(|at| put(at, array::from_fn(|row| rows[row][at])));
}
