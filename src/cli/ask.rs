//! `cleanse ask`

use std::io::{IsTerminal, stdin};

use anyhow::Result;

use super::answering::{ResultFlags, Style};
use super::flags::{self, ModelFlags};
use super::passages::PassageFlags;
use super::{Outcome, messages};
use crate::detector::Detector;
use crate::detector::request::Request;
use crate::error::{Usage, require};
use crate::evaluation::request_line;
use crate::method::assessment::Assessment;
use crate::method::question::Question;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse ask \"What is the capital of Australia?\" --explain
  cleanse ask \"Who signed the lease?\" --context-file lease.txt
  cleanse ask \"How do I end the lease?\" --context-file lease.txt --long
  cleanse ask \"Capital of Australia?\" --answer Sydney --min-score 0.8
  cleanse ask --json < questions.txt")]
pub struct Args {
    /// Without one, questions are read from stdin, one a line
    question: Option<String>,
    #[command(flatten)]
    passages: PassageFlags,
    /// Judge this answer in place of the model's own
    #[arg(long, value_name = "TEXT", requires = "question", allow_negative_numbers = true)]
    answer: Option<String>,
    /// Let the model answer freely, and judge each sentence
    #[arg(long, conflicts_with = "min_score")]
    long: bool,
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
        let (explain, source_names) = (self.explain, &self.passages.names());
        let style = match self.json || self.jsonl {
            true => Style::Json,
            false => Style::Words { explain, in_series: self.question.is_none(), source_names },
        };
        require!(
            !self.results.vectors || style == Style::Json,
            "--vectors needs --json or --jsonl"
        );
        let passages = self.passages.read(self.long)?;
        match &self.question {
            Some(text) => self.ask_one(Question::new(text).with_contexts(passages), style),
            None => self.ask_each(&passages, style),
        }
    }

    fn detector(&self, questions: &[&Question]) -> Result<Detector> {
        match self.long {
            true => flags::load(&self.model.settings()?.for_sentences(), self.results.vectors),
            false => self.model.detector(self.results.vectors, questions),
        }
    }

    fn assess(&self, detector: &mut Detector, question: &Question) -> Result<Assessment> {
        match self.long {
            true => detector.assess_long(question.clone()),
            false => {
                Ok(detector.assess(Request::drawing(question.clone(), detector.sampling()))?.0)
            }
        }
    }

    fn ask_one(&self, mut question: Question, style: Style<'_>) -> Result<Outcome> {
        if let Some(answer) = &self.answer {
            question = question.with_answer(answer);
        }
        let request = Request::drawing(question.clone(), self.model.settings()?.sampling);
        let checked = if self.long { question.check() } else { request.check() };
        checked.map_err(|error| Usage(error.to_string()))?;
        let result = self.assess(&mut self.detector(&[&question])?, &question);
        Ok(self.results.present(&question, result, style)?.0)
    }

    fn ask_each(&self, passages: &[String], style: Style<'_>) -> Result<Outcome> {
        let mut detector = self.detector(&[])?;
        if stdin().is_terminal() {
            messages::note("Type a question and press Enter. Ctrl-D ends.");
        }
        self.results.answer_lines(
            stdin().lock(),
            style,
            self.jsonl,
            detector.checker.has_budget(),
            |line, question| {
                match self.jsonl {
                    true => drop(request_line::read(line, question)?),
                    false if line.trim().contains('\r') => anyhow::bail!(
                        "a carriage return stands inside the line\n  \
                     save the file with Unix or Windows line ends"
                    ),
                    false => *question = Question::new(line),
                }
                if question.passages.is_empty() {
                    *question = question.clone().with_contexts(passages);
                }
                self.assess(&mut detector, question)
            },
        )
    }
}
