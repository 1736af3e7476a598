//! Making a node of llama.cpp's graph call one of our functions, as a custom operation of ggml's.

use std::ffi::{c_int, c_void};
use std::ptr;

use llama_cpp_sys_2 as sys;

/// This is `GGML_N_TASKS_MAX` in ggml's public header.
pub const ALL_THREADS: c_int = -1;

/// The function gets the node, its first two sources, a thread's number and the number of threads.
type Function = unsafe extern "C" fn(
    *mut sys::ggml_tensor,
    *const sys::ggml_tensor,
    *const sys::ggml_tensor,
    c_int,
    c_int,
    *mut c_void,
);

/// The layout of the parameters is private to ggml, so ggml writes them, and here they are only
/// copied and compared.
#[derive(PartialEq)]
pub struct Operation {
    kind: sys::ggml_op,
    parameters: [i32; 16],
}

impl Operation {
    pub fn calling(function: Function) -> Self {
        // SAFETY: the context has room for both tensors, which hold no data and are read before it goes.
        unsafe {
            let context = sys::ggml_init(sys::ggml_init_params {
                mem_size: 2 * sys::ggml_tensor_overhead(),
                mem_buffer: ptr::null_mut(),
                no_alloc: true,
            });
            let any = sys::ggml_new_tensor_1d(context, sys::GGML_TYPE_F32, 1);
            let data = ptr::null_mut();
            let node = sys::ggml_map_custom2(context, any, any, Some(function), ALL_THREADS, data);
            let operation = Self::of(&*node);
            sys::ggml_free(context);
            operation
        }
    }

    pub fn of(node: &sys::ggml_tensor) -> Self {
        Self { kind: node.op, parameters: node.op_params }
    }

    pub fn give_to(&self, node: &mut sys::ggml_tensor) {
        (node.op, node.op_params) = (self.kind, self.parameters);
    }
}
