//! What `ask`, `score` and `check` share: lines in, and assessments out.

use std::collections::HashSet;
use std::io::Read;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use cleanse_base::json_text;
use cleanse_base::text_file;
use cleanse_method::assessment::{Assessment, Code};
use cleanse_method::gates::Gates;
use cleanse_method::question::Question;
use cleanse_reports::render::assessment::{explanation, summary};
use cleanse_reports::render::reply;

use super::flags::fraction;
use super::{Outcome, is_closed_pipe, messages, print};
use crate::evaluation::request_line;

/// Leaves room for an earlier result with its vectors, whose other fields are ignored.
pub const MAX_LINE: ByteSize = ByteSize::mib(16);

#[derive(clap::Args, Default)]
pub struct ResultFlags {
    /// Add each answer's vector and the prompt's tokens to the JSON
    #[arg(long)]
    pub vectors: bool,
    /// Exit with 3 unless the answer is in the largest cluster and the score is at least this
    #[arg(long, value_name = "SCORE", value_parser = fraction)]
    pub min_score: Option<f64>,
    /// Exit with 3 unless a calibration gives the answer at least this probability
    #[arg(long, value_name = "P", value_parser = fraction)]
    pub min_probability: Option<f64>,
    /// Let an answer pass the gates if it declines to answer, or claims nothing
    #[arg(long)]
    pub allow_refusals: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Json,
    Words { explain: bool, in_series: bool },
}

impl ResultFlags {
    pub fn gates(&self) -> Gates {
        Gates {
            min_score: self.min_score,
            min_probability: self.min_probability,
            allows_refusals: self.allow_refusals,
        }
    }

    /// Gives every line a result as soon as it is known. A bad line does not stop the others.
    pub fn answer_lines(
        &self,
        input: impl Read,
        style: Style,
        are_json: bool,
        has_budget: bool,
        mut assess: impl FnMut(&str, &mut Question) -> Result<Assessment>,
    ) -> Result<Outcome> {
        let (mut worst, mut said) = (None, HashSet::new());
        let has_gate = has_budget || self.min_score.or(self.min_probability).is_some();
        for line in text_file::lines(input, MAX_LINE) {
            let line = line.context("cannot read the input")?;
            let mut question = Question::default();
            let json = line.text.as_deref().ok().filter(|_| are_json);
            let unknown = json.map(request_line::unknown_keys).unwrap_or_default();
            for message in unknown.iter().filter(|&message| said.insert(message.clone())) {
                messages::warning(&format!("line {}: {message}", line.number));
            }
            let mut result = line.text.and_then(|text| assess(&text, &mut question));
            if let Ok(assessment) = &mut result {
                unknown.into_iter().for_each(|text| assessment.warn(Code::UnknownKey, text));
            }
            let result = result.with_context(|| format!("line {}", line.number));
            let (outcome, is_heard) = self.present(&question, result, style)?;
            worst = worst.max(Some(outcome));
            if !is_heard {
                // The lines that are left have not been judged.
                worst = worst.max(has_gate.then_some(Outcome::MissedGate));
                break;
            }
        }
        if worst.is_none() && has_gate {
            messages::warning("the input is empty, so nothing has passed the gate");
            return Ok(Outcome::MissedGate);
        }
        Ok(worst.unwrap_or(Outcome::Done))
    }

    /// Prints one result. Gives its outcome, and whether anyone is still reading.
    pub fn present(
        &self,
        question: &Question,
        result: Result<Assessment>,
        style: Style,
    ) -> Result<(Outcome, bool)> {
        let mut assessment = result.unwrap_or_else(|error| Assessment::failed(question, &error));
        let missed = self.gates().apply(&mut assessment);
        let text = match style {
            Style::Json => Some(json_text::line(&assessment)?),
            Style::Words { .. } if assessment.error.is_some() => None,
            Style::Words { explain, in_series } => {
                let mut parts = Vec::new();
                if assessment.is_long() {
                    parts.push(reply::summary(&assessment, explain));
                } else {
                    parts.push(summary(&assessment));
                    parts.extend(explain.then(|| explanation(&assessment)));
                }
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
                let is_aside =
                    matches!(warning.code, Code::NoProbability | Code::ApproximateProbability);
                let show = if is_aside { messages::aside } else { messages::warning };
                show(warning.message());
            }
            for gate in missed {
                messages::note(&format!("The answer does not pass {gate}."));
            }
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
