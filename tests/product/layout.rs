//! The source keeps the layers that `docs/architecture.md` describes.

use std::path::Path;

const LAYERS: [&str; 10] = [
    "settings",
    "method",
    "engine",
    "models",
    "detector",
    "evaluation",
    "analysis",
    "render",
    "server",
    "cli",
];

#[test]
fn a_folder_imports_only_from_those_above_it_and_only_the_engine_is_unsafe() {
    for (index, layer) in LAYERS.iter().enumerate() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer);
        for entry in walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap) {
            let path = entry.path();
            if path.extension().is_none_or(|ending| ending != "rs") || path.ends_with("tests.rs") {
                continue;
            }
            let text = std::fs::read_to_string(path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            for lower in &LAYERS[index + 1..] {
                assert!(!code.contains(&format!("crate::{lower}")), "{path:?} imports {lower}");
            }
            assert!(*layer == "engine" || !code.contains("unsafe {"), "{path:?} is unsafe");
        }
    }
}
