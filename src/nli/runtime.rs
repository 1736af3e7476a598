//! ONNX Runtime's one environment, and sessions in it.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow};
use ort::environment::Environment;
use ort::session::Session;

/// Loads the library. A process can hold only one, so later calls get the first.
pub fn start(library: &Path) -> Result<Environment> {
    static STARTED: Mutex<Option<Environment>> = Mutex::new(None);
    let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(environment) = started.as_ref() {
        return Ok(environment.clone());
    }
    let builder = ort::init_from(library).map_err(|error| {
        anyhow!(
            "cannot load ONNX Runtime: {error}\n  point ORT_DYLIB_PATH or engine.onnxruntime at \
             version 1.22 or later, or unset both to have it fetched"
        )
    })?;
    // Errors come back as results, and the library must not print.
    let silent = builder.with_telemetry(false).with_logger(Arc::new(|_, _, _, _, _| {}));
    Ok(started.insert(silent.build()?).clone())
}

pub fn session(library: &Path, graph: &Path, threads: usize) -> Result<Session> {
    let environment = start(library)?;
    let open = || -> ort::Result<Session> {
        Session::builder(&environment)?
            .with_intra_threads(threads)?
            // Threads that went on spinning between runs would starve llama.cpp.
            .with_config_entry("session.force_spinning_stop", "1")?
            // Every batch has another shape, so plans for the last one are of no use.
            .with_memory_pattern(false)?
            .commit_from_file(graph)
    };
    open().map_err(|error| {
        anyhow!("cannot load {}: {error}\n  fetch or export it again", graph.display())
    })
}
