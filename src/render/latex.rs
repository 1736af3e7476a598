//! Tables as LaTeX floats, each with a caption that lets it stand alone.

use itertools::Itertools;

use super::tables::Section;
use super::terminal::harmless;

pub fn sections(sections: &[Section]) -> String {
    format!("% Needs \\usepackage{{booktabs}}.\n{}", sections.iter().map(section).join("\n\n"))
}

fn section(section: &Section) -> String {
    let alignment = (0..section.header.len())
        .map(|column| if section.numeric.contains(&column) { 'r' } else { 'l' });
    let line = |cells: &Vec<String>| {
        format!("    {} \\\\", cells.iter().map(|cell| escaped(cell)).join(" & "))
    };
    let caption = format!("{}. {} {}", section.title, section.provenance, section.notes.join(" "));
    [
        "\\begin{table}".to_owned(),
        "  \\centering\\small".to_owned(),
        format!("  \\caption{{{}}}", escaped(caption.trim_end())),
        format!("  \\begin{{tabular}}{{{}}}", alignment.format("")),
        "    \\toprule".to_owned(),
        line(&section.header),
        "    \\midrule".to_owned(),
        section.rows.iter().map(line).join("\n"),
        "    \\bottomrule".to_owned(),
        "  \\end{tabular}".to_owned(),
        "\\end{table}".to_owned(),
    ]
    .join("\n")
}

pub fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{character}"),
        '\\' => "\\textbackslash{}".to_owned(),
        '~' => "\\textasciitilde{}".to_owned(),
        '^' => "\\textasciicircum{}".to_owned(),
        '<' => "\\textless{}".to_owned(),
        '>' => "\\textgreater{}".to_owned(),
        '|' => "\\textbar{}".to_owned(),
        _ => character.to_string(),
    };
    let text = harmless(text).chars().map(escape).join("");
    // At the start of a row, these would be read as arguments of the `\\` before them.
    if text.starts_with(['[', '*']) { format!("{{}}{text}") } else { text }
}
