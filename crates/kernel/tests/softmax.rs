//! The vector exponentials, against the standard library's in float64.

use cleanse_kernel::softmax;

#[test]
fn sums_and_probabilities_equal_those_in_float64_at_every_length() {
    for length in [1, 7, 8, 9, 300, 128_256] {
        let logit = |at: usize| match at % 50 {
            3 => f32::NEG_INFINITY,
            _ => (at * 7919 % 1009) as f32 / 10.0 - 60.0,
        };
        let mut logits: Vec<_> = (0..length).map(logit).collect();
        let top = logits.iter().copied().fold(f32::MIN, f32::max);
        assert_eq!(softmax::largest(&logits), top);
        let gaps: Vec<_> = logits.iter().map(|&logit| f64::from(logit - top).max(-1e9)).collect();
        let total: f64 = gaps.iter().map(|gap| gap.exp()).sum();
        let weighted: f64 = gaps.iter().map(|gap| gap * gap.exp()).sum();
        let [found_total, found_weighted] = softmax::sums(&logits, top);
        assert!((found_total - total).abs() < 1e-6 * total, "{length}");
        assert!((found_weighted - weighted).abs() < 1e-6 * total, "{length}");
        softmax::normalize(&mut logits);
        let is_near =
            |(&found, gap): (&f32, &f64)| (f64::from(found) - gap.exp() / total).abs() < 1e-6;
        assert!(logits.iter().zip(&gaps).all(is_near), "{length}");
    }
}

#[test]
fn nan_spoils_the_sums_wherever_it_stands() {
    for at in 0..11 {
        let mut logits = [0.0; 11];
        logits[at] = f32::NAN;
        assert!(softmax::sums(&logits, softmax::largest(&logits))[0].is_nan());
    }
}
