//! Tables as LaTeX floats, each with a label, and a caption that lets it stand alone.

use cleanse_base::safe_text::harmless;
use itertools::Itertools;

use super::Document;
use super::tables::{BETWEEN_FIGURES, Section};

const NEEDS: &str = "% Needs \\usepackage{booktabs}.";
const FONTS: &str = "% For text beyond ASCII, pdfLaTeX needs \\usepackage[T1]{fontenc}.";

pub fn render(document: &Document<'_>) -> String {
    let tables = document.sections().into_iter().map(|section| table(&section.without_sketch()));
    let tables = tables.collect_vec().join("\n\n");
    let lead = document.lead().iter().map(|text| escaped(text) + "\n\n").join("");
    let body = format!("{lead}{NEEDS}\n{tables}");
    stand_ins(&body) + &body
}

fn table(section: &Section) -> String {
    let alignment = (0..section.header.len())
        .map(|column| if section.numeric.contains(&column) { 'r' } else { 'l' });
    let line = |cells: Vec<String>| format!("    {} \\\\", cells.join(" & "));
    let row =
        |row| line((0..section.header.len()).map(|column| cell(section, row, column)).collect());
    let bold = (!section.best.is_empty()).then(|| "The best values are in bold.".to_owned());
    let notes = section.notes.iter().chain(&bold).join(" ");
    let caption = format!("{}. {} {notes}", section.title, section.provenance);
    [
        "\\begin{table}".to_owned(),
        "  \\centering\\small".to_owned(),
        format!("  \\caption{{{}}}", escaped(caption.trim_end())),
        format!("  \\label{{tab:{}}}", section.name),
        format!("  \\begin{{tabular}}{{{}}}", alignment.format("")),
        "    \\toprule".to_owned(),
        line(section.header.iter().map(|name| escaped(name)).collect()),
        "    \\midrule".to_owned(),
        (0..section.rows.len()).map(row).join("\n"),
        "    \\bottomrule".to_owned(),
        "  \\end{tabular}".to_owned(),
        "\\end{table}".to_owned(),
    ]
    .join("\n")
}

/// A best figure is set in bold, and its interval is not.
fn cell(section: &Section, row: usize, column: usize) -> String {
    let figure = |(place, text): (usize, &str)| {
        let (value, interval) = text.split_at(text.find(' ').unwrap_or(text.len()));
        let is_best = section.best.contains(&[row, column, place]);
        if is_best { format!("\\textbf{{{value}}}{interval}") } else { text.to_owned() }
    };
    let text = escaped(&section.rows[row][column]);
    text.split(BETWEEN_FIGURES).enumerate().map(figure).join(BETWEEN_FIGURES)
}

/// pdfLaTeX stops at a character that it has no definition for, such as a Chinese one. These lines
/// make it print the code point there, and change nothing for other characters or other engines.
fn stand_ins(text: &str) -> String {
    let foreign = text.chars().filter(|character| !character.is_ascii()).sorted().dedup();
    let stand_in = |character: char| {
        let code = u32::from(character);
        format!(
            "\\expandafter\\providecommand\\csname u8:\\detokenize{{{character}}}\\endcsname{{{{[U+{code:04X}]}}}}%\n"
        )
    };
    let lines = foreign.map(stand_in).join("");
    if lines.is_empty() { lines } else { format!("{FONTS}\n{lines}\n") }
}

fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{character}"),
        '\\' => "\\textbackslash{}".to_owned(),
        '~' => "\\textasciitilde{}".to_owned(),
        '^' => "\\textasciicircum{}".to_owned(),
        '<' => "\\textless{}".to_owned(),
        '>' => "\\textgreater{}".to_owned(),
        '|' => "\\textbar{}".to_owned(),
        '`' => "\\textasciigrave{}".to_owned(),
        _ => character.to_string(),
    };
    // Hyphens in a row, as in a flag, would merge into a dash.
    let text =
        harmless(text).chars().map(escape).join("").replace("--", "-{}-").replace("--", "-{}-");
    // At the start of a row, these would be read as arguments of the `\\` before them.
    if text.trim_start().starts_with(['[', '*']) { format!("{{}}{text}") } else { text }
}
