//! The markup with which models set their thinking apart from their answer. Offsets count bytes,
//! since a token may hold part of a character.

use crate::traits::Thinking;

/// The tags that open and close a thought.
const THOUGHTS: [(&str, &str); 6] = [
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    // gpt-oss writes to named channels, of which only the final one is meant for the reader.
    ("<|channel|>", FINAL_CHANNEL),
    ("<|channel>", "<channel|>"),
    ("<seed:think>", "</seed:think>"),
    ("◁think▷", "◁/think▷"),
];
const FINAL_CHANNEL: &str = "<|channel|>final<|message|>";
const CHANNEL_ENDS: [&str; 2] = ["<|end|>", "<|return|>"];

/// Every tag that is never part of an answer.
pub fn tags() -> impl Iterator<Item = &'static str> {
    THOUGHTS.into_iter().flat_map(<[_; 2]>::from).chain(CHANNEL_ENDS)
}

/// gpt-oss has no switch for its thinking, but skips it if the prompt opens the final channel.
pub fn without_analysis(prompt: String, template: &str) -> String {
    match template.contains("<|channel|>") && prompt.ends_with("<|start|>assistant") {
        true => prompt + FINAL_CHANNEL,
        false => prompt,
    }
}

/// How the output after this prompt begins. `template` is the chat template, if one was used.
pub fn thinking_after(prompt: &str, template: Option<&str>) -> Thinking {
    let prompt = prompt.trim_end();
    let has_tag = |(_, close): &(&str, &str)| template.is_some_and(|text| text.contains(close));
    if THOUGHTS.iter().any(|(open, _)| prompt.ends_with(open)) {
        Thinking::Opened
    } else if THOUGHTS.iter().any(has_tag) && !THOUGHTS.iter().any(|tags| prompt.ends_with(tags.1))
    {
        Thinking::Possible
    } else {
        Thinking::OnlyIfTagged
    }
}

/// Where the text after the last thought begins; `None` while the first one is still open.
pub fn end_of_thinking(output: &[u8], thinking: Thinking) -> Option<usize> {
    let closed = THOUGHTS.iter().filter_map(|(_, close)| {
        let at = output.windows(close.len()).rposition(|bytes| bytes == close.as_bytes())?;
        Some(at + close.len())
    });
    let opens = |(open, _): &(&str, &str)| output.trim_ascii_start().starts_with(open.as_bytes());
    match closed.max() {
        Some(end) => Some(output.len() - output[end..].trim_ascii_start().len()),
        None => (thinking != Thinking::Opened && !THOUGHTS.iter().any(opens)).then_some(0),
    }
}

/// Only a thought that opens with its tag counts here, since a reader sees what stands before a
/// stray closing one.
pub fn length_of_opening_thought(text: &str) -> usize {
    let tags = THOUGHTS.iter().find(|(open, _)| text.trim_start().starts_with(open));
    tags.map_or(0, |(_, close)| text.find(close).map_or(text.len(), |at| at + close.len()))
}

/// The part of a supplied text that is its answer.
pub fn answer_in(text: &str) -> &str {
    let start = end_of_thinking(text.as_bytes(), Thinking::OnlyIfTagged).unwrap_or(text.len());
    let rest = &text[start..];
    rest[..tags().filter_map(|tag| rest.find(tag)).min().unwrap_or(rest.len())].trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_of_thinking_is_dropped_from_a_supplied_text() {
        for text in [
            "<think>Bergen?</think>\n\nOslo",
            " [THINK]Bergen?[/THINK]Oslo",
            "Bergen?\nNo.\n</think> Oslo",
            "Oslo<think>Or Bergen?",
            "<|channel|>analysis<|message|>Bergen?<|end|><|start|>assistant<|channel|>final<|message|>Oslo<|return|>",
            "<|channel|>final<|message|>Oslo<|end|>",
        ] {
            assert_eq!(answer_in(text), "Oslo", "{text}");
        }
        assert_eq!(answer_in("<|channel|>analysis<|message|>Oslo<|end|>"), "");
    }
}
