//! Text from a user or a model, written so that no terminal or spreadsheet obeys it.

use itertools::Itertools;

/// Puts the text on one line, with nothing in it that a terminal would obey.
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

/// Does the same for a message that has lines of its own.
pub fn harmless_lines(message: &str) -> String {
    message.lines().map(harmless).join("\n")
}

/// A spreadsheet would run text that starts like a formula; an apostrophe keeps it text. Text that
/// already looks guarded gets one too, so that `-1` and `'-1` stay apart.
pub fn in_cell(text: &str) -> String {
    let text = harmless_lines(text);
    let start = text.trim_start_matches('\'').trim_start();
    if start.starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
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
