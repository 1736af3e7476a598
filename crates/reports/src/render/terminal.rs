//! Output for a terminal: wrapping, columns, and a report's tables.

use comfy_table::{CellAlignment, ContentArrangement, Table, presets};
use console::{Term, style};
use itertools::Itertools;

use super::Document;
use super::tables::Section;
pub use cleanse_base::safe_text::{harmless, harmless_lines};

pub fn render(document: &Document<'_>) -> String {
    let tables = document.sections().into_iter().map(|section| table(&section));
    document.lead().iter().map(|text| prose(text)).chain(tables).join("\n\n")
}

/// Breaks long lines between words, if `terminal` is one. Continuations are indented by `hang`.
pub fn wrapped(text: &str, terminal: &Term, hang: usize) -> String {
    let Some((_, width)) = terminal.size_checked() else {
        return text.to_owned();
    };
    let hang = " ".repeat(hang);
    let options = textwrap::Options::new(width.into())
        .subsequent_indent(&hang)
        .break_words(false)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    text.lines().map(|line| textwrap::fill(line, &options)).join("\n")
}

/// Rows in aligned columns, of which those in `numeric` are set to the right.
pub fn columns(
    rows: impl IntoIterator<Item = Vec<String>>,
    numeric: impl Fn(usize) -> bool,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| harmless(cell)).collect_vec()));
    if let Some((_, width)) = Term::stdout().size_checked() {
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        if numeric(index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

pub fn prose(text: &str) -> String {
    wrapped(&harmless(text), &Term::stdout(), 0)
}

fn table(section: &Section) -> String {
    let rows = std::iter::once(&section.header).chain(&section.rows).cloned();
    let mut parts = vec![style(prose(&section.title)).bold().to_string()];
    parts.push(columns(rows, |column| section.numeric.contains(&column)));
    parts.extend(section.notes.iter().map(|note| style(prose(note)).dim().to_string()));
    parts.join("\n")
}
