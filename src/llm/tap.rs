//! Reading one layer's output while llama.cpp computes it, through its per-tensor callback.

use std::ffi::{CStr, CString, c_void};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_sys_2 as sys;

pub struct Tap {
    tensor: CString,
    /// The rows read so far, end to end; `None` while nothing is to be read.
    rows: Mutex<Option<Vec<f32>>>,
}

impl Tap {
    /// Taps `hidden_states[layer]`, the output of block `layer - 1`.
    pub fn new(layer: u32) -> Result<Arc<Self>> {
        let tensor = CString::new(format!("l_out-{}", layer - 1))?;
        Ok(Arc::new(Self { tensor, rows: Mutex::new(None) }))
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

    /// Runs `decode`, and gives the layer's output for all of its rows.
    pub fn record(&self, decode: impl FnOnce() -> Result<()>) -> Result<Vec<f32>> {
        *self.rows() = Some(Vec::new());
        let outcome = decode();
        let rows = self.rows().take().unwrap_or_default();
        outcome.map(|()| rows)
    }

    fn rows(&self) -> MutexGuard<'_, Option<Vec<f32>>> {
        self.rows.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Called to ask whether a tensor is wanted and, if it is, again once it has been computed.
unsafe extern "C" fn observe(
    tensor: *mut sys::ggml_tensor,
    is_asking: bool,
    tap: *mut c_void,
) -> bool {
    // SAFETY: `attach` passed a live `Tap`, and llama.cpp passes a live tensor with a C name.
    let (tap, name) = unsafe { (&*tap.cast::<Tap>(), CStr::from_ptr((*tensor).name.as_ptr())) };
    if is_asking {
        return name == tap.tensor.as_c_str() && tap.rows().is_some();
    }
    // SAFETY: a contiguous float tensor is copied into exactly as many floats. Any other kind is
    // left unread, which the caller notices.
    unsafe {
        if let Some(rows) = tap.rows().as_mut()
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
