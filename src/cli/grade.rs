//! `cleanse grade`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::answering::MAX_LINE;
use super::flags::SettingsFlags;
use super::messages::{self, Downloads};
use super::run_progress::{self, RunProgress};
use super::{Outcome, print};
use crate::detector::entailers::Entailers;
use crate::detector::loading::settle_language;
use crate::error::require;
use crate::evaluation::grading;
use crate::evaluation::log::Reader;
use crate::evaluation::request_line;
use crate::method::grade::meaning::Weighed;
use crate::method::grade::{Grader, Rule};
use crate::method::question::{Id, Question};
use crate::settings::Settings;
use crate::{json_text, text_file};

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
        let settings = self.settings.for_entailment(self.nli.as_deref(), self.threads)?;
        let entailers = Entailers::new(None, Downloads::default());
        match &self.out {
            Some(out) => self.grade_log(out, settings, entailers),
            None => self.grade_lines(&settings, entailers),
        }
    }

    fn grade_log(
        &self,
        out: &Path,
        mut settings: Settings,
        mut entailers: Entailers,
    ) -> Result<Outcome> {
        let header = Reader::open(&self.file)?.header;
        header.ensure_is_of_eval()?;
        settle_language(&mut settings, Some(header.scope()), &[])?;
        let claim = run_progress::claim(out, &self.file)?;
        let nli = entailers.for_language(settings.languages.questions, &settings)?;
        let grader = Grader::by(Rule::Meaning);
        let mut progress =
            RunProgress::new(grader, header.identity.conditions.prompt.first_reference_only);
        grading::run(&self.file, header, nli, claim, &mut progress)?;
        Ok(progress.conclude(out))
    }

    /// Each line gets its result at once, and a bad line does not stop the others.
    fn grade_lines(&self, settings: &Settings, mut entailers: Entailers) -> Result<Outcome> {
        require!(
            !self.file.is_file() || Reader::open(&self.file).is_err(),
            "{} is a run log\n  give --out, to name its graded copy",
            self.file.display()
        );
        let input = text_file::open_input(&self.file)?;
        let mut outcome = Outcome::Done;
        for line in text_file::lines(input, MAX_LINE) {
            let (line, mut question) =
                (line.context("cannot read the input")?, Question::default());
            let grade = line.text.and_then(|text| {
                let references = request_line::read_for_grading(&text, &mut question)?;
                entailers.grade(&question, &references, settings)
            });
            let mut graded = Graded { id: question.id, ..Graded::default() };
            match grade.with_context(|| format!("line {}", line.number)) {
                Ok(grade) => {
                    (graded.correct, graded.weighed) =
                        (Some(grade.correct), self.explain.then_some(grade.weighed))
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
