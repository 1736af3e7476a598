//! A PDF has only letters at places. `runs` joins them, `furniture` takes out what every page
//! repeats, and `layout` finds the paragraphs, headings, lists and tables.

mod furniture;
mod layout;
mod runs;

use std::io::{self, Read};

use anyhow::{Result, ensure};
use flate2::read::ZlibDecoder;
use itertools::Itertools;
use pdf_extract::{Dictionary, Document, Object, ObjectId, Stream};

use crate::formats::{Extracted, MOST_UNPACKED, damaged, locked, too_packed};

/// Forms and pages nest no deeper in any real file.
const DEEPEST: usize = 24;

pub fn read(bytes: &[u8]) -> Result<Extracted> {
    let mut document = Document::load_mem(bytes).map_err(|error| {
        if bytes.windows(8).any(|name| name == b"/Encrypt") { locked() } else { damaged(error) }
    })?;
    if document.is_encrypted() {
        return Err(locked());
    }
    make_safe(&mut document)?;
    let mut pages = runs::of(&document).map_err(damaged)?;
    ensure!(!pages.is_empty(), damaged("it has no page"));
    let letters = || pages.iter().flat_map(|page| &page.runs).flat_map(|run| run.text.chars());
    let is_unknown = |letter: &char| {
        letter.is_control() || matches!(letter, '\u{E000}'..='\u{F8FF}' | '\u{FFFD}')
    };
    let advice = "run it through a program for OCR, such as ocrmypdf";
    ensure!(
        4 * letters().filter(is_unknown).count() <= letters().count(),
        "has fonts that do not tell their letters\n  {advice}"
    );
    furniture::remove(&mut pages);
    let blank = (1..)
        .zip(&pages)
        .filter(|(_, page)| page.runs.is_empty())
        .map(|(number, _)| number)
        .collect_vec();
    ensure!(blank.len() < pages.len(), "has no text, so it may be a scan\n  {advice}");
    let gap = format!(
        "has no text on {} of its pages, which may be scans: {}",
        blank.len(),
        blank.iter().take(10).join(", ")
    );
    Ok(Extracted { gap: (!blank.is_empty()).then_some(gap), ..layout::write(&pages) })
}

/// The extractor would read an image as drawing commands, unpack without limit, and follow a loop for ever.
fn make_safe(document: &mut Document) -> Result<()> {
    let mut room = MOST_UNPACKED.as_u64();
    for stream in document.objects.values_mut().filter_map(|object| object.as_stream_mut().ok()) {
        if is_of_kind(stream, b"Image") {
            stream.set_plain_content(Vec::new());
        }
        let unpacked =
            io::copy(&mut ZlibDecoder::new(&stream.content[..]).take(room + 1), &mut io::sink());
        room = room.checked_sub(unpacked.unwrap_or(0)).ok_or_else(too_packed)?;
    }
    for page in document.get_pages().into_values() {
        let parent = |&id: &ObjectId| {
            document.get_dictionary(id).ok()?.get(b"Parent").ok()?.as_reference().ok()
        };
        let line = std::iter::successors(Some(page), parent).take(DEEPEST + 1).collect_vec();
        let resources = line
            .iter()
            .find_map(|&id| within(document, document.get_dictionary(id).ok()?, b"Resources"));
        let content = document.get_page_content(page).unwrap_or_default();
        let is_finite = line.len() <= DEEPEST
            && resources.is_none_or(|resources| ends(document, &content, resources, 0));
        ensure!(is_finite, damaged("a part of it contains itself"));
    }
    Ok(())
}

/// Whether the forms that this content draws come to an end.
fn ends(document: &Document, content: &[u8], resources: &Dictionary, depth: usize) -> bool {
    let named = within(document, resources, b"XObject").into_iter().flatten();
    let forms = named.filter_map(|(name, form)| {
        Some((name, document.dereference(form).ok()?.1.as_stream().ok()?))
    });
    let mut forms = forms.filter(|(_, form)| !form.content.is_empty()).peekable();
    let commands = forms.peek().and_then(|_| pdf_extract::content::Content::decode(content).ok());
    let drawn =
        commands.iter().flat_map(|all| &all.operations).filter(|command| command.operator == "Do");
    let drawn = drawn.filter_map(|command| command.operands.first()?.as_name().ok()).collect_vec();
    depth < DEEPEST
        && forms.filter(|(name, _)| drawn.contains(&&name[..])).all(|(_, form)| {
            let own = within(document, &form.dict, b"Resources").unwrap_or(resources);
            ends(document, &form.get_plain_content().unwrap_or_default(), own, depth + 1)
        })
}

fn within<'a>(
    document: &'a Document,
    holder: &'a Dictionary,
    key: &[u8],
) -> Option<&'a Dictionary> {
    holder.get_deref(key, document).and_then(Object::as_dict).ok()
}

fn is_of_kind(stream: &Stream, kind: &[u8]) -> bool {
    stream.dict.get(b"Subtype").and_then(Object::as_name).is_ok_and(|name| name == kind)
}
