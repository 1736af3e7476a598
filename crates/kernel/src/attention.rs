//! DeBERTa's attention, for several pairs of texts that lie end to end. It takes one head of one
//! pair at a time, and its queries in bands, so it needs little memory however long a pair is.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayView3, Axis, s};

use crate::{Shared, Threads, softmax};

const BAND: usize = 128;

pub struct Attention<'a> {
    /// These are `[heads, tokens, width]`. There may be fewer queries than keys.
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
    /// Writes `[heads, queries, width]`.
    pub fn compute(&self, outputs: &mut [f32], threads: Threads<'_>) {
        let (heads, queries, width) = self.queries.dim();
        assert_eq!(outputs.len(), self.queries.len());
        let (pairs, outputs) = (self.pairs(), Shared(outputs.as_mut_ptr()));
        threads(heads * pairs.len(), &|task| {
            let (head, (rows, keys)) = (task / pairs.len(), &pairs[task % pairs.len()]);
            // SAFETY: only this task has these queries of this head.
            let outputs =
                unsafe { outputs.part((head * queries + rows.start) * width, rows.len() * width) };
            self.attend(head, rows.clone(), keys.clone(), outputs);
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

    fn attend(&self, head: usize, rows: Range<usize>, span: Range<usize>, outputs: &mut [f32]) {
        let keys = self.keys.slice(s![head, span.clone(), ..]);
        let values = self.values.slice(s![head, span.clone(), ..]);
        let buckets = self.buckets.slice(s![rows.clone(), span]);
        // The distance grows with the query and falls with the key, so two corners bound it.
        let (last_query, last_key) = (buckets.nrows() - 1, buckets.ncols() - 1);
        let (lowest, highest) =
            (buckets[[0, last_key]] as usize, buckets[[last_query, 0]] as usize);
        let used = s![head, lowest..=highest, ..];
        let from_position = keys.dot(&self.position_queries.slice(used).t());

        let queries = self.queries.slice(s![head, rows, ..]);
        let bands =
            queries.axis_chunks_iter(Axis(0), BAND).zip(buckets.axis_chunks_iter(Axis(0), BAND));
        for ((queries, buckets), outputs) in bands.zip(outputs.chunks_mut(BAND * keys.ncols())) {
            let to_position = queries.dot(&self.position_keys.slice(used).t());
            let mut scores = queries.dot(&keys.t());
            let mut row = vec![0.0; keys.nrows()];
            for (query, mut scores) in scores.outer_iter_mut().enumerate() {
                for (key, (sum, &bucket)) in row.iter_mut().zip(buckets.row(query)).enumerate() {
                    let bucket = bucket as usize - lowest;
                    *sum =
                        scores[key] + to_position[[query, bucket]] + from_position[[key, bucket]];
                }
                softmax::normalize(&mut row);
                scores.assign(&ndarray::aview1(&row));
            }
            outputs.iter_mut().zip(&scores.dot(&values)).for_each(|(to, &from)| *to = from);
        }
    }
}
