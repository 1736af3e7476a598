//! For tests: the reference values and question sets in `../shared`, which are not part of the
//! project. Where they are missing a test skips, saying so; under `CI=true` it fails.

use std::path::{Path, PathBuf};

pub fn find(name: &str) -> Option<PathBuf> {
    if_present(Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(name))
}

pub fn if_present(path: PathBuf) -> Option<PathBuf> {
    if !path.exists() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{} is missing", path.display());
        // Past the test harness, which hides what passing tests print.
        let notice = format!("skipped: {} is missing\n", path.display());
        std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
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
