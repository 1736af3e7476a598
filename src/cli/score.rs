//! `cleanse score`

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Outcome;
use super::answering::{ResultFlags, Style};
use super::flags::ModelFlags;
use crate::detector::request::Request;
use crate::evaluation::request_line;
use crate::text_file;

#[derive(clap::Args)]
#[command(after_help = r#"Example:
  echo '{"question": "Capital of Norway?", "samples": ["Oslo", "Bergen"]}' |
    cleanse score -"#)]
pub struct Args {
    /// JSON Lines of {id?, question, context?, history?, answer?, samples}; - for stdin
    file: PathBuf,
    /// Changes nothing: the results are always JSON lines
    #[arg(long, hide = true)]
    json: bool,
    #[command(flatten)]
    results: ResultFlags,
    #[command(flatten)]
    model: ModelFlags,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let input = text_file::open_input(&self.file)?;
        let mut detector = self.model.detector(self.results.vectors, &[])?;
        self.results.answer_lines(
            input,
            Style::Json,
            true,
            detector.checker.has_budget(),
            |line, question| {
                let samples =
                    request_line::read(line, question)?.context("missing field `samples`")?;
                Ok(detector.assess(Request::supplying(question.clone(), &samples))?.0)
            },
        )
    }
}
