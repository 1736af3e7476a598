//! Output for a terminal: harmless text, wrapping, columns, and a report's tables.

use comfy_table::{CellAlignment, ContentArrangement, Table, presets};
use console::{Term, style};
use itertools::Itertools;

use super::tables::Section;

/// Text from a user or a model, on one line, with nothing in it that a terminal would obey.
pub fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
        match character.is_control() || reorders {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

/// The same for a message that has lines of its own.
pub fn harmless_lines(message: &str) -> String {
    message.lines().map(harmless).join("\n")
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
    table.add_rows(
        rows.into_iter().map(|row| row.iter().map(|cell| harmless(cell)).collect::<Vec<_>>()),
    );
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

pub fn sections(sections: &[Section]) -> String {
    let section = |section: &Section| {
        let rows = std::iter::once(&section.header).chain(&section.rows).cloned();
        let mut parts = vec![style(prose(&section.title)).bold().to_string()];
        parts.push(columns(rows, |column| section.numeric.contains(&column)));
        parts.extend(section.notes.iter().map(|note| style(prose(note)).dim().to_string()));
        parts.join("\n")
    };
    sections.iter().map(section).join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_are_shown_and_ordinary_text_is_untouched() {
        assert_eq!(harmless("\x1b[2Ja\r\u{9b}\u{202e}"), r"\u{1b}[2Ja\r\u{9b}\u{202e}");
        assert_eq!(harmless("Zürich \\ \"東京\""), "Zürich \\ \"東京\"");
    }
}
