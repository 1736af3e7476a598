//! SHA-256 of files and of texts.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use sha2::{Digest, Sha256};

/// The hash is in hexadecimal, as `sha256sum` prints it.
pub fn of_file(path: &Path) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(1 << 20, File::open(path)?);
    let mut hasher = Sha256::new();
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Ok(hex::encode(hasher.finalize()))
}

/// Each part is hashed after its length, so that `["ab", "c"]` differs from `["a", "bc"]`.
pub fn of_parts(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> [u8; 32] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}

/// Sixteen hexadecimal digits are enough to tell passages or model sources apart.
pub fn short(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    hex::encode(&of_parts(parts)[..8])
}
