//! All that a calibration depends on. Under other conditions the same scores mean something else.

use serde::{Deserialize, Serialize};

use crate::settings::{PromptTemplate, Sampling, SelfCheck};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conditions {
    pub model: String,
    pub model_sha256: String,
    /// Of the normalisation weights, which every CPU quantizes alike.
    pub norms_hash: Option<String>,
    pub nli: String,
    pub nli_sha256: String,
    pub layer: u32,
    pub samples: usize,
    pub temp: f64,
    pub top_k: usize,
    pub top_p: f64,
    pub max_tokens: usize,
    pub prompt: String,
    /// In a calibration, only if it uses P(True).
    pub self_check: Option<SelfCheck>,
    pub template: PromptTemplate,
}

impl Conditions {
    /// The sampling settings alone. The seed is no condition.
    pub fn sampled_by(sampling: &Sampling) -> Self {
        let Sampling { samples, temp, top_k, top_p, max_tokens, seed: _ } = *sampling;
        Self { samples, temp, top_k, top_p, max_tokens, ..Self::default() }
    }

    /// In words, each way in which these differ from the `other` ones.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let named = [
            ("model", self.model_sha256 == other.model_sha256, &self.model, &other.model),
            ("NLI model", self.nli_sha256 == other.nli_sha256, &self.nli, &other.nli),
            ("prompt", self.template == other.template, &self.prompt, &other.prompt),
        ];
        let named = named.into_iter().filter(|(_, is_same, ..)| !is_same).map(|(what, _, a, b)| {
            match a == b {
                true => format!("another {what} of the name {a}"),
                false => format!("the {what} {a}, not {b}"),
            }
        });
        let numbers = self.numbers().into_iter().zip(other.numbers()).filter(|(a, b)| a != b);
        let numbers = numbers.map(|((flag, a), (_, b))| format!("--{flag} {a}, not {b}"));
        let checks_otherwise = self.self_check.is_some() && self.self_check != other.self_check;
        let check = checks_otherwise.then(|| "other [self_check] settings".to_owned());
        named.chain(numbers).chain(check).collect()
    }

    fn numbers(&self) -> [(&'static str, f64); 6] {
        [
            ("samples", self.samples as f64),
            ("temp", self.temp),
            ("top-k", self.top_k as f64),
            ("top-p", self.top_p),
            ("max-tokens", self.max_tokens as f64),
            ("layer", self.layer.into()),
        ]
    }
}
