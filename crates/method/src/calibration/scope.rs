//! The conditions under which a calibration holds. Under others, the same scores mean something else.

use cleanse_base::settings::{CacheType, CacheTypes, PromptTemplate, Sampling, SelfCheck};
use serde::{Deserialize, Serialize};

use crate::conditions::{Conditions, Difference, Names};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(from = "ScopeTable", into = "ScopeTable")]
pub struct Scope {
    pub names: Names,
    /// The hash of the normalisation weights, which every CPU quantizes alike.
    pub norms_hash: Option<String>,
    pub conditions: Conditions,
}

/// How a calibration's file lays a [`Scope`] out.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ScopeTable {
    model: String,
    model_sha256: String,
    norms_hash: Option<String>,
    nli: String,
    nli_sha256: String,
    layer: u32,
    #[serde(default, skip_serializing_if = "CacheType::is_usual")]
    cache_type_k: CacheType,
    #[serde(default, skip_serializing_if = "CacheType::is_usual")]
    cache_type_v: CacheType,
    samples: usize,
    temp: f64,
    top_k: usize,
    top_p: f64,
    max_tokens: usize,
    language_instruction: Option<String>,
    prompt: String,
    self_check: Option<SelfCheck>,
    template: PromptTemplate,
}

impl Scope {
    /// A registry name stands for its weights, though two CPUs may round them differently.
    pub fn is_of_entry(&self, model: &str, norms_hash: Option<&str>) -> bool {
        self.names.model == model
            && norms_hash.is_some()
            && self.norms_hash.as_deref() == norms_hash
    }

    /// Says in words each way in which this differs from `other`. The seed may differ.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let in_words = |difference| match difference {
            Difference::Contents { of, names: [a, b] } if a == b => {
                Some(format!("another {of} of the name {a}"))
            }
            Difference::Contents { of, names: [a, b] } => Some(format!("the {of} {a}, not {b}")),
            Difference::Number { key: "seed", .. } => None,
            Difference::Number { key, values: [a, b] } => {
                Some(format!("--{} {a}, not {b}", key.replace('_', "-")))
            }
            Difference::Table(name) => Some(format!("other [{name}] settings")),
        };
        let found = self.conditions.differences(&other.conditions, [&self.names, &other.names]);
        found.into_iter().filter_map(in_words).collect()
    }
}

impl From<ScopeTable> for Scope {
    fn from(table: ScopeTable) -> Self {
        let ScopeTable { samples, temp, top_k, top_p, max_tokens, .. } = table;
        Self {
            names: Names { model: table.model, nli: table.nli, prompt: table.prompt },
            norms_hash: table.norms_hash,
            conditions: Conditions {
                model_sha256: table.model_sha256,
                nli_sha256: table.nli_sha256,
                layer: table.layer,
                cache: CacheTypes {
                    cache_type_k: table.cache_type_k,
                    cache_type_v: table.cache_type_v,
                },
                sampling: Sampling {
                    samples,
                    temp,
                    top_k,
                    top_p,
                    max_tokens,
                    ..Sampling::default()
                },
                prompt: table.template,
                self_check: table.self_check,
                language_instruction: table.language_instruction,
            },
        }
    }
}

impl From<Scope> for ScopeTable {
    fn from(Scope { names, norms_hash, conditions }: Scope) -> Self {
        let Sampling { samples, temp, top_k, top_p, max_tokens, .. } = conditions.sampling;
        Self {
            model: names.model,
            model_sha256: conditions.model_sha256,
            norms_hash,
            nli: names.nli,
            nli_sha256: conditions.nli_sha256,
            layer: conditions.layer,
            cache_type_k: conditions.cache.cache_type_k,
            cache_type_v: conditions.cache.cache_type_v,
            samples,
            temp,
            top_k,
            top_p,
            max_tokens,
            language_instruction: conditions.language_instruction,
            prompt: names.prompt,
            self_check: conditions.self_check,
            template: conditions.prompt,
        }
    }
}
