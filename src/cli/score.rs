//! `cleanse score`

use std::io::{Read, stdin};
use std::path::PathBuf;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::Outcome;
use super::answering::{ResultFlags, Style, Text, read_request};
use super::flags::ModelFlags;
use crate::text_file;

#[derive(clap::Args)]
#[command(after_help = r#"Example:
  echo '{"question": "Capital of Norway?", "samples": ["Oslo", "Bergen"]}' |
    cleanse score -"#)]
pub struct Args {
    /// JSON Lines of {id?, question, context?, answer?, samples}; - for stdin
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
        let input: Box<dyn Read> = match self.file.as_os_str() == "-" {
            true => Box::new(stdin().lock()),
            false => Box::new(text_file::open(&self.file)?),
        };
        let mut detector = self.model.detector(self.results.vectors)?;
        self.results.answer_lines(input, Style::Json, |line, question| {
            let samples = read_request(line, question)?.context("missing field `samples`")?;
            let samples = samples.into_iter().map(Text::into_string).collect_vec();
            detector.assess_samples(question, &samples.iter().map(|text| text.trim()).collect_vec())
        })
    }
}
