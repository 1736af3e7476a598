//! From runs of letters to Markdown. Runs under each other make a block, blocks beside each other
//! make a row, and rows under each other make a table.

use std::collections::HashSet;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::runs::{Page, Run};
use crate::formats::Extracted;
use crate::markdown;

/// The lines of a paragraph lie no further apart, as a share of their size.
const LEADING: f64 = 1.62;
/// A heading is so much larger than the body.
const HEADING: f64 = 1.12;
/// A longer block is a column of prose, and no cell.
const MOST_IN_CELL: usize = 8;

static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[•◦▪‣●○■·\p{Co}]\s*|[-–*o](?:\s+|$)|([0-9]{1,2}[.)])(?:\s+|$))")
        .expect("it is valid")
});

struct Block<'a> {
    lines: Vec<&'a Run>,
    /// The list's marker, where it stands apart from the text.
    marker: Option<&'a str>,
    left: f64,
    right: f64,
}

type Row<'a> = Vec<Block<'a>>;

struct Writer<'a> {
    /// The words that have a hyphen of their own, as in the middle of a line.
    compounds: HashSet<&'a str>,
    /// The sizes of the headings, from the largest, in half points.
    levels: Vec<i64>,
    text: String,
    /// The page before may end within a paragraph, or within a table with this header.
    is_open: bool,
    header: Option<(Vec<[f64; 2]>, Vec<String>)>,
}

pub fn write(pages: &[Page]) -> Extracted {
    let runs = || pages.iter().flat_map(|page| &page.runs);
    let letters = runs().map(|run| (half_points(run), run.text.len())).into_grouping_map().sum();
    let body =
        letters.iter().max_by_key(|&(size, count)| (count, size)).map_or(0, |(&size, _)| size);
    let levels = letters
        .into_keys()
        .filter(|&size| size as f64 >= HEADING * body as f64)
        .sorted()
        .rev()
        .collect();
    let compounds = runs()
        .flat_map(|run| words(&run.text))
        .filter(|word| word.trim_end_matches('-').contains('-'))
        .collect();
    let (mut writer, mut starts) = (
        Writer { compounds, levels, text: String::new(), is_open: false, header: None },
        Vec::new(),
    );
    let (mut counted, mut start) = (0, 0);
    for page in pages {
        let rows = rows(blocks(&page.runs));
        writer.turn_page(rows.first());
        start += writer.text[counted..].chars().count();
        counted = writer.text.len();
        starts.push(start);
        for run in rows.chunk_by(|a, b| a.len() > 1 && b.len() > 1) {
            match run {
                [row] if row.len() == 1 => writer.paragraph(&row[0]),
                _ => writer.table(run),
            }
        }
    }
    Extracted { text: writer.text, pages: starts, gap: None }
}

fn half_points(run: &Run) -> i64 {
    (2.0 * run.size).round() as i64
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphabetic() && letter != '-')
}

fn blocks(runs: &[Run]) -> Vec<Block<'_>> {
    let (mut blocks, mut marker) = (Vec::<Block<'_>>::new(), None);
    for (at, run) in runs.iter().enumerate() {
        let beside =
            runs.get(at + 1).filter(|next| (next.baseline - run.baseline).abs() < 0.5 * run.size);
        let is_marker = MARKER.find(&run.text).map(|found| found.len() == run.text.len());
        if is_marker == Some(true)
            && beside.is_some_and(|next| next.left - run.right < 3.0 * run.size)
            && marker.is_none()
        {
            marker = Some(run.text.as_str());
            continue;
        }
        let goes_on = |block: &&mut Block<'_>| {
            let last = block.lines[block.lines.len() - 1];
            // The first cell of a row may stand right under a paragraph.
            let starts_row =
                beside.is_some_and(|next| next.left > run.right && next.left < block.right);
            (0.5..LEADING).contains(&((run.baseline - last.baseline) / run.size))
                && (run.size - last.size).abs() < 0.1 * run.size
                && run.left < block.right
                && run.right > block.left
                && !starts_row
        };
        match blocks.last_mut().filter(goes_on).filter(|_| marker.is_none() && is_marker.is_none())
        {
            Some(block) => {
                (block.left, block.right) = (block.left.min(run.left), block.right.max(run.right));
                block.lines.push(run);
            }
            None => blocks.push(Block {
                lines: vec![run],
                marker: marker.take(),
                left: run.left,
                right: run.right,
            }),
        }
    }
    blocks
}

fn rows(blocks: Vec<Block<'_>>) -> Vec<Row<'_>> {
    let heights = |block: &Block<'_>| {
        (
            block.lines[0].baseline - 0.6 * block.lines[0].size,
            block.lines[block.lines.len() - 1].baseline + 0.2,
        )
    };
    let mut rows: Vec<Row<'_>> = Vec::new();
    for block in blocks {
        let (top, bottom) = heights(&block);
        let is_beside = |row: &&mut Row<'_>| {
            let is_level =
                row.iter().map(heights).any(|(above, below)| top < below && bottom > above);
            is_level
                && row[row.len() - 1].right <= block.left
                && [&row[0], &block].iter().all(|cell| cell.lines.len() <= MOST_IN_CELL)
        };
        match rows.last_mut().filter(is_beside) {
            Some(row) => row.push(block),
            None => rows.push(vec![block]),
        }
    }
    rows
}

impl Writer<'_> {
    /// Takes back the end of a paragraph that goes on overleaf.
    fn turn_page(&mut self, first: Option<&Row<'_>>) {
        let Some([block]) = first.map(Vec::as_slice) else { return };
        self.header = None;
        if self.is_open
            && block.marker.is_none()
            && block.lines[0].text.starts_with(char::is_lowercase)
        {
            let mut text = std::mem::take(&mut self.text);
            text.truncate(text.trim_end().len());
            self.end_line(&mut text, &block.lines[0].text, ' ');
            self.text = text;
        }
    }

    /// A word that is broken at the line's end becomes whole again.
    fn end_line(&self, text: &mut String, next: &str, space: char) {
        let stem = text
            .strip_suffix(['-', '\u{AD}', '\u{2010}'])
            .filter(|stem| stem.ends_with(char::is_alphanumeric));
        let Some(stem) = stem else { return text.push(space) };
        let whole = format!(
            "{}-{}",
            words(stem).next_back().unwrap_or_default(),
            words(next).next().unwrap_or_default()
        );
        let is_broken = stem.ends_with(char::is_alphabetic)
            && next.starts_with(char::is_lowercase)
            && whole.matches('-').count() == 1;
        if is_broken && !self.compounds.contains(&*whole) {
            text.pop();
        }
    }

    fn joined(&self, block: &Block<'_>) -> String {
        let mut text = block.lines[0].text.clone();
        for [last, line] in block.lines.iter().array_windows() {
            // A line that had room for the next word was ended on purpose.
            let word = line.text.split(' ').next().unwrap_or_default().chars().count();
            let is_short = block.right - last.right > (word + 2) as f64 * 0.6 * line.size;
            self.end_line(&mut text, &line.text, if is_short { '\n' } else { ' ' });
            text += &line.text;
        }
        block.marker.map(|marker| format!("{marker} ")).unwrap_or_default() + &text
    }

    fn paragraph(&mut self, block: &Block<'_>) {
        let text = self.joined(block);
        let level = self
            .levels
            .iter()
            .position(|&size| size == half_points(block.lines[0]))
            .filter(|_| block.lines.len() <= 3);
        self.text += &match (level, MARKER.captures(&text)) {
            (Some(level), _) => markdown::heading(level + 1, &text),
            (_, Some(marker)) if marker.get(1).is_none() => {
                format!("- {}\n\n", &text[marker[0].len()..])
            }
            _ => format!("{text}\n\n"),
        };
        (self.is_open, self.header) =
            (level.is_none() && !text.ends_with(['.', '!', '?', ':']), None);
    }

    /// A cell goes to the column of the fullest row that it is nearest to, since others may be empty.
    fn table(&mut self, rows: &[Row<'_>]) {
        let fullest = rows.iter().rev().max_by_key(|row| row.len()).into_iter().flatten();
        let columns = fullest.map(|cell| [cell.left, cell.right]).collect_vec();
        let (columns, header) =
            match self.header.take().filter(|(before, _)| before.len() >= columns.len()) {
                Some((before, header)) => (before, Some(header)),
                None => (columns, None),
            };
        let cells = |row: &Row<'_>| {
            let mut cells = vec![String::new(); columns.len()];
            for (place, block) in row.iter().enumerate() {
                let distance =
                    |[left, right]: &[f64; 2]| left.max(block.left) - right.min(block.right);
                let nearest =
                    columns.iter().map(distance).position_min_by(f64::total_cmp).unwrap_or(0);
                cells[if row.len() == columns.len() { place } else { nearest }] +=
                    &(self.joined(block) + " ");
            }
            cells
        };
        let all = header.into_iter().chain(rows.iter().map(cells)).collect_vec();
        self.text += &markdown::table(&all);
        (self.is_open, self.header) = (false, (all.len() > 1).then(|| (columns, all[0].clone())));
    }
}
