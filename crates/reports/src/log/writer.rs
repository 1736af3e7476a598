//! Appending to a run log, such that no finished question is ever lost.

use std::fs::{self, File, TryLockError};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cleanse_base::error::explain_full_disk;
use serde::Serialize;

use super::{KIND, Reader, RunHeader, RunRow, vectors};

/// The sole right to write to a log. Nothing in the file has been changed yet.
pub struct Claim {
    path: PathBuf,
    file: File,
    is_new: bool,
    earlier: Option<Reader>,
}

pub struct Writer(Claim, RunHeader);

impl Claim {
    /// Refuses a file that is no run log, and a log that another process is writing.
    pub fn on(path: &Path) -> Result<Self> {
        let (name, is_new) = (path.display(), !path.exists());
        ensure!(is_new || path.is_file(), "{name} is no ordinary file\n  give --out a file's name");
        let open = || {
            path.parent().map(fs::create_dir_all).transpose()?;
            File::options().read(true).append(true).create(true).open(path)
        };
        let file = open().with_context(|| format!("cannot write to {name}"))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!(
                "another process is writing to {name}\n  wait for it, or give each process its own --shard and --out"
            ),
            other => other.with_context(|| format!("cannot lock {name}"))?,
        }
        let (mut start, expected) = (Vec::new(), format!("{{\"kind\":\"{KIND}\""));
        (&file).take(1 << 20).read_to_end(&mut start)?;
        let start = start.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&start);
        ensure!(
            start.iter().zip(expected.bytes()).all(|(found, expected)| *found == expected),
            "{name} exists and is no run log, so it is left alone\n  give --out another name"
        );
        // With no line end, the file is empty, or its writer stopped within the header.
        let earlier = start.contains(&b'\n').then(|| Reader::open(path)).transpose()?;
        Ok(Self { path: path.to_owned(), file, is_new, earlier })
    }

    /// The lock lasts until this handle too is dropped.
    pub fn keep_locked(&self) -> Result<File> {
        Ok(self.file.try_clone()?)
    }

    pub fn earlier_header(&self) -> Option<&RunHeader> {
        self.earlier.as_ref().map(|reader| &reader.header)
    }

    /// Begins the log, or resumes it, showing each finished row to `recall`.
    pub fn start(mut self, header: &RunHeader, mut recall: impl FnMut(&RunRow)) -> Result<Writer> {
        let Some(mut earlier) = self.earlier.take() else {
            vectors::prepare(&self.path, false)?;
            self.file.set_len(0)?;
            let mut writer = Writer(self, header.clone());
            return writer.write_line(header).map(|()| writer);
        };
        ensure!(
            earlier.header.identity.method == header.identity.method,
            "{} was begun with an earlier revision of the method, so it is left as it is\n  \
`cleanse report` still reads it; give --out another name to start again",
            self.path.display()
        );
        let differences = earlier.header.differences(header);
        ensure!(
            differences.is_empty(),
            "{} is the log of another run: {}\n  repeat its settings to resume it, or give --out another name",
            self.path.display(),
            differences.join("; ")
        );
        while let Some(row) = earlier.next_row()? {
            recall(&row);
        }
        vectors::prepare(&self.path, true)?;
        let ended = self.end_of_last_line()?;
        if earlier.was_cut {
            self.file.set_len(ended)?;
        } else if ended < self.file.metadata()?.len() {
            self.file.write_all(b"\n")?;
        }
        Ok(Writer(self, header.clone()))
    }

    /// The offset just past the last line end.
    fn end_of_last_line(&mut self) -> Result<u64> {
        let (mut start, mut block) = (self.file.metadata()?.len(), Vec::new());
        while start > 0 {
            let length = start.min(1 << 16);
            start = self.file.seek(SeekFrom::Start(start - length))?;
            block.resize(length as usize, 0);
            self.file.read_exact(&mut block)?;
            if let Some(at) = block.iter().rposition(|&byte| byte == b'\n') {
                return Ok(start + at as u64 + 1);
            }
        }
        Ok(0)
    }
}

impl Drop for Claim {
    /// A run that never began leaves no empty file behind.
    fn drop(&mut self) {
        if self.is_new && self.file.metadata().is_ok_and(|facts| facts.len() == 0) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl Writer {
    /// Returns once the row is on disk.
    pub fn append(&mut self, row: &RunRow) -> Result<()> {
        if let Some(readout) = row.evidence.as_ref().and_then(|found| found.readout.as_ref()) {
            vectors::append(&self.0.path, vectors::key(&self.1, row), readout)?;
        }
        if row.added.is_empty() {
            return self.write_line(row);
        }
        // By way of text, a float32 keeps its few digits.
        let mut fields: serde_json::Value = serde_json::from_str(&serde_json::to_string(row)?)?;
        row.added.iter().for_each(|(name, value)| fields["scores"][name] = (*value).into());
        self.write_line(&fields)
    }

    fn write_line(&mut self, value: &impl Serialize) -> Result<()> {
        let Claim { file, path, .. } = &mut self.0;
        let line = cleanse_base::json_text::line(value)? + "\n";
        (file.write_all(line.as_bytes()).and_then(|()| file.sync_data()))
            .with_context(|| format!("cannot write to {}", path.display()))
            .map_err(explain_full_disk)
    }
}
