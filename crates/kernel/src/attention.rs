//! DeBERTa's attention, for several pairs of texts that lie end to end. It takes one head of one
//! pair at a time, so that only that head's scores are ever held.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayView3, Axis, s};

use crate::panels::{Panels, ROWS, transpose};
use crate::{Shared, Threads, softmax};

/// So many keys make whole tiles of a product, and whole blocks of a transposition.
const KEYS_AT_ONCE: usize = 24;

pub struct Attention<'a> {
    /// These are `[tokens, heads, width]`. There may be fewer queries than keys.
    pub queries: ArrayView3<'a, f32>,
    pub keys: ArrayView3<'a, f32>,
    pub values: ArrayView3<'a, f32>,
    /// These are `[heads, buckets, width]`.
    pub position_queries: ArrayView3<'a, f32>,
    pub position_keys: ArrayView3<'a, f32>,
    /// These are `[queries, keys]`. The mask is zero for the keys of a query's own pair.
    pub mask: ArrayView2<'a, f32>,
    pub buckets: ArrayView2<'a, i64>,
}

impl Attention<'_> {
    /// Writes `[queries, heads, width]`.
    pub fn compute(&self, outputs: &mut [f32], threads: Threads<'_>) {
        let (_, heads, width) = self.queries.dim();
        assert_eq!(outputs.len(), self.queries.len());
        let (pairs, outputs) = (self.pairs(), Shared(outputs.as_mut_ptr()));
        threads(heads * pairs.len(), &|task| {
            let (head, (rows, keys)) = (task / pairs.len(), &pairs[task % pairs.len()]);
            self.attend(head, rows.clone(), keys.clone(), |query, mixed| {
                let start = ((rows.start + query) * heads + head) * width;
                // SAFETY: only this task has these queries of this head.
                unsafe { outputs.part(start, width) }.copy_from_slice(&mixed[..width]);
            });
        });
    }

    /// Each pair's queries and keys.
    fn pairs(&self) -> Vec<(Range<usize>, Range<usize>)> {
        let mut pairs: Vec<(Range<usize>, Range<usize>)> = Vec::new();
        for (query, mask) in self.mask.outer_iter().enumerate() {
            match pairs.last_mut() {
                Some((queries, keys)) if mask[keys.start] == 0.0 => queries.end += 1,
                _ => {
                    let start = mask.iter().take_while(|&&term| term != 0.0).count();
                    let length = mask.iter().skip(start).take_while(|&&term| term == 0.0).count();
                    pairs.push((query..query + 1, start..start + length));
                }
            }
        }
        pairs
    }

    /// A bucket depends on the distance alone, so each diagonal of the scores has one. With a
    /// position for each diagonal, a token's products with them lie in the order of its scores.
    fn attend(
        &self,
        head: usize,
        rows: Range<usize>,
        span: Range<usize>,
        put: impl Fn(usize, &[f32]),
    ) {
        let buckets = self.buckets.slice(s![rows.clone(), span.clone()]);
        let (first_key, first_query) = (buckets.column(0), buckets.row(0));
        let diagonals =
            first_key.iter().rev().chain(first_query.iter().skip(1)).map(|&bucket| bucket as usize);
        let [position_queries, position_keys] = [self.position_queries, self.position_keys]
            .map(|all| vectors(all.index_axis_move(Axis(0), head), diagonals.clone()));
        let [queries, keys, values] =
            [(self.queries, rows), (self.keys, span.clone()), (self.values, span)]
                .map(|(all, tokens)| vectors(all.index_axis_move(Axis(1), head), tokens));
        let (contents, values) = (Panels::of_columns(&keys), Panels::of_rows(&values));
        let stride = contents.width();

        let mut from_position = vec![0.0; queries.len() * stride];
        let positions = Panels::of_columns(&Vec::from_iter(position_queries.into_iter().rev()));
        let mut products = vec![0.0; KEYS_AT_ONCE * positions.width()];
        for first in (0..keys.len()).step_by(KEYS_AT_ONCE) {
            let terms =
                by_distance(&keys[first..], KEYS_AT_ONCE, queries.len(), &positions, &mut products);
            for (eighth, terms) in (first / 8..).zip(terms.chunks(8)) {
                transpose(terms, |query, terms| {
                    from_position.as_chunks_mut().0[query * stride / 8 + eighth] = terms
                });
            }
        }

        let positions = Panels::of_columns(&position_keys);
        let [mut weights, mut mixed] =
            [stride, values.width()].map(|length| vec![0.0; ROWS * length]);
        for (first, some) in (0..).step_by(ROWS).zip(queries.chunks(ROWS)) {
            contents.multiply(some, 0..keys.len(), &mut weights);
            let to_position =
                by_distance(&queries[first..], ROWS, keys.len(), &positions, &mut products);
            let from_position = from_position[first * stride..].chunks(stride);
            for (weights, (to, from)) in
                weights.chunks_mut(stride).zip(to_position.into_iter().zip(from_position))
            {
                for (weight, (to, from)) in weights.iter_mut().zip(to.iter().zip(from)) {
                    *weight += to + from;
                }
                weights[keys.len()..].fill(f32::NEG_INFINITY);
                softmax::normalize(weights);
            }
            let weights = Vec::from_iter(weights.chunks(stride).take(some.len()));
            values.multiply(&weights, 0..values.width(), &mut mixed);
            (first..queries.len())
                .zip(mixed.chunks(values.width()))
                .for_each(|(query, mixed)| put(query, mixed));
        }
    }
}

fn vectors(matrix: ArrayView2<'_, f32>, rows: impl Iterator<Item = usize>) -> Vec<&[f32]> {
    let row = |at| matrix.index_axis_move(Axis(0), at).to_slice().expect("a dense last axis");
    rows.map(row).collect()
}

/// For the first `count` of the tokens that are left, gives the products with the position of each of
/// the `others`. The last token's are the first columns, and each earlier one's start a column later.
fn by_distance<'a>(
    left: &[&[f32]],
    count: usize,
    others: usize,
    positions: &Panels,
    products: &'a mut [f32],
) -> Vec<&'a [f32]> {
    let (tokens, width) = (&left[..count.min(left.len())], positions.width());
    let columns = |token: usize| left.len() - 1 - token..left.len() - 1 - token + others;
    for (first, some) in (0..).step_by(ROWS).zip(tokens.chunks(ROWS)) {
        let needed = columns(first + some.len() - 1).start..columns(first).end;
        positions.multiply(some, needed, &mut products[first * width..]);
    }
    (0..tokens.len()).map(|token| &products[token * width..][columns(token)]).collect()
}
