//! The run log: a header, then one JSON line for each question. `docs/formats.md` describes it.

pub mod drift;
mod reader;
#[cfg(test)]
mod schema;
pub mod side;
pub mod text;
pub mod vectors;
mod writer;

use cleanse_base::digest;
use cleanse_base::settings::{Engine, Settings, VerdictRules};
use cleanse_datasets::plan::Shard;
use cleanse_method::assessment::Assessment;
use cleanse_method::calibration::Scope;
use cleanse_method::conditions::{Conditions, Difference, Names};
use cleanse_method::evidence::{Evidence, Extras, Measurements};
use cleanse_method::grade::Match;
use cleanse_method::model_facts::ModelFacts;
use cleanse_method::question::{Id, Question};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use reader::Reader;
pub use writer::{Claim, Writer};

pub const FORMAT: u32 = 1;
pub const KIND: &str = "cleanse-run";

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunHeader {
    /// This field comes first, so that even a header cut short shows what the file is.
    pub kind: String,
    pub format: u32,
    pub build: String,
    pub hardware: String,
    /// Logs of the first release lack it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arithmetic: Option<Arithmetic>,
    pub names: RunNames,
    pub identity: Identity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_facts: Option<ModelFacts>,
    pub shard: Shard,
    /// How many questions this log was to hold when it was begun.
    pub planned: usize,
    pub unanswerable: usize,
}

/// What people call the parts of a run.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RunNames {
    pub model: String,
    pub nli: String,
    pub data: String,
    pub prompt: String,
}

/// All that changes a log's rows. It must match to resume a log or to join shards.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    #[serde(flatten)]
    pub conditions: Conditions,
    pub data_sha256: String,
    pub order_seed: u32,
    pub ctx_size: Option<u32>,
    pub verdict: VerdictRules,
    #[serde(default)]
    pub all_pairs: bool,
    /// The revision of the method. The first named none.
    #[serde(default = "first_method")]
    pub method: String,
    /// Whether the entailment model and the reader read each passage.
    #[serde(default)]
    pub reading: bool,
    /// The rows are replies that `cleanse check` judged by sentence.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checks: bool,
    /// Set if a calibration of the user's own gave the probabilities.
    pub calibration_hash: Option<String>,
}

/// The `[engine]` settings that change rounding, as another CPU does.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Arithmetic {
    pub own_kernel: bool,
    pub nli_int8: bool,
}

/// One question, or one checked reply.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RunRow {
    #[serde(flatten)]
    pub assessment: Assessment,
    pub position: usize,
    /// A hash that tells which questions share a passage.
    pub passage: Option<String>,
    pub references: Vec<String>,
    pub rouge_l: Option<f64>,
    pub correct: Option<bool>,
    /// Missing from older logs until `cleanse grade` adds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correct_meaning: Option<bool>,
    /// The spans of a checked reply that people marked wrong, in code points.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wrong: Option<Vec<[usize; 2]>>,
    /// The part of the evidence that the assessment does not hold. A failed question has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Measurements>,
    /// What a user has put among its `scores`.
    #[serde(skip)]
    pub added: Vec<(String, Option<f64>)>,
}

fn first_method() -> String {
    "first".to_owned()
}

impl Identity {
    pub fn extras(&self) -> Extras {
        let self_check = self.conditions.self_check.is_some();
        Extras { all_pairs: self.all_pairs, self_check, reading: self.reading }
    }

    /// Whether both runs give the same greedy answers to the same questions.
    fn writes_like(&self, other: &Self) -> bool {
        let (a, b) = (&self.conditions, &other.conditions);
        (&a.model_sha256, a.cache, &self.data_sha256, &a.prompt, a.sampling.max_tokens)
            == (&b.model_sha256, b.cache, &other.data_sha256, &b.prompt, b.sampling.max_tokens)
    }

    /// Says in words each way in which this differs from the `new` one.
    fn differences(&self, new: &Self, names: [&RunNames; 2]) -> Vec<String> {
        let [was, now] = names.map(RunNames::without_data);
        let mut found = self.conditions.differences(&new.conditions, [&was, &now]);
        let data = Difference::Contents { of: "data", names: names.map(|n| n.data.clone()) };
        let values = [self.order_seed, new.order_seed].map(f64::from);
        let of_the_run = [
            (self.data_sha256 != new.data_sha256, data),
            (self.order_seed != new.order_seed, Difference::Number { key: "order_seed", values }),
            (self.verdict != new.verdict, Difference::Table("verdict")),
        ];
        found.extend(of_the_run.into_iter().filter_map(|(differs, what)| differs.then_some(what)));
        let in_words = |difference| match difference {
            Difference::Contents { of, names: [a, b] } if a == b => {
                format!("the {of}, {a}, has changed")
            }
            Difference::Contents { of, names: [a, b] } => {
                format!("the {of} was {a} and is now {b}")
            }
            Difference::Number { key, values: [a, b] } => format!("{key} was {a} and is now {b}"),
            Difference::Table(name) => format!("the [{name}] settings have changed"),
        };
        let recalibrated = self.calibration_hash != new.calibration_hash;
        let costly = |identity: &Self| Extras { reading: false, ..identity.extras() };
        let until_settled = |identity: &Self| identity.conditions.sampling.until_settled;
        let may_think = |identity: &Self| identity.conditions.sampling.max_thinking_tokens > 0;
        let others = [
            (may_think(self) != may_think(new), "--max-thinking-tokens has changed"),
            (until_settled(self) != until_settled(new), "--until-settled has changed"),
            (self.ctx_size != new.ctx_size, "--ctx-size has changed"),
            (self.method != new.method, "they are of different revisions of the method"),
            (self.checks != new.checks, "one is from `eval` and the other from `check`"),
            (recalibrated, "the calibration has changed"),
            (!recalibrated && costly(self) != costly(new), "--all-scores has changed"),
        ];
        let others = others.iter().filter(|other| other.0).map(|other| other.1.to_owned());
        found.into_iter().map(in_words).chain(others).collect()
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.differences(other, [&RunNames::default(); 2]).is_empty()
    }
}

impl RunNames {
    fn without_data(&self) -> Names {
        Names { model: self.model.clone(), nli: self.nli.clone(), prompt: self.prompt.clone() }
    }
}

impl RunRow {
    /// A question that fails is recorded as such. Nothing is graded yet.
    pub fn of(position: usize, question: &Question, outcome: anyhow::Result<Assessment>) -> Self {
        let mut assessment = outcome.unwrap_or_else(|error| Assessment::failed(question, &error));
        let evidence = assessment.measurements.take();
        let passage = question.context.as_ref().map(|passage| digest::short([passage]));
        Self { assessment, position, passage, evidence, ..Self::default() }
    }

    pub fn id(&self) -> String {
        self.assessment.id.as_ref().map(Id::to_string).unwrap_or_default()
    }

    pub fn question(&self) -> Question {
        Question::new(self.assessment.question()).with_id(self.id())
    }

    /// Empty if the model said nothing, and `None` if the question failed.
    pub fn answer_text(&self) -> Option<&str> {
        self.assessment.answer.as_ref().map(|answer| answer.text())
    }

    /// How the answer matches its references. It is `None` if there is no answer or no reference.
    pub fn matched(&self, first_reference_only: bool) -> Option<Match> {
        let found = Match::of(self.answer_text()?, &self.references, first_reference_only)?;
        Some(Match { by_meaning: self.correct_meaning, ..found })
    }

    pub fn whole_evidence(&self) -> Option<Evidence> {
        Some(Evidence {
            answer: self.assessment.answer.clone()?,
            samples: self.assessment.samples().to_vec(),
            measurements: self.evidence.clone()?,
        })
    }
}

impl RunHeader {
    /// The header of an unsharded run which plans nothing yet.
    pub fn new(names: RunNames, identity: Identity, hardware: String, settings: &Settings) -> Self {
        let Engine { own_kernel, nli_int8, .. } = settings.engine;
        Self {
            kind: KIND.to_owned(),
            format: FORMAT,
            build: concat!("cleanse ", env!("CARGO_PKG_VERSION")).to_owned(),
            hardware,
            arithmetic: Some(Arithmetic { own_kernel, nli_int8 }),
            names,
            identity,
            model_facts: None,
            shard: Shard::WHOLE,
            planned: 0,
            unanswerable: 0,
        }
    }

    /// Refuses a log of `cleanse check`, for a command that needs samples and references.
    pub fn ensure_is_of_eval(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            !self.identity.checks,
            "this is a log of `cleanse check`, which only `report` and `calibrate` read\n  \
             give a log from `cleanse eval`"
        );
        Ok(())
    }

    /// Says in words each way in which this log's results would differ from `wanted`'s.
    pub fn differences(&self, wanted: &Self) -> Vec<String> {
        let mut found = self.identity.differences(&wanted.identity, [&self.names, &wanted.names]);
        let (was, now) = (self.shard, wanted.shard);
        found.extend((was != now).then(|| format!("shard was {was} and is now {now}")));
        found
    }

    /// Where a calibration that is fitted on this run would hold.
    pub fn scope(&self) -> Scope {
        Scope {
            names: self.names.without_data(),
            norms_hash: self.model_facts.as_ref().map(|facts| facts.norms_hash.clone()),
            conditions: self.identity.conditions.clone(),
        }
    }

    /// Warns if the other part of a run was rounded otherwise, which now and then changes a sample.
    pub fn other_arithmetic(&self, other: &Self) -> Option<String> {
        let settings = self.arithmetic.zip(other.arithmetic).into_iter().flat_map(|(a, b)| {
            [("own_kernel", a.own_kernel, b.own_kernel), ("nli_int8", a.nli_int8, b.nli_int8)]
        });
        let flipped = settings.filter(|(_, a, b)| a != b).map(|(key, a, b)| {
            format!("part of this run has {key} = {a}, and part has {key} = {b}")
        });
        let moved = (self.build != other.build || self.hardware != other.hardware).then(|| {
            format!(
                "part of this run comes from {} on {}, and part from {} on {}",
                self.build, self.hardware, other.build, other.hardware
            )
        });
        let causes = moved.into_iter().chain(flipped).collect::<Vec<_>>().join("; ");
        (!causes.is_empty()).then(|| {
            format!("{causes}; a few samples or clusters may differ from those of an unbroken run")
        })
    }
}
