//! Exponentials of many logits, eight at a time.

use wide::f32x8;

/// A weight is taken for none once its logit is this far below the top.
const FURTHEST: f32 = -80.0;
/// So many weights are summed in float32, before they join the sum in float64.
const RUN: usize = 256;

/// NaN is passed over.
pub fn largest(logits: &[f32]) -> f32 {
    let most = eights(logits).fold(f32x8::splat(f32::NEG_INFINITY), f32x8::max);
    most.to_array().into_iter().fold(f32::NEG_INFINITY, f32::max)
}

/// With `gap = logit - top`, gives the sums of `exp(gap)` and of `gap * exp(gap)`. Minus infinity
/// adds nothing to either, and NaN spoils both.
pub fn sums(logits: &[f32], top: f32) -> [f64; 2] {
    let mut sums = [0.0; 2];
    for run in logits.chunks(RUN) {
        let [mut total, mut weighted] = [f32x8::ZERO; 2];
        for logits in eights(run) {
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
    let (top, mut total) = (largest(logits), f32x8::ZERO);
    let (whole, rest) = logits.as_chunks_mut::<8>();
    for lanes in whole {
        *lanes = weighed(f32x8::from_array(*lanes), top).1.to_array();
        total += f32x8::from_array(*lanes);
    }
    let last = weighed(padded(rest), top).1;
    rest.copy_from_slice(&last.as_array()[..rest.len()]);
    let share = (total + last).reduce_add().recip();
    logits.iter_mut().for_each(|weight| *weight *= share);
}

#[inline]
fn weighed(logits: f32x8, top: f32) -> (f32x8, f32x8) {
    let gaps = logits - f32x8::splat(top);
    let is_far = gaps.simd_lt(f32x8::splat(FURTHEST));
    let gaps = is_far.select(f32x8::ZERO, gaps);
    (gaps, is_far.select(f32x8::ZERO, gaps.exp()))
}

#[inline]
fn eights(logits: &[f32]) -> impl Iterator<Item = f32x8> {
    let (whole, rest) = logits.as_chunks::<8>();
    whole.iter().map(|run| f32x8::from_array(*run)).chain((!rest.is_empty()).then(|| padded(rest)))
}

#[inline]
fn padded(rest: &[f32]) -> f32x8 {
    f32x8::from_array(std::array::from_fn(|at| rest.get(at).copied().unwrap_or(f32::NEG_INFINITY)))
}
