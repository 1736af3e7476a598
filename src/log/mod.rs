//! The run log: a header, then one JSON line for each question. `docs/formats.md` describes it.
//! Imports plain data and pure functions.

pub mod drift;
mod reader;
mod writer;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::assessment::Assessment;
use crate::calibration::Conditions;
use crate::dataset::plan::Shard;
use crate::evidence::{Evidence, Extras, Measurements};
use crate::model_facts::ModelFacts;
use crate::question::{Id, Question};
use crate::settings::{PromptTemplate, Sampling, SelfCheck, VerdictRules};
pub use reader::Reader;
pub use writer::{Claim, Writer};

pub const FORMAT: u32 = 1;
pub const KIND: &str = "cleanse-run";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Header {
    /// First, so that even a header cut short shows what the file is.
    pub kind: String,
    pub format: u32,
    pub build: String,
    pub hardware: String,
    pub names: Names,
    pub identity: Identity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_facts: Option<ModelFacts>,
    pub shard: Shard,
    /// How many questions this log was to hold when it was begun.
    pub planned: usize,
    pub unanswerable: usize,
}

/// For people. The same files may have other names on another machine.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Names {
    pub model: String,
    pub nli: String,
    pub data: String,
    pub prompt: String,
}

/// All that changes results. It must match to resume a log or to join shards.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub model_sha256: String,
    pub nli_sha256: String,
    pub data_sha256: String,
    pub order_seed: u32,
    pub layer: u32,
    pub ctx_size: Option<u32>,
    pub sampling: Sampling,
    pub prompt: PromptTemplate,
    pub verdict: VerdictRules,
    #[serde(default)]
    pub all_pairs: bool,
    /// Only if P(True) was measured.
    pub self_check: Option<SelfCheck>,
    /// Of the calibration that gave the probabilities.
    pub calibration_hash: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Row {
    #[serde(flatten)]
    pub assessment: Assessment,
    pub position: usize,
    /// A hash that tells which questions share a passage.
    pub passage: Option<String>,
    pub references: Vec<String>,
    pub rouge_l: Option<f64>,
    pub correct: Option<bool>,
    /// The part of the evidence that the assessment does not hold. A failed question has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Measurements>,
}

impl Identity {
    pub fn extras(&self) -> Extras {
        Extras { all_pairs: self.all_pairs, self_check: self.self_check.is_some() }
    }

    /// Whether both runs give the same greedy answers to the same questions.
    fn writes_like(&self, other: &Self) -> bool {
        (&self.model_sha256, &self.data_sha256, &self.prompt, self.sampling.max_tokens)
            == (&other.model_sha256, &other.data_sha256, &other.prompt, other.sampling.max_tokens)
    }
}

impl Row {
    pub fn id(&self) -> String {
        self.assessment.id.as_ref().map(Id::to_string).unwrap_or_default()
    }

    pub fn question(&self) -> Question {
        Question::new(self.assessment.question()).with_id(self.id())
    }

    /// Empty if the model said nothing; `None` if the question failed.
    pub fn answer_text(&self) -> Option<&str> {
        self.assessment.answer.as_ref().map(|answer| answer.text())
    }

    pub fn whole_evidence(&self) -> Option<Evidence> {
        Some(Evidence {
            answer: self.assessment.answer.clone()?,
            samples: self.assessment.samples().to_vec(),
            measurements: self.evidence.clone()?,
        })
    }
}

impl Header {
    /// In words, each way in which this log's results would differ from `wanted`'s.
    pub fn differences(&self, wanted: &Self) -> Vec<String> {
        let (old, new) = (&self.identity, &wanted.identity);
        let (old_names, new_names) = (&self.names, &wanted.names);
        let mut found = Vec::new();
        for (what, differs, was, now) in [
            ("model", old.model_sha256 != new.model_sha256, &old_names.model, &new_names.model),
            ("NLI model", old.nli_sha256 != new.nli_sha256, &old_names.nli, &new_names.nli),
            ("data", old.data_sha256 != new.data_sha256, &old_names.data, &new_names.data),
            ("prompt", old.prompt != new.prompt, &old_names.prompt, &new_names.prompt),
        ] {
            match differs {
                true if was == now => found.push(format!("the {what}, {was}, has changed")),
                true => found.push(format!("the {what} was {was} and is now {now}")),
                false => {}
            }
        }
        for ((name, was), (_, now)) in
            self.plain_settings().into_iter().zip(wanted.plain_settings())
        {
            if was != now {
                found.push(format!("{name} was {was} and is now {now}"));
            }
        }
        let checks = old.self_check.as_ref().zip(new.self_check.as_ref());
        let recalibrated = old.calibration_hash != new.calibration_hash;
        let changes = [
            (old.verdict != new.verdict, "the [verdict] settings have changed"),
            (checks.is_some_and(|(a, b)| a != b), "the [self_check] settings have changed"),
            (recalibrated, "the calibration has changed"),
            (!recalibrated && old.extras() != new.extras(), "--all-scores has changed"),
        ];
        found.extend(changes.iter().filter(|change| change.0).map(|change| change.1.to_owned()));
        found
    }

    /// What a calibration of this run would depend on.
    pub fn conditions(&self) -> Conditions {
        let (names, identity) = (self.names.clone(), self.identity.clone());
        Conditions {
            model: names.model,
            model_sha256: identity.model_sha256,
            norms_hash: self.model_facts.as_ref().map(|facts| facts.norms_hash.clone()),
            nli: names.nli,
            nli_sha256: identity.nli_sha256,
            layer: identity.layer,
            prompt: names.prompt,
            self_check: identity.self_check,
            template: identity.prompt,
            ..Conditions::sampled_by(&identity.sampling)
        }
    }

    fn plain_settings(&self) -> serde_json::Map<String, Value> {
        let Identity { order_seed, layer, ctx_size, sampling, .. } = &self.identity;
        let others = serde_json::json!({
            "order_seed": order_seed, "layer": layer, "ctx_size": ctx_size, "shard": self.shard.to_string(),
        });
        let objects = [serde_json::json!(sampling), others];
        objects.iter().filter_map(Value::as_object).flat_map(Clone::clone).collect()
    }

    /// Another build or machine sums in another order, which now and then changes a sample.
    pub fn other_platform(&self, other: &Self) -> Option<String> {
        (self.build != other.build || self.hardware != other.hardware).then(|| {
            format!(
                "part of this run comes from {} on {}, and part from {} on {}; \
                 a few samples may differ from those of one machine",
                self.build, self.hardware, other.build, other.hardware
            )
        })
    }
}
