//! The records in a file of any format. A binary format is known by its first bytes, so that it
//! can also come through a pipe.

mod arrow;
mod columnar;
mod header;
pub mod json;
mod parquet;
pub mod sheet;
pub mod table;

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use cleanse_base::error::ensure_or;
use cleanse_base::text_file::{self, STDIN};
use flate2::read::MultiGzDecoder;

use super::fields::Record;

/// The limit holds for a file, and again for what it unpacks to.
pub const MAX_FILE: ByteSize = ByteSize::mib(512);

#[derive(Default)]
pub struct Contents {
    pub records: Vec<Record>,
    /// In CSV and TSV, numbers are text like everything else.
    pub is_untyped: bool,
    pub warning: Option<String>,
}

/// What messages call the file.
pub fn name(path: &Path) -> String {
    if path == STDIN { "stdin".to_owned() } else { path.display().to_string() }
}

/// A table's header has one of `key_names`. Without `sheet`, a workbook's first such table is read.
pub fn read(path: &Path, key_names: &[&str], sheet: Option<&str>) -> Result<Contents> {
    let name = name(path);
    let bytes = unpacked_bytes(path).with_context(|| format!("cannot read {name}"))?;
    ensure!(!bytes.is_empty(), "{name} is empty");
    let lower_case = name.to_lowercase();
    let ending = lower_case.trim_end_matches(".gz").rsplit('.').next().unwrap_or_default();
    let starts_with_any = |marks: [&[u8]; 2]| marks.iter().any(|mark| bytes.starts_with(mark));
    let is_parquet =
        bytes.starts_with(b"PAR1\x15") || bytes.ends_with(b"\0PAR1") || ending == "parquet";
    let is_arrow = starts_with_any([arrow::FILE_MARK, arrow::STREAM_MARK]);
    let is_workbook = starts_with_any([b"PK\x03\x04", b"\xd0\xcf\x11\xe0"]) || ending == "xlsx";
    if is_workbook && !is_parquet && !is_arrow {
        return without_panic(|| sheet::read(&bytes, key_names, sheet)).context(name);
    }
    ensure_or!(
        Usage,
        sheet.is_none(),
        "{name} is no spreadsheet, so it has no sheets\n  leave --sheet out"
    );
    if is_parquet || is_arrow {
        let read = || if is_parquet { parquet::records(bytes) } else { arrow::records(&bytes) };
        return Ok(Contents { records: without_panic(read).context(name)?, ..Contents::default() });
    }
    let text = text_file::decode(&bytes).with_context(|| name.clone())?;
    let text = text_file::with_unix_line_ends(text);
    ensure!(!text.trim().is_empty(), "{name} is empty");
    text_records(&text, ending, key_names).map_err(|error| anyhow!("{name}, {error:#}"))
}

fn unpacked_bytes(path: &Path) -> Result<Vec<u8>> {
    let bytes = if path == STDIN {
        text_file::bytes_within(io::stdin().lock(), MAX_FILE)?
    } else {
        ensure!(!path.is_dir(), "this is a folder\n  name the data file inside it");
        let file = File::open(path)?;
        check_size(file.metadata()?.len())?;
        text_file::bytes_within(file, MAX_FILE)?
    };
    check_size(bytes.len() as u64)?;
    if !bytes.starts_with(b"\x1f\x8b") {
        return Ok(bytes);
    }
    let unpacked = text_file::bytes_within(MultiGzDecoder::new(&bytes[..]), MAX_FILE)
        .map_err(|error| damaged("gzip", error))?;
    check_size(unpacked.len() as u64).map(|()| unpacked)
}

fn check_size(bytes: u64) -> Result<()> {
    ensure!(
        bytes <= MAX_FILE.0,
        "its contents are larger than the limit of {MAX_FILE}\n  use a part of the file"
    );
    Ok(())
}

fn damaged(format: &str, cause: impl std::fmt::Display) -> anyhow::Error {
    let cause: String = cause.to_string().chars().take(200).collect();
    anyhow!("this is no whole {format} file ({cause})\n  download it or save it again")
}

fn text_records(text: &str, ending: &str, key_names: &[&str]) -> Result<Contents> {
    if text.starts_with("version https://git-lfs") {
        bail!("line 1: this is a Git LFS pointer, and not the data\n  run `git lfs pull`");
    }
    let text = without_code_fence(text);
    let is_json = match ending {
        "json" | "jsonl" | "ndjson" => true,
        "csv" | "tsv" => false,
        _ => text.trim_start().starts_with(['{', '[']),
    };
    let records = if is_json { json::records } else { table::records };
    Ok(Contents { records: records(text, key_names)?, is_untyped: !is_json, warning: None })
}

/// Text copied from a chat comes in a Markdown fence. Its first line end stays, for line numbers.
fn without_code_fence(text: &str) -> &str {
    let inside = || text.strip_prefix("```")?.trim_end().strip_suffix("```");
    inside().and_then(|inside| Some(&inside[inside.find('\n')?..])).unwrap_or(text)
}

/// The crates for binary formats panic on some damaged files, which must end in a plain error.
fn without_panic<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    thread_local!(static IS_READING: Cell<bool> = const { Cell::new(false) });
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |facts| {
            if !IS_READING.get() {
                usual(facts);
            }
        }));
    });
    IS_READING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    IS_READING.set(false);
    outcome.unwrap_or_else(|_| {
        bail!("the file is damaged, or of an unknown variant\n  save it again, or as JSON Lines")
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_readers_panic_becomes_an_error() {
        let outcome = super::without_panic::<()>(|| panic!("an index is out of range"));
        assert!(outcome.unwrap_err().to_string().contains("damaged"));
    }
}
