//! The flags that choose questions, which `eval` and `compare` share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;

use super::{messages, print};
use crate::evaluation::dataset::plan::{Shard, plan};
use crate::evaluation::dataset::{Columns, Dataset};
use crate::json_text;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct DataFlags {
    /// SQuAD, CoQA, TriviaQA, NQ-open, or your own JSON, JSON Lines, CSV or TSV
    #[arg(value_name = "DATA")]
    pub path: PathBuf,
    /// Ask exactly N questions, from passages in a random order
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Seeds that order, where --seed seeds the samples
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub order_seed: u32,
    /// Ask each turn of a CoQA story with the turns before it
    #[arg(long)]
    history: bool,
    #[command(flatten)]
    columns: ColumnFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Columns of your own files")]
struct ColumnFlags {
    /// If it is not question, query or prompt
    #[arg(long, value_name = "NAME")]
    question_column: Option<String>,
    /// If it is not context, passage, story or paragraph
    #[arg(long, value_name = "NAME")]
    context_column: Option<String>,
    /// A column of references; repeat it for several
    #[arg(long, value_name = "NAME")]
    answer_column: Vec<String>,
    /// Split a cell into several references at this text
    #[arg(long, value_name = "TEXT")]
    answer_separator: Option<String>,
    /// If it is not id, question_id or qid
    #[arg(long, value_name = "NAME")]
    id_column: Option<String>,
}

impl DataFlags {
    /// Checks the whole file, and says what it holds.
    pub fn read(&self, _settings: &Settings) -> Result<Dataset> {
        let columns = Columns {
            question: self.columns.question_column.clone(),
            context: self.columns.context_column.clone(),
            id: self.columns.id_column.clone(),
            references: self.columns.answer_column.clone(),
            separator: self.columns.answer_separator.clone(),
            earlier_turns: self.history,
        };
        let dataset = Dataset::read(&self.path, &columns)?;
        describe(&dataset, &self.name(), self.limit());
        Ok(dataset)
    }

    /// Prints the questions that a run would ask, as lines that `ask --jsonl` can read.
    pub fn print_questions(&self, dataset: &Dataset, shard: Shard) -> Result<()> {
        for planned in plan(&dataset.items, self.order_seed, self.limit(), shard) {
            let (item, question) = (planned.item, &planned.item.question);
            let mut line = serde_json::json!({
                "id": item.id, "question": question.text, "context": question.context,
                "references": item.references,
            });
            if !question.history.is_empty() {
                line["history"] = serde_json::to_value(&question.history)?;
            }
            print(json_text::line(&line)?)?;
        }
        Ok(())
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn limit(&self) -> Option<usize> {
        self.limit.map(usize::from)
    }
}

fn describe(dataset: &Dataset, name: &str, limit: Option<usize>) {
    let count = dataset.items.len();
    let mut parts = vec![messages::questions(count)];
    parts.extend(dataset.reading.clone());
    let unreferenced = dataset.items.iter().filter(|item| item.references.is_empty()).count();
    parts.extend(
        (0 < unreferenced && unreferenced < count)
            .then(|| format!("{unreferenced} with no reference")),
    );
    parts.extend(
        (dataset.unanswerable > 0)
            .then(|| format!("{} unanswerable left out", dataset.unanswerable)),
    );
    messages::note(&format!("{name}: {}", parts.join(", ")));
    if let Some(limit) = limit.filter(|&limit| limit > count) {
        messages::warning(&format!("--limit is {limit}, but there are only {count}"));
    }
}
