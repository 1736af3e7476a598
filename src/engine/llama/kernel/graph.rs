//! Taking over matrix products in llama.cpp's graph, as the custom operations that ggml provides for.

use std::ffi::{c_int, c_void};
use std::slice;
use std::sync::atomic::AtomicU32;

use llama_cpp_sys_2 as sys;

use super::blocks::Kernel;
use super::product::Product;
use super::{avx2, avx512};
use crate::engine::llama::ggml::GgufHeader;

type Compute = unsafe fn(&Product<'_>, &AtomicU32, usize);

/// ggml's `GGML_N_TASKS_MAX`.
const ALL_THREADS: c_int = -1;

/// ggml's `ggml_map_custom2_op_params`.
#[repr(C)]
struct CustomOperation {
    function: sys::ggml_custom2_op_t,
    threads: c_int,
    data: *mut c_void,
}

/// Whether this CPU can run the kernel, and it would compute most of this model.
pub fn suits(header: &GgufHeader) -> bool {
    // SAFETY: this only reads a flag. With AMX, llama.cpp has faster instructions than these.
    let has_better = unsafe { sys::ggml_cpu_has_amx_int8() } != 0;
    let tensors = header.tensors();
    let taken =
        tensors.iter().filter(|tensor| tensor.is_matrix && kernel_for(tensor.kind).is_some());
    let (taken, all): (u64, u64) =
        (taken.map(|tensor| tensor.bytes).sum(), tensors.iter().map(|tensor| tensor.bytes).sum());
    avx2::is_available() && !has_better && taken > all / 2
}

#[derive(Clone, Copy)]
enum Instructions {
    Avx2,
    Avx512,
    Vnni,
}

fn kernel_for(kind: sys::ggml_type) -> Option<Compute> {
    match (avx512::is_available(), avx512::has_vnni()) {
        (_, true) => kernel_on(Instructions::Vnni, kind),
        (true, _) => kernel_on(Instructions::Avx512, kind),
        _ => kernel_on(Instructions::Avx2, kind),
    }
}

fn kernel_on(instructions: Instructions, kind: sys::ggml_type) -> Option<Compute> {
    fn with<K: Kernel>() -> Option<Compute> {
        // SAFETY: this passes its caller's promises on.
        Some(|product, taken, threads| unsafe { product.compute::<K>(taken, threads) })
    }
    match (instructions, kind) {
        (Instructions::Avx2, sys::GGML_TYPE_Q4_K) => with::<avx2::Q4K>(),
        (Instructions::Avx2, sys::GGML_TYPE_Q5_K) => with::<avx2::Q5K>(),
        (Instructions::Avx2, sys::GGML_TYPE_Q6_K) => with::<avx2::Q6K>(),
        (Instructions::Avx512, sys::GGML_TYPE_Q4_K) => with::<avx512::Q4K<false>>(),
        (Instructions::Avx512, sys::GGML_TYPE_Q5_K) => with::<avx512::Q5K<false>>(),
        (Instructions::Avx512, sys::GGML_TYPE_Q6_K) => with::<avx512::Q6K<false>>(),
        (Instructions::Vnni, sys::GGML_TYPE_Q4_K) => with::<avx512::Q4K<true>>(),
        (Instructions::Vnni, sys::GGML_TYPE_Q5_K) => with::<avx512::Q5K<true>>(),
        (Instructions::Vnni, sys::GGML_TYPE_Q6_K) => with::<avx512::Q6K<true>>(),
        _ => None,
    }
}

/// Leaves any other node as it is.
///
/// # Safety
///
/// The node must be about to be computed by the CPU, for a model that [`suits`].
pub unsafe fn take_over(node: *mut sys::ggml_tensor) {
    // SAFETY: a product has two sources, and `op_params` has room for a custom operation's.
    unsafe {
        // A graph may be computed again. llama.cpp has no custom operations of this kind itself.
        if (*node).op == sys::GGML_OP_MAP_CUSTOM2 {
            *shares_taken(node) = 0;
        }
        if (*node).op != sys::GGML_OP_MUL_MAT {
            return;
        }
        let (weights, inputs) = (&*(*node).src[0], &*(*node).src[1]);
        // Repacked weights have `extra` set.
        let is_plain =
            weights.extra.is_null() && weights.ne[2..] == [1, 1] && weights.ne[1] % 2 == 0;
        let is_dense =
            [weights, inputs, &*node].iter().all(|&tensor| sys::ggml_is_contiguous(tensor));
        let is_known = kernel_for(weights.type_).is_some() && inputs.type_ == sys::GGML_TYPE_F32;
        if is_plain && is_dense && is_known {
            let (function, data) = (Some(multiply as _), std::ptr::null_mut());
            let operation = CustomOperation { function, threads: ALL_THREADS, data };
            (*node).op_params.as_mut_ptr().cast::<CustomOperation>().write_unaligned(operation);
            *shares_taken(node) = 0;
            (*node).op = sys::GGML_OP_MAP_CUSTOM2;
        }
    }
}

/// In the last of the node's parameters, which ggml leaves alone.
unsafe fn shares_taken(node: *mut sys::ggml_tensor) -> *mut u32 {
    // SAFETY: the caller has a live node.
    unsafe { (&raw mut (*node).op_params[15]).cast() }
}

/// Runs on each of ggml's threads.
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
        let Some(compute) = kernel_for((*weights).type_) else { return };
        let product = Product {
            weights: slice::from_raw_parts((*weights).data.cast(), sys::ggml_nbytes(weights)),
            inputs: slice::from_raw_parts(
                (*inputs).data.cast(),
                sys::ggml_nelements(inputs) as usize,
            ),
            outputs: (*outputs).data.cast(),
            columns: (*weights).ne[0] as usize,
            rows: (*weights).ne[1] as usize,
        };
        compute(&product, AtomicU32::from_ptr(shares_taken(outputs)), threads as usize);
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    const COLUMNS: usize = 768;
    const ROWS: usize = 38;

    /// Quantized by ggml, with the values that ggml reads back.
    fn quantized(kind: sys::ggml_type, values: &[f32]) -> (Vec<u8>, Vec<f32>) {
        let (mut words, mut exact) = (vec![0_u32; values.len()], vec![0.0; values.len()]);
        let (from, to) = (values.as_ptr(), words.as_mut_ptr().cast());
        // SAFETY: both buffers have room for all values as floats.
        unsafe {
            let (rows, columns) = (ROWS as i64, COLUMNS as i64);
            let size = sys::ggml_quantize_chunk(kind, from, to, 0, rows, columns, std::ptr::null());
            (*sys::ggml_get_type_traits(kind)).to_float.unwrap()(
                to,
                exact.as_mut_ptr(),
                rows * columns,
            );
            (slice::from_raw_parts(to.cast(), size).to_vec(), exact)
        }
    }

    #[test]
    fn products_on_avx2_equal_those_of_the_weights_that_ggml_reads() {
        assert!(avx2::is_available());
        check_products(Instructions::Avx2);
    }

    #[test]
    fn products_on_avx512_equal_those_of_the_weights_that_ggml_reads() {
        if !avx512::is_available() {
            eprintln!("skipped: this CPU lacks AVX-512");
            return;
        }
        check_products(Instructions::Avx512);
    }

    #[test]
    fn products_on_vnni_equal_those_of_the_weights_that_ggml_reads() {
        if !avx512::has_vnni() {
            eprintln!("skipped: this CPU lacks AVX-512 VNNI");
            return;
        }
        check_products(Instructions::Vnni);
    }

    fn check_products(instructions: Instructions) {
        crate::engine::llama::ggml::backend().unwrap();
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let kinds = [sys::GGML_TYPE_Q4_K, sys::GGML_TYPE_Q5_K, sys::GGML_TYPE_Q6_K];
        for (kind, tokens) in kinds.into_iter().cartesian_product((1..=9).chain([53])) {
            let value =
                |index: usize| random.random_range(-1.0..0.7) * (1 + index / 16 % 11) as f32;
            let (weights, exact) = quantized(kind, &(0..ROWS * COLUMNS).map(value).collect_vec());
            // Each group of 32 is whole steps of its own size, so rounding loses nothing.
            let input = |index: usize| {
                let steps = if index % 32 == 20 { 127 } else { random.random_range(-127..=127) };
                steps as f32 * (index / 32 % 5) as f32 / 128.0
            };
            let inputs = (0..tokens * COLUMNS).map(input).collect_vec();
            let mut found = vec![f32::NAN; tokens * ROWS];
            let (weights, inputs, outputs) = (&weights, &inputs, found.as_mut_ptr());
            let product = Product { weights, inputs, outputs, columns: COLUMNS, rows: ROWS };
            // SAFETY: the sizes agree, and the CPU has the instructions.
            unsafe { kernel_on(instructions, kind).unwrap()(&product, &AtomicU32::new(0), 2) };
            let pairs = inputs.chunks(COLUMNS).cartesian_product(exact.chunks(COLUMNS));
            for (found, (token, row)) in found.into_iter().zip_eq(pairs) {
                let expected: f64 = token.iter().zip(row).map(|(&a, &b)| f64::from(a * b)).sum();
                assert!((f64::from(found) - expected).abs() < 1e-3, "{found} is not {expected}");
            }
        }
    }
}
