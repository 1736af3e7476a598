//! Tables as GitHub's Markdown.

use anyhow::Result;
use itertools::Itertools;

use super::tables::Section;
use super::{Document, Format};
use crate::safe_text::harmless;

pub struct Markdown;

impl Format for Markdown {
    fn render(&self, document: &Document<'_>) -> Result<String> {
        let sections = document.sections();
        Ok(document
            .lead()
            .map(escaped)
            .into_iter()
            .chain(sections.iter().map(section))
            .join("\n\n"))
    }
}

fn section(section: &Section) -> String {
    let line =
        |cells: &Vec<String>| format!("| {} |", cells.iter().map(|cell| escaped(cell)).join(" | "));
    let rule = (0..section.header.len())
        .map(|column| if section.numeric.contains(&column) { "--:" } else { "---" });
    let mut table = vec![line(&section.header), format!("| {} |", rule.format(" | "))];
    table.extend(section.rows.iter().map(line));
    let notes = section.notes.iter().map(|note| escaped(note));
    [format!("### {}", escaped(&section.title)), table.join("\n")]
        .into_iter()
        .chain(notes)
        .join("\n\n")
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
