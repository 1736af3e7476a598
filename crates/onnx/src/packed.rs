//! The inputs of the graph that `convert/deberta.rs` builds: many pairs in one sequence.

use anyhow::Result;
use itertools::Itertools;
use ort::value::Tensor;
use serde::Deserialize;
use tokenizers::Encoding;

use super::Inputs;

/// These are the names of the graph's inputs. Their shapes are given for `T` tokens in all.
pub mod input {
    /// `[T]` holds the token ids.
    pub const TOKENS: &str = "packed_tokens";
    /// `[pairs]` says where each pair starts.
    pub const FIRSTS: &str = "firsts";
    /// `[T, T]` is zero within a pair, and very negative between pairs.
    pub const MASK: &str = "mask";
    /// `[W]` lists the position buckets in use.
    pub const WINDOW: &str = "window";
    /// `[T, T]` gives each query and key the index of their bucket in the window.
    pub const BUCKETS: &str = "buckets";
}

/// Packing saves passes over the weights, but attention grows with the square of the length.
const BATCH_TOKENS: usize = 160;

/// DeBERTa groups distances between tokens exactly when they are near, and logarithmically when far.
#[derive(Deserialize)]
pub struct Buckets {
    position_buckets: i64,
    max_position_embeddings: i64,
    #[serde(default)]
    max_relative_positions: i64,
}

pub fn batches(mut pairs: &[Encoding]) -> Vec<&[Encoding]> {
    let mut batches = Vec::new();
    while !pairs.is_empty() {
        let mut tokens = 0;
        let fitting = pairs.iter().take_while(|pair| {
            tokens += pair.len();
            tokens <= BATCH_TOKENS
        });
        let (batch, rest) = pairs.split_at(fitting.count().max(1));
        batches.push(batch);
        pairs = rest;
    }
    batches
}

pub fn list(values: Vec<i64>) -> ort::Result<Tensor<i64>> {
    Tensor::from_array(([values.len()], values))
}

/// Keeps the tokens of one text from attending to those of another.
pub fn mask(texts: &[Encoding]) -> ort::Result<Tensor<f32>> {
    let owners = texts.iter().enumerate().flat_map(|(at, text)| vec![at; text.len()]).collect_vec();
    let terms =
        owners.iter().cartesian_product(&owners).map(|(a, b)| if a == b { 0.0 } else { -1e30 });
    Tensor::from_array(([owners.len(); 2], terms.collect_vec()))
}

impl Buckets {
    pub fn inputs(&self, pairs: &[Encoding]) -> Result<Inputs> {
        let tokens =
            pairs.iter().flat_map(Encoding::get_ids).map(|&id| i64::from(id)).collect_vec();
        let length = tokens.len();
        let reach = pairs.iter().map(Encoding::len).max().unwrap_or(1) as i64 - 1;
        let rows = (-reach..=reach).map(|distance| self.row(distance)).collect_vec();
        let window = (self.row(-reach)..=self.row(reach)).collect_vec();

        let mut buckets = vec![0; length * length];
        let (mut firsts, mut first) = (Vec::new(), 0);
        for pair in pairs {
            let span = first..first + pair.len();
            for (query, key) in span.clone().cartesian_product(span.clone()) {
                buckets[query * length + key] = rows[reach as usize + query - key] - window[0];
            }
            firsts.push(first as i64);
            first = span.end;
        }

        Ok(vec![
            (input::TOKENS.into(), list(tokens)?.into_dyn()),
            (input::FIRSTS.into(), list(firsts)?.into_dyn()),
            (input::WINDOW.into(), list(window)?.into_dyn()),
            (input::MASK.into(), mask(pairs)?.into_dyn()),
            (input::BUCKETS.into(), Tensor::from_array(([length, length], buckets))?.into_dyn()),
        ])
    }

    /// Gives the row of the relative embeddings for a query this far after its key.
    fn row(&self, distance: i64) -> i64 {
        let (count, exact) = (self.position_buckets, self.position_buckets / 2);
        let stated = self.max_relative_positions;
        let furthest = if stated > 0 { stated } else { self.max_position_embeddings };
        let log_ratio = |far: i64| (far as f32 / exact as f32).ln();
        let steps = |far| (log_ratio(far) / log_ratio(furthest - 1) * (exact - 1) as f32).ceil();
        let apart = distance.abs();
        let bucket = if apart <= exact { apart } else { steps(apart) as i64 + exact };
        (count + distance.signum() * bucket).clamp(0, 2 * count - 1)
    }
}
