//! `cleanse sweep`, for `scripts/experiments`. It is hidden, and no part of the interface.

use std::io::stdin;

use anyhow::Result;
use serde::Deserialize;

use super::flags::ModelFlags;
use super::{Outcome, print};
use crate::digest;
use crate::evaluation::request_line;
use crate::evaluation::sweep::{Draw, Sweep};
use crate::method::grade::{Match, PAPER_THRESHOLD, Rule};
use crate::method::question::Question;

/// Score each line of `eval --dry-run` on stdin under several settings
#[derive(clap::Args)]
pub struct Args {
    /// A JSON list of objects with temp, top_k, counts and layers
    draws: String,
    #[command(flatten)]
    model: ModelFlags,
}

#[derive(Deserialize)]
struct Referenced {
    references: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let draws: Vec<Draw> = serde_json::from_str(&self.draws)?;
        let mut sweep = Sweep::new(self.model.detector(false, &[])?);
        for line in stdin().lines() {
            let (line, mut question) = (line?, Question::default());
            request_line::read(&line, &mut question)?;
            let Referenced { references } = serde_json::from_str(&line)?;
            let (answer, variants) = sweep.run(&question, &draws)?;
            let found = Match::of(&answer, &references, false);
            let correct = found.map(|found| Rule::Rouge(PAPER_THRESHOLD).accepts(found));
            let passage = digest::short([question.context.as_ref().unwrap_or(&question.text)]);
            print(serde_json::json!({
                "id": question.id, "passage": passage,
                "answer": answer, "correct": correct, "variants": variants,
            }))?;
        }
        Ok(Outcome::Done)
    }
}
