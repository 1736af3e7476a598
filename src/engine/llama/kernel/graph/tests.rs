use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::engine::llama::ggml;
use crate::reference_files::skip;

const COLUMNS: usize = 768;
const ROWS: usize = 38;

/// Gives the values as ggml quantizes them, and as it reads them back.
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
    if !avx2::is_available() {
        return skip("this CPU lacks AVX2");
    }
    check_products(Instructions::Avx2);
}

#[test]
fn products_on_avx512_equal_those_of_the_weights_that_ggml_reads() {
    if !avx512::is_available() {
        return skip("this CPU lacks AVX-512");
    }
    check_products(Instructions::Avx512);
}

#[test]
fn products_on_vnni_equal_those_of_the_weights_that_ggml_reads() {
    if !avx512::has_vnni() {
        return skip("this CPU lacks AVX-512 VNNI");
    }
    check_products(Instructions::Vnni);
}

fn check_products(instructions: Instructions) {
    ggml::backend().unwrap();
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

unsafe extern "C" fn do_nothing(
    _: *mut sys::ggml_tensor,
    _: *const sys::ggml_tensor,
    _: *const sys::ggml_tensor,
    _: c_int,
    _: c_int,
    _: *mut c_void,
) {
}

/// Runs `test` with a ggml context, and with weights and three tokens' inputs in it.
fn with_operands(
    test: impl FnOnce(*mut sys::ggml_context, *mut sys::ggml_tensor, *mut sys::ggml_tensor),
) {
    ggml::backend().unwrap();
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let mut values = |count| (0..count).map(|_| random.random_range(-1.0..1.0)).collect_vec();
    let (bytes, _) = quantized(sys::GGML_TYPE_Q4_K, &values(ROWS * COLUMNS));
    let floats = values(3 * COLUMNS);
    // SAFETY: each tensor has the size of what is copied into it.
    unsafe {
        let context = sys::ggml_init(sys::ggml_init_params {
            mem_size: 1 << 20,
            mem_buffer: ptr::null_mut(),
            no_alloc: false,
        });
        let matrix = |kind, rows| sys::ggml_new_tensor_2d(context, kind, COLUMNS as i64, rows);
        let weights = matrix(sys::GGML_TYPE_Q4_K, ROWS as i64);
        let inputs = matrix(sys::GGML_TYPE_F32, 3);
        ptr::copy(bytes.as_ptr(), (*weights).data.cast(), bytes.len());
        ptr::copy(floats.as_ptr(), (*inputs).data.cast(), floats.len());
        test(context, weights, inputs);
        sys::ggml_free(context);
    }
}

#[test]
fn ggml_runs_a_product_that_was_taken_over_and_gets_its_own_result_each_time() {
    if !avx2::is_available() {
        return skip("this CPU lacks AVX2");
    }
    // SAFETY: all tensors live in the context, and the product has three rows of outputs.
    with_operands(|context, weights, inputs| unsafe {
        let product = sys::ggml_mul_mat(context, weights, inputs);
        let graph = sys::ggml_new_graph(context);
        sys::ggml_build_forward_expand(graph, product);
        let outputs = || slice::from_raw_parts_mut((*product).data.cast::<f32>(), 3 * ROWS);
        let compute = |threads| {
            outputs().fill(f32::NAN);
            let status = sys::ggml_graph_compute_with_ctx(context, graph, threads);
            assert_eq!(status, sys::GGML_STATUS_SUCCESS);
            outputs().to_vec()
        };
        let expected = compute(1);
        for threads in [1, 2] {
            take_over(product);
            assert_eq!((*product).op, sys::GGML_OP_MAP_CUSTOM2);
            // The outputs are about 9 in size, and each side rounds the inputs in its own way.
            for (found, expected) in compute(threads).into_iter().zip_eq(&expected) {
                assert!((found - expected).abs() < 0.3, "{found} is not {expected}");
            }
        }
    });
}

#[test]
fn other_custom_operations_and_other_products_are_left_as_they_are() {
    // SAFETY: all tensors live in the context.
    with_operands(|context, weights, inputs| unsafe {
        let data = ptr::null_mut();
        let custom =
            sys::ggml_map_custom2(context, weights, inputs, Some(do_nothing), ALL_THREADS, data);
        for node in [custom, sys::ggml_mul_mat(context, inputs, inputs)] {
            (*node).padding.fill(7);
            (*node).op_params[15] = 7;
            let bytes = || slice::from_raw_parts(node.cast::<u8>(), size_of_val(&*node)).to_vec();
            let before = bytes();
            take_over(node);
            assert_eq!(bytes(), before);
        }
    });
}
