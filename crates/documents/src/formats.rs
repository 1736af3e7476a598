//! One file's bytes as text. Its contents say what it is, and its name only where they cannot.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use cleanse_base::text_file;

use crate::{docx, html, markdown, pdf};

/// A file may be so large, and an archive or a PDF may unpack to so much.
pub const MOST_UNPACKED: ByteSize = ByteSize::mb(500);
/// The parsers recurse, and a page may nest deeply.
const STACK: usize = 256 << 20;

#[derive(Default)]
pub struct Extracted {
    pub text: String,
    /// The code point at which each page starts.
    pub pages: Vec<usize>,
    /// What of the file is missing from the text.
    pub gap: Option<String>,
}

/// An error's first line follows the file's name.
pub fn extract(name: &Path, bytes: &[u8]) -> Result<Extracted> {
    let work = || by_format(name, bytes);
    let outcome = std::thread::scope(|scope| {
        let reader =
            std::thread::Builder::new().name(text_file::PARSER.to_owned()).stack_size(STACK);
        anyhow::Ok(reader.spawn_scoped(scope, work)?.join())
    });
    let extracted = outcome?.map_err(|_| damaged("its parts do not fit together"))??;
    ensure!(!extracted.text.trim().is_empty(), "is empty");
    Ok(extracted)
}

pub fn damaged(cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("is damaged: {cause}\n  open it and save it again, or save its text")
}

pub fn too_packed() -> anyhow::Error {
    anyhow!("unpacks to more than the limit of {}\n  split it", MOST_UNPACKED.display().si())
}

pub fn locked() -> anyhow::Error {
    anyhow!("is locked with a password\n  save it without one")
}

fn by_format(name: &Path, bytes: &[u8]) -> Result<Extracted> {
    let plain = |text| Extracted { text, ..Extracted::default() };
    let ending = name.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_compound = bytes.starts_with(b"\xd0\xcf\x11\xe0");
    if bytes.starts_with(b"%PDF-")
        || ending == "pdf"
            && !text_file::is_page(
                Path::new(""),
                &String::from_utf8_lossy(&bytes[..bytes.len().min(500)]),
            )
    {
        pdf::read(bytes)
    } else if is_compound && ["docx", "xlsx"].contains(&&*ending) {
        // Office wraps a locked file in its older format.
        Err(locked())
    } else if bytes.starts_with(b"PK\x03\x04")
        && let Some(text) = docx::read(bytes)?
    {
        Ok(plain(text))
    } else if let Some(sheets) = (is_compound || bytes.starts_with(b"PK\x03\x04"))
        .then(|| cleanse_datasets::sheets(bytes))
        .flatten()
    {
        let sheets = sheets
            .map_err(|error| damaged(error.to_string().lines().next().unwrap_or_default()))?;
        Ok(plain(sheets.iter().map(|(name, rows)| markdown::sheet(name, rows)).collect()))
    } else if let Some(format) = text_file::other_format(bytes) {
        bail!(
            "is a file in the format {format}, which cleanse cannot read\n  save it as PDF, docx, xlsx, HTML or plain text"
        )
    } else {
        let text = text_file::decode(bytes).map_err(|error| anyhow!("cannot be read: {error}"))?;
        let cells =
            ["csv", "tsv"].contains(&&*ending).then(|| cleanse_datasets::cells(&text)).flatten();
        Ok(plain(match cells {
            _ if text_file::is_page(name, &text) => html::read(&text)?,
            Some(rows) => markdown::tables(&rows),
            None => text,
        }))
    }
}
