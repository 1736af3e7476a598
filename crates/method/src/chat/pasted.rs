//! The documents that a client has pasted into a message, and the question beside them.
//! `docs/serving.md` states these rules. Spans count bytes.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::Message;
use crate::grade::rouge;
use crate::terms::is_among;
use crate::text::trimmed;

/// Unmarked text before a question must have this many words to count as a passage.
const PASSAGE: usize = 30;
/// With one of these, unmarked text is about the speakers, as a persona or a plea for advice is.
const PERSONAL: &str = "my me you your please pretend act";

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"<(/?)(context|sources?|source_context|documents?|document_content|docs?|passages?)(?:\s[^<>]*)?>",
    )
});
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let label =
        r"(?:retrieved |relevant )?(?:context|documents?|sources?|passages?|article)(?: \d+)?";
    pattern(&format!(r"^ *(?:[#* ]*{label}\**:\**|#+ *{label} *\r?$)"))
});
/// Reaches to the end of the instructions' paragraph.
static ANNOUNCEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let what = r"(?:context|documents?|passages?|sources|articles?|excerpts?)\b";
    let kind = r"(?:(?:pieces?|of|retrieved|relevant|provided|given|reference|source|news|\d+) )*";
    let words = format!(r"\bfollowing {kind}{what}|\b{what} (?:\w+ ){{0,2}}below\b");
    pattern(&format!(
        r"(?:{words})(?s:.*?)(?::[ \t]*\r?\n|\n\s*\n|\n-{{3,}} *\r?\n)(?:\s*-{{3,}})?"
    ))
});
static QUESTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[#* ]*(?:user )?(?:question|query)\**:\**|<user_query>"));
static ANSWER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[#* ]*(?:helpful )?answer\**:\**\s*\z|</user_query>"));
/// People also write "Context:" before who they are, or who the model is to be.
static INTRODUCTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\A\W*(?:i am|i['’]m|i have|i work|you are|you['’]re|act as)\b"));
/// The line after this rule is an instruction again.
static CLOSING_RULE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^-{3,} *\r?\n(?:given|using|based on|answer) "));

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?im){text}")).expect("it is valid")
}

/// A blank one stands where a client found nothing to paste.
pub fn documents(message: &Message) -> Vec<Range<usize>> {
    let (text, is_users) = match message {
        Message::Assistant(_) => return Vec::new(),
        other => (other.text(), matches!(other, Message::User(_))),
    };
    spans(text, is_users).into_iter().map(|span| trimmed(text, span)).collect()
}

/// What a user's message asks, without its documents and the instructions around them.
pub fn question(text: &str) -> &str {
    let spans = spans(text, true);
    let (Some(first), Some(last)) = (spans.first(), spans.last()) else { return text };
    let closed = TAG.find_iter(&text[last.end..]).last().map_or(0, |tag| tag.end());
    let opened = TAG.find(&text[..first.start]).or_else(|| LABEL.find(&text[..first.start]));
    let sides =
        [&text[last.end + closed..], &text[..opened.map_or(first.start, |tag| tag.start())]];
    let labelled =
        sides.iter().find_map(|side| Some(&side[QUESTION.find_iter(side).last()?.end()..]));
    let all = labelled.into_iter().chain(sides);
    let mut asked = all.map(|text| text[..start_of(&ANSWER, text)].trim());
    asked.find(|text| !text.is_empty()).unwrap_or_default()
}

fn spans(text: &str, is_users: bool) -> Vec<Range<usize>> {
    let tagged = tagged(text);
    if !tagged.is_empty() {
        return tagged;
    }
    let labelled = |start: usize| {
        let rest = &text[start..];
        let asked = match QUESTION.is_match(text) {
            // A document may have questions of its own, and only the last is the user's.
            true => QUESTION.find_iter(rest).last().map(|label| label.start()),
            false => closing_question(rest),
        };
        let end = start_of(&CLOSING_RULE, rest).min(start_of(&ANSWER, rest));
        start..start + asked.filter(|_| is_users).map_or(end, |asked| asked.min(end))
    };
    let marked = LABEL.find(text).or_else(|| ANNOUNCEMENT.find(text));
    let bare = || closing_question(text).filter(|&end| is_users && is_passage(&text[..end]));
    let is_document = |span: &Range<usize>| {
        let paragraph = text[span.clone()].trim();
        let is_the_question =
            paragraph.ends_with('?') && !paragraph.contains('\n') && span.end == text.len();
        !is_the_question && !INTRODUCTION.is_match(paragraph)
    };
    let found = marked.map(|mark| labelled(mark.end())).or_else(|| Some(0..bare()?));
    found.filter(is_document).into_iter().collect()
}

/// Takes the innermost pairs. Instructions name the tags too, so a closing tag goes with the
/// nearest opening one.
fn tagged(text: &str) -> Vec<Range<usize>> {
    let read = |tag: regex::Captures<'_>| {
        (tag[1].is_empty(), tag[2].to_lowercase(), tag.get_match().range())
    };
    let pairs = TAG.captures_iter(text).map(read).tuple_windows().filter_map(|pair| match pair {
        ((true, name, open), (false, closed, close)) if name == closed => {
            Some(open.end..close.start)
        }
        _ => None,
    });
    pairs.collect()
}

/// Where the last line starts, if it is a question and others come before it.
fn closing_question(text: &str) -> Option<usize> {
    let text = text[..start_of(&ANSWER, text)].trim_end();
    let start = text.rfind('\n').filter(|&at| !text[..at].trim().is_empty())?;
    (text.ends_with(['?', '？']) || QUESTION.is_match(&text[start..])).then_some(start)
}

fn is_passage(text: &str) -> bool {
    let words = rouge::split(text);
    let speaks_of_self = |sentence: &str| {
        ["I ", "I'", "I’"].iter().any(|pronoun| sentence.trim_start().starts_with(pronoun))
    };
    words.len() >= PASSAGE
        && !text.contains("```")
        && !words.iter().any(|word| is_among(PERSONAL, word))
        && !text.split(['.', ',', '\n']).any(speaks_of_self)
}

fn start_of(mark: &Regex, text: &str) -> usize {
    mark.find(text).map_or(text.len(), |found| found.start())
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOCUMENT: &str = "The ferry leaves at dawn.\n\nIt carries mail.";
    const ASKED: &str = "When does it leave?";

    fn found(message: Message) -> Vec<String> {
        documents(&message).into_iter().map(|span| message.text()[span].to_owned()).collect()
    }

    #[test]
    fn the_layouts_of_open_webui_langchain_and_llamaindex_give_their_document_and_question() {
        let webui = "### Task:\nRespond using the provided context. Cite [id] only if the <source> \
                     tag has one (e.g., <source id=\"1\">).\n\n<context>\n<source id=\"1\" \
                     name=\"a.md\">DOC</source>\n</context>\n\n";
        for layout in [
            &format!("{webui}<user_query>\nASK\n</user_query>\n"),
            &format!("{webui}ASK"),
            "See the following context, inside <context></context> tags.\n<context>\nDOC\n</context>\nQuery: ASK",
            "<context><source><source_id>a</source_id><source_context>DOC</source_context></source></context>\nASK",
            "Use the following pieces of retrieved context. Be concise.\nQuestion: ASK \nContext: DOC \nAnswer:",
            "Use the following pieces of context to answer. Do not guess.\n\nDOC\n\nQuestion: ASK\nHelpful Answer:",
            "Answer the question based only on the following context:\nDOC\n\nQuestion: ASK\n",
            "Context information is below.\n-----\nDOC\n-----\nGiven the context, answer.\nQuery: ASK\nAnswer: ",
            "## Context\r\nDOC\r\n\r\nASK",
            "ASK\n\nContext: DOC",
        ] {
            let text = layout.replace("DOC", DOCUMENT).replace("ASK", ASKED);
            assert_eq!(question(&text), ASKED, "{layout}");
            let mut found = found(Message::User(text));
            found.retain(|document| !document.is_empty());
            assert_eq!(found, [DOCUMENT], "{layout}");
        }
    }

    #[test]
    fn a_system_message_may_hold_the_documents() {
        for layout in [
            "You answer questions. Use the following pieces of retrieved context. Be concise.\n\nDOC",
            "Use the following pieces of context. \nDo not guess.\n----------------\nDOC",
            "Answer based solely on the context below:\n\n<context>\nDOC\n</context>",
        ] {
            let message = Message::System(layout.replace("DOC", DOCUMENT));
            assert_eq!(found(message), [DOCUMENT], "{layout}");
        }
        let two = "<context><source>One.</source>\n<source>Two.</source></context>";
        assert_eq!(found(Message::System(two.into())), ["One.", "Two."]);
    }

    #[test]
    fn a_document_keeps_its_own_questions() {
        let faq = "Question: Is it late?\nAnswer: Never.";
        let text = format!("Context:\n{faq}\n\nQuestion: {ASKED}\nAnswer:");
        assert_eq!(question(&text), ASKED);
        assert_eq!(found(Message::User(text)), [faq]);
        assert_eq!(found(Message::System(format!("Context:\n{faq}"))), [faq]);
    }

    #[test]
    fn a_passage_before_a_question_needs_no_mark() {
        let passage = "The ferry leaves the old harbour at dawn and carries mail. ".repeat(3);
        let text = format!("{passage}\n\n{ASKED}");
        assert_eq!(question(&text), ASKED);
        assert_eq!(found(Message::User(text.clone())), [passage.trim()]);
        assert!(found(Message::System(text)).is_empty());
    }

    #[test]
    fn an_empty_context_is_a_blank_source() {
        for text in [
            format!("Question: {ASKED}\nContext: \nAnswer:"),
            format!("<context>\n</context>\n{ASKED}"),
        ] {
            assert_eq!(found(Message::User(text)), [""]);
        }
    }

    #[test]
    fn a_question_a_persona_and_a_plea_are_no_source() {
        let persona =
            "You are Captain Ada, who has sailed every sea and knows each harbour by heart. "
                .repeat(3);
        let plea =
            "I have an old boat that leaks at the stern whenever the tide is high. ".repeat(3);
        for text in [
            ASKED.to_owned(),
            format!("{persona}\n\n{ASKED}"),
            format!("{plea}\n\nWhat can be done?"),
            "Use the provided context if there is one.\n\nBe polite.".to_owned(),
            "What does <context> mean in the following documents?".to_owned(),
            format!("## Context\n{persona}\n\n## Rules\nBe brief."),
            "Context: a small ferry. When should it leave?".to_owned(),
            "Keep to the following rules about documents:\n- Be brief.".to_owned(),
        ] {
            assert!(found(Message::User(text.clone())).is_empty(), "{text}");
            assert!(found(Message::System(text.clone())).is_empty(), "{text}");
        }
        assert!(found(Message::Assistant(format!("<context>{DOCUMENT}</context>"))).is_empty());
    }
}
