//! A fit that turns scores into the probability that an answer is right, and its file.
//! `docs/formats.md` describes that. Imports plain data and pure functions.

mod formula;
mod general;
mod scope;

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::digest;
use crate::method::evidence::Extras;
use crate::text_file;
pub use formula::Formula;
pub use general::{Authorship, General};
pub use scope::Scope;

const KIND: &str = "cleanse-calibration";
const FORMAT: i64 = 1;
const MAX_FILE: ByteSize = ByteSize::mib(1);
const PREFACE: &str = include_str!("preface.toml");

/// What must be there comes last, so that a file which was cut short is never taken for whole.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    kind: String,
    format: i64,
    pub budget: Option<Budget>,
    pub formula: Formula,
    pub fitted_on: Origin,
    pub fitted_for: Scope,
}

/// When to say "not sure".
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub max_error: f64,
    /// The least probability that is accepted; `None` if no threshold could promise the budget.
    pub threshold: Option<f64>,
}

/// The questions that the formula was fitted on.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    pub data: Vec<String>,
    pub grader: String,
    pub with_passage: usize,
    pub without_passage: usize,
    /// They were the sentences of replies from `cleanse check`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sentences: bool,
}

impl Calibration {
    pub fn new(formula: Formula, budget: Option<Budget>, on: Origin, scope: Scope) -> Self {
        let kind = KIND.to_owned();
        Self { kind, format: FORMAT, budget, formula, fitted_on: on, fitted_for: scope }
    }

    /// The default model has two, for questions with a passage and for those without.
    pub fn built_in() -> Result<[Self; 2]> {
        Ok([
            toml::from_str(include_str!("../../../calibrations/with-passage.toml"))?,
            toml::from_str(include_str!("../../../calibrations/without-passage.toml"))?,
        ])
    }

    /// These two were fitted to ROUGE-L. They finish the logs that they began.
    pub fn first_built_in() -> Result<[Self; 2]> {
        Ok([
            toml::from_str(include_str!("../../../calibrations/rouge/with-passage.toml"))?,
            toml::from_str(include_str!("../../../calibrations/rouge/without-passage.toml"))?,
        ])
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = text_file::read(path, MAX_FILE)?;
        let name = path.display();
        ensure!(text.contains(KIND), "{name} is no calibration\n  `cleanse calibrate` writes them");
        let damaged = |place: String, cause: &str| {
            anyhow!("{name}{place}: {cause}\n  correct it, or run `cleanse calibrate` again")
        };
        let located = |error: toml::de::Error| {
            damaged(format!(", line {}", text_file::line_of(&text, error.span())), error.message())
        };
        let table: toml::Table = text.parse().map_err(located)?;
        ensure!(
            table.get("format").and_then(toml::Value::as_integer) <= Some(FORMAT),
            "{name} has format {}, and this release reads up to {FORMAT}\n  update cleanse",
            table["format"]
        );
        let calibration: Self = toml::from_str(&text).map_err(located)?;
        calibration.check().map_err(|error| damaged(String::new(), &error.to_string()))?;
        Ok(calibration)
    }

    fn check(&self) -> Result<()> {
        let mut shares =
            self.budget.iter().flat_map(|b| [Some(b.max_error), b.threshold]).flatten();
        ensure!(
            shares.all(|share| (0.0..=1.0).contains(&share)),
            "max_error and threshold must lie between 0 and 1"
        );
        self.formula.check()
    }

    pub fn to_toml(&self) -> Result<String> {
        Ok(format!("{PREFACE}\n{}", toml::to_string(self)?))
    }

    /// The hash covers what decides a probability and an abstention.
    pub fn hash(&self) -> String {
        digest::short([serde_json::json!([self.formula, self.budget]).to_string()])
    }

    pub fn needs(&self) -> Extras {
        Extras::for_all(self.formula.scores().map(|score| score.needs()))
    }

    /// Why it does not apply under these conditions, if it does not.
    pub fn misfit(&self, scope: &Scope) -> Option<String> {
        if self.fitted_on.sentences {
            return Some(
                "the calibration was fitted on sentences, for `check` and `ask --long`".into(),
            );
        }
        let differences = self.fitted_for.differences(scope);
        (!differences.is_empty())
            .then(|| format!("the calibration was fitted for {}", differences.join("; ")))
    }
}

impl Calibration {
    /// Of its conditions, only the entailment model bears on the scores of every sentence.
    pub fn misfit_for_sentences(&self, nli: &str, nli_sha256: &str) -> Option<String> {
        let Scope { names, conditions, .. } = &self.fitted_for;
        if !self.fitted_on.sentences {
            return Some("the calibration was fitted on short answers, not on sentences".into());
        }
        (conditions.nli_sha256 != nli_sha256).then(|| {
            format!("the calibration was fitted for the NLI model {}, not {nli}", names.nli)
        })
    }
}

impl Budget {
    /// It fails closed.
    pub fn accepts(&self, probability: Option<f64>) -> bool {
        probability.zip(self.threshold).is_some_and(|(found, least)| found >= least)
    }
}
