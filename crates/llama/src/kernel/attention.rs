//! Taking over attention. llama.cpp's plain attention is three nodes, and each works through every
//! cell, also the empty ones and those of other conversations.
//!
//! The queries' memory is reused after the first node, so that one does all the work. The second
//! then does nothing, and the third copies the result to where it is expected.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::LazyLock;

use cleanse_kernel::Instructions;
use cleanse_kernel::visible::{RUN, Visible};
use llama_cpp_sys_2::{self as sys, ggml_tensor};
use ndarray::{ArrayView3, Axis, ShapeBuilder};

use super::operation::Operation;

static ATTEND: LazyLock<Operation> = LazyLock::new(|| Operation::calling(attend));
static COPY: LazyLock<Operation> = LazyLock::new(|| Operation::calling(copy));

/// Takes all three nodes if this is the last of them, and leaves any other node as it is.
///
/// # Safety
///
/// The node must be live, and about to be computed by the CPU together with the two before it.
pub unsafe fn take_over(mixed: *mut ggml_tensor) {
    // SAFETY: each node has the sources of its operation, and no other thread uses them yet.
    unsafe {
        if (*mixed).op != sys::GGML_OP_MUL_MAT || (*(*mixed).src[1]).op != sys::GGML_OP_SOFT_MAX {
            return;
        }
        let shares = (*mixed).src[1];
        let scores = (*shares).src[0];
        if is_plain(&*scores, &*shares) && is_suitable(&*scores, &*shares, &*mixed) {
            ATTEND.give_to(&mut *scores);
            (*scores).src[2] = mixed;
            (*shares).op = sys::GGML_OP_NONE;
            COPY.give_to(&mut *mixed);
        }
    }
}

/// Whether there is a mask, and no cap, bias, slope or sink. The softmax must also be in place.
fn is_plain(scores: &ggml_tensor, shares: &ggml_tensor) -> bool {
    let ([_, mask, sinks, ..], [_, slope, ..]) = (shares.src, shares.op_params);
    let is_in_place = scores.data == shares.data;
    scores.op == sys::GGML_OP_MUL_MAT
        && !mask.is_null()
        && sinks.is_null()
        && slope == 0
        && is_in_place
}

/// # Safety
///
/// The nodes must be plain attention's, with live sources.
unsafe fn is_suitable(scores: &ggml_tensor, shares: &ggml_tensor, mixed: &ggml_tensor) -> bool {
    // SAFETY: that is the caller's promise.
    let [keys, queries, mask, values] =
        [scores.src[0], scores.src[1], shares.src[1], mixed.src[0]].map(|node| unsafe { &*node });
    let is_dense = |node: &ggml_tensor, kind, size| {
        node.type_ == kind && node.nb[0] == size && node.ne[3] == 1 && node.ne[0] % RUN as i64 == 0
    };
    let (cells, width) = (values.ne[0], values.ne[1]);
    // Anything but a view of the cache is computed only after the first node.
    let is_cached = values.op == sys::GGML_OP_PERMUTE;
    Instructions::Avx2.is_available()
        && [keys, values].iter().all(|node| is_dense(node, sys::GGML_TYPE_F16, 2))
        && [queries, mask].iter().all(|node| is_dense(node, sys::GGML_TYPE_F32, 4))
        && (mask.ne[2] == 1 && width % RUN as i64 == 0 && is_cached)
        && cells > width
}

/// # Safety
///
/// The tensor must hold `T`, and outlive the view.
unsafe fn view<'a, T>(tensor: *const ggml_tensor) -> ArrayView3<'a, T> {
    // SAFETY: that is the caller's promise.
    unsafe {
        let shape = [2, 1, 0].map(|axis| (*tensor).ne[axis] as usize);
        let strides = [2, 1, 0].map(|axis| (*tensor).nb[axis] / size_of::<T>());
        ArrayView3::from_shape_ptr(shape.strides(strides), (*tensor).data.cast())
    }
}

unsafe extern "C" fn attend(
    scores: *mut ggml_tensor,
    keys: *const ggml_tensor,
    queries: *const ggml_tensor,
    thread: c_int,
    threads: c_int,
    _: *mut c_void,
) {
    // SAFETY: `take_over` has checked the types and the CPU, and that the scores' memory is enough.
    unsafe {
        let [values, shares, ..] = (*(*scores).src[2]).src;
        let attention = Visible {
            queries: view(queries),
            keys: view(keys),
            values: view(values),
            mask: view((*shares).src[1]).index_axis_move(Axis(0), 0),
            scale: f32::from_bits((*shares).op_params[0] as u32),
        };
        attention.compute((*scores).data.cast(), thread as usize, threads as usize);
    }
}

unsafe extern "C" fn copy(
    mixed: *mut ggml_tensor,
    _: *const ggml_tensor,
    result: *const ggml_tensor,
    thread: c_int,
    _: c_int,
    _: *mut c_void,
) {
    if thread == 0 {
        // SAFETY: a product's output is dense, and `attend` has written as much.
        unsafe {
            ptr::copy::<u8>((*result).data.cast(), (*mixed).data.cast(), sys::ggml_nbytes(mixed))
        }
    }
}
