//! What tests need from outside the code, and the one way in which a test skips.
//!
//! The project's own reference values are in `tests/references`. Further ones, and the public
//! question sets, may lie in `../shared`, which is not part of the project.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;

const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Says that the running test leaves a check out, and why. `scripts/test` counts these lines.
pub fn skip(reason: &str) {
    let thread = std::thread::current();
    let notice = format!("skipped {}: {reason}\n", thread.name().unwrap_or("unnamed"));
    // One write goes past the test harness, which hides what passing tests print, and stays whole.
    std::io::stderr().write_all(notice.as_bytes()).unwrap();
}

/// Finds a file in `../shared`, or skips as [`if_present`] does.
pub fn find(name: &str) -> Option<PathBuf> {
    if_present(shared(name))
}

/// Skips if the file is missing. Under `CI=true` that fails instead.
pub fn if_present(path: PathBuf) -> Option<PathBuf> {
    if !path.exists() {
        assert!(!is_ci(), "{} is missing", path.display());
        skip(&format!("{} is missing", path.display()));
        return None;
    }
    Some(path)
}

/// Reads the cases in one of the files of `tests/references`.
pub fn own(name: &str) -> Vec<Value> {
    cases_in(&Path::new(PROJECT).join("tests/references").join(name))
}

/// Reads the project's own cases, and then those of the same name in `../shared/golden`. These only
/// add to a test, so nothing is skipped without them, but under `CI=true` they must be there.
pub fn golden(name: &str) -> Vec<Value> {
    let further = format!("golden/{name}");
    let is_wanted = std::env::var_os("CLEANSE_OWN_CASES_ONLY").is_none();
    let is_there = is_ci() || shared(&further).exists();
    let further = if is_wanted && is_there { find(&further) } else { None };
    own(name).into_iter().chain(further.iter().flat_map(|path| cases_in(path))).collect()
}

fn shared(name: &str) -> PathBuf {
    Path::new(PROJECT).join("../shared").join(name)
}

fn cases_in(path: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(path).unwrap_or_else(|e| panic!("{}: {e}", path.display()));
    assert!(!text.is_empty(), "{} is empty", path.display());
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn is_ci() -> bool {
    std::env::var("CI").as_deref() == Ok("true")
}
