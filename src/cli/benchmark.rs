//! `cleanse benchmark`, for `scripts/benchmark`. It is hidden, and no part of the interface.

use std::io::stdin;
use std::time::Instant;

use anyhow::Result;
use cleanse_method::question::Question;

use super::flags::ModelFlags;
use super::{Outcome, print};
use crate::evaluation::request_line;

/// Time the greedy answer alone, for each JSON line on stdin
#[derive(clap::Args)]
pub struct Args {
    /// Give only each prompt's tokens
    #[arg(long)]
    tokens: bool,
    #[command(flatten)]
    model: ModelFlags,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let mut detector = self.model.detector(false, &[])?;
        for line in stdin().lines() {
            let mut question = Question::default();
            request_line::read(&line?, &mut question)?;
            if self.tokens {
                print(serde_json::json!({"prompt_tokens": detector.prompt_tokens(&question)?}))?;
                continue;
            }
            let started = Instant::now();
            let drawn = detector.answer_only(&question)?;
            print(serde_json::json!({
                "seconds": started.elapsed().as_secs_f64(),
                "prefill_s": drawn.prefill.as_secs_f64(),
                "decode_s": drawn.decode.as_secs_f64(),
                "reused_tokens": drawn.reused_tokens,
                "prompt_tokens": drawn.prompt_tokens,
                "answer": drawn.answers[0].text,
            }))?;
        }
        Ok(Outcome::Done)
    }
}
