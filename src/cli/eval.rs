//! `cleanse eval`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;

use super::flags::{self, GradingFlags, ModelFlags};
use super::logging::{self, Tally};
use super::{Outcome, messages, print};
use crate::dataset::plan::{Shard, plan};
use crate::dataset::{Columns, Dataset};
use crate::run::evaluate::Evaluation;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse eval dev-v2.0.json --limit 500 --out squad.jsonl
  cleanse eval quiz.csv --answer-column Gold --answer-separator ';' --dry-run

The same command resumes a run, and a larger --limit extends it.")]
pub struct Args {
    /// SQuAD, CoQA, TriviaQA, NQ-open, or your own JSON, JSON Lines, CSV or TSV
    data: PathBuf,
    /// The run log to write or resume
    #[arg(short, long, value_name = "RUN.jsonl", required_unless_present = "dry_run")]
    out: Option<PathBuf>,
    /// Ask exactly N questions, from passages in a random order
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Seeds that order, where --seed seeds the samples
    #[arg(long, value_name = "N", default_value_t = 0)]
    order_seed: u32,
    /// Ask only part I of N; `report` joins the parts
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
    /// Print the questions as JSON lines, as they were read, and load no model
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    columns: ColumnFlags,
    #[command(flatten)]
    grading: GradingFlags,
    #[command(flatten)]
    model: ModelFlags,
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

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let (settings, grader) = (self.model.settings()?, self.grading.grader()?);
        let columns = Columns {
            question: self.columns.question_column,
            context: self.columns.context_column,
            id: self.columns.id_column,
            references: self.columns.answer_column,
            separator: self.columns.answer_separator,
        };
        let dataset = Dataset::read(&self.data, &columns)?;
        let data_name = self.data.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let limit = self.limit.map(usize::from);
        describe(&dataset, &data_name, limit);

        let Some(out) = self.out.filter(|_| !self.dry_run) else {
            for item in plan(&dataset.items, self.order_seed, limit, self.shard)
                .iter()
                .map(|next| next.item)
            {
                let (question, context) = (&item.question.text, &item.question.context);
                print(serde_json::json!({
                    "id": item.id, "question": question, "context": context, "references": item.references,
                }))?;
            }
            return Ok(Outcome::Done);
        };
        let claim = logging::claim(&out, &self.data)?;
        let evaluation = Evaluation {
            dataset: &dataset,
            data_name,
            settings: &settings,
            files: flags::fetch(&settings)?,
            order_seed: self.order_seed,
            limit,
            shard: self.shard,
        };
        let mut tally = Tally::new(grader, settings.template()?.first_reference_only);
        evaluation.run(claim, &mut tally)?;
        Ok(tally.conclude(&out))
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
