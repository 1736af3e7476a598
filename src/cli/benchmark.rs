//! `cleanse benchmark`, for `scripts/benchmark`. It is hidden, and no part of the interface.

use std::collections::HashMap;
use std::io::stdin;
use std::time::Instant;

use anyhow::Result;
use cleanse_base::settings::Language;
use cleanse_method::question::Question;
use cleanse_method::traits::Exhibit;

use super::flags::ModelFlags;
use super::{Outcome, print};
use crate::detector::judges::Judges;
use crate::evaluation::request_line;

/// Time the greedy answer alone, for each JSON line on stdin
#[derive(clap::Args)]
pub struct Args {
    /// Give only each prompt's tokens
    #[arg(long)]
    tokens: bool,
    /// Judge each line's passage and claim, as `check` does
    #[arg(long)]
    pairs: bool,
    #[command(flatten)]
    model: ModelFlags,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        if self.pairs {
            return self.judge_pairs();
        }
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

    fn judge_pairs(self) -> Result<Outcome> {
        let settings = self.model.settings()?;
        let name = settings.nli_for_sentences(Language::English, true);
        let judge = Judges::new(None, &settings).entailer(name)?;
        for line in stdin().lines() {
            let mut texts: HashMap<String, String> = serde_json::from_str(&line?)?;
            let [passages, lead, claim] =
                ["passage", "lead", "claim"].map(|key| texts.remove(key).unwrap_or_default());
            let judged = judge.model().examine(&Exhibit { passages, lead, claim })?.judgement;
            print(serde_json::json!({"probability": judged.probability}))?;
        }
        Ok(Outcome::Done)
    }
}
