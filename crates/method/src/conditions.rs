//! The settings that change results. A run log resumes, and a calibration applies, only under
//! those that it was made with.

use cleanse_base::settings::{CacheTypes, PromptTemplate, Sampling, SelfCheck};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conditions {
    pub model_sha256: String,
    pub nli_sha256: String,
    pub layer: u32,
    #[serde(flatten)]
    pub cache: CacheTypes,
    pub sampling: Sampling,
    pub prompt: PromptTemplate,
    /// Set only if P(True) is measured.
    pub self_check: Option<SelfCheck>,
    /// The sentence that keeps answers in the questions' language, where the prompt has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub language_instruction: Option<String>,
}

/// What people call the models and the prompt. Another machine may have other names for them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Names {
    pub model: String,
    pub nli: String,
    pub prompt: String,
}

/// One way in which two sets of conditions differ, with the value in each.
pub enum Difference {
    /// A model, a prompt or a data set has other contents, whether or not its name is the same.
    Contents { of: &'static str, names: [String; 2] },
    /// `key` is the setting's name in `models.toml`.
    Number { key: &'static str, values: [f64; 2] },
    /// A table of `models.toml` differs.
    Table(&'static str),
}

impl Conditions {
    /// `names` are those of `self` and of `other`.
    pub fn differences(&self, other: &Self, names: [&Names; 2]) -> Vec<Difference> {
        let contents = |of, differs: bool, name: fn(&Names) -> &String| {
            differs.then(|| Difference::Contents { of, names: names.map(name).map(Clone::clone) })
        };
        let contents = [
            contents("model", self.model_sha256 != other.model_sha256, |names| &names.model),
            contents("NLI model", self.nli_sha256 != other.nli_sha256, |names| &names.nli),
            contents("prompt", self.prompt != other.prompt, |names| &names.prompt),
        ];
        let names = [self.cache, other.cache].map(|cache| cache.to_string());
        let cache =
            (self.cache != other.cache).then_some(Difference::Contents { of: "KV cache", names });
        let pairs = self.numbers().into_iter().zip(other.numbers());
        let numbers = pairs.filter_map(|((key, ours), (_, theirs))| {
            let values = [ours?, theirs?];
            (ours != theirs).then_some(Difference::Number { key, values })
        });
        let checks = self.self_check.as_ref().zip(other.self_check.as_ref());
        let tables = [
            checks.is_some_and(|(a, b)| a != b).then_some("self_check"),
            (self.language_instruction != other.language_instruction).then_some("languages"),
        ];
        let tables = tables.into_iter().flatten().map(Difference::Table);
        contents.into_iter().flatten().chain(cache).chain(numbers).chain(tables).collect()
    }

    /// A number is `None` where it was not recorded, and then agrees with any other.
    fn numbers(&self) -> [(&'static str, Option<f64>); 8] {
        let Sampling { samples, temp, top_k, top_p, max_tokens, max_thinking_tokens, seed, .. } =
            self.sampling;
        [
            ("samples", Some(samples as f64)),
            ("temp", Some(temp)),
            ("top_k", Some(top_k as f64)),
            ("top_p", Some(top_p)),
            ("max_tokens", Some(max_tokens as f64)),
            ("max_thinking_tokens", Some(max_thinking_tokens as f64).filter(|&most| most > 0.0)),
            ("layer", Some(self.layer.into())),
            ("seed", Some(seed.into())),
        ]
    }
}
