//! Files as text. They are read as UTF-8, or as UTF-16 with a byte-order mark.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;
use encoding_rs_io::DecodeReaderBytesBuilder;
use regex::Regex;
use serde::de::DeserializeOwned;

const NOT_UNICODE: &str = "the text is not UTF-8\n  save it again with the encoding UTF-8";

/// Where a command takes a file, this name stands for stdin.
pub const STDIN: &str = "-";

/// A thread of this name runs a parser that may panic on a damaged file, and its caller says so.
pub const PARSER: &str = "parser";

static PAGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?is)\A(?:\s|<!--.*?-->|<\?xml.*?>)*<(?:!doctype html|html|head|body)[\s>]")
        .expect("it is valid")
});

pub fn open_input(path: &Path) -> Result<Box<dyn Read>> {
    Ok(if path == STDIN { Box::new(io::stdin().lock()) } else { Box::new(open(path)?) })
}

/// Reads a reply or a text verbatim, from a file or stdin. The markup of a page would be taken for
/// what it says, so that is refused.
pub fn read_input(path: &Path, limit: ByteSize) -> Result<String> {
    let is_stdin = path == STDIN;
    let name = if is_stdin { "stdin".to_owned() } else { path.display().to_string() };
    let text = whole(open_input(path)?, &name, limit)?;
    ensure!(!is_page(path, &text), not_plain(&name, "an HTML page"));
    Ok(text)
}

pub fn is_page(path: &Path, text: &str) -> bool {
    let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
    ["html", "htm", "xhtml"].iter().any(|known| ending == *known) || PAGE.is_match(text)
}

/// Does the same for a source, which must say something.
pub fn read_source(path: &Path, limit: ByteSize) -> Result<String> {
    let text = read_input(path, limit)?;
    ensure!(!text.trim().is_empty(), "{} is empty", path.display());
    Ok(text)
}

fn not_plain(name: &str, kind: &str) -> anyhow::Error {
    anyhow!(
        "{name} is {kind}, and plain text is needed here\n  save its text as plain text or Markdown, and give that"
    )
}

/// Names the format of a file that is no plain text. Some of these are valid UTF-8, as a PDF may be.
pub fn other_format(bytes: &[u8]) -> Option<String> {
    // Text may open like a format by chance, as "BMW" does like a bitmap.
    let is_binary = bytes.contains(&0) && encoding_rs::Encoding::for_bom(bytes).is_none();
    let format = infer::get(bytes)?.extension();
    (matches!(format, "pdf" | "rtf") || is_binary).then(|| format.to_uppercase())
}

/// The first few letters of an ordinary file, or none.
pub fn read_start(path: &Path) -> String {
    let file = File::open(path).ok().filter(|_| path.is_file());
    let bytes = file.and_then(|file| bytes_within(file, ByteSize(63)).ok()).unwrap_or_default();
    encoding_rs::UTF_8.decode(&bytes).0.trim_start().to_owned()
}

pub fn open(path: &Path) -> Result<File> {
    File::open(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Line ends become Unix ones, so that the same text gives the same tokens, whichever system saved it.
pub fn read(path: &Path, limit: ByteSize) -> Result<String> {
    read_verbatim(path, limit).map(with_unix_line_ends)
}

pub fn with_unix_line_ends(text: String) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}

/// The whole file, which may hold at most `limit` bytes.
fn read_verbatim(path: &Path, limit: ByteSize) -> Result<String> {
    whole(open(path)?, &path.display().to_string(), limit)
}

fn whole(source: impl Read, name: &str, limit: ByteSize) -> Result<String> {
    let bytes = bytes_within(source, limit).with_context(|| format!("cannot read {name}"))?;
    if let Some(format) = other_format(&bytes) {
        return Err(not_plain(name, &format!("a file in the format {format}")));
    }
    let fits = bytes.len() as u64 <= limit.0;
    ensure!(fits, "{name} is larger than the limit of {limit}\n  use a smaller file");
    decode(&bytes).with_context(|| name.to_owned())
}

/// Reads one byte past the limit, to show that there was more.
pub fn bytes_within(source: impl Read, limit: ByteSize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit.0 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

pub fn decode(bytes: &[u8]) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!malformed && !text.contains("\0\0\0"), NOT_UNICODE);
    Ok(text.into_owned())
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_verbatim(path, ByteSize::mib(256))?)
        .with_context(|| format!("cannot understand {}", path.display()))
}

/// The line, from 1, on which a parser's span of bytes starts.
pub fn line_of(text: &str, span: Option<std::ops::Range<usize>>) -> usize {
    span.and_then(|span| text.get(..span.start)).unwrap_or_default().matches('\n').count() + 1
}

/// A line that is not blank, counted from 1.
pub struct Line {
    pub number: usize,
    /// An error here concerns this line alone.
    pub text: Result<String>,
    /// False for a last line that has no line end.
    pub is_ended: bool,
}

/// The lines of a stream, each given as soon as it has arrived.
pub fn lines(source: impl Read, limit: ByteSize) -> impl Iterator<Item = io::Result<Line>> {
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let mut reader = BufReader::new(decoder);
    (1..)
        .map_while(move |number| next_line(&mut reader, number, limit).transpose())
        .filter(|line| !matches!(line, Ok(Line { text: Ok(text), .. }) if text.trim().is_empty()))
}

fn next_line(
    reader: &mut impl BufRead,
    number: usize,
    limit: ByteSize,
) -> io::Result<Option<Line>> {
    let mut bytes = Vec::new();
    let length = reader.take(limit.0 + 1).read_until(b'\n', &mut bytes)?;
    let is_ended = bytes.ends_with(b"\n");
    if length as u64 > limit.0 && !is_ended {
        reader.skip_until(b'\n')?;
        let text = Err(anyhow!("the line is longer than the limit of {limit}"));
        return Ok(Some(Line { number, text, is_ended: true }));
    }
    let text = String::from_utf8(bytes).map_err(|_| anyhow!(NOT_UNICODE));
    Ok((length > 0).then_some(Line { number, text, is_ended }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_lines(bytes: &[u8]) -> Vec<(usize, Option<String>)> {
        lines(bytes, ByteSize(8))
            .map(|line| line.unwrap())
            .map(|line| (line.number, line.text.ok().map(|text| text.trim().to_owned())))
            .collect()
    }

    #[test]
    fn a_bad_line_leaves_its_neighbours_readable() {
        let found = read_lines(b"\xef\xbb\xbfone\r\n\n\xff\xff\nfar too long a line\nlast");
        let text = |text: &str| Some(text.to_owned());
        assert_eq!(found, [(1, text("one")), (3, None), (4, None), (5, text("last"))]);
    }

    #[test]
    fn utf16_with_a_mark_is_text() {
        assert_eq!(read_lines(b"\xff\xfeh\0\xe9\0\n\0"), [(1, Some("hé".to_owned()))]);
    }
}
