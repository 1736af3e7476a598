//! DeBERTa's attention, against its definition in float64.

use cleanse_kernel::attention::Attention;
use ndarray::{Array2, Array3, ArrayView1, s};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const HEADS: usize = 2;
const REACH: i64 = 9;

fn dot(a: ArrayView1<'_, f32>, b: ArrayView1<'_, f32>) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

/// The pairs have these `lengths`, and `asking` are the tokens that have a query.
fn check(lengths: &[usize], asking: &[usize], width: usize) {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut values = |shape| Array3::from_shape_simple_fn(shape, || random.random_range(-0.5..0.5));
    let owners: Vec<_> = lengths.iter().enumerate().flat_map(|(at, &n)| vec![at; n]).collect();
    let [queries, keys, held] =
        [asking.len(), owners.len(), owners.len()].map(|tokens| values((tokens, HEADS, width)));
    let [by_query, by_key] = [(); 2].map(|()| values((HEADS, 2 * REACH as usize + 1, width)));
    let shape = (asking.len(), owners.len());
    let shares_a_pair = |query: usize, key: usize| owners[asking[query]] == owners[key];
    let mask = Array2::from_shape_fn(shape, |(q, k)| if shares_a_pair(q, k) { 0.0 } else { -1e30 });
    let buckets = Array2::from_shape_fn(shape, |(query, key)| {
        REACH + ((asking[query] as i64 - key as i64) / 2).clamp(-REACH, REACH)
    });
    let mut found = Array3::from_elem(queries.dim(), f32::NAN);
    let attention = Attention {
        queries: queries.view(),
        keys: keys.view(),
        values: held.view(),
        position_queries: by_query.view(),
        position_keys: by_key.view(),
        mask: mask.view(),
        buckets: buckets.view(),
    };
    attention.compute(found.as_slice_mut().unwrap(), &|count, task| (0..count).for_each(task));

    for ((query, head, column), &found) in found.indexed_iter() {
        let weight = |key: usize| {
            let (q, k) = (queries.slice(s![query, head, ..]), keys.slice(s![key, head, ..]));
            let position = s![head, buckets[[query, key]] as usize, ..];
            (dot(q, k) + dot(q, by_key.slice(position)) + dot(k, by_query.slice(position))).exp()
        };
        let seen = (0..owners.len()).filter(|&key| shares_a_pair(query, key));
        let mixed: f64 =
            seen.clone().map(|key| weight(key) * f64::from(held[[key, head, column]])).sum();
        let expected = mixed / seen.map(weight).sum::<f64>();
        assert!((f64::from(found) - expected).abs() < 1e-5, "{found} is not {expected}");
    }
}

#[test]
fn each_query_mixes_the_values_of_its_own_pair_at_any_length_and_width() {
    for width in [64, 21] {
        check(&[1, 7, 24, 53], &Vec::from_iter(0..85), width);
        // The last layer has a query only for each pair's first token.
        check(&[1, 7, 24, 53], &[0, 1, 8, 32], width);
    }
}
