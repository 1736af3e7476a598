//! ONNX Runtime's one environment, and sessions in it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow};
use cleanse_base::error::{MORE_MEMORY, is_lack_of_memory};
use cleanse_base::settings::{Engine, NliDevice};
use ort::environment::Environment;
use ort::ep::coreml::{ComputeUnits, ModelFormat};
use ort::ep::{CUDA, CoreML, ExecutionProvider, ExecutionProviderDispatch};
use ort::operator::OperatorDomain;
use ort::session::Session;

use super::graph::rewrite::{OWN_DOMAIN, Rewrite};
use super::operators;

/// Only this variable stops ONNX Runtime from reporting to Microsoft. It is set as the program or
/// the module is loaded, since later another thread might be reading the environment.
#[ctor::ctor(unsafe)]
fn turn_telemetry_off() {
    // SAFETY: none of this program's threads exists yet.
    unsafe { std::env::set_var("ORT_DISABLE_TELEMETRY", "1") };
}

/// Loads the library. A process can hold only one, so later calls get the first.
pub fn start(library: &Path) -> Result<Environment> {
    static STARTED: Mutex<Option<Environment>> = Mutex::new(None);
    let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(environment) = started.as_ref() {
        return Ok(environment.clone());
    }
    let builder = ort::init_from(library).map_err(|error| {
        if is_lack_of_memory(&error.to_string()) {
            return anyhow!("out of memory for ONNX Runtime: {error}\n  {MORE_MEMORY}");
        }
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

/// A graph, the operators that it needs, and whether its linear layers compute in 8 bits.
type Rewritten = (Vec<u8>, OperatorDomain, bool);

/// All that it takes to open a session.
pub struct Source {
    pub library: PathBuf,
    pub graph: PathBuf,
    pub engine: Engine,
    pub device: NliDevice,
}

impl Source {
    /// The exact session is for rare use, and so reads its weights from the mapped file. The other
    /// is the fastest that the settings allow. With it comes whether it computes in 8 bits.
    pub fn open(&self, is_exact: bool) -> Result<(Session, bool)> {
        let Self { graph, engine, device, .. } = self;
        let environment = start(&self.library)?;
        let commit = |rewritten: Option<Rewritten>| -> ort::Result<_> {
            let mut builder = Session::builder(&environment)?
                .with_intra_threads(engine.thread_count())?
                // Threads that went on spinning between runs would starve llama.cpp.
                .with_config_entry("session.force_spinning_stop", "1")?
                .with_prepacking(!is_exact)?
                // Every batch has another shape, so plans for the last one are of no use.
                .with_memory_pattern(false)?
                .with_execution_providers(provider(*device).as_slice())?;
            let Some((model, operators, is_int8)) = rewritten else {
                return Ok((builder.commit_from_file(graph)?, false));
            };
            let folder = graph.parent().unwrap_or(graph).to_string_lossy();
            let key = "session.model_external_initializers_file_folder_path";
            builder = builder.with_operators(operators)?.with_config_entry(key, folder)?;
            Ok((builder.commit_from_memory(&model)?, is_int8))
        };
        let opened = self.rewritten(is_exact).and_then(|rewritten| Ok(commit(rewritten)?));
        opened.map_err(|error| match device {
            NliDevice::Cuda | NliDevice::CoreMl => error,
            _ if is_lack_of_memory(&error.to_string()) => {
                anyhow!("out of memory for {}: {error}\n  {MORE_MEMORY}", graph.display())
            }
            _ => anyhow!("cannot load {}: {error}\n  fetch or export it again", graph.display()),
        })
    }

    /// Gives `None` where the file is to be run as it is.
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
    fn rewritten(&self, is_exact: bool) -> Result<Option<Rewritten>> {
        let Some(mut graph) = Rewrite::open(&self.graph)? else { return Ok(None) };
        let operators = OperatorDomain::new(OWN_DOMAIN)?.add(operators::attention())?;
        graph.show_layers();
        if self.device != NliDevice::Cpu || !self.engine.judges_use_kernel() {
            return Ok(Some((graph.into_bytes(), operators, false)));
        }
        graph.fuse_attention();
        #[cfg(target_arch = "x86_64")]
        if !is_exact
            && self.engine.nli_int8
            && let Some(linears) = operators::linears(&mut graph)?
        {
            return Ok(Some((graph.into_bytes(), operators.add(linears)?, true)));
        }
        Ok(Some((graph.into_bytes(), operators, false)))
    }
}

/// The reader and the embedder are small enough to stay there.
pub fn on_the_cpu(graph: &Path, library: &Path, engine: &Engine) -> Result<Session> {
    let (library, graph, engine) = (library.to_owned(), graph.to_owned(), engine.clone());
    Ok(Source { library, graph, engine, device: NliDevice::Cpu }.open(false)?.0)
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
