//! `cleanse ask`

use std::io::{IsTerminal, stdin};
use std::path::PathBuf;

use anyhow::Result;

use super::answering::{ResultFlags, Style};
use super::flags::ModelFlags;
use super::{Outcome, messages, request_line};
use crate::detector::request::Request;
use crate::error::{Usage, require};
use crate::method::question::{MAX_TEXT, Question};
use crate::text_file;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse ask \"What is the capital of Australia?\" --explain
  cleanse ask \"Who signed the lease?\" --context-file lease.txt
  cleanse ask \"Capital of Australia?\" --answer Sydney --min-score 0.8
  cleanse ask --json < questions.txt")]
pub struct Args {
    /// Without one, questions are read from stdin, one a line
    question: Option<String>,
    /// A passage for the model to read first; repeat it for several
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    context: Vec<String>,
    /// Read a passage from a file; these follow any --context
    #[arg(long, value_name = "FILE")]
    context_file: Vec<PathBuf>,
    /// Judge this answer in place of the model's own
    #[arg(long, value_name = "TEXT", requires = "question", allow_negative_numbers = true)]
    answer: Option<String>,
    /// Show the samples, the similarities and the other scores
    #[arg(long)]
    explain: bool,
    /// Print everything as one line of JSON
    #[arg(long)]
    json: bool,
    /// Read {id?, question, context?, history?, answer?} lines from stdin, and print JSON lines
    #[arg(long, conflicts_with = "question")]
    jsonl: bool,
    #[command(flatten)]
    results: ResultFlags,
    #[command(flatten)]
    model: ModelFlags,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let style = match self.json || self.jsonl {
            true => Style::Json,
            false => Style::Words { explain: self.explain, in_series: self.question.is_none() },
        };
        require!(
            !self.results.vectors || style == Style::Json,
            "--vectors needs --json or --jsonl"
        );
        let passages = self.passages()?;
        match &self.question {
            Some(text) => self.ask_one(Question::new(text).with_contexts(passages), style),
            None => self.ask_each(&passages, style),
        }
    }

    fn passages(&self) -> Result<Vec<String>> {
        let read = |path: &PathBuf| {
            let text = text_file::read(path, MAX_TEXT)?;
            anyhow::ensure!(!text.trim().is_empty(), "{} is empty", path.display());
            Ok(text)
        };
        self.context.iter().cloned().map(Ok).chain(self.context_file.iter().map(read)).collect()
    }

    fn ask_one(&self, mut question: Question, style: Style) -> Result<Outcome> {
        if let Some(answer) = &self.answer {
            question = question.with_answer(answer);
        }
        let request = Request::drawing(question.clone(), self.model.settings()?.sampling);
        request.check().map_err(|error| Usage(error.to_string()))?;
        let result = self.model.detector(self.results.vectors, &[&question])?.assess(request);
        Ok(self.results.present(&question, result.map(|(assessment, _)| assessment), style)?.0)
    }

    fn ask_each(&self, passages: &[String], style: Style) -> Result<Outcome> {
        let mut detector = self.model.detector(self.results.vectors, &[])?;
        if stdin().is_terminal() {
            messages::note("Type a question and press Enter. Ctrl-D ends.");
        }
        self.results.answer_lines(stdin().lock(), style, self.jsonl, |line, question| {
            match self.jsonl {
                true => drop(request_line::read(line, question)?),
                false if line.trim().contains('\r') => anyhow::bail!(
                    "a carriage return stands inside the line\n  \
                     save the file with Unix or Windows line ends"
                ),
                false => *question = Question::new(line),
            }
            if question.context.is_none() {
                *question = question.clone().with_contexts(passages);
            }
            Ok(detector.assess(Request::drawing(question.clone(), detector.sampling()))?.0)
        })
    }
}
