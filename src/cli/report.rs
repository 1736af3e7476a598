//! `cleanse report`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use itertools::Itertools;

use super::flags::GradingFlags;
use super::logging::refuse_overwriting;
use super::{Outcome, messages, print};
use crate::analysis::{self, Report, Run};
use crate::error::Usage;
use crate::log::Reader;
use crate::render::tables::{self, Section};
use crate::render::{csv, html, json, latex, markdown, plot, terminal};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse report run.jsonl
  cleanse report squad.jsonl coqa.jsonl --format latex
  cleanse report shard-*.jsonl --correct contains --out report.html")]
pub struct Args {
    /// Shards of one run are joined; other runs stand side by side
    #[arg(value_name = "RUN.jsonl", required = true)]
    logs: Vec<PathBuf>,
    /// svg is the plot of AUROC against the ROUGE-L threshold [default: by --out's ending, or table]
    #[arg(short, long)]
    format: Option<Format>,
    /// Write to this file, not to stdout
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// List every question, least certain first, in place of the figures
    #[arg(long)]
    questions: bool,
    #[command(flatten)]
    grading: GradingFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
    #[value(alias = "md")]
    Markdown,
    #[value(alias = "tex")]
    Latex,
    Html,
    Svg,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let by_ending = || Format::from_str(self.out.as_ref()?.extension()?.to_str()?, true).ok();
        let format = self.format.or_else(by_ending).unwrap_or(Format::Table);
        if let Some(out) = &self.out {
            self.protect_inputs(out)?;
            console::set_colors_enabled(false);
        }
        let grader = self.grading.grader()?;
        let runs = analysis::load(&self.logs, &grader)?;
        for run in &runs {
            let whose = if runs.len() > 1 { format!("{}: ", run.label) } else { String::new() };
            run.warnings.iter().for_each(|warning| messages::warning(&format!("{whose}{warning}")));
        }
        let text = match self.questions {
            true => questions(&runs, &grader.to_string(), format)?,
            false => figures(&Report::of(runs, &grader), format)?,
        };
        match &self.out {
            Some(out) => std::fs::write(out, text + "\n")
                .with_context(|| format!("cannot write {}", out.display()))?,
            None => print(text)?,
        }
        Ok(Outcome::Done)
    }

    fn protect_inputs(&self, out: &Path) -> Result<()> {
        for input in self.logs.iter().chain(&self.grading.labels) {
            refuse_overwriting(out, input)?;
        }
        ensure!(
            !(out.is_file() && Reader::open(out).is_ok()),
            "{} is a run log, so it is left alone\n  give --out another name",
            out.display()
        );
        Ok(())
    }
}

fn figures(report: &Report, format: Format) -> Result<String> {
    match format {
        Format::Json => json::report(report),
        Format::Csv => csv::report(report),
        Format::Html => html::page(report),
        Format::Svg => plot::sweeps(report),
        Format::Table | Format::Markdown | Format::Latex => {
            Ok(typeset(&tables::report(report), format))
        }
    }
}

fn questions(runs: &[Run], grader: &str, format: Format) -> Result<String> {
    let section = |run| tables::questions("Questions", run, &run.least_certain_first(), grader);
    match format {
        Format::Json => json::questions(runs, grader),
        Format::Csv => csv::questions(runs),
        Format::Html | Format::Svg => Err(Usage(
            "--questions has no html or svg form\n  the HTML page lists them without it".into(),
        )
        .into()),
        Format::Table | Format::Markdown | Format::Latex => {
            Ok(typeset(&runs.iter().map(section).collect_vec(), format))
        }
    }
}

fn typeset(sections: &[Section], format: Format) -> String {
    match format {
        Format::Markdown => markdown::sections(sections),
        Format::Latex => latex::sections(sections),
        _ => terminal::sections(sections),
    }
}
