//! A text that models read to be measured, or for an importance matrix.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use bytesize::ByteSize;
use cleanse_base::{digest, text_file};
use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

/// The reference's distributions take a few kilobytes for every second token.
const LARGEST: ByteSize = ByteSize::mib(2);
/// Two texts seldom share so many letters in a row by chance.
const RUN: usize = 60;

pub struct PlainText {
    pub name: String,
    pub text: String,
}

impl PlainText {
    pub fn read(path: &Path) -> Result<Self> {
        let text = text_file::with_unix_line_ends(text_file::read_source(path, LARGEST)?);
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, text: text.trim_end().nfc().collect() })
    }

    pub fn built_in() -> Self {
        Self {
            name: "the built-in text".to_owned(),
            text: include_str!("../../../../comparison/text.txt").trim_end().to_owned(),
        }
    }

    pub fn sha256(&self) -> String {
        hex::encode(digest::of_parts([&self.text]))
    }

    /// The share of this text that the other has too, however either is laid out.
    pub fn share_in(&self, other: &Self) -> f64 {
        let letters =
            |ours: &Self| ours.text.chars().filter(|letter| letter.is_alphanumeric()).collect_vec();
        let (ours, theirs) = (letters(self), letters(other));
        let mut unseen: HashSet<&[char]> = ours.chunks_exact(RUN).collect();
        let count = unseen.len();
        for run in theirs.windows(RUN) {
            unseen.remove(run);
        }
        (count - unseen.len()) as f64 / count.max(1) as f64
    }
}
