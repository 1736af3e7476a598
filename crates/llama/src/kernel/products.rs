//! Taking over the products with a model's weights in llama.cpp's graph.

use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;
use std::slice;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;

use cleanse_kernel::Instructions;
use cleanse_kernel::quantized::{Format, Product};
use llama_cpp_sys_2 as sys;

use super::operation::Operation;
use crate::ggml::GgufHeader;

static MULTIPLY: LazyLock<Operation> = LazyLock::new(|| Operation::calling(multiply));

/// Whether this CPU can run the kernel, and it would compute most of this model.
pub fn suits(header: &GgufHeader) -> bool {
    // With AMX, llama.cpp has faster instructions than these.
    let has_better = crate::ggml::cpu_features().iter().any(|name| name == "AMX_INT8");
    let tensors = header.tensors();
    let taken =
        tensors.iter().filter(|tensor| tensor.is_matrix && kernel_for(tensor.kind).is_some());
    let (taken, all): (u64, u64) =
        (taken.map(|tensor| tensor.bytes).sum(), tensors.iter().map(|tensor| tensor.bytes).sum());
    !has_better && taken > all / 2
}

/// A type whose blocks have another size than the kernel reads is left to llama.cpp.
fn kernel_for(kind: sys::ggml_type) -> Option<(Format, Instructions)> {
    let format = match kind {
        sys::GGML_TYPE_Q4_0 => Format::Q4_0,
        sys::GGML_TYPE_Q8_0 => Format::Q8_0,
        sys::GGML_TYPE_Q4_K => Format::Q4K,
        sys::GGML_TYPE_Q5_K => Format::Q5K,
        sys::GGML_TYPE_Q6_K => Format::Q6K,
        _ => return None,
    };
    // SAFETY: the type is one of ggml's own.
    let block = unsafe { (sys::ggml_blck_size(kind) as usize, sys::ggml_type_size(kind)) };
    (block == format.block()).then_some(format).zip(Instructions::best())
}

/// Hands a matrix product to the kernel, and leaves any other node as it is.
///
/// # Safety
///
/// The node must be live, and about to be computed by the CPU.
pub unsafe fn take_over(node: *mut sys::ggml_tensor) {
    // SAFETY: nothing computes the node yet, so no other thread uses it.
    unsafe {
        if is_suitable_product(&*node) {
            MULTIPLY.give_to(&mut *node);
        }
        // A graph may be computed again, with the nodes that were taken over the last time.
        if Operation::of(&*node) == *MULTIPLY {
            *shares_taken(node) = 0;
        }
    }
}

/// # Safety
///
/// The node's sources must be live.
unsafe fn is_suitable_product(node: &sys::ggml_tensor) -> bool {
    if node.op != sys::GGML_OP_MUL_MAT {
        return false;
    }
    // SAFETY: a product has two sources, and ggml's functions only read their shapes.
    unsafe {
        let (weights, inputs) = (&*node.src[0], &*node.src[1]);
        let [columns, rows, layers @ ..] = weights.ne;
        // Repacked weights have `extra` set.
        let is_plain = weights.extra.is_null() && layers == [1, 1] && rows % 2 == 0;
        let is_known = kernel_for(weights.type_).is_some()
            && [inputs.type_, node.type_] == [sys::GGML_TYPE_F32; 2];
        let shapes_agree = [inputs.ne[0], node.ne[0]] == [columns, rows]
            && sys::ggml_nrows(inputs) == sys::ggml_nrows(node);
        let is_dense = [weights, inputs, node].iter().all(|&t| sys::ggml_is_contiguous(t));
        is_plain && is_known && shapes_agree && is_dense
    }
}

/// The threads of one product count its shares in the node's padding, which ggml has no use for.
///
/// # Safety
///
/// The node must be live.
unsafe fn shares_taken(node: *mut sys::ggml_tensor) -> *mut u32 {
    const {
        assert!(offset_of!(sys::ggml_tensor, padding).is_multiple_of(align_of::<AtomicU32>()));
    }
    // SAFETY: the caller has a live node. The type makes the build fail if the padding shrinks.
    let padding: *mut [c_char; 8] = unsafe { &raw mut (*node).padding };
    padding.cast()
}

/// Each of ggml's threads runs this.
unsafe extern "C" fn multiply(
    outputs: *mut sys::ggml_tensor,
    weights: *const sys::ggml_tensor,
    inputs: *const sys::ggml_tensor,
    _thread: c_int,
    threads: c_int,
    _: *mut c_void,
) {
    // SAFETY: `take_over` has checked the types and the shapes.
    unsafe {
        let Some((format, on)) = kernel_for((*weights).type_) else { return };
        let input_count = sys::ggml_nelements(inputs) as usize;
        let product = Product {
            weights: slice::from_raw_parts((*weights).data.cast(), sys::ggml_nbytes(weights)),
            inputs: slice::from_raw_parts((*inputs).data.cast(), input_count),
            outputs: (*outputs).data.cast(),
            columns: (*weights).ne[0] as usize,
            rows: (*weights).ne[1] as usize,
        };
        product.compute(format, on, AtomicU32::from_ptr(shares_taken(outputs)), threads as usize);
    }
}
