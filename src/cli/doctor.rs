//! `cleanse doctor`, which downloads nothing unless it is to run the models.

use anyhow::Result;
use cleanse_reports::render::terminal::{harmless_lines, wrapped};
use cleanse_store::Store;
use console::{Term, style};

use super::flags::ModelFlags;
use super::{Outcome, print};
use crate::detector::doctor::{Finding, State, device_check, setup};
use crate::detector::files::Files;

/// The column at which a finding's text starts.
const INDENT: usize = 22;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse doctor
  cleanse doctor -m ollama:llama3.2
  cleanse doctor --check")]
pub struct Args {
    /// Run fixed prompts on the GPU and on the CPU, and compare the results and the speeds
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    model: ModelFlags,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let settings = self.model.settings()?;
        print(concat!("cleanse ", env!("CARGO_PKG_VERSION")))?;
        let findings = match self.check {
            true => device_check::findings(
                &Files::fetch(&Store::new(None, &settings)?, &settings)?,
                &settings,
            )?,
            false => setup::findings(&settings)?,
        };
        findings.iter().map(line).try_for_each(print)?;
        let has_problem = findings.iter().any(|finding| finding.state == State::Problem);
        Ok(if has_problem { Outcome::Failed } else { Outcome::Done })
    }
}

fn line(Finding { subject, state, text }: &Finding) -> String {
    let mark = match state {
        State::Ready => style("ok     ").green(),
        State::Note => style("note   ").yellow(),
        State::Problem => style("problem").red(),
    };
    let text = harmless_lines(text).replace("\n  ", &format!("\n{}", " ".repeat(INDENT)));
    wrapped(&format!("{mark} {subject:<13} {text}"), &Term::stdout(), INDENT)
}
