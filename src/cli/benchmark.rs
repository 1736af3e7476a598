//! `cleanse benchmark`, for `scripts/bench_ask.py`. It is hidden, and no part of the interface.

use std::io::stdin;
use std::time::Instant;

use anyhow::Result;

use super::answering::read_request;
use super::flags::ModelFlags;
use super::{Outcome, print};
use crate::question::Question;

/// Time the greedy answer alone and then the whole assessment, for each JSON line on stdin
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelFlags,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let mut detector = self.model.detector(false)?;
        for line in stdin().lines() {
            let mut question = Question::default();
            read_request(&line?, &mut question)?;
            let started = Instant::now();
            detector.answer_only(&question)?;
            let greedy = started.elapsed();
            let (assessment, evidence) = detector.assess(&question)?;
            print(serde_json::json!({
                "greedy_s": greedy.as_secs_f64(),
                "whole_s": (started.elapsed() - greedy).as_secs_f64(),
                "timings": assessment.timings,
                "pairs": evidence.measurements.entailments.len(),
            }))?;
        }
        Ok(Outcome::Done)
    }
}
