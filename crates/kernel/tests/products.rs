//! The products, against plain sums of the weights as ggml itself reads them.
#![cfg(target_arch = "x86_64")]

use std::io::Write;
use std::sync::atomic::AtomicU32;

use cleanse_kernel::Instructions;
use cleanse_kernel::dense::Dense;
use cleanse_kernel::quantized::{Format, Product};
use llama_cpp_sys_2 as sys;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const ROWS: usize = 38;

fn skip(reason: &str) {
    let notice = format!("skipped {}: {reason}\n", std::thread::current().name().unwrap());
    // The test harness hides what the printing macros write.
    std::io::stderr().write_all(notice.as_bytes()).unwrap();
}

/// Gives the values as ggml quantizes them, and as it reads them back.
fn quantized(format: Format, values: &[f32]) -> (Vec<u8>, Vec<f32>) {
    let kind = match format {
        Format::Q4_0 => sys::GGML_TYPE_Q4_0,
        Format::Q8_0 => sys::GGML_TYPE_Q8_0,
        Format::Q4K => sys::GGML_TYPE_Q4_K,
        Format::Q5K => sys::GGML_TYPE_Q5_K,
        Format::Q6K => sys::GGML_TYPE_Q6_K,
    };
    let (mut words, mut exact) = (vec![0_u32; values.len()], vec![0.0; values.len()]);
    let (from, to, count) = (values.as_ptr(), words.as_mut_ptr().cast(), values.len() as i64);
    // SAFETY: both buffers have room for all values as floats.
    unsafe {
        let size = sys::ggml_quantize_chunk(kind, from, to, 0, 1, count, std::ptr::null());
        (*sys::ggml_get_type_traits(kind)).to_float.unwrap()(to, exact.as_mut_ptr(), count);
        (std::slice::from_raw_parts(to.cast(), size).to_vec(), exact)
    }
}

fn assert_products(found: &[f32], inputs: &[f32], weights: &[f32], columns: usize, tolerance: f64) {
    let pairs = inputs.chunks(columns).flat_map(|a| weights.chunks(columns).map(move |b| (a, b)));
    assert_eq!(found.len(), pairs.clone().count());
    for (&found, (token, row)) in found.iter().zip(pairs) {
        let terms = token.iter().zip(row).map(|(&a, &b)| f64::from(a) * f64::from(b));
        let (expected, size) = terms.fold((0.0, 0.0), |(sum, size), x| (sum + x, size + x.abs()));
        assert!(
            (f64::from(found) - expected).abs() <= tolerance * size,
            "{found} is not {expected}"
        );
    }
}

fn check(on: Instructions, format: Format, columns: usize, values: &[f32], inputs: &[f32]) {
    let (weights, exact) = &quantized(format, values);
    let mut found = vec![f32::NAN; inputs.len() / columns * ROWS];
    let product = Product { weights, inputs, outputs: found.as_mut_ptr(), columns, rows: ROWS };
    // SAFETY: the sizes agree, and the CPU has the instructions.
    unsafe { product.compute(format, on, &AtomicU32::new(0), 2) };
    assert_products(&found, inputs, exact, columns, 1e-5);
}

fn check_products(on: Instructions) {
    if !on.is_available() {
        return skip(&format!("this CPU lacks {on:?}; scripts/hardware/avx512 emulates one"));
    }
    let mut random = ChaCha8Rng::seed_from_u64(1);
    check_dense(on, &mut random);
    for format in Format::ALL {
        // Small blocks may leave a row's last panel part empty.
        let columns = 512 + 3 * format.block().0 % 256;
        let narrow = (1..=9).chain([11, 12, 14, 131]).map(|tokens| (tokens, columns));
        // The widest matrices of Mistral-7B and Llama 3 have 14,336 columns.
        for (tokens, columns) in narrow.chain([(2, 14_336), (13, 14_336)]) {
            let value = |at: usize| random.random_range(-1.0..0.7) * (1 + at / 16 % 11) as f32;
            let values: Vec<_> = (0..ROWS * columns).map(value).collect();
            // Each group of 32 is whole steps of its own size, so rounding loses nothing.
            let input = |at: usize| {
                let steps = if at % 32 == 20 { 127 } else { random.random_range(-127..=127) };
                steps as f32 * (at / 32 % 5) as f32 / 128.0
            };
            check(
                on,
                format,
                columns,
                &values,
                &(0..tokens * columns).map(input).collect::<Vec<_>>(),
            );
        }
        // The largest weights against the largest inputs fill the 16 bits of a sum.
        let sign = |is_negative: bool| if is_negative { -1.0 } else { 1.0 };
        let value = |at: usize| sign(at % 32 == 7) * sign(at / columns % 2 == 1);
        let values: Vec<_> = (0..ROWS * columns).map(value).collect();
        for tokens in [2, 12] {
            let inputs: Vec<_> =
                (0..tokens * columns).map(|at| sign(at / columns % 2 == 1)).collect();
            check(on, format, columns, &values, &inputs);
        }
    }
}

#[test]
fn products_on_avx2_equal_those_of_the_weights_that_ggml_reads() {
    check_products(Instructions::Avx2);
}

#[test]
fn products_on_avx512_equal_those_of_the_weights_that_ggml_reads() {
    check_products(Instructions::Avx512);
}

#[test]
fn products_on_vnni_equal_those_of_the_weights_that_ggml_reads() {
    check_products(Instructions::Vnni);
}

fn check_dense(on: Instructions, random: &mut ChaCha8Rng) {
    let mut values = |rows| (0..rows * 768).map(|_| random.random_range(-1.0..1.0)).collect();
    let mut weights: Vec<f32> = values(32);
    // Equal values fill the 16 bits of a sum.
    weights[..768].fill(1.0);
    weights[768..2 * 768].fill(-1.0);
    let dense = Dense::new(&weights, &[0.5; 32], on);
    let products = |inputs: &[f32]| -> Vec<f32> {
        let mut found = vec![f32::NAN; inputs.len() / 768 * 32];
        dense.apply(inputs, &mut found, &|count, task| (0..count).for_each(task));
        found.iter().map(|output| output - 0.5).collect()
    };
    // A row's product with itself is the largest that there can be.
    for inputs in [1, 2, 3, 4, 5, 9, 10, 87, 351].map(values).iter().chain([&weights]) {
        assert_products(
            &products(inputs),
            inputs,
            &weights,
            768,
            if inputs == &weights { 2e-2 } else { 4e-3 },
        );
    }
    let mut odd = [0.0; 2 * 768];
    odd[768] = f32::NAN;
    let found = products(&odd);
    assert!(found[..32] == [0.0; 32] && found[32..].iter().all(|output| output.is_nan()));
}
