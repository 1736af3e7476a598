//! Choosing a format, for `report`, `compare` and `calibrate`.

use anyhow::Result;
use cleanse_reports::analysis::Run;
use cleanse_reports::render::{self, Document};

use super::messages;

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
        match self {
            Self::Table => Ok(render::terminal::render(document)),
            Self::Json => render::json::render(document),
            Self::Csv => render::csv::render(document),
            Self::Markdown => Ok(render::markdown::render(document)),
            Self::Latex => Ok(render::latex::render(document)),
            Self::Html => render::html::page(document),
            Self::Svg => render::svg::render(document),
        }
    }
}

pub fn warn_of<'a>(runs: impl ExactSizeIterator<Item = &'a Run>) {
    let are_several = runs.len() > 1;
    for run in runs {
        let whose = if are_several { format!("{}: ", run.label) } else { String::new() };
        run.warnings.iter().for_each(|warning| messages::warning(&format!("{whose}{warning}")));
    }
}
