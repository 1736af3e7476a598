//! JSON that a terminal can show safely.

use serde::Serialize;

/// Whether a terminal would obey this character, or reorder the text around it.
pub fn is_control(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61C}' | '\u{200E}' | '\u{200F}')
        || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// One line of JSON. Unlike `serde_json`, it also escapes the C1 and bidirectional controls, which
/// can stand only inside strings.
pub fn line(value: &impl Serialize) -> serde_json::Result<String> {
    let plain = serde_json::to_string(value)?;
    let mut escaped = String::with_capacity(plain.len());
    for character in plain.chars() {
        match is_control(character) {
            true => escaped.push_str(&format!("\\u{:04x}", u32::from(character))),
            false => escaped.push(character),
        }
    }
    Ok(escaped)
}

#[cfg(test)]
mod tests {
    #[test]
    fn controls_are_escaped_and_read_back_as_they_were() {
        let text = "é\u{1b}\u{7f}\u{9b}\u{202e}\u{2067}\\";
        let written = super::line(&text).unwrap();
        assert_eq!(written, r#""é\u001b\u007f\u009b\u202e\u2067\\""#);
        assert_eq!(serde_json::from_str::<String>(&written).unwrap(), text);
    }
}
