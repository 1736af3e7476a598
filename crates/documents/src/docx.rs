//! The body of a Word document, with its tracked changes accepted, and its footnotes. Headers,
//! footers and comments are other parts of the archive, and are not read.

use std::collections::HashMap;
use std::io::Cursor;

use anyhow::Result;
use cleanse_base::text_file;
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use crate::formats::{MOST_UNPACKED, damaged, too_packed};
use crate::markdown;

/// These hold text that was deleted, or a second copy of some.
const UNSEEN: [&str; 5] = ["del", "moveFrom", "Fallback", "pPrChange", "rPrChange"];

#[derive(Clone, Copy, Default)]
enum Style {
    #[default]
    Plain,
    Heading(usize),
    Item(usize),
    Contents,
}

#[derive(Default)]
struct Body {
    text: String,
    paragraph: String,
    style: Style,
    is_hidden: bool,
    /// The rows of each table that is open.
    tables: Vec<Vec<Vec<String>>>,
    span: usize,
}

/// Gives `None` for an archive of another kind.
pub fn read(bytes: &[u8]) -> Result<Option<String>> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    if archive.decompressed_size().is_some_and(|size| size > MOST_UNPACKED.as_u64().into()) {
        return Err(too_packed());
    }
    let mut part = |name: &str| {
        let Ok(file) = archive.by_name(&format!("word/{name}.xml")) else { return Ok(None) };
        let bytes = text_file::bytes_within(file, MOST_UNPACKED).map_err(damaged)?;
        if bytes.len() as u64 > MOST_UNPACKED.as_u64() {
            Err(too_packed())
        } else {
            text_file::decode(&bytes).map(Some).map_err(damaged)
        }
    };
    let Some(document) = part("document")? else { return Ok(None) };
    let (styles, mut body) =
        (styles(&part("styles")?.unwrap_or_default()).map_err(damaged)?, Body::default());
    for xml in [document].into_iter().chain(part("footnotes")?).chain(part("endnotes")?) {
        body.read(&xml, &styles).map_err(damaged)?;
    }
    Ok(Some(body.text))
}

/// A style's id is in the author's language, and its name in English.
fn styles(xml: &str) -> Result<HashMap<String, Style>> {
    let (mut reader, mut id, mut styles) = (Reader::from_str(xml), String::new(), HashMap::new());
    loop {
        match reader.read_event()? {
            Event::Start(tag) if tag.local_name().into_inner() == "style" => {
                id = value(&tag, "styleId").unwrap_or_default()
            }
            Event::Empty(tag) if tag.local_name().into_inner() == "name" => {
                let name = value(&tag, "val").unwrap_or_default().to_lowercase();
                let style = match name.split_once(' ').unwrap_or((&name, "")) {
                    ("title", "") => Style::Heading(1),
                    ("heading", level) => level
                        .parse()
                        .map_or(Style::Plain, |level: usize| Style::Heading(level.min(5) + 1)),
                    ("list", kind) if kind.starts_with("bullet") || kind.starts_with("number") => {
                        Style::Item(0)
                    }
                    ("toc", _) => Style::Contents,
                    _ => continue,
                };
                styles.insert(id.clone(), style);
            }
            Event::Eof => return Ok(styles),
            _ => {}
        }
    }
}

fn value(tag: &BytesStart<'_>, name: &str) -> Option<String> {
    let found = tag
        .attributes()
        .flatten()
        .find(|attribute| attribute.key.local_name().into_inner() == name);
    Some(found?.value.into_owned())
}

impl Body {
    fn read(&mut self, xml: &str, styles: &HashMap<String, Style>) -> Result<()> {
        let mut reader = Reader::from_str(xml);
        loop {
            match reader.read_event()? {
                Event::Start(tag) if UNSEEN.contains(&tag.local_name().into_inner()) => {
                    reader.read_to_end(tag.name())?;
                }
                Event::Start(tag) if tag.local_name().into_inner() == "t" => {
                    let text = reader.read_text(tag.name())?.into_inner();
                    if !self.is_hidden {
                        self.paragraph += &unescape(&text)?;
                    }
                }
                Event::Start(tag) | Event::Empty(tag) => self.open(&tag, styles),
                Event::End(tag) => self.close(tag.local_name().into_inner()),
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    fn open(&mut self, tag: &BytesStart<'_>, styles: &HashMap<String, Style>) {
        let given = || value(tag, "val").unwrap_or_default();
        let number = || given().parse().unwrap_or(0_usize);
        match (tag.local_name().into_inner(), self.style) {
            ("r", _) => self.is_hidden = false,
            ("vanish" | "strike", _) => self.is_hidden = !["0", "false"].contains(&&*given()),
            ("pStyle", _) => self.style = styles.get(&given()).copied().unwrap_or_default(),
            ("outlineLvl", _) if number() < 9 => self.style = Style::Heading(number() + 2),
            ("ilvl", Style::Plain | Style::Item(_)) => self.style = Style::Item(number().min(8)),
            ("tab", _) => self.paragraph.push(' '),
            ("br" | "cr", _) => self.paragraph.push('\n'),
            ("noBreakHyphen", _) => self.paragraph.push('-'),
            ("tbl", _) => self.tables.push(Vec::new()),
            ("tr", _) => self.tables.last_mut().into_iter().for_each(|rows| rows.push(Vec::new())),
            ("tc", _) => {
                self.span = 1;
                self.row().into_iter().for_each(|row| row.push(String::new()));
            }
            ("gridSpan", _) => self.span = number().clamp(1, 32),
            ("vMerge", _) if given() != "restart" => {
                if let Some([.., above, row]) = self.tables.last_mut().map(Vec::as_mut_slice)
                    && let Some(merged) = above.get(row.len().wrapping_sub(1))
                {
                    row.last_mut().into_iter().for_each(|cell| cell.clone_from(merged));
                }
            }
            _ => {}
        }
    }

    fn close(&mut self, name: &str) {
        let block = match name {
            "p" => {
                let (text, style) =
                    (std::mem::take(&mut self.paragraph), std::mem::take(&mut self.style));
                let text = text.trim();
                match style {
                    _ if text.is_empty() => return,
                    Style::Contents => return,
                    Style::Heading(level) if self.tables.is_empty() => {
                        markdown::heading(level, text)
                    }
                    Style::Item(depth) if self.tables.is_empty() => {
                        format!("{}- {text}\n\n", "  ".repeat(depth))
                    }
                    _ => format!("{text}\n\n"),
                }
            }
            "tc" => {
                let more = std::mem::replace(&mut self.span, 1).saturating_sub(1);
                return self.row().into_iter().for_each(|row| {
                    row.extend(vec![row.last().cloned().unwrap_or_default(); more])
                });
            }
            "tbl" => markdown::table(&self.tables.pop().unwrap_or_default()),
            _ => return,
        };
        match self.row().and_then(|row| row.last_mut()) {
            Some(cell) => *cell += &block,
            None => self.text += &block,
        }
    }

    fn row(&mut self) -> Option<&mut Vec<String>> {
        self.tables.last_mut()?.last_mut()
    }
}
