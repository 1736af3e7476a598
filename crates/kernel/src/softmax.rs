//! Exponentials of many logits, sixteen at a time.

use wide::f32x16;

/// A weight is taken for none once its logit is this far below the top.
const FURTHEST: f32 = -80.0;
/// So many weights are summed in float32, before they join the sum in float64.
const RUN: usize = 256;

/// NaN is passed over.
pub fn largest(logits: &[f32]) -> f32 {
    let larger = |most: f32x16, next: f32x16| next.simd_gt(most).select(next, most);
    let most = sixteens(logits).fold(f32x16::splat(f32::NEG_INFINITY), larger);
    most.to_array()
        .into_iter()
        .fold(f32::NEG_INFINITY, |most, next| if next > most { next } else { most })
}

/// With `gap = logit - top`, gives the sums of `exp(gap)` and of `gap * exp(gap)`. Minus infinity
/// adds nothing to either, and NaN spoils both.
pub fn sums(logits: &[f32], top: f32) -> [f64; 2] {
    let mut sums = [0.0; 2];
    for run in logits.chunks(RUN) {
        let [mut total, mut weighted] = [f32x16::ZERO; 2];
        for logits in sixteens(run) {
            let (gaps, weights) = weighed(logits, top);
            total += weights;
            weighted += weights * gaps;
        }
        sums[0] += f64::from(total.reduce_add());
        sums[1] += f64::from(weighted.reduce_add());
    }
    sums
}

/// Turns logits into probabilities.
pub fn normalize(logits: &mut [f32]) {
    let (top, mut total) = (largest(logits), f32x16::ZERO);
    let (whole, rest) = logits.as_chunks_mut::<16>();
    for lanes in whole {
        *lanes = weighed(f32x16::from_array(*lanes), top).1.to_array();
        total += f32x16::from_array(*lanes);
    }
    if !rest.is_empty() {
        let last = weighed(padded(rest), top).1;
        rest.copy_from_slice(&last.as_array()[..rest.len()]);
        total += last;
    }
    let share = total.reduce_add().recip();
    logits.iter_mut().for_each(|weight| *weight *= share);
}

#[inline]
fn weighed(logits: f32x16, top: f32) -> (f32x16, f32x16) {
    let gaps = logits - f32x16::splat(top);
    let is_far = gaps.simd_lt(f32x16::splat(FURTHEST));
    let gaps = is_far.select(f32x16::ZERO, gaps);
    (gaps, is_far.select(f32x16::ZERO, gaps.exp()))
}

#[inline]
fn sixteens(logits: &[f32]) -> impl Iterator<Item = f32x16> {
    let (whole, rest) = logits.as_chunks::<16>();
    whole.iter().map(|run| f32x16::from_array(*run)).chain((!rest.is_empty()).then(|| padded(rest)))
}

#[inline]
fn padded(rest: &[f32]) -> f32x16 {
    f32x16::from_array(std::array::from_fn(|at| rest.get(at).copied().unwrap_or(f32::NEG_INFINITY)))
}
