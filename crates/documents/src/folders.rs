//! The documents at some paths. A file that is named must be readable, and a folder says what it skips.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use cleanse_base::text_file;
use cleanse_method::sources::library::Document;
use itertools::Itertools;
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::formats::{Extracted, MOST_UNPACKED, extract};
use crate::kept::{self, Entry, Slot};

const MOST_TEXT: ByteSize = ByteSize::mb(100);
/// Less than this is read afresh, and leaves no copy. More than the second takes long enough to be announced.
const WORTH_KEEPING: [ByteSize; 2] = [ByteSize::kb(32), ByteSize::mb(2)];
const PLAIN: &str = "txt text md markdown mdx rst adoc csv tsv json jsonl";
const OTHERS: &str = "pdf docx html htm xhtml xlsx xlsm xlsb xls ods";
const MOST_NAMED: usize = 5;

struct File {
    path: PathBuf,
    bytes: u64,
    is_named: bool,
}

/// `left_out` are a command's own input and output, which must not vouch for themselves. Each
/// document is kept in `index`, and is read again only when its file has changed.
pub fn read(paths: &[PathBuf], left_out: &[&Path], index: Option<&Path>) -> Result<Vec<Document>> {
    let (mut files, mut skipped) = (Vec::new(), Vec::new());
    for path in paths {
        if path.is_dir() {
            let found = walk(path, left_out, &mut skipped);
            files.extend(found);
        } else {
            files.push(File {
                path: path.clone(),
                bytes: path.metadata().map_or(0, |facts| facts.len()),
                is_named: true,
            });
        }
    }
    // UTF-16 takes two bytes a letter.
    check_size(
        files
            .iter()
            .filter(|file| ends_in(&file.path, PLAIN))
            .map(|file| file.bytes >> u8::from(is_wide(file)))
            .sum(),
    )?;
    let index = index
        .filter(|_| files.iter().map(|file| file.bytes).sum::<u64>() > WORTH_KEEPING[0].as_u64());
    index.into_iter().for_each(kept::forget_old);
    let slots = files.iter().map(|file| Slot::of(index?, &file.path)).collect_vec();
    let known: Vec<_> = slots.par_iter().map(|slot| slot.as_ref()?.read()).collect();
    let new = files
        .iter()
        .zip(&known)
        .filter(|(_, known)| known.is_none())
        .map(|(file, _)| file.bytes)
        .collect_vec();
    if new.iter().sum::<u64>() > WORTH_KEEPING[1].as_u64() {
        tracing::info!(
            "Indexing {} of {} files; they are read again only when they change.",
            new.len(),
            files.len()
        );
    }
    // All are extracted before any is indexed, so that too much text is refused early.
    let total = AtomicU64::new(
        known.iter().flatten().map(|(document, _)| document.text().len() as u64).sum(),
    );
    let extract_new = |(file, known): (&File, &Option<Entry>)| {
        let extracted = known.is_none().then(|| extracted(&file.path));
        let length = extracted.iter().flatten().map(|found| found.text.len() as u64).sum();
        check_size(total.fetch_add(length, Ordering::Relaxed) + length).map(|()| extracted)
    };
    let extracted: Vec<_> = files.par_iter().zip(&known).map(extract_new).collect::<Result<_>>()?;
    let index_new =
        |(known, extracted, slot): (Option<Entry>, Option<Result<Extracted>>, &Option<Slot>)| {
            let Some(Extracted { text, pages, gap }) = extracted.transpose()? else {
                return known.context("is gone");
            };
            let entry = (Document::new(text, pages), gap);
            slot.as_ref().map(|slot| slot.write(&entry));
            Ok(entry)
        };
    let entries: Vec<_> = (known, extracted, &slots).into_par_iter().map(index_new).collect();
    let mut documents = Vec::new();
    for (File { path, is_named, .. }, entry) in files.iter().zip(entries) {
        let name = path.display();
        match entry {
            Ok((document, gap)) => {
                gap.inspect(|gap| tracing::warn!("{name} {gap}"));
                documents.push(document.named(name.to_string()));
            }
            Err(error) if *is_named => bail!("{name} {error:#}"),
            Err(error) => tracing::warn!("skipped {name}, which {error:#}"),
        }
    }
    for (why, names) in skipped.into_iter().into_group_map().into_iter().sorted() {
        let more = names
            .len()
            .checked_sub(MOST_NAMED + 1)
            .map(|more| format!(" and {} more", more + 1))
            .unwrap_or_default();
        tracing::warn!("skipped {why}: {}{more}", names.iter().take(MOST_NAMED).join(", "));
    }
    let named = paths.iter().map(|path| path.display()).join(", ");
    ensure!(
        paths.is_empty() || !documents.is_empty(),
        "there is no document in {named}\n  cleanse reads the endings {PLAIN} {OTHERS}"
    );
    Ok(documents)
}

/// Hidden files, and those that Office makes while one is open, are passed over in silence.
fn walk(folder: &Path, left_out: &[&Path], skipped: &mut Vec<(&'static str, String)>) -> Vec<File> {
    let left_out = left_out.iter().filter_map(|path| path.canonicalize().ok()).collect_vec();
    let is_seen = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with(['.', '~'])
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_seen)
    {
        let path = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => entry.into_path(),
            Err(error) => {
                skipped.push((
                    "what cannot be opened",
                    error.path().unwrap_or(folder).display().to_string(),
                ));
                continue;
            }
        };
        if !path.is_file() || !ends_in(&path, PLAIN) && !ends_in(&path, OTHERS) {
            skipped.push(("files of other kinds", path.display().to_string()));
        } else if path.canonicalize().is_ok_and(|real| left_out.contains(&real)) {
            skipped.push(("this command's own files", path.display().to_string()));
        } else {
            files.push(File {
                bytes: path.metadata().map_or(0, |facts| facts.len()),
                path,
                is_named: false,
            });
        }
    }
    files
}

fn ends_in(path: &Path, endings: &str) -> bool {
    path.extension()
        .is_some_and(|ending| endings.split(' ').any(|known| ending.eq_ignore_ascii_case(known)))
}

fn is_wide(file: &File) -> bool {
    let start = std::fs::File::open(&file.path)
        .and_then(|opened| text_file::bytes_within(opened, ByteSize(1)));
    file.bytes > 0 && start.is_ok_and(|start| matches!(start[..], [0xFF, 0xFE] | [0xFE, 0xFF]))
}

fn check_size(bytes: u64) -> Result<()> {
    ensure!(
        bytes <= MOST_TEXT.as_u64(),
        "the sources have more than the limit of {} of text\n  give fewer files",
        MOST_TEXT.display().si()
    );
    Ok(())
}

fn extracted(path: &Path) -> Result<Extracted> {
    let too_large =
        || anyhow!("is larger than the limit of {}\n  split it", MOST_UNPACKED.display().si());
    ensure!(!path.metadata().is_ok_and(|facts| facts.len() > MOST_UNPACKED.as_u64()), too_large());
    let read = text_file::open_input(path)
        .and_then(|input| Ok(text_file::bytes_within(input, MOST_UNPACKED)?));
    let bytes = read.map_err(|error| anyhow!("cannot be read: {}", error.root_cause()))?;
    ensure!(bytes.len() as u64 <= MOST_UNPACKED.as_u64(), too_large());
    extract(path, &bytes)
}
