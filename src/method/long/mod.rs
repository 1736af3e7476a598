//! Long answers, judged sentence by sentence against sources or samples.

mod changes;
pub mod claims;
mod courtesy;
mod fields;
pub mod formulas;
mod hours;
pub mod judging;
pub mod reply;
mod rivals;
mod sampled;
pub mod sentence;
mod support;

fn log_odds(probability: f32) -> f64 {
    let probability = f64::from(probability).clamp(1e-4, 1.0 - 1e-4);
    (probability / (1.0 - probability)).ln()
}

/// It is 0 if there are no items.
fn share<T>(items: &[T], counts: impl Fn(&T) -> bool) -> f64 {
    items.iter().filter(|item| counts(item)).count() as f64 / items.len().max(1) as f64
}

/// A line end in the pattern, with the spaces after it, only lays it out.
fn pattern(lines: &str) -> regex::Regex {
    regex::Regex::new(&lines.lines().map(str::trim_start).collect::<String>()).expect("it is valid")
}
