//! One table, before it is typeset.

use std::ops::Range;

use itertools::Itertools;
use serde::Serialize;

/// This stands between two figures that share a cell.
pub const BETWEEN_FIGURES: &str = " / ";

#[derive(Clone, Default, Serialize)]
pub struct Section {
    /// What `--table` calls all tables like it.
    #[serde(skip)]
    pub kind: &'static str,
    /// No other table of the document has this name.
    pub name: String,
    /// An optional table is shown only if `--table` asks for it.
    pub is_optional: bool,
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The columns that are set to the right.
    pub numeric: Range<usize>,
    /// Whether the last column is a plot made of characters.
    pub ends_in_sketch: bool,
    /// The row, the column and the place in the cell of each figure that is the best in its column.
    pub best: Vec<[usize; 3]>,
    pub notes: Vec<String>,
    /// The runs and the grader, for a table that will stand alone.
    pub provenance: String,
}

#[derive(Clone, Copy)]
pub enum Best {
    Highest,
    Lowest,
}

impl Section {
    /// The first column names the rows, and the others hold figures.
    pub(super) fn new<'a>(
        kind: &'static str,
        title: &str,
        header: impl IntoIterator<Item = &'a str>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let header = header.into_iter().map(str::to_owned).collect_vec();
        let (name, title, rows) = (kind.to_owned(), title.to_owned(), rows.into_iter().collect());
        Self { kind, name, title, numeric: 1..header.len(), header, rows, ..Self::default() }
    }

    pub(super) fn of_run(self, label: &str) -> Self {
        Self { title: format!("{}: {label}", self.title), ..self }
    }

    pub(super) fn noting(mut self, notes: impl IntoIterator<Item: Into<String>>) -> Self {
        self.notes.extend(notes.into_iter().map(Into::into));
        self
    }

    /// Marks the best figures in these columns, among all rows.
    pub(super) fn marking(self, best: Best, columns: impl IntoIterator<Item = usize>) -> Self {
        self.marking_among(usize::MAX, best, columns)
    }

    /// Figures are compared as they are printed, so that two which look equal are both marked.
    pub(super) fn marking_among(
        mut self,
        first_rows: usize,
        best: Best,
        columns: impl IntoIterator<Item = usize>,
    ) -> Self {
        for (column, place) in columns.into_iter().cartesian_product(0..2) {
            let figure = |(row, cells): (usize, &Vec<String>)| {
                let text = cells[column].split(BETWEEN_FIGURES).nth(place)?;
                Some((row, text.split(' ').next()?.parse::<f64>().ok()?))
            };
            let figures =
                self.rows.iter().take(first_rows).enumerate().filter_map(figure).collect_vec();
            let winners = figures.iter().max_set_by(|a, b| match best {
                Best::Highest => a.1.total_cmp(&b.1),
                Best::Lowest => b.1.total_cmp(&a.1),
            });
            if figures.len() > 1 {
                self.best.extend(winners.iter().map(|(row, _)| [*row, column, place]));
            }
        }
        self
    }

    /// A sketch needs letters of equal width.
    pub fn without_sketch(mut self) -> Self {
        if std::mem::take(&mut self.ends_in_sketch) {
            self.header.pop();
            for row in &mut self.rows {
                row.truncate(self.header.len());
            }
        }
        self
    }
}
