//! A fit that turns scores into the probability that an answer is right, and its file.
//! `docs/formats.md` describes that.

mod formula;
mod joining;
mod scope;
mod table;

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use bytesize::ByteSize;
use cleanse_base::digest;
use cleanse_base::text_file;
use serde::{Deserialize, Serialize};

use crate::evidence::Extras;
use crate::probe::Probe;
pub use formula::Formula;
pub use joining::Joining;
pub use scope::Scope;
pub use table::{Rating, Situation, Subject, Table, When};

const KIND: &str = "cleanse-calibration";
/// A file with no probe is still written in format 1.
const FORMAT: i64 = 2;
const MAX_FILE: ByteSize = ByteSize::mib(1);
const PREFACE: &str = include_str!("preface.toml");

/// One row of a [`Table`]. A built-in one has `when`, and a user's file has `kind` and `format`.
/// What must be there comes last, so that a file which was cut short is never taken for whole.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    kind: Option<String>,
    format: Option<i64>,
    pub when: Option<When>,
    pub budget: Option<Budget>,
    /// Only a built-in row for sentences has this.
    pub joining: Option<Joining>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probe: Option<Probe>,
    pub formula: Formula,
    pub fitted_on: Origin,
    pub fitted_for: Option<Scope>,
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
        let (kind, format) = (Some(KIND.to_owned()), Some(1));
        Self {
            kind,
            format,
            when: None,
            budget,
            joining: None,
            probe: None,
            formula,
            fitted_on: on,
            fitted_for: Some(scope),
        }
    }

    pub fn with_probe(self, probe: Option<Probe>) -> Self {
        Self { format: probe.as_ref().map(|_| FORMAT).or(self.format), probe, ..self }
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
        ensure!(
            self.format.is_some()
                && self.fitted_for.is_some()
                && self.when.is_none()
                && self.joining.is_none(),
            "it must have `format` and `fitted_for`, and neither `when` nor `joining`"
        );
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
        let probe = self.probe.iter().map(|probe| serde_json::json!(probe));
        digest::short(
            [serde_json::json!([self.formula, self.budget])]
                .into_iter()
                .chain(probe)
                .map(|part| part.to_string()),
        )
    }

    pub fn needs(&self) -> Extras {
        Extras::for_all(self.formula.scores().map(|score| score.needs()))
    }
}

impl Budget {
    /// Fails closed.
    pub fn accepts(&self, probability: Option<f64>) -> bool {
        probability.zip(self.threshold).is_some_and(|(found, least)| found >= least)
    }
}
