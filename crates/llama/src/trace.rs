//! Reading one known answer with every layer showing. Its tokens need not wait for each other.

use anyhow::{Result, ensure};
use cleanse_method::traits::Trace;
use itertools::Itertools;

use super::context::{BATCH, BatchToken, Context};
use super::sampler::{Distribution, not_finite};

/// Continues the prompt that `sequence` holds up to position `start`. The context must have room.
/// `each` is given every token, with the logits before it.
pub fn read(
    context: &mut Context,
    sequence: i32,
    start: usize,
    tokens: &[u32],
    layers: u32,
    each: &mut dyn FnMut(&[f32], u32),
) -> Result<Trace> {
    ensure!(
        tokens.iter().all(|&token| (token as usize) < context.logits(0).len()),
        "the answer has a token that this model lacks"
    );
    let mut logprob = |context: &Context, row, &token| {
        let logprob = Distribution::new(context.logits(row))?.logprob(token);
        each(context.logits(row), token);
        anyhow::Ok(logprob)
    };
    let mut trace = Trace::default();
    trace.logprobs.extend(tokens.first().map(|first| logprob(context, 0, first)).transpose()?);
    let row = |(depth, &token)| BatchToken { token, sequence, position: start + depth };
    for rows in tokens.iter().enumerate().map(row).collect_vec().chunks(BATCH) {
        let vectors = context.decode(rows, 1..=layers)?;
        let is_finite =
            vectors.values().flatten().flat_map(|vector| vector.iter()).all(|x| x.is_finite());
        ensure!(is_finite, not_finite("vectors"));
        trace.vectors = vectors.values().map(|all| all[rows.len() - 1].to_vec()).collect();
        let following = &tokens[rows[0].position - start + 1..];
        for (index, next) in following.iter().take(rows.len()).enumerate() {
            trace.logprobs.push(logprob(context, index, next)?);
        }
    }
    Ok(trace)
}
