//! ONNX Runtime's one environment, and sessions in it.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow};
use ort::environment::Environment;
use ort::ep::coreml::{ComputeUnits, ModelFormat};
use ort::ep::{CUDA, CoreML, ExecutionProvider, ExecutionProviderDispatch};
use ort::session::Session;

use crate::engine::onnx::graph::int8;
use crate::settings::{Engine, NliDevice};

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

/// Gives the device to try. `auto` never takes CoreML, which may compile the graph at every start.
pub fn device_for(library: &Path, engine: &Engine) -> Result<NliDevice> {
    start(library)?;
    Ok(match engine.wanted_nli_device() {
        NliDevice::Auto if CUDA::is_available()? => NliDevice::Cuda,
        NliDevice::Auto => NliDevice::Cpu,
        chosen => chosen,
    })
}

/// Opens a session, and also tells whether it computes in 8 bits.
pub fn session(
    library: &Path,
    graph: &Path,
    engine: &Engine,
    device: NliDevice,
) -> Result<(Session, bool)> {
    let environment = start(library)?;
    // The gain was measured only there.
    let wants_int8 = engine.nli_int8 && device == NliDevice::Cpu && cfg!(target_arch = "x86_64");
    let open = || -> Result<(Session, bool)> {
        let in_memory = if wants_int8 { int8::quantized(graph)? } else { None };
        let commit = || -> ort::Result<Session> {
            let mut builder = Session::builder(&environment)?
                .with_intra_threads(engine.thread_count())?
                // Threads that went on spinning between runs would starve llama.cpp.
                .with_config_entry("session.force_spinning_stop", "1")?
                // Every batch has another shape, so plans for the last one are of no use.
                .with_memory_pattern(false)?
                .with_execution_providers(provider(device).as_slice())?;
            let Some(model) = &in_memory else { return builder.commit_from_file(graph) };
            let folder = graph.parent().unwrap_or(graph).to_string_lossy();
            let key = "session.model_external_initializers_file_folder_path";
            builder.with_config_entry(key, folder)?.commit_from_memory(model)
        };
        Ok((commit()?, in_memory.is_some()))
    };
    open().map_err(|error| match device {
        NliDevice::Cuda | NliDevice::CoreMl => error,
        _ => anyhow!("cannot load {}: {error}\n  fetch or export it again", graph.display()),
    })
}

/// Both are kept at full precision: TF32 and the Neural Engine's float16 could change decisions.
fn provider(device: NliDevice) -> Option<ExecutionProviderDispatch> {
    let provider = match device {
        NliDevice::Auto | NliDevice::Cpu => return None,
        NliDevice::Cuda => CUDA::default().with_tf32(false).build(),
        NliDevice::CoreMl => CoreML::default()
            .with_model_format(ModelFormat::MLProgram)
            .with_compute_units(ComputeUnits::CPUAndGPU)
            .build(),
    };
    Some(provider.error_on_failure())
}
