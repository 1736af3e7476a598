//! Reading one known answer with every layer showing. Its tokens need not wait for each other.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::context::{BATCH, BatchToken, Context, TRUNK};
use super::sampler::Distribution;
use crate::method::traits::Trace;

/// Continues the prompt in `context`, which must have room.
pub fn read(context: &mut Context, tokens: &[u32], layers: u32) -> Result<Trace> {
    ensure!(
        tokens.iter().all(|&token| (token as usize) < context.logits(0).len()),
        "the answer has a token that this model lacks"
    );
    let logprob = |context: &Context, row, &token| {
        anyhow::Ok(Distribution::new(context.logits(row))?.logprob(token))
    };
    let mut trace = Trace::default();
    trace.logprobs.extend(tokens.first().map(|first| logprob(context, 0, first)).transpose()?);
    let row = |(depth, &token)| BatchToken { token, sequence: TRUNK, depth };
    for rows in tokens.iter().enumerate().map(row).collect_vec().chunks(BATCH) {
        let vectors = context.step_showing(rows, 1..=layers)?;
        trace.vectors =
            vectors.chunks(rows.len()).map(|all| all[rows.len() - 1].to_vec()).collect();
        for (index, next) in tokens.iter().skip(rows[0].depth + 1).take(rows.len()).enumerate() {
            trace.logprobs.push(logprob(context, index, next)?);
        }
    }
    Ok(trace)
}
