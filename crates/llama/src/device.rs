//! The processors that llama.cpp can compute on, and how much of a model goes on the GPUs.

use std::fmt;
use std::path::Path;
use std::ptr::NonNull;

use anyhow::{Result, anyhow};
use cleanse_base::error::{MORE_MEMORY, ensure_or, is_lack_of_memory};
use cleanse_base::settings::{CacheTypes, Engine};
use itertools::Itertools;
use llama_cpp_2::LlamaBackendDeviceType::{Cpu, Gpu, IntegratedGpu};
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::{LlamaBackendDevice, list_llama_ggml_backend_devices};
use llama_cpp_sys_2 as sys;

use crate::ggml::{self, GgufHeader};
use crate::kernel;

/// This much is left free on each GPU, for the sums of one batch and for the desktop.
const HEADROOM: u64 = 1 << 30;
/// The tokens that are given room, unless `--ctx-size` is set.
const USUAL_CELLS: u32 = 2048;

/// Where a model computes. As in llama.cpp, its layers are its blocks and then its output.
pub struct Placement {
    gpus: Vec<LlamaBackendDevice>,
    on_gpus: u32,
    layers: u32,
    pub(super) threads: usize,
    pub uses_own_kernel: bool,
    pub(super) cache: CacheTypes,
}

impl Placement {
    pub fn choose(path: &Path, header: &GgufHeader, engine: &Engine) -> Result<Self> {
        let (gpus, cache) = (gpus()?, engine.cache_types());
        let (_, head_width) = heads(header);
        ensure_or!(
            Usage,
            !cache.is_quantized() || head_width.is_multiple_of(32),
            "this model's heads are {head_width} numbers wide, and a quantized KV cache needs a \
             multiple of 32\n  set --cache-type-k and --cache-type-v to f16"
        );
        let cells =
            cell_bytes(header, cache).saturating_mul(engine.ctx_size.unwrap_or(USUAL_CELLS).into());
        let sizes = if gpus.is_empty() { Vec::new() } else { layer_bytes(path, cells)? };
        let room = gpus.iter().map(|gpu| (gpu.memory_free as u64).saturating_sub(HEADROOM)).sum();
        let layers = sizes.len() as u32;
        let on_gpus = engine.gpu_layers.unwrap_or_else(|| fitting(&sizes, room)).min(layers);
        let uses_own_kernel = engine.own_kernel && on_gpus == 0 && kernel::suits(header);
        Ok(Self { gpus, on_gpus, layers, threads: engine.thread_count(), uses_own_kernel, cache })
    }

    pub fn uses_gpu(&self) -> bool {
        self.on_gpus > 0
    }

    /// `llama-cpp-2` has no setter for repacking, so this goes round it.
    pub(super) fn load(&self, path: &Path) -> Result<LlamaModel> {
        // A GPU that is listed with no layers would still be handed the large batches.
        let used = self.gpus.iter().filter(|_| self.uses_gpu());
        let file = ggml::c_path(path)?;
        // SAFETY: the indices are ggml's own, and the list ends in null and outlives the call.
        let (model, reason) = ggml::with_reason(|| unsafe {
            let used = used.map(|gpu| sys::ggml_backend_dev_get(gpu.index));
            let mut devices = used.chain([std::ptr::null_mut()]).collect_vec();
            let parameters = sys::llama_model_params {
                devices: devices.as_mut_ptr(),
                n_gpu_layers: self.on_gpus as i32,
                // The kernel reads the mapped file as it is, which saves a copy and its time.
                use_extra_bufts: !self.uses_own_kernel,
                ..sys::llama_model_default_params()
            };
            sys::llama_model_load_from_file(file.as_ptr(), parameters)
        });
        let failure = || anyhow!("cannot load {}: {reason}", path.display());
        let model = NonNull::new(model).ok_or_else(|| self.explain(failure()))?;
        // SAFETY: `LlamaModel` is a transparent wrapper of this pointer, and frees it.
        Ok(unsafe { std::mem::transmute::<NonNull<sys::llama_model>, LlamaModel>(model) })
    }

    /// Says what to do if the error is a lack of memory.
    pub(super) fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let text = error.to_string();
        let reason = text.lines().next().unwrap_or_default();
        if !is_lack_of_memory(reason.rsplit(".gguf").next().unwrap_or(reason)) {
            return error;
        }
        if !self.uses_gpu() {
            return anyhow!("out of memory: {reason}\n  {MORE_MEMORY}");
        }
        anyhow!(
            "out of memory on {self}: {reason}\n  set --gpu-layers below {}, close other programs \
             that use the GPU, or choose a smaller quantization",
            self.on_gpus
        )
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.uses_gpu() {
            let gpus = self.gpus.iter().map(name).join(" and ");
            return write!(f, "{gpus}, {} of {} layers", self.on_gpus, self.layers);
        }
        let devices = list_llama_ggml_backend_devices();
        f.write_str(&devices.iter().filter(|device| device.device_type == Cpu).map(name).join(", "))
    }
}

/// Names every processor that llama.cpp can use.
pub fn device_names() -> Result<Vec<String>> {
    ggml::backend()?;
    Ok(list_llama_ggml_backend_devices().iter().map(name).collect())
}

pub fn has_gpu() -> Result<bool> {
    Ok(!gpus()?.is_empty())
}

/// Integrated GPUs count only where there is no other, and only one back end's, so that no card
/// counts twice.
fn gpus() -> Result<Vec<LlamaBackendDevice>> {
    ggml::backend()?;
    let devices = list_llama_ggml_backend_devices();
    let first_of = |kind| devices.iter().find(|device| device.device_type == kind);
    let Some(first) = first_of(Gpu).or(first_of(IntegratedGpu)) else { return Ok(Vec::new()) };
    let alike = devices.iter().filter(|device| device.device_type == first.device_type);
    Ok(alike.filter(|device| device.backend == first.backend).cloned().collect())
}

fn name(device: &LlamaBackendDevice) -> String {
    format!("{} ({})", device.description.trim(), device.backend)
}

/// Each block's weights with its KV cells, and then the output's weights.
fn layer_bytes(path: &Path, cells: u64) -> Result<Vec<u64>> {
    let tensors = ggml::tensors(path)?;
    let blocks = tensors.iter().filter_map(|tensor| {
        let (block, _) = tensor.name.strip_prefix("blk.")?.split_once('.')?;
        Some((block.parse::<u32>().ok()?, tensor.bytes))
    });
    let blocks = blocks.into_grouping_map().sum().into_iter().sorted();
    let bytes_of = |name| tensors.iter().find(|tensor| tensor.name == name).map(|t| t.bytes);
    let output = bytes_of("output.weight").or_else(|| bytes_of("token_embd.weight"));
    Ok(blocks.map(|(_, bytes)| bytes.saturating_add(cells)).chain(output.or(Some(0))).collect())
}

/// One token's key and value in one block.
fn cell_bytes(header: &GgufHeader, cache: CacheTypes) -> u64 {
    let (count, width) = heads(header);
    (count as f64 * width as f64 * cache.bits() / 8.0) as u64
}

/// How many heads the KV cache has, and how wide each is.
fn heads(header: &GgufHeader) -> (u64, u64) {
    let number = |key| header.size(key).map(u64::from);
    let heads = number("attention.head_count").unwrap_or(1).max(1);
    let head_width = number("attention.key_length")
        .unwrap_or_else(|| number("embedding_length").unwrap_or(0) / heads);
    (number("attention.head_count_kv").unwrap_or(heads), head_width)
}

/// llama.cpp takes layers from the last one backwards.
fn fitting(sizes: &[u64], mut room: u64) -> u32 {
    let fits = |size: &&u64| room.checked_sub(**size).map(|left| room = left).is_some();
    sizes.iter().rev().take_while(fits).count() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layers_are_taken_from_the_output_backwards_while_they_fit() {
        let fitted = [0, 49, 50, 69, 70, 80, 999].map(|room| fitting(&[10, 20, 50], room));
        assert_eq!(fitted, [0, 0, 1, 1, 2, 3, 3]);
    }
}
