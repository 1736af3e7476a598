//! `cleanse ask`

use std::io::{IsTerminal, stdin};

use anyhow::{Result, ensure};
use cleanse_base::error::{ErrorKind, ensure_or};
use cleanse_base::settings::Sampling;
use cleanse_method::case::{Case, Leeway};
use cleanse_method::question::Question;
use cleanse_method::sources::library::Library;

use super::answering::{ResultFlags, Style};
use super::flags::{self, ModelFlags};
use super::passages::PassageFlags;
use super::{Outcome, conversation, messages, waiting};
use crate::detector::Detector;
use crate::detector::setup::Setup;
use crate::evaluation::request_line;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse ask
  cleanse ask \"Why is the sky blue?\"
  cleanse ask \"What is the capital of Australia?\" --explain
  cleanse ask \"Who signed the lease?\" --context-file lease.txt
  cleanse ask \"How do I end the lease?\" --context-file lease.txt --long
  cleanse ask \"Capital of Australia?\" --answer Sydney --min-score 0.8
  cleanse ask --json < questions.txt")]
pub struct Args {
    /// Without one, a terminal holds a conversation, and other input has a question a line
    question: Option<String>,
    #[command(flatten)]
    passages: PassageFlags,
    /// Judge this answer in place of the model's own
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true)]
    answer: Option<String>,
    /// Let the model answer any question freely, and judge each sentence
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
    #[arg(skip)]
    library: Option<Library>,
}

impl Args {
    pub fn run(mut self) -> Result<Outcome> {
        if self.question.is_none() && !self.jsonl {
            self.question = self
                .passages
                .give_back(|last| !last.exists())
                .map(|text| text.to_string_lossy().into_owned());
        }
        ensure_or!(
            Usage,
            self.answer.is_none() || self.question.is_some(),
            "--answer needs a question"
        );
        let explain = self.explain;
        let style = match self.json || self.jsonl {
            true => Style::Json,
            false => Style::Words { explain, in_series: self.question.is_none() },
        };
        let is_json = style == Style::Json;
        ensure_or!(Usage, is_json || !self.results.vectors, "--vectors needs --json or --jsonl");
        self.library = self.passages.read(&[])?;
        match &self.question {
            Some(text) => {
                self.ask_one(Question::new(text).with_library(self.library.as_ref()), style)
            }
            None => self.ask_each(style),
        }
    }

    fn detector(&self, questions: &[&Question]) -> Result<Detector> {
        let detector = if self.long {
            let settings = self.model.settings()?.for_sentences(self.library.is_some());
            flags::load(&settings, self.results.vectors)?
        } else {
            self.model.detector(self.results.vectors, questions)?
        };
        let Setup { settings, writer, .. } = &*detector.setup;
        let [short, long] =
            [settings.sampling, settings.long_sampling()].map(|sampling| 1 + sampling.samples);
        let count = match (self.long, settings.reads_questions()) {
            (true, _) if self.library.is_some() => "1 request".to_owned(),
            (true, _) => format!("{long} requests"),
            (false, false) => format!("{short} requests"),
            (false, true) => format!("{short} requests for a phrase, or {long} for a full answer,"),
        };
        if writer.is_upstream {
            messages::note(&format!(
                "A question sends {count} to {} at {}.",
                writer.name, writer.device.name
            ));
        }
        Ok(detector)
    }

    fn case(&self, question: &Question, sampling: Sampling) -> Case {
        let question = question.clone();
        // The gate of --min-score is on a short answer's Cleanse score.
        let leeway = if self.results.min_score.is_some() { Leeway::Date } else { Leeway::Form };
        if self.long { Case::long(question) } else { Case::any(question, sampling, leeway) }
    }

    fn ask_one(&self, mut question: Question, style: Style) -> Result<Outcome> {
        if let Some(answer) = &self.answer {
            question = question.with_answer(answer);
        }
        let case = self.case(&question, self.model.settings()?.sampling);
        let checked = question.check().and_then(|()| case.check());
        checked.map_err(|error| ErrorKind::Usage.error(error.to_string()))?;
        let result = waiting::for_answer(&mut self.detector(&[&question])?, case);
        Ok(self.results.present(&question, result, style)?.0)
    }

    fn ask_each(&self, style: Style) -> Result<Outcome> {
        let mut detector = self.detector(&[])?;
        if stdin().is_terminal() && !self.jsonl {
            let ask = |question: Question| {
                let question = question.with_library(self.library.as_ref());
                let case = self.case(&question, detector.sampling());
                (question, waiting::for_answer(&mut detector, case))
            };
            return conversation::hold(ask, |question, result| {
                self.results.present(question, result, style)
            });
        }
        let (input, has_budget) = (stdin().lock(), detector.setup.has_budget());
        self.results.answer_lines(input, style, self.jsonl, has_budget, |line, question| {
            if self.jsonl {
                request_line::read(line, question)?;
            } else {
                ensure!(
                    !line.trim().contains('\r'),
                    "a carriage return stands inside the line\n  \
                     save the file with Unix or Windows line ends"
                );
                *question = Question::new(line);
            }
            if question.passages.is_empty() {
                *question = question.clone().with_library(self.library.as_ref());
            }
            detector.assess(self.case(question, detector.sampling()))
        })
    }
}
