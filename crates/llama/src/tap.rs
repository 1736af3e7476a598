//! llama.cpp's per-tensor callback, which reads layers' outputs while they are computed, and hands
//! the matrix products to `kernel/`.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};
use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_sys_2 as sys;

use super::ggml::Importance;
use super::{ggml, kernel};

pub struct Tap {
    readings: Mutex<Readings>,
    uses_own_kernel: bool,
}

/// What is being read. By default, nothing is.
#[derive(Default)]
pub struct Readings {
    /// Each of these layers' output, for all rows.
    pub layers: BTreeMap<u32, Vec<f32>>,
    /// The sums of the weights' inputs.
    pub importance: Option<Importance>,
}

impl Tap {
    pub fn new(uses_own_kernel: bool) -> Self {
        Self { readings: Mutex::default(), uses_own_kernel }
    }

    /// Makes a context that reports to this tap. The context borrows the tap as it borrows the
    /// model, so it cannot outlive either. An error is llama.cpp's own reason.
    pub fn new_context<'a>(
        &'a self,
        model: &'a LlamaModel,
        mut parameters: LlamaContextParams,
    ) -> Result<LlamaContext<'a>> {
        let backend = ggml::backend()?;
        let fields = fields_of(&mut parameters);
        fields.cb_eval = Some(observe);
        fields.cb_eval_user_data = std::ptr::from_ref(self).cast_mut().cast();
        let (context, reason) = ggml::with_reason(|| model.new_context(backend, parameters));
        context.map_err(|_| anyhow!(reason))
    }

    pub fn readings(&self) -> MutexGuard<'_, Readings> {
        self.readings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// `llama-cpp-2` has no setter for the callback, so this reaches the C struct inside its wrapper.
fn fields_of(parameters: &mut LlamaContextParams) -> &mut sys::llama_context_params {
    const {
        assert!(size_of::<LlamaContextParams>() == size_of::<sys::llama_context_params>());
        assert!(align_of::<LlamaContextParams>() == align_of::<sys::llama_context_params>());
    }
    // SAFETY: the wrapper holds the C struct, as a test checks, and has no room for anything else.
    unsafe { &mut *std::ptr::from_mut(parameters).cast() }
}

/// `hidden_states[layer]` is the output of block `layer - 1`.
fn layer_of(tensor: &CStr) -> Option<u32> {
    let block: u32 =
        str::from_utf8(tensor.to_bytes().strip_prefix(b"l_out-")?).ok()?.parse().ok()?;
    Some(block + 1)
}

/// llama.cpp calls this to ask whether a tensor is wanted, and again once a wanted one is computed.
unsafe extern "C" fn observe(
    tensor: *mut sys::ggml_tensor,
    is_asking: bool,
    tap: *mut c_void,
) -> bool {
    // SAFETY: the context borrows the tap, and llama.cpp passes a live tensor with a C name.
    let (tap, name) = unsafe { (&*tap.cast::<Tap>(), CStr::from_ptr((*tensor).name.as_ptr())) };
    let Readings { layers, importance } = &mut *tap.readings();
    if let Some(importance) = importance {
        // SAFETY: the tensor is live, and its inputs have been computed unless llama.cpp is asking.
        return unsafe { importance.observe(&*tensor, is_asking) };
    }
    let rows = layer_of(name).and_then(|layer| layers.get_mut(&layer));
    if is_asking {
        if tap.uses_own_kernel {
            // SAFETY: llama.cpp asks just before it plans and computes, and this model is on the CPU.
            unsafe { kernel::take_over(tensor) };
        }
        return rows.is_some();
    }
    // SAFETY: a contiguous float tensor is copied into exactly as many floats. Any other kind is
    // left unread, which the caller notices.
    unsafe {
        if let Some(rows) = rows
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wrapper_of_the_parameters_is_the_c_struct() {
        let mut parameters = LlamaContextParams::default().with_n_batch(123).with_n_threads(45);
        let fields = fields_of(&mut parameters);
        assert_eq!((fields.n_batch, fields.n_threads), (123, 45));
        assert!(fields.cb_eval.is_none() && fields.cb_eval_user_data.is_null());
        fields.kv_unified = true;
        assert!(parameters.kv_unified());
    }
}
