//! `cleanse check`

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::answering::{MAX_LINE, ResultFlags, Style};
use super::flags::{self, ModelFlags, fraction};
use super::messages::{self, Downloads};
use super::passages::PassageFlags;
use super::run_progress::{self, RunProgress};
use super::{Outcome, out_file};
use crate::detector::entailers::Entailers;
use crate::detector::{Checker, Detector};
use crate::error::{Usage, require};
use crate::evaluation::checking::{Checking, Judge, Marked};
use crate::evaluation::dataset::plan::Shard;
use crate::evaluation::request_line;
use crate::method::grade::{Grader, Rule};
use crate::method::language;
use crate::method::long::reply::Reply;
use crate::method::question::{Id, MAX_TEXT, Question};
use crate::render::reply::Checked;
use crate::render::reply_page;
use crate::settings::Settings;
use crate::text_file::{self, STDIN};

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
        let settings = self.model.settings()?.for_sentences();
        let (sources, file) =
            (self.passages.read(true)?, self.file.as_deref().unwrap_or(STDIN.as_ref()));
        let results =
            ResultFlags { min_probability: self.min_probability, ..ResultFlags::default() };
        match (self.jsonl, &self.out) {
            (false, _) => self.check_one(file, sources, &settings, &results),
            (true, None) => check_each(file, &sources, &settings, &results),
            (true, Some(out)) => self.write_log(file, &sources, &settings, out),
        }
    }

    fn check_one(
        &self,
        file: &Path,
        sources: Vec<String>,
        settings: &Settings,
        results: &ResultFlags,
    ) -> Result<Outcome> {
        let question =
            Question::new(self.question.as_deref().unwrap_or_default()).with_contexts(sources);
        let reply = Reply::new(text_file::read_input(file, MAX_TEXT)?).with_question(&question);
        reply.check().map_err(|error| Usage(error.to_string()))?;
        if let Some(out) = &self.out {
            let mut inputs = self.passages.context_file.iter().map(PathBuf::as_path).chain([file]);
            inputs.try_for_each(|input| run_progress::refuse_overwriting(out, input))?;
            out_file::check(out, self.force)?;
        }
        let result = judge(settings, reply.needs_samples())?.assess(&reply);
        let source_names = &self.passages.names();
        if let (Some(out), Ok(assessment)) = (&self.out, &result) {
            let checked = Checked { assessment, sources: &reply.sources, source_names };
            out_file::write(out, &(reply_page(&checked)? + "\n"), self.force)?;
        }
        let words = Style::Words { explain: self.explain, in_series: false, source_names };
        Ok(results.present(&question, result, if self.json { Style::Json } else { words })?.0)
    }

    fn write_log(
        &self,
        file: &Path,
        sources: &[String],
        settings: &Settings,
        out: &Path,
    ) -> Result<Outcome> {
        require!(
            self.min_probability.is_none(),
            "--min-probability gates no log\n  leave out --out"
        );
        let replies = read_all(file, sources)?;
        let claim = run_progress::claim(out, file)?;
        let mut judge = judge(settings, replies.iter().any(|own| own.reply.needs_samples()))?;
        let languages =
            replies.iter().map(|own| language::of_reply(settings, &own.reply.text)).counts();
        let checking = Checking {
            replies: &replies,
            data_name: &file.file_name().unwrap_or_default().to_string_lossy(),
            settings,
            language: languages
                .into_iter()
                .max_by_key(|&(own, count)| (count, own as u8))
                .unwrap_or_default()
                .0,
            limit: self.limit.map(usize::from),
            shard: self.shard.unwrap_or(Shard::WHOLE),
        };
        let mut progress = RunProgress::new(Grader::by(Rule::Meaning), false);
        checking.run(&mut judge, claim, &mut progress)?;
        Ok(progress.conclude(out))
    }
}

fn judge(settings: &Settings, needs_model: bool) -> Result<Judge> {
    if !needs_model {
        let entailers = Entailers::new(None, Downloads::default());
        return Ok(Judge::Alone(Box::new(Checker::new(entailers, settings.clone())?)));
    }
    let files = flags::fetch(settings)?;
    let detector = Detector::load(&files, settings, false)?.showing(Downloads::default());
    Ok(Judge::WithModel(Box::new(detector), Box::new(files)))
}

/// A line with no sources of its own takes those of the flags.
fn read_line(line: &str, sources: &[String], question: &mut Question) -> Result<Marked> {
    let mut marked = request_line::read_reply(line, question)?;
    if !marked.reply.has_sources() {
        marked.reply.sources = sources.to_vec();
    }
    marked.reply.check()?;
    Ok(marked)
}

/// The language model is loaded by the first line that needs it.
fn check_each(
    file: &Path,
    sources: &[String],
    settings: &Settings,
    results: &ResultFlags,
) -> Result<Outcome> {
    let mut loaded = judge(settings, false)?;
    results.answer_lines(
        text_file::open_input(file)?,
        Style::Json,
        true,
        loaded.checker().has_budget(),
        |line, question| {
            let reply = read_line(line, sources, question)?.reply;
            if reply.needs_samples() && matches!(loaded, Judge::Alone(_)) {
                loaded = judge(settings, true)?;
            }
            loaded.assess(&reply)
        },
    )
}

/// Every line is checked before any model runs. One with no id gets its number.
fn read_all(file: &Path, sources: &[String]) -> Result<Vec<Marked>> {
    let (mut replies, mut ids, mut said) = (Vec::new(), HashSet::new(), HashSet::new());
    for line in text_file::lines(text_file::open_input(file)?, MAX_LINE) {
        let line = line.context("cannot read the input")?;
        let place = || format!("{}, line {}", file.display(), line.number);
        let text = line.text.with_context(place)?;
        let mut marked = read_line(&text, sources, &mut Question::default()).with_context(place)?;
        for message in
            request_line::unknown_keys(&text).iter().filter(|&own| said.insert(own.clone()))
        {
            messages::warning(&format!("{}: {message}", place()));
        }
        marked.reply.question.id.get_or_insert(Id::Text(line.number.to_string()));
        let id = marked.id();
        marked.reply.question.id = Some(Id::Text(id.clone()));
        ensure!(
            ids.insert(id.clone()),
            "{}: an earlier line has the id {id:?}\n  give each its own",
            place()
        );
        replies.push(marked);
    }
    ensure!(!replies.is_empty(), "{} holds no replies", file.display());
    Ok(replies)
}
