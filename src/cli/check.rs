//! `cleanse check`

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cleanse_base::error::{ErrorKind, ensure_or};
use cleanse_base::settings::Settings;
use cleanse_base::text_file::{self, STDIN};
use cleanse_datasets::plan::Shard;
use cleanse_method::case::Case;
use cleanse_method::long::reply::Reply;
use cleanse_method::question::{Id, MAX_TEXT, Question};
use cleanse_reports::render::reply::Checked;
use cleanse_reports::render::reply_page;

use super::answering::{MAX_LINE, ResultFlags, Style};
use super::flags::{self, ModelFlags, fraction};
use super::passages::PassageFlags;
use super::{Outcome, messages, out_file, run_log};
use crate::detector::Detector;
use crate::detector::files::Files;
use crate::evaluation::checking::{Checking, Marked};
use crate::evaluation::request_line;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse check reply.txt --context-file policy.md --context-file prices.json
  cleanse check reply.txt --question \"Who was Ada Lovelace?\" --out page.html
  cleanse check --jsonl marked.jsonl --out run.jsonl")]
pub struct Args {
    /// The reply, as plain text or Markdown; - for stdin
    #[arg(value_name = "REPLY.txt", required_unless_present = "jsonl")]
    file: Option<PathBuf>,
    /// The question that it answers; with no sources, the model draws samples from it
    #[arg(long, value_name = "TEXT", conflicts_with = "jsonl")]
    question: Option<String>,
    #[command(flatten)]
    passages: PassageFlags,
    /// Show every sentence's probability and source
    #[arg(long)]
    explain: bool,
    /// Print everything as one line of JSON
    #[arg(long)]
    json: bool,
    /// Read {id?, question?, context?, answer, samples?, wrong?, correct?} lines from the file or stdin
    #[arg(long)]
    jsonl: bool,
    /// Write a page with the reply beside its sources; with --jsonl, a run log that resumes
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace the page even if it is not as cleanse wrote it
    #[arg(long, requires = "out", conflicts_with = "jsonl")]
    force: bool,
    /// Check only part I of N; `report` joins the parts
    #[arg(long, value_name = "I/N", requires_all = ["jsonl", "out"])]
    shard: Option<Shard>,
    /// Check exactly N replies, from sources in a random order
    #[arg(long, value_name = "N", requires_all = ["jsonl", "out"])]
    limit: Option<NonZeroUsize>,
    /// Exit with 3 unless the probability that no sentence is wrong is at least this
    #[arg(long, value_name = "P", value_parser = fraction)]
    min_probability: Option<f64>,
    #[command(flatten)]
    model: ModelFlags,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let settings = self.model.settings()?.for_sentences(false);
        let sources = self.passages.read(true)?;
        let file = self.file.as_deref().unwrap_or(STDIN.as_ref());
        match (self.jsonl, &self.out) {
            (false, _) => self.check_one(file, sources, &settings),
            (true, None) => self.check_each(file, &sources, &settings),
            (true, Some(out)) => self.write_log(file, &sources, &settings, out),
        }
    }

    fn results(&self) -> ResultFlags {
        ResultFlags { min_probability: self.min_probability, ..ResultFlags::default() }
    }

    fn check_one(&self, file: &Path, sources: Vec<String>, settings: &Settings) -> Result<Outcome> {
        let question =
            Question::new(self.question.as_deref().unwrap_or_default()).with_contexts(sources);
        let reply = Reply::new(text_file::read_input(file, MAX_TEXT)?).with_question(&question);
        let case = Case::reply(reply);
        case.check().map_err(|error| ErrorKind::Usage.error(error.to_string()))?;
        if let Some(out) = &self.out {
            let inputs = self.passages.context_file.iter().map(PathBuf::as_path).chain([file]);
            out_file::refuse_overwriting(out, inputs)?;
            out_file::check(out, self.force)?;
        }
        let result = load(settings, case.needs_writer())?.0.assess(case);
        let source_names = &self.passages.names();
        if let (Some(out), Ok(assessment)) = (&self.out, &result) {
            let checked = Checked { assessment, sources: &question.passages, source_names };
            out_file::write(out, &(reply_page(&checked)? + "\n"), self.force)?;
        }
        let words = Style::Words { explain: self.explain, in_series: false, source_names };
        let style = if self.json { Style::Json } else { words };
        Ok(self.results().present(&question, result, style)?.0)
    }

    /// The language model is loaded by the first line that needs it.
    fn check_each(&self, file: &Path, sources: &[String], settings: &Settings) -> Result<Outcome> {
        let mut detector = load(settings, false)?.0;
        let (input, has_budget) = (text_file::open_input(file)?, detector.setup.has_budget());
        self.results().answer_lines(input, Style::Json, true, has_budget, |line, question| {
            let case = Case::reply(read_line(line, sources, question)?.reply);
            if case.needs_writer() && !detector.has_writer() {
                detector = load(settings, true)?.0;
            }
            detector.assess(case)
        })
    }

    fn write_log(
        &self,
        file: &Path,
        sources: &[String],
        settings: &Settings,
        out: &Path,
    ) -> Result<Outcome> {
        let has_gate = self.min_probability.is_some();
        ensure_or!(Usage, !has_gate, "--min-probability gates no log\n  leave out --out");
        let replies = read_all(file, sources)?;
        let claim = run_log::claim(out, file)?;
        let needs_writer =
            replies.iter().any(|marked| Case::reply(marked.reply.clone()).needs_writer());
        let (mut detector, files) = load(settings, needs_writer)?;
        let checking = Checking {
            replies: &replies,
            data_name: &file.file_name().unwrap_or_default().to_string_lossy(),
            settings,
            files: files.as_ref(),
            limit: self.limit.map(usize::from),
            shard: self.shard.unwrap_or(Shard::WHOLE),
        };
        Ok(run_log::conclude(checking.run(&mut detector, claim)?, out))
    }
}

fn load(settings: &Settings, needs_writer: bool) -> Result<(Detector, Option<Files>)> {
    if !needs_writer {
        return Ok((Detector::without_writer(None, settings)?, None));
    }
    let files = flags::fetch(settings)?;
    Ok((Detector::with_writer(files.as_ref(), settings)?, files))
}

/// A line with no sources of its own takes those of the flags.
fn read_line(line: &str, sources: &[String], question: &mut Question) -> Result<Marked> {
    let mut marked = request_line::read_reply(line, question)?;
    if marked.reply.sources.is_empty() {
        marked.reply.sources = sources.to_vec();
    }
    Case::reply(marked.reply.clone()).check()?;
    Ok(marked)
}

/// Every line is checked before any model runs. One with no id gets its number.
fn read_all(file: &Path, sources: &[String]) -> Result<Vec<Marked>> {
    let (mut replies, mut ids, mut said) = (Vec::new(), HashSet::new(), HashSet::new());
    for line in text_file::lines(text_file::open_input(file)?, MAX_LINE) {
        let line = line.context("cannot read the input")?;
        let place = format!("{}, line {}", file.display(), line.number);
        let text = line.text.context(place.clone())?;
        let mut marked =
            read_line(&text, sources, &mut Question::default()).context(place.clone())?;
        let unknown = request_line::unknown_keys(&text);
        for message in unknown.iter().filter(|&message| said.insert(message.clone())) {
            messages::warning(&format!("{place}: {message}"));
        }
        let id = marked.reply.question.id.map_or(line.number.to_string(), |id| id.to_string());
        let is_new = ids.insert(id.clone());
        ensure!(is_new, "{place}: an earlier line has the id {id:?}\n  give each its own");
        marked.reply.question.id = Some(Id::Text(id));
        replies.push(marked);
    }
    ensure!(!replies.is_empty(), "{} holds no replies", file.display());
    Ok(replies)
}
