//! `cleanse score`

use std::path::PathBuf;

use anyhow::Result;
use cleanse_base::text_file;
use cleanse_method::case::Case;

use super::Outcome;
use super::answering::{ResultFlags, Style};
use super::flags::ModelFlags;
use crate::evaluation::request_line;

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
        let (has_budget, sampling) = (detector.setup.has_budget(), detector.sampling());
        self.results.answer_lines(input, Style::Json, true, has_budget, |line, question| {
            let samples = request_line::read_samples(line, question)?;
            detector.assess(Case::short(question.clone(), sampling).with_samples(&samples))
        })
    }
}
