//! Choosing a format, for `report`, `compare` and `calibrate`.

use anyhow::Result;

use super::messages;
use crate::analysis::Run;
use crate::render::{self, Document};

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

impl Format {
    pub fn render(self, document: &Document<'_>) -> Result<String> {
        let format: &dyn render::Format = match self {
            Self::Table => &render::Terminal,
            Self::Json => &render::Json,
            Self::Csv => &render::Csv,
            Self::Markdown => &render::Markdown,
            Self::Latex => &render::Latex,
            Self::Html => &render::Html,
            Self::Svg => &render::Svg,
        };
        format.render(document)
    }
}

pub fn warn_of<'a>(runs: impl ExactSizeIterator<Item = &'a Run>) {
    let are_several = runs.len() > 1;
    for run in runs {
        let whose = if are_several { format!("{}: ", run.label) } else { String::new() };
        run.warnings.iter().for_each(|warning| messages::warning(&format!("{whose}{warning}")));
    }
}
