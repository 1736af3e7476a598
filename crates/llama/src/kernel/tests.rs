use std::ffi::{c_int, c_void};
use std::{ptr, slice};

use cleanse_base::reference_files::skip;
use cleanse_kernel::Instructions;
use itertools::Itertools;
use llama_cpp_sys_2 as sys;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::operation::ALL_THREADS;
use super::take_over;
use crate::ggml;

const COLUMNS: usize = 768;
const ROWS: usize = 38;

unsafe extern "C" fn do_nothing(
    _: *mut sys::ggml_tensor,
    _: *const sys::ggml_tensor,
    _: *const sys::ggml_tensor,
    _: c_int,
    _: c_int,
    _: *mut c_void,
) {
}

fn new_context() -> *mut sys::ggml_context {
    ggml::backend().unwrap();
    let room =
        sys::ggml_init_params { mem_size: 1 << 22, mem_buffer: ptr::null_mut(), no_alloc: false };
    // SAFETY: this only allocates.
    unsafe { sys::ggml_init(room) }
}

/// Runs `test` with a ggml context, and with weights and three tokens' inputs in it.
fn with_operands(
    test: impl FnOnce(*mut sys::ggml_context, *mut sys::ggml_tensor, *mut sys::ggml_tensor),
) {
    let context = new_context();
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let mut values = |count| (0..count).map(|_| random.random_range(-1.0..1.0)).collect_vec();
    let (exact, floats): (Vec<f32>, Vec<f32>) = (values(ROWS * COLUMNS), values(3 * COLUMNS));
    // SAFETY: each tensor has the size of what is copied into it.
    unsafe {
        let matrix = |kind, rows| sys::ggml_new_tensor_2d(context, kind, COLUMNS as i64, rows);
        let weights = matrix(sys::GGML_TYPE_Q4_K, ROWS as i64);
        let inputs = matrix(sys::GGML_TYPE_F32, 3);
        let (from, count) = (exact.as_ptr(), exact.len() as i64);
        sys::ggml_quantize_chunk((*weights).type_, from, (*weights).data, 0, 1, count, ptr::null());
        ptr::copy(floats.as_ptr(), (*inputs).data.cast(), floats.len());
        test(context, weights, inputs);
        sys::ggml_free(context);
    }
}

#[test]
fn ggml_runs_a_product_that_was_taken_over_and_gets_its_own_result_each_time() {
    if Instructions::best().is_none() {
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

/// Real models have a few channels that are far larger than the rest. llama.cpp's one scale for 256
/// inputs then rounds eight times as many of the others coarsely as the kernel's scale for 32 does.
#[test]
fn beside_a_large_input_the_kernel_is_closer_to_the_exact_product_than_ggml() {
    if Instructions::best().is_none() {
        return skip("this CPU lacks AVX2");
    }
    // SAFETY: all tensors live in the context, and each slice has its tensor's size.
    with_operands(|context, weights, inputs| unsafe {
        let values = slice::from_raw_parts_mut((*inputs).data.cast::<f32>(), 3 * COLUMNS);
        values.iter_mut().step_by(256).for_each(|value| *value = 50.0);
        let mut rows = vec![0.0; ROWS * COLUMNS];
        (*sys::ggml_get_type_traits((*weights).type_)).to_float.unwrap()(
            (*weights).data,
            rows.as_mut_ptr(),
            rows.len() as i64,
        );
        let dot =
            |(token, row): (&[f32], &[f32])| token.iter().zip(row).map(|(a, b)| a * b).sum::<f32>();
        let exact =
            values.chunks(COLUMNS).cartesian_product(rows.chunks(COLUMNS)).map(dot).collect_vec();
        let (product, graph) =
            (sys::ggml_mul_mat(context, weights, inputs), sys::ggml_new_graph(context));
        sys::ggml_build_forward_expand(graph, product);
        let error = || {
            assert_eq!(
                sys::ggml_graph_compute_with_ctx(context, graph, 1),
                sys::GGML_STATUS_SUCCESS
            );
            let found = slice::from_raw_parts((*product).data.cast::<f32>(), 3 * ROWS);
            found
                .iter()
                .zip(&exact)
                .map(|(found, exact)| (found - exact).powi(2))
                .sum::<f32>()
                .sqrt()
        };
        let of_ggml = error();
        take_over(product);
        // An eighth of the squared error is 2.8 times less error.
        assert!((2.0..4.0).contains(&(of_ggml / error())), "{of_ggml} and {}", error());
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

/// Gives ggml's plain attention, with six heads on two shared ones, and then the same nodes' result
/// once they were offered to the kernel. A token sees the first cells and a scattered few.
fn attention_both_ways(cells: i64, tokens: i64, slope: f32) -> [Vec<f32>; 2] {
    const WIDTH: i64 = 40;
    let context = new_context();
    let mut random = ChaCha8Rng::seed_from_u64(3);
    // SAFETY: all tensors live in the context, and each is filled with as many values as it has.
    unsafe {
        let mut filled = |kind, [a, b, c]: [i64; 3], value: &dyn Fn(i64, f32) -> f32| {
            let tensor = sys::ggml_new_tensor_3d(context, kind, a, b, c);
            let values = (0..a * b * c).map(|at| value(at % a, random.random_range(-2.0..2.0)));
            let (values, to) = (values.collect_vec(), (*tensor).data);
            sys::ggml_quantize_chunk(kind, values.as_ptr(), to, 0, b * c, a, ptr::null());
            tensor
        };
        let mut by_head = |kind, shape| {
            sys::ggml_permute(context, filled(kind, shape, &|_, drawn| drawn), 0, 2, 1, 3)
        };
        let queries = by_head(sys::GGML_TYPE_F32, [WIDTH, 6, tokens]);
        let keys = by_head(sys::GGML_TYPE_F16, [WIDTH, 2, cells]);
        let values = by_head(sys::GGML_TYPE_F16, [cells, 2, WIDTH]);
        let seen = |cell, drawn| if cell < 11 || drawn > 1.9 { 0.0 } else { f32::NEG_INFINITY };
        let mask = filled(sys::GGML_TYPE_F32, [cells, tokens, 1], &seen);

        let scores = sys::ggml_mul_mat(context, keys, queries);
        let shares = sys::ggml_soft_max_ext_inplace(context, scores, mask, 0.3, slope);
        let mixed = sys::ggml_mul_mat(context, values, shares);
        let graph = sys::ggml_new_graph(context);
        sys::ggml_build_forward_expand(graph, mixed);
        let count = sys::ggml_nelements(mixed) as usize;
        let outputs = || slice::from_raw_parts_mut((*mixed).data.cast::<f32>(), count);
        let compute = || {
            outputs().fill(f32::NAN);
            let status = sys::ggml_graph_compute_with_ctx(context, graph, 3);
            assert_eq!(status, sys::GGML_STATUS_SUCCESS);
            for node in [scores, shares, mixed] {
                take_over(node);
            }
            outputs().to_vec()
        };
        let (plain, taken) = (compute(), compute());
        assert_eq!(compute(), taken);
        sys::ggml_free(context);
        [plain, taken]
    }
}

#[test]
fn attention_over_the_visible_cells_is_ggmls_over_all() {
    if Instructions::best().is_none() {
        return skip("this CPU lacks AVX2");
    }
    for tokens in [1, 2, 4, 7, 13] {
        let [plain, taken] = attention_both_ways(256, tokens, 0.0);
        assert_ne!(plain, taken);
        // ggml rounds the queries and the shares to float16.
        for (plain, taken) in plain.into_iter().zip_eq(taken) {
            assert!((plain - taken).abs() < 0.005, "{tokens} tokens: {taken} is not {plain}");
        }
    }
}

#[test]
fn attention_with_a_slope_is_left_to_ggml() {
    let [plain, offered] = attention_both_ways(256, 3, 8.0);
    assert_eq!(plain, offered);
}
