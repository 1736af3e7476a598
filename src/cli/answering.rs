//! What `ask` and `score` share: requests in, assessments out, and the gate.

use std::io::Read;

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;
use serde::Deserialize;
use serde_json::Value;

use super::flags::fraction;
use super::{Outcome, is_closed_pipe, messages, print};
use crate::method::assessment::{Assessment, NO_PROBABILITY};
use crate::method::question::{Id, Question, tidy};
use crate::render::assessment::{explanation, summary};
use crate::text_file;

/// Leaves room for an earlier result with its vectors, whose other fields are ignored.
const MAX_LINE: ByteSize = ByteSize::mib(16);

#[derive(clap::Args)]
pub struct ResultFlags {
    /// Add each answer's vector and the prompt's tokens to the JSON
    #[arg(long)]
    pub vectors: bool,
    /// Exit with 3 unless the answer is in the largest cluster and the score is at least this
    #[arg(long, value_name = "SCORE", value_parser = fraction)]
    min_score: Option<f64>,
    /// Exit with 3 unless a calibration gives the answer at least this probability
    #[arg(long, value_name = "P", value_parser = fraction)]
    min_probability: Option<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Json,
    Words { explain: bool, in_series: bool },
}

/// One line of JSON input. Fields that are not named here are ignored.
#[derive(Deserialize)]
pub struct Request {
    question: String,
    context: Option<String>,
    answer: Option<Text>,
    pub samples: Option<Vec<Text>>,
}

/// An answer as a string, or as an assessment gives it.
#[derive(Deserialize)]
#[serde(untagged, expecting = "an answer or a sample must be a string")]
pub enum Text {
    Plain(String),
    Number(serde_json::Number),
    Assessed { text: String },
}

impl Text {
    pub fn into_string(self) -> String {
        match self {
            Self::Plain(text) | Self::Assessed { text } => text,
            Self::Number(number) => number.to_string(),
        }
    }
}

/// Fills `question` as far as the line allows, so that even an error result has its id.
pub fn read_request(line: &str, question: &mut Question) -> Result<Option<Vec<Text>>> {
    let value: Value = serde_json::from_str(line).map_err(|error| {
        let reason = error.to_string();
        let reason = reason.split(" at line").next().unwrap_or_default();
        anyhow!("this is not JSON ({reason} at column {})", error.column())
    })?;
    ensure!(
        value.is_object(),
        "this is no JSON object\n  write {{\"question\": \"…\"}} on each line"
    );
    question.id = Option::<Id>::deserialize(&value["id"])?;
    let request = Request::deserialize(value)?;
    let read = Question::new(request.question).with_context(request.context.unwrap_or_default());
    *question = Question { id: question.id.take(), ..read };
    question.answer = request.answer.map(|answer| tidy(&answer.into_string()));
    Ok(request.samples)
}

impl ResultFlags {
    /// Gives every line a result as soon as it is known. A bad line does not stop the others.
    pub fn answer_lines(
        &self,
        input: impl Read,
        style: Style,
        mut assess: impl FnMut(&str, &mut Question) -> Result<Assessment>,
    ) -> Result<Outcome> {
        let mut worst = Outcome::Done;
        for line in text_file::lines(input, MAX_LINE) {
            let line = line.context("cannot read the input")?;
            let mut question = Question::default();
            let result = line.text.and_then(|text| assess(&text, &mut question));
            let result = result.with_context(|| format!("line {}", line.number));
            let (outcome, is_heard) = self.present(&question, result, style)?;
            worst = worst.max(outcome);
            if !is_heard {
                break;
            }
        }
        Ok(worst)
    }

    /// Sets `passed` if there is any gate, and names those that the answer misses.
    fn apply_gates(&self, assessment: &mut Assessment) -> Vec<String> {
        if self.min_probability.is_some() {
            assessment.explain_null_probability(
                "--calibration is none; choose built-in, or a file from `cleanse calibrate`",
            );
        }
        let is_likely = |least| assessment.probability().is_some_and(|found| found >= least);
        let gates = [
            self.min_score.map(|least| (assessment.meets(least), format!("--min-score {least}"))),
            self.min_probability
                .map(|least| (is_likely(least), format!("--min-probability {least}"))),
            assessment.passed.map(|passed| (passed, "the calibration's error budget".to_owned())),
        ];
        assessment.passed = gates.iter().flatten().map(|gate| gate.0).reduce(|a, b| a && b);
        gates.into_iter().flatten().filter(|gate| !gate.0).map(|gate| gate.1).collect()
    }

    /// Prints one result. Gives its outcome, and whether anyone is still reading.
    pub fn present(
        &self,
        question: &Question,
        result: Result<Assessment>,
        style: Style,
    ) -> Result<(Outcome, bool)> {
        let mut assessment = result.unwrap_or_else(|error| Assessment::failed(question, &error));
        let missed = self.apply_gates(&mut assessment);
        let text = match style {
            Style::Json => Some(serde_json::to_string(&assessment)?),
            Style::Words { .. } if assessment.error.is_some() => None,
            Style::Words { explain, in_series } => {
                let mut parts = vec![summary(&assessment)];
                parts.extend(explain.then(|| explanation(&assessment)));
                parts.extend(in_series.then(String::new));
                Some(parts.join("\n"))
            }
        };
        let is_heard = match text.map(print) {
            Some(Err(error)) if is_closed_pipe(&error) => false,
            printed => printed.transpose().map(|_| true)?,
        };
        if style != Style::Json {
            for warning in assessment.warnings() {
                match warning.code() {
                    NO_PROBABILITY => messages::aside(warning.message()),
                    _ => messages::warning(warning.message()),
                }
            }
            missed
                .iter()
                .for_each(|gate| messages::note(&format!("The answer does not pass {gate}.")));
        }
        let outcome = match (&assessment.error, assessment.passed) {
            (Some(error), _) => {
                messages::error(error);
                Outcome::Failed
            }
            (None, Some(false)) => Outcome::MissedGate,
            (None, _) => Outcome::Done,
        };
        Ok((outcome, is_heard))
    }
}
