//! What a run's model costs to keep and to use.

use cleanse_method::stats::mean;
use serde::Serialize;

use super::Run;

#[derive(Clone, Copy, Serialize)]
pub struct Cost {
    pub bits_per_weight: Option<f64>,
    pub file_bytes: Option<u64>,
    /// This is the whole process, with the entailment model.
    pub peak_memory_bytes: Option<u64>,
    /// Only the language model counts, since runs that share judgements pay less for entailment.
    pub seconds_per_question: Option<f64>,
}

impl Cost {
    pub fn of(run: &Run) -> Self {
        let facts = run.header.model_facts.as_ref();
        let timings = run.cases.iter().filter(|case| case.error.is_none()).map(|case| case.timings);
        let peak = timings.clone().filter_map(|timings| timings.peak_memory_mb).max();
        Self {
            bits_per_weight: facts.map(|facts| facts.bits_per_weight),
            file_bytes: facts.map(|facts| facts.file_bytes),
            peak_memory_bytes: peak.map(|megabytes| megabytes.saturating_mul(1_000_000)),
            seconds_per_question: mean(
                timings.map(|t| (t.prefill_ms as f64 + t.decode_ms as f64) / 1000.0),
            ),
        }
    }
}
