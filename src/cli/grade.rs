//! `cleanse grade`

use std::path::PathBuf;

use anyhow::{Context, Result};
use cleanse_base::error::ensure_or;
use cleanse_base::json_text;
use cleanse_base::settings::Settings;
use cleanse_base::text_file;
use cleanse_method::grade::meaning::Weighed;
use cleanse_method::question::{Id, Question};
use cleanse_reports::log::Reader;
use serde::Serialize;

use super::answering::MAX_LINE;
use super::flags::SettingsFlags;
use super::{Outcome, messages, print, run_log};
use crate::detector::Detector;
use crate::evaluation::request_line;

#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  echo '{"question": "How many legs?", "references": ["six"], "answer": "It has 6."}' |
    cleanse grade -
  cleanse grade old-run.jsonl --out run.jsonl"#)]
pub struct Args {
    /// JSON Lines of {id?, question, references, answer}, - for stdin, or a run log
    file: PathBuf,
    /// Copy the run log to this one, with each answer's verdict added
    #[arg(short, long, value_name = "RUN2.jsonl")]
    out: Option<PathBuf>,
    /// Add what the formula made of each reference that no rule decided
    #[arg(long, conflicts_with = "out")]
    explain: bool,
    /// The entailment model; the formula was fitted for nli-deberta-v3-base
    #[arg(long, value_name = "NAME")]
    nli: Option<String>,
    /// How many CPU threads to use
    #[arg(short, long, value_name = "N")]
    threads: Option<u16>,
    #[command(flatten)]
    settings: SettingsFlags,
}

#[derive(Default, Serialize)]
struct Graded {
    id: Option<Id>,
    correct: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    weighed: Option<Vec<Weighed>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let settings = self.settings.for_entailment(self.nli.clone(), self.threads)?;
        let Some(out) = &self.out else { return self.grade_lines(&settings) };
        Ok(run_log::conclude(run_log::rewriting(&self.file, out, settings)?.grade()?, out))
    }

    /// Each line gets its result at once, and a bad line does not stop the others.
    fn grade_lines(&self, settings: &Settings) -> Result<Outcome> {
        ensure_or!(
            Usage,
            !self.file.is_file() || Reader::open(&self.file).is_err(),
            "{} is a run log\n  give --out, to name its graded copy",
            self.file.display()
        );
        let input = text_file::open_input(&self.file)?;
        let mut detector = Detector::without_writer(None, settings)?;
        let mut outcome = Outcome::Done;
        for line in text_file::lines(input, MAX_LINE) {
            let line = line.context("cannot read the input")?;
            let mut question = Question::default();
            let grade = line.text.and_then(|text| {
                let references = request_line::read_for_grading(&text, &mut question)?;
                detector.grade_line(&question, &references)
            });
            let mut graded = Graded { id: question.id, ..Graded::default() };
            match grade.with_context(|| format!("line {}", line.number)) {
                Ok(grade) => {
                    graded.correct = Some(grade.correct);
                    graded.weighed = self.explain.then_some(grade.weighed);
                }
                Err(error) => {
                    messages::error(graded.error.insert(format!("{error:#}")));
                    outcome = Outcome::Failed;
                }
            }
            print(json_text::line(&graded)?)?;
        }
        Ok(outcome)
    }
}
