//! What tests need from outside the code, and the one way in which a test skips.
//!
//! The project's own reference values are in `tests/references`. Further ones, and the public
//! question sets, may lie in `../shared`, which is not part of the project.

use std::io::Write;
use std::path::{Path, PathBuf};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// Says that the running test leaves a check out, and why. `scripts/test` counts these lines.
pub fn skip(reason: &str) {
    let thread = std::thread::current();
    let notice = format!("skipped {}: {reason}\n", thread.name().unwrap_or("unnamed"));
    // One write goes past the test harness, which hides what passing tests print, and stays whole.
    std::io::stderr().write_all(notice.as_bytes()).unwrap();
}

/// Finds a file in `../shared`, or skips as [`if_present`] does.
pub fn find(name: &str) -> Option<PathBuf> {
    if_present(Path::new(PROJECT).join("../shared").join(name))
}

/// Skips if the file is missing. Under `CI=true` that fails instead.
pub fn if_present(path: PathBuf) -> Option<PathBuf> {
    if !path.exists() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{} is missing", path.display());
        skip(&format!("{} is missing", path.display()));
        return None;
    }
    Some(path)
}

pub fn golden(name: &str) -> Vec<serde_json::Value> {
    let Some(path) = find(&format!("golden/{name}")) else {
        return Vec::new();
    };
    let text = std::fs::read_to_string(path).unwrap();
    assert!(!text.is_empty());
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
