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
use cleanse_method::gates::Gates;
use cleanse_method::long::reply::Reply;
use cleanse_method::question::{Id, MAX_TEXT, Question};
use cleanse_method::sources::library::Library;
use cleanse_reports::render::reply_page;

use super::answering::{MAX_LINE, ResultFlags, Style};
use super::flags::{self, ModelFlags, fraction};
use super::passages::PassageFlags;
use super::{Outcome, messages, out_file, run_log};
use crate::detector::Detector;
use crate::detector::files::Files;
use crate::evaluation::checking::{Checking, Marked};
use crate::evaluation::request_line::{self, NoReply};
use crate::evaluation::rows;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse check reply.txt --context-file manual.pdf docs/
  cleanse check reply.txt --question \"Who was Ada Lovelace?\" --out page.html
  cleanse check --jsonl chats.jsonl --out run.jsonl --min-probability 0.7 --allow-refusals")]
pub struct Args {
    /// The reply, as plain text or Markdown; - for stdin
    #[arg(value_name = "REPLY.txt")]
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
    /// Read {id?, question?, context?, answer, samples?, wrong?, correct?} or {messages} lines from the file or stdin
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
    /// Let a reply pass that gate if it declines to answer, or claims nothing
    #[arg(long)]
    allow_refusals: bool,
    #[command(flatten)]
    model: ModelFlags,
}

impl Args {
    pub fn run(mut self) -> Result<Outcome> {
        let settings = self.model.settings()?.for_sentences(false);
        let is_input = |last: &Path| {
            !self.jsonl || last == STDIN || text_file::read_start(last).starts_with('{')
        };
        let file = self.file.take().or_else(|| self.passages.give_back(is_input));
        ensure_or!(
            Usage,
            self.jsonl || file.is_some(),
            "there is no reply to check\n  give its file, or - for stdin"
        );
        let file = file.as_deref().unwrap_or(STDIN.as_ref());
        let library = self
            .passages
            .read(&[file].into_iter().chain(self.out.as_deref()).collect::<Vec<_>>())?;
        if let Some(out) = &self.out {
            out_file::refuse_overwriting(
                out,
                self.passages.paths().iter().map(PathBuf::as_path).chain([file]),
            )?;
        }
        match (self.jsonl, &self.out) {
            (false, _) => self.check_one(file, library.as_ref(), &settings),
            (true, None) => self.check_each(file, library.as_ref(), &settings),
            (true, Some(out)) => self.write_log(file, library.as_ref(), &settings, out),
        }
    }

    fn results(&self) -> ResultFlags {
        ResultFlags {
            min_probability: self.min_probability,
            allow_refusals: self.allow_refusals,
            ..ResultFlags::default()
        }
    }

    fn check_one(
        &self,
        file: &Path,
        library: Option<&Library>,
        settings: &Settings,
    ) -> Result<Outcome> {
        let question =
            Question::new(self.question.as_deref().unwrap_or_default()).with_library(library);
        let case = Case::reply(
            Reply::new(text_file::read_input(file, MAX_TEXT)?).with_question(&question),
        );
        case.check().map_err(|error| ErrorKind::Usage.error(error.to_string()))?;
        self.out.iter().try_for_each(|out| out_file::check(out, self.force))?;
        let result = load(settings, case.needs_writer())?.0.assess(case);
        if let (Some(out), Ok(assessment)) = (&self.out, &result) {
            out_file::write(out, &(reply_page(assessment, library)? + "\n"), self.force)?;
        }
        let style = if self.json {
            Style::Json
        } else {
            Style::Words { explain: self.explain, in_series: false }
        };
        Ok(self.results().present(&question, result, style)?.0)
    }

    /// The language model is loaded by the first line that needs it.
    fn check_each(
        &self,
        file: &Path,
        library: Option<&Library>,
        settings: &Settings,
    ) -> Result<Outcome> {
        let mut detector = load(settings, false)?.0;
        let (input, has_budget) = (text_file::open_input(file)?, detector.setup.has_budget());
        self.results().answer_lines(input, Style::Json, true, has_budget, |line, question| {
            let case = Marked::read(line, library, question, &mut detector)?.case;
            if case.needs_writer() && !detector.has_writer() {
                detector = load(settings, true)?.0;
            }
            detector.assess(case)
        })
    }

    fn write_log(
        &self,
        file: &Path,
        library: Option<&Library>,
        settings: &Settings,
        out: &Path,
    ) -> Result<Outcome> {
        let (mut detector, mut files) = load(settings, false)?;
        let replies = read_all(file, library, &mut detector)?;
        let claim = run_log::claim(out, file)?;
        if replies.iter().any(|marked| marked.case.needs_writer()) {
            (detector, files) = load(settings, true)?;
        }
        let checking = Checking {
            replies: &replies,
            data_name: &file.file_name().unwrap_or_default().to_string_lossy(),
            settings,
            files: files.as_ref(),
            limit: self.limit.map(usize::from),
            shard: self.shard.unwrap_or(Shard::WHOLE),
            gates: self.results().gates(),
        };
        let outcome = run_log::conclude(checking.run(&mut detector, claim)?, out);
        let has_gate = self.min_probability.is_some() || detector.setup.has_budget();
        Ok(if has_gate { outcome.max(gate_log(out, checking.gates)?) } else { outcome })
    }
}

fn load(settings: &Settings, needs_writer: bool) -> Result<(Detector, Option<Files>)> {
    if !needs_writer {
        return Ok((Detector::without_writer(None, settings)?, None));
    }
    let files = flags::fetch(settings)?;
    Ok((Detector::with_writer(files.as_ref(), settings)?, files))
}

/// The rows of an earlier run count too, under today's gates.
fn gate_log(log: &Path, gates: Gates) -> Result<Outcome> {
    let (mut all, mut missed, mut refusals) = (0, 0, 0);
    for row in rows(log)? {
        let mut assessment = row?.assessment;
        let misses = !gates.apply(&mut assessment).is_empty();
        (all, missed, refusals) = (
            all + 1,
            missed + u32::from(misses),
            refusals + u32::from(misses && assessment.claims_nothing()),
        );
    }
    let honest = format!(
        " Of those, {refusals} only decline or claim nothing; --allow-refusals lets such pass."
    );
    messages::note(&format!(
        "{missed} of {all} replies miss the gate.{}",
        if refusals > 0 { &honest } else { "" }
    ));
    Ok(if missed > 0 || all == 0 { Outcome::MissedGate } else { Outcome::Done })
}

/// Every line is checked before any reply is. One with no id gets its number.
fn read_all(
    file: &Path,
    library: Option<&Library>,
    detector: &mut Detector,
) -> Result<Vec<Marked>> {
    let (mut replies, mut ids, mut said, mut unanswered) =
        (Vec::new(), HashSet::new(), HashSet::new(), Vec::new());
    for line in text_file::lines(text_file::open_input(file)?, MAX_LINE) {
        let line = line.context("cannot read the input")?;
        let place = format!("{}, line {}", file.display(), line.number);
        let text = line.text.context(place.clone())?;
        let mut marked = match Marked::read(&text, library, &mut Question::default(), detector) {
            Err(error) if error.is::<NoReply>() => {
                unanswered.push(line.number);
                continue;
            }
            read => read.context(place.clone())?,
        };
        let unknown = request_line::unknown_keys(&text);
        for message in unknown.iter().filter(|&message| said.insert(message.clone())) {
            messages::warning(&format!("{place}: {message}"));
        }
        let id = marked.case.question.id.map_or(line.number.to_string(), |id| id.to_string());
        let is_new = ids.insert(id.clone());
        ensure!(is_new, "{place}: an earlier line has the id {id:?}\n  give each its own");
        marked.case.question.id = Some(Id::Text(id));
        replies.push(marked);
    }
    if let [first, ..] = unanswered[..] {
        messages::warning(&format!(
            "chats that do not end in a reply, left out: {} (see line {first})",
            unanswered.len()
        ));
    }
    ensure!(!replies.is_empty(), "{} holds no replies", file.display());
    Ok(replies)
}
