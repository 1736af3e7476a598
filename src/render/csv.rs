//! Figures and questions as CSV, with fractions at full precision and an empty cell for null.

use anyhow::Result;
use itertools::Itertools;

use super::terminal::harmless_lines;
use crate::analysis::{Metrics, Report, Run};
use crate::score::Score;
use crate::stats::bootstrap::Estimate;

type Row = Vec<(String, String)>;

/// A row for each run and score.
pub fn report(report: &Report) -> Result<String> {
    let mut rows = Vec::new();
    for (run, summary) in &report.runs {
        let names = &run.header.names;
        for (score, found) in &summary.scores {
            let mut row = named([
                ("run", text(&run.label)),
                ("model", text(&names.model)),
                ("nli", text(&names.nli)),
                ("data", text(&names.data)),
                ("prompt", text(&names.prompt)),
                ("seed", run.header.identity.sampling.seed.to_string()),
                ("grader", text(&report.grader)),
                ("questions", summary.questions.to_string()),
                ("graded", summary.graded.to_string()),
                ("accuracy", cell(summary.accuracy)),
                ("rouge_l", cell(summary.rouge_l)),
                ("exact_match", cell(summary.exact_match)),
                ("token_f1", cell(summary.token_f1)),
                ("cluster_gap", cell(summary.cluster_gap)),
                ("score", score.to_string()),
                ("left_out", found.left_out.to_string()),
            ]);
            row.extend(estimates("", found.metrics.all()));
            row.extend(estimates(
                "_minus_cleanse",
                found.minus_cleanse.as_ref().map_or([None; 3], Metrics::all),
            ));
            rows.push(row);
        }
    }
    write(rows.into_iter())
}

/// With its `correct` column edited, this is a file for `--labels`.
pub fn questions(runs: &[Run]) -> Result<String> {
    write(runs.iter().flat_map(|run| {
        run.least_certain_first().into_iter().map(|case| {
            let mut row = named([
                ("run", text(&run.label)),
                ("id", text(&case.id)),
                ("question", text(&case.question)),
                ("answer", text(case.answer.as_deref().unwrap_or_default())),
                ("references", text(&case.references.join(" | "))),
                ("correct", cell(case.correct)),
                ("rouge_l", cell(case.rouge_l)),
                ("verdict", cell(case.verdict)),
                ("clusters", case.clusters.len().to_string()),
                ("error", text(case.error.as_deref().unwrap_or_default())),
            ]);
            row.extend(
                Score::ALL.map(|score| (score.to_string(), cell(score.value(&case.scores)))),
            );
            row
        })
    }))
}

fn estimates(suffix: &str, estimates: [Option<Estimate>; 3]) -> Row {
    let cells = |(metric, estimate): (&str, Option<Estimate>)| {
        let parts = estimate.map_or([None; 3], |e| [Some(e.value), e.low, e.high]);
        ["", "_low", "_high"]
            .iter()
            .zip(parts)
            .map(|(end, x)| (format!("{metric}{suffix}{end}"), cell(x)))
            .collect_vec()
    };
    ["auroc", "pcc", "prr"].into_iter().zip(estimates).flat_map(cells).collect()
}

fn named<const N: usize>(cells: [(&str, String); N]) -> Row {
    cells.map(|(name, cell)| (name.to_owned(), cell)).into()
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// A spreadsheet would run text that starts like a formula; an apostrophe keeps it text.
fn text(text: &str) -> String {
    let text = harmless_lines(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

fn write(rows: impl Iterator<Item = Row>) -> Result<String> {
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    for (index, row) in rows.enumerate() {
        if index == 0 {
            writer.write_record(row.iter().map(|(name, _)| name))?;
        }
        writer.write_record(row.iter().map(|(_, cell)| cell))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?.trim_end().to_owned())
}
