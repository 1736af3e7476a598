//! A text's blocks: paragraphs, items, headings, rows and code. Plain text is paragraphs.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use super::{Form, records};

/// Print breaks a word at a line's end.
static BROKEN_WORD: LazyLock<Regex> = LazyLock::new(|| super::pattern(r"(\p{Ll})-\r?\n(\p{Ll})"));

pub struct Block {
    pub span: Range<usize>,
    pub form: Form,
    /// A table's row as a statement.
    pub row: Option<String>,
    pub depth: usize,
}

pub struct Markdown<'a> {
    text: &'a str,
    pub blocks: Vec<Block>,
    /// The stretches that a reader sees, in order. Marks and links' targets lie between them.
    shown: Vec<Range<usize>>,
}

impl<'a> Markdown<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut found = Self { text, blocks: Vec::new(), shown: Vec::new() };
        let (mut open, mut form) = (None::<Range<usize>>, Form::Prose);
        let (mut columns, mut cells, mut end_of_cells) = (Vec::new(), Vec::new(), 0);
        let (mut lists, mut level) = (0, 0);
        let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS;
        for (event, span) in Parser::new_ext(text, options).into_offset_iter() {
            if is_inline(&event) {
                found.shown.extend(is_shown(&event).then(|| span.clone()));
                let so_far = open.get_or_insert(span.clone());
                so_far.end = so_far.end.max(span.end);
                continue;
            }
            let depth = if form == Form::Heading { level } else { lists };
            let block = |form, row| Block { span: span.clone(), form, row, depth };
            match (&event, open.take()) {
                (Event::End(TagEnd::TableCell), inner) => {
                    cells.push(inner.map(|inner| found.plain(&inner)).unwrap_or_default());
                    end_of_cells = span.end;
                }
                (Event::End(TagEnd::TableHead), _) => {
                    columns = std::mem::take(&mut cells);
                    found.blocks.push(block(Form::Header, Some(columns.join(", "))));
                }
                (Event::End(TagEnd::TableRow), _) => {
                    // The parser drops the cells beyond the header's.
                    let surplus = text.get(end_of_cells..span.end).unwrap_or_default();
                    cells.push(surplus.replace('|', " ").trim().to_owned());
                    let row = records::row(&columns, &std::mem::take(&mut cells));
                    found.blocks.push(block(Form::Row, Some(row)));
                }
                (Event::End(TagEnd::CodeBlock), _) if form == Form::Code => {
                    found.blocks.push(block(Form::Code, None));
                }
                (_, inner) => {
                    found.blocks.extend(inner.map(|span| Block { span, form, row: None, depth }))
                }
            }
            match event {
                Event::Start(Tag::List(_)) => lists += 1,
                Event::End(TagEnd::List(_)) => lists -= 1,
                Event::Start(Tag::Heading { level: found, .. }) => level = found as usize,
                _ => {}
            }
            form = match event {
                Event::Start(Tag::Item) => Form::Item,
                Event::Start(Tag::Paragraph) | Event::TaskListMarker(_) => form,
                Event::Start(Tag::Heading { .. }) => Form::Heading,
                // Indented text is far more often prose than code, and must not go unchecked.
                // So is a block with a sentence where its language should stand.
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info)))
                    if info.contains('=') || !info.contains(' ') =>
                {
                    Form::Code
                }
                _ => Form::Prose,
            };
        }
        found
    }

    /// What a reader sees of this stretch, on one line.
    pub fn plain(&self, span: &Range<usize>) -> String {
        let first = self.shown.partition_point(|shown| shown.end <= span.start);
        let within = self.shown[first..].iter().take_while(|shown| shown.start < span.end);
        let parts =
            within.map(|part| &self.text[part.start.max(span.start)..part.end.min(span.end)]);
        BROKEN_WORD
            .replace_all(&parts.collect::<String>(), "$1$2")
            .replace('`', "")
            .split_whitespace()
            .join(" ")
    }
}

fn is_shown(event: &Event<'_>) -> bool {
    use Event::{Code, HardBreak, Html, InlineHtml, SoftBreak, Text};
    matches!(event, Text(_) | Code(_) | Html(_) | InlineHtml(_) | SoftBreak | HardBreak)
}

fn is_inline(event: &Event<'_>) -> bool {
    let is_mark =
        |tag| matches!(tag, TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image);
    match event {
        Event::Start(tag) => is_mark(tag.to_end()),
        Event::End(tag) => is_mark(*tag),
        other => is_shown(other),
    }
}
