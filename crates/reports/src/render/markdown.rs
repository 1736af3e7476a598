//! Tables as GitHub's Markdown.

use cleanse_base::safe_text::harmless;
use itertools::Itertools;

use super::Document;
use super::tables::Section;

pub fn render(document: &Document<'_>) -> String {
    let tables = document.sections().into_iter().map(|section| table(&section));
    document.lead().iter().map(|text| escaped(text)).chain(tables).join("\n\n")
}

fn table(section: &Section) -> String {
    let line =
        |cells: &Vec<String>| format!("| {} |", cells.iter().map(|cell| escaped(cell)).join(" | "));
    let rule = (0..section.header.len())
        .map(|column| if section.numeric.contains(&column) { "--:" } else { "---" });
    let mut table = vec![line(&section.header), format!("| {} |", rule.format(" | "))];
    table.extend(section.rows.iter().map(line));
    let notes = section.notes.iter().map(|note| escaped(note));
    let parts = [format!("### {}", escaped(&section.title)), table.join("\n")];
    parts.into_iter().chain(notes).join("\n\n")
}

/// Square brackets stay as they are, for the intervals; `](` is broken so that they make no link.
fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '<' => "&lt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '\\' | '|' | '*' | '_' | '`' | '~' | '$' | '#' => format!("\\{character}"),
        _ => character.to_string(),
    };
    harmless(text).chars().map(escape).join("").replace("](", "]\\(")
}
