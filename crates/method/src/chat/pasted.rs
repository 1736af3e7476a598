//! How a client lays out a message: the documents that it marks, the question, and the rest. Spans
//! count bytes.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::Message;
use crate::text::{lines_of, size, trimmed};

/// A longer last line is a passage that ends with its question.
const LONGEST_QUESTION: usize = 40;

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
/// The line after this rule is an instruction again.
static CLOSING_RULE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^-{3,} *\r?\n(?:given|using|based on|answer) "));

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?im){text}")).expect("it is valid")
}

#[derive(Default)]
pub struct Layout {
    /// A blank one stands where a client found nothing to paste.
    pub marks: Vec<(Range<usize>, Mark)>,
    pub others: Vec<Range<usize>>,
    /// What a user asks, if the rest proves to be documents.
    pub question: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    /// A tag, or the role of a tool, leaves no doubt.
    Tag,
    /// People also write "Context:" before who they are, or who the model is to be.
    Words,
}

impl Layout {
    pub fn of(message: &Message) -> Self {
        let (text, is_users) = (message.text(), matches!(message, Message::User(_)));
        match message {
            Message::Assistant(_) => Self::default(),
            Message::Tool(_) => Self { marks: vec![(0..text.len(), Mark::Tag)], ..Self::default() },
            _ => Self::with_tags(text, is_users)
                .unwrap_or_else(|| Self::without_tags(text, is_users)),
        }
    }

    fn with_tags(text: &str, is_users: bool) -> Option<Self> {
        let spans = tagged(text);
        let (first, last) = (TAG.find(text)?.start(), spans.last()?.end);
        let sides = [last + TAG.find_iter(&text[last..]).last()?.end()..text.len(), 0..first];
        let unlabelled = sides.iter().map(|side| {
            trimmed(text, side.start..side.start + start_of(&ANSWER, &text[side.clone()]))
        });
        let labelled = sides.iter().filter_map(|side| Some(labelled(text, side)?.1));
        let question = labelled
            .chain(unlabelled)
            .find(|span| is_users && !span.is_empty())
            .unwrap_or_default();
        let others = sides
            .into_iter()
            .filter(|side| question.is_empty() || !side.contains(&question.start))
            .collect();
        Some(Self {
            marks: spans.into_iter().map(|span| (span, Mark::Tag)).collect(),
            others,
            question,
        })
    }

    fn without_tags(text: &str, is_users: bool) -> Self {
        let end = start_of(&ANSWER, text);
        let (asked, question) =
            is_users.then(|| question_in(text, end)).flatten().unwrap_or((end, end..end));
        // The documents stand on one side of the question.
        let (before, after) = (0..asked, question.end..end);
        let marked = [&after, &before].into_iter().find_map(|side| {
            let mark = LABEL
                .find(&text[side.clone()])
                .or_else(|| ANNOUNCEMENT.find(&text[side.clone()]))?;
            let start = side.start + mark.end();
            Some((
                side.start..side.start + mark.start(),
                start..start + start_of(&CLOSING_RULE, &text[start..side.end]),
            ))
        });
        match marked {
            Some((lead, span)) => {
                let question =
                    if question.is_empty() { trimmed(text, lead.clone()) } else { question };
                Self {
                    marks: vec![(span, Mark::Words)],
                    others: Vec::from_iter((!is_users).then_some(lead)),
                    question,
                }
            }
            None => Self { marks: Vec::new(), others: vec![before, after], question },
        }
    }
}

/// Gives where the question starts with its label, and the question alone. It has a label, or
/// closes the text, or opens it.
fn question_in(text: &str, end: usize) -> Option<(usize, Range<usize>)> {
    // A document may have questions of its own, and more text then follows them.
    let is_last = |(_, span): &(usize, Range<usize>)| !text[span.clone()].contains("\n\n");
    let is_asked = |span: &Range<usize>| text[span.clone()].ends_with(['?', '？']);
    let whole = trimmed(text, 0..end);
    let line = |at: usize| {
        let start = text[..at].rfind('\n').map_or(0, |before| before + 1);
        trimmed(text, start..text[at..end].find('\n').map_or(end, |after| at + after))
    };
    let closing = Some(line(whole.end)).filter(is_asked).and_then(|line| {
        let is_passage = line.start == whole.start || size(&text[line.clone()]) > LONGEST_QUESTION;
        let tail = text.ceil_char_boundary(line.end.saturating_sub(2000).max(line.start))..line.end;
        if is_passage { lines_of(text, &tail).pop().map(|last| last.span) } else { Some(line) }
    });
    let bare = closing.or_else(|| Some(line(whole.start)).filter(is_asked));
    labelled(text, &(0..end)).filter(is_last).or(bare.map(|span| (span.start, span)))
}

/// The last question with a label on this side, as for [`question_in`].
fn labelled(text: &str, side: &Range<usize>) -> Option<(usize, Range<usize>)> {
    let label = QUESTION.find_iter(&text[side.clone()]).last()?;
    let start = side.start + label.end();
    let rest = &text[start..side.end];
    Some((
        side.start + label.start(),
        trimmed(text, start..start + start_of(&ANSWER, rest).min(start_of(&LABEL, rest))),
    ))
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

fn start_of(mark: &Regex, text: &str) -> usize {
    mark.find(text).map_or(text.len(), |found| found.start())
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOCUMENT: &str = "The ferry leaves at dawn.\n\nIt carries mail.";
    const ASKED: &str = "When does it leave?";

    fn found(message: Message) -> Vec<String> {
        Layout::of(&message)
            .marks
            .into_iter()
            .map(|(span, _)| message.text()[span].trim().to_owned())
            .collect()
    }

    fn question(text: &str) -> &str {
        &text[Layout::of(&Message::User(text.into())).question]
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
    fn unmarked_text_is_kept_apart_from_the_question_before_or_after_it() {
        for layout in ["DOC\n\nASK", "ASK\n\nDOC", "DOC ASK", "DOC\nQuestion: ASK\nAnswer:"] {
            let text =
                layout.replace("DOC", "It leaves at dawn. It carries mail.").replace("ASK", ASKED);
            let Layout { marks, others, question } = Layout::of(&Message::User(text.clone()));
            assert!(marks.is_empty() && text[question] == *ASKED, "{layout}");
            assert_eq!(
                others.into_iter().map(|span| text[span].trim()).join(""),
                "It leaves at dawn. It carries mail."
            );
        }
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

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]
        #[test]
        fn any_layout_lies_within_its_text(text in "(<context>|</context>|<user_query>|</user_query>|Context:|Question:|Answer:|following context:|---|Given |é|？|\\?|\n| ){0,12}") {
            for said in [Message::User(text.clone()), Message::System(text.clone())] {
                let Layout { marks, others, question } = Layout::of(&said);
                let mut spans = marks.into_iter().map(|(span, _)| span).chain(others).chain([question]);
                proptest::prop_assert!(spans.all(|span| text.get(span).is_some()));
            }
        }
    }
}
