//! The page of a comparison.

use anyhow::Result;
use itertools::Itertools;
use minijinja::context;
use minijinja::value::Serde;

use super::{figure, render, script_data};
use crate::analysis::study::{Comparison, Shortlist, Study};
use crate::render::plot::study::{Panel, paired_scores};
use crate::render::tables;

pub fn page(study: &Study) -> Result<String> {
    let plot = |panel: Panel| anyhow::Ok(figure(panel.title(), panel.alone(study)?));
    let scatter = |c: &Comparison| anyhow::Ok(figure(&c.label, paired_scores(study, c)?));
    let plots: Vec<_> = Panel::all_in(study).into_iter().map(plot).try_collect()?;
    let paired: Vec<_> = study.others().map(scatter).try_collect()?;
    let warnings = study.report.runs.iter().flat_map(|(run, _)| {
        run.warnings.iter().map(|warning| format!("{}: {warning}", run.label))
    });
    let values = context! {
        conclusion => study.shortlist.in_words(),
        reference => study.reference.label.as_str(),
        model => study.reference.model.as_str(),
        labels => Serde(study.others().map(|other| &other.label).collect_vec()),
        warnings => Serde(warnings.collect_vec()),
        tables => Serde(tables::study(study)),
        plots,
        paired,
        cases => script_data(&study.others().map(|other| study.changed(other)).collect_vec())?,
    };
    render("study.html", values)
}

pub fn of_shortlist(list: &Shortlist) -> Result<String> {
    let values = context! {
        conclusion => list.in_words(),
        model => list.files[0].model.as_str(),
        tables => Serde(tables::shortlist(list)),
    };
    render("shortlist.html", values)
}
