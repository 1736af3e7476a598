//! Choosing a renderer, for `report` and `compare`.

use anyhow::Result;
use itertools::Itertools;

use super::messages;
use crate::analysis::calibrate::Fitting;
use crate::analysis::study::Study;
use crate::analysis::{Report, Run};
use crate::error::Usage;
use crate::render::tables::{self, Section};
use crate::render::{csv, html, json, latex, markdown, plot, terminal};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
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

pub fn warn_of<'a>(runs: impl ExactSizeIterator<Item = &'a Run>) {
    let are_several = runs.len() > 1;
    for run in runs {
        let whose = if are_several { format!("{}: ", run.label) } else { String::new() };
        run.warnings.iter().for_each(|warning| messages::warning(&format!("{whose}{warning}")));
    }
}

pub fn figures(report: &Report, format: Format) -> Result<String> {
    match format {
        Format::Json => json::report(report, None),
        Format::Csv => csv::report(report),
        Format::Html => html::report(report),
        Format::Svg => plot::sweeps(report),
        Format::Table | Format::Markdown | Format::Latex => {
            Ok(typeset(&tables::report(report), format))
        }
    }
}

pub fn comparison(study: &Study, format: Format) -> Result<String> {
    let lead = match format {
        Format::Json => return json::report(&study.report, Some(study)),
        Format::Csv => return csv::study(study),
        Format::Html => return html::study(study),
        Format::Svg => return plot::study::figure(study),
        Format::Table => terminal::prose,
        Format::Markdown => markdown::escaped,
        Format::Latex => latex::escaped,
    };
    Ok(format!("{}\n\n{}", lead(&study.conclusion.text), typeset(&tables::study(study), format)))
}

pub fn questions(runs: &[Run], grader: &str, format: Format) -> Result<String> {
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

pub fn fitting(fitting: &Fitting, format: Format) -> Result<String> {
    match (format, &fitting.cross_validated.reliability) {
        (Format::Json, _) => json::fitting(fitting),
        (Format::Svg, Some(found)) => plot::reliability(found),
        (Format::Table | Format::Markdown | Format::Latex, _) => {
            Ok(typeset(&tables::fitting(fitting), format))
        }
        (Format::Csv | Format::Html | Format::Svg, _) => Err(Usage(
            "calibrate has no csv or html form\n  `cleanse report --calibration` has both".into(),
        )
        .into()),
    }
}

fn typeset(sections: &[Section], format: Format) -> String {
    match format {
        Format::Markdown => markdown::sections(sections),
        Format::Latex => latex::sections(sections),
        _ => terminal::sections(sections),
    }
}
