//! DeBERTa's attention, for several pairs of texts that lie end to end. It takes one head of one
//! pair at a time, and a few queries, so it needs little memory however long a pair is.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayView3, s};

use crate::panels::{Panels, ROWS};
use crate::{Shared, Threads, softmax};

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
        let buckets = self.buckets.slice(s![rows.clone(), span.clone()]);
        let ((query_count, key_count), width) = (buckets.dim(), self.keys.dim().2);
        // The distance grows with the query and falls with the key, so two corners bound it.
        let between = |queries: Range<usize>, keys: Range<usize>| {
            buckets[[queries.start, keys.end - 1]] as usize
                ..buckets[[queries.end - 1, keys.start]] as usize + 1
        };
        let used = between(0..query_count, 0..key_count);
        let within = |some: Range<usize>| some.start - used.start..some.end - used.start;
        let [position_queries, position_keys] = [self.position_queries, self.position_keys]
            .map(|all| Panels::of(all.slice(s![head, used.clone(), ..]).t()));
        let (keys, queries) =
            (self.keys.slice(s![head, span.clone(), ..]), self.queries.slice(s![head, rows, ..]));
        let (contents, values) =
            (Panels::of(keys.t()), Panels::of(self.values.slice(s![head, span, ..])));
        let [keys, queries] =
            [keys, queries].map(|rows| rows.to_slice().expect("a tensor's rows lie end to end"));

        let (positions, stride) = (position_keys.width(), contents.width());
        let mut from_position = vec![0.0; key_count * positions];
        for (first, some) in (0..).step_by(ROWS).zip(keys.chunks(ROWS * width)) {
            let needed = within(between(0..query_count, first..first + some.len() / width));
            position_queries.multiply(some, width, needed, &mut from_position[first * positions..]);
        }
        let [mut to_position, mut scores, mut mixed] =
            [positions, stride, values.width()].map(|length| vec![0.0; ROWS * length]);
        for (first, some) in (0..).step_by(ROWS).zip(queries.chunks(ROWS * width)) {
            let these = first..first + some.len() / width;
            position_keys.multiply(
                some,
                width,
                within(between(these.clone(), 0..key_count)),
                &mut to_position,
            );
            contents.multiply(some, width, 0..key_count, &mut scores);
            for (query, (scores, to_position)) in these
                .clone()
                .zip(scores.chunks_mut(stride).zip(to_position.chunks_exact(positions)))
            {
                let buckets =
                    buckets.row(query).to_slice().expect("a tensor's rows lie end to end");
                for ((score, &bucket), from_position) in
                    scores.iter_mut().zip(buckets).zip(from_position.chunks_exact(positions))
                {
                    let bucket = bucket as usize - used.start;
                    *score += to_position[bucket] + from_position[bucket];
                }
                softmax::normalize(&mut scores[..key_count]);
            }
            values.multiply(&scores[..these.len() * stride], stride, 0..width, &mut mixed);
            for (query, mixed) in these.zip(mixed.chunks(values.width())) {
                outputs[query * width..][..width].copy_from_slice(&mixed[..width]);
            }
        }
    }
}
