//! What a language model's file says of itself. Plain data.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelFacts {
    pub file_bytes: u64,
    pub parameters: u64,
    /// The figure is measured, since a quantization falls back to other types for some tensors.
    pub bits_per_weight: f64,
    pub architecture: String,
    pub vocabulary_hash: String,
    pub template_hash: String,
    /// Covers the normalisation weights, which training changes and quantization does not.
    pub norms_hash: String,
    /// The already quantized file that this one was made from, if it was.
    pub requantized_from: Option<String>,
}

impl ModelFacts {
    /// Names what differs between two models, beside their quantization.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let all = [
            ("architecture", self.architecture != other.architecture),
            ("parameter count", self.parameters != other.parameters),
            ("trained weights", self.norms_hash != other.norms_hash),
            ("tokenizer", self.vocabulary_hash != other.vocabulary_hash),
            ("chat template", self.template_hash != other.template_hash),
        ];
        all.into_iter().filter_map(|(what, differs)| differs.then_some(what)).collect()
    }
}
