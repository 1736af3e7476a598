//! llama.cpp's per-tensor callback, which reads layers' outputs while they are computed, and hands
//! the matrix products to `kernel/`.

use std::ffi::{CStr, c_void};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_sys_2 as sys;

use crate::engine::llama::kernel;

pub struct Tap {
    /// `None` while nothing is to be read.
    recording: Mutex<Option<Recording>>,
    uses_own_kernel: bool,
}

struct Recording {
    layers: RangeInclusive<u32>,
    /// The rows read so far, end to end.
    rows: Vec<f32>,
}

impl Tap {
    pub fn new(uses_own_kernel: bool) -> Arc<Self> {
        Arc::new(Self { recording: Mutex::default(), uses_own_kernel })
    }

    /// The tap must outlive every decode of a context that is made with these parameters.
    pub fn attach(self: &Arc<Self>, parameters: &mut LlamaContextParams) {
        const _: () =
            assert!(size_of::<LlamaContextParams>() == size_of::<sys::llama_context_params>());
        // SAFETY: the wrapper's only field is the C struct, and it is no larger than that field.
        let raw =
            unsafe { &mut *std::ptr::from_mut(parameters).cast::<sys::llama_context_params>() };
        raw.cb_eval = Some(observe);
        raw.cb_eval_user_data = Arc::as_ptr(self).cast_mut().cast();
    }

    /// Runs `decode`, and gives the output for all of its rows, one layer after another.
    pub fn record(
        &self,
        layers: RangeInclusive<u32>,
        decode: impl FnOnce() -> Result<()>,
    ) -> Result<Vec<f32>> {
        *self.recording() = Some(Recording { layers, rows: Vec::new() });
        let outcome = decode();
        let rows = self.recording().take().map(|recording| recording.rows);
        outcome.map(|()| rows.unwrap_or_default())
    }

    fn recording(&self) -> MutexGuard<'_, Option<Recording>> {
        self.recording.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// `hidden_states[layer]` is the output of block `layer - 1`.
fn layer_of(tensor: &CStr) -> Option<u32> {
    let block: u32 = tensor.to_str().ok()?.strip_prefix("l_out-")?.parse().ok()?;
    Some(block + 1)
}

/// Called to ask whether a tensor is wanted and, if it is, again once it has been computed.
unsafe extern "C" fn observe(
    tensor: *mut sys::ggml_tensor,
    is_asking: bool,
    tap: *mut c_void,
) -> bool {
    // SAFETY: `attach` passed a live `Tap`, and llama.cpp passes a live tensor with a C name.
    let (tap, name) = unsafe { (&*tap.cast::<Tap>(), CStr::from_ptr((*tensor).name.as_ptr())) };
    let mut recording = tap.recording();
    if is_asking {
        if tap.uses_own_kernel {
            // SAFETY: llama.cpp asks just before it plans and computes, and this model is on the CPU.
            unsafe { kernel::take_over(tensor) };
        }
        return recording
            .as_ref()
            .zip(layer_of(name))
            .is_some_and(|(r, layer)| r.layers.contains(&layer));
    }
    // SAFETY: a contiguous float tensor is copied into exactly as many floats. Any other kind is
    // left unread, which the caller notices.
    unsafe {
        if let Some(Recording { rows, .. }) = recording.as_mut()
            && (*tensor).type_ == sys::GGML_TYPE_F32
            && sys::ggml_is_contiguous(tensor)
        {
            let (start, bytes) = (rows.len(), sys::ggml_nbytes(tensor));
            rows.resize(start + bytes / size_of::<f32>(), 0.0);
            sys::ggml_backend_tensor_get(tensor, rows[start..].as_mut_ptr().cast(), 0, bytes);
        }
    }
    // False would stop the computation here.
    true
}
