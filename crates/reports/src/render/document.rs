//! The things that a format can be asked to write.

use anyhow::Result;
use cleanse_base::error::{ErrorKind, unknown_with};
use itertools::Itertools;

use super::finding;
use super::tables::{self, Section};
use crate::analysis::calibrate::Fitting;
use crate::analysis::checks::CheckReport;
use crate::analysis::study::{Shortlist, Study};
use crate::analysis::{Report, Run};

pub enum Document<'a> {
    Figures(&'a Report),
    Checks(&'a CheckReport),
    Comparison(&'a Study),
    /// A comparison on a text alone.
    Shortlist(&'a Shortlist),
    /// A comparison's recommendation and its one table.
    Brief(&'a Shortlist),
    Questions {
        runs: &'a [Run],
        grader: String,
    },
    Fitting(&'a Fitting),
    /// The tables that `--table` picked from one of the others.
    Picked(Vec<Section>),
}

impl Document<'_> {
    /// Keeps only the table of this name, if one is given. A name such as `detection` also stands
    /// for `detection-1`, `detection-2` and so on.
    pub fn only(self, name: Option<&str>) -> Result<Self> {
        let Some(name) = name else { return Ok(self) };
        let mut sections = self.all_sections();
        let names = sections.iter().map(|section| &section.name).join(", ");
        sections.retain(|section| section.name == name || section.kind == name);
        if sections.is_empty() {
            return Err(unknown_with(&format!("choose from {names}"), "table", name));
        }
        Ok(Self::Picked(sections))
    }

    /// Gives the paragraphs that stand above the tables.
    pub(super) fn lead(&self) -> Vec<String> {
        match self {
            Self::Figures(report) => vec![finding::finding(report)],
            Self::Checks(report) => vec![finding::of_checks(report)],
            Self::Comparison(study) => study.shortlist.in_words(),
            Self::Shortlist(list) | Self::Brief(list) => list.in_words(),
            _ => Vec::new(),
        }
    }

    pub(super) fn sections(&self) -> Vec<Section> {
        let mut sections = self.all_sections();
        sections.retain(|section| !section.is_optional || matches!(self, Self::Picked(_)));
        sections
    }

    fn all_sections(&self) -> Vec<Section> {
        match self {
            Self::Figures(report) => tables::report(report),
            Self::Checks(report) => tables::checks(report),
            Self::Comparison(study) => tables::study(study),
            Self::Shortlist(list) => tables::shortlist(list),
            Self::Brief(list) => vec![tables::files(list)],
            Self::Questions { runs, grader } => tables::listings(runs, grader),
            Self::Fitting(fitting) => tables::fitting(fitting),
            Self::Picked(sections) => sections.clone(),
        }
    }

    /// Makes the error of a format in which this document has no form.
    pub(super) fn has_no_form(&self, format: &str) -> anyhow::Error {
        let (subject, advice) = match self {
            Self::Questions { .. } => ("--questions", "the HTML page lists them without it"),
            Self::Fitting(_) => ("calibrate", "`cleanse report --calibration` has every form"),
            Self::Picked(_) => ("--table", "choose --format table, markdown or latex"),
            Self::Shortlist(_) => ("a comparison with no questions", "choose another --format"),
            _ => ("this report", "choose another --format"),
        };
        ErrorKind::Usage.error(format!("{subject} has no {format} form\n  {advice}"))
    }
}
