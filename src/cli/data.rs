//! The flags that choose questions, which `eval` and `compare` share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use cleanse_base::json_text;
use cleanse_base::settings::Settings;
use cleanse_base::text_file::STDIN;
use cleanse_datasets::plan::Shard;
use cleanse_datasets::{AnswerForm, Dataset, Options};
use cleanse_store::Store;
use itertools::Itertools;

use super::{messages, print};
use crate::evaluation::evaluate::Questions;
use crate::evaluation::progress;

#[derive(clap::Args)]
pub struct DataFlags {
    /// Read this file (JSON, JSON Lines, CSV, TSV, xlsx, Parquet or Arrow; - is stdin), or fetch
    /// squad, squad-v2, coqa, triviaqa, nq-open or popqa
    #[arg(value_name = "DATA", required = true)]
    pub data: Option<PathBuf>,
    /// Ask exactly N questions, from passages in a random order
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Seed the order of the questions; --seed seeds the samples
    #[arg(long, value_name = "N", default_value_t = 0)]
    order_seed: u32,
    /// Ask each turn of a CoQA story with the turns before it
    #[arg(long)]
    history: bool,
    #[command(flatten)]
    columns: ColumnFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Columns of your own files")]
struct ColumnFlags {
    /// Read the questions from this column
    #[arg(long, value_name = "NAME")]
    question_column: Option<String>,
    /// Read the passages from this column; repeat it for several
    #[arg(long, value_name = "NAME")]
    context_column: Vec<String>,
    /// Read the references from this column; repeat it for several
    #[arg(long, value_name = "NAME")]
    answer_column: Vec<String>,
    /// Split a cell into several references or choices at this text
    #[arg(long, value_name = "TEXT")]
    answer_separator: Option<String>,
    /// Read a list of choices from this column; or repeat it, with a column for each choice
    #[arg(long, value_name = "NAME")]
    choices_column: Vec<String>,
    /// Say how the file names the right choice: by letter, by text, or by an index from 0 or 1
    #[arg(long, value_name = "FORM", value_parser = answer_form())]
    answer_form: Option<AnswerForm>,
    /// Read the ids from this column
    #[arg(long, value_name = "NAME")]
    id_column: Option<String>,
    /// Leave this column out, whatever its name; repeat it for several
    #[arg(long, value_name = "NAME")]
    ignore_column: Vec<String>,
    /// Read this sheet of a spreadsheet
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

fn answer_form() -> impl TypedValueParser<Value = AnswerForm> {
    let named = |name: String| AnswerForm::ALL.into_iter().find(|form| form.name() == name);
    let names = PossibleValuesParser::new(AnswerForm::ALL.map(AnswerForm::name));
    names.try_map(move |name| named(name).ok_or("unknown form"))
}

impl DataFlags {
    /// This is empty where there is no data, which only `compare` allows.
    pub fn path(&self) -> &Path {
        self.data.as_deref().unwrap_or(Path::new(""))
    }

    pub fn built_in(&self) -> Questions {
        let (name, limit) = ("the built-in questions".to_owned(), self.limit.map(usize::from));
        Questions { dataset: Dataset::built_in(), name, order_seed: self.order_seed, limit }
    }

    /// Fetches a named data set, checks the whole file, and says what it holds.
    pub fn read(&self, settings: &Settings) -> Result<Questions> {
        let columns = &self.columns;
        let options = Options {
            question: columns.question_column.clone(),
            id: columns.id_column.clone(),
            passages: columns.context_column.clone(),
            choices: columns.choices_column.clone(),
            references: columns.answer_column.clone(),
            ignored: columns.ignore_column.clone(),
            separator: columns.answer_separator.clone(),
            answer_form: columns.answer_form,
            sheet: columns.sheet.clone(),
            earlier_turns: self.history,
        };
        let path = self.path();
        let (file, name) = if path == Path::new(STDIN) {
            (path.to_owned(), "stdin".as_ref())
        } else {
            (Store::new(None, settings)?.data_file(path)?, path.file_name().unwrap_or_default())
        };
        let name = name.to_string_lossy().into_owned();
        let (dataset, limit) = (Dataset::read(&file, &options)?, self.limit.map(usize::from));
        describe(&dataset, &name, limit);
        Ok(Questions { dataset, name, order_seed: self.order_seed, limit })
    }
}

/// Prints the questions that a run would ask, as lines that `ask --jsonl` can read.
pub fn print_questions(questions: &Questions, shard: Shard) -> Result<()> {
    for planned in questions.plan(shard) {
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

fn describe(dataset: &Dataset, name: &str, limit: Option<usize>) {
    let (count, unanswerable) = (dataset.items.len(), dataset.unanswerable);
    let mut parts = vec![progress::questions(count)];
    let unreferenced = dataset.items.iter().filter(|item| item.references.is_empty()).count();
    parts.extend((unreferenced > 0).then(|| format!("{unreferenced} with no reference")));
    parts.extend((unanswerable > 0).then(|| format!("{unanswerable} unanswerable left out")));
    let reading = dataset.reading.iter().map(|reading| format!("\n  {reading}")).join("");
    messages::note(&format!("{name}: {}{reading}", parts.join(", ")));
    dataset.warnings.iter().for_each(|warning| messages::warning(warning));
    if let Some(limit) = limit.filter(|&limit| limit > count) {
        messages::warning(&format!("--limit is {limit}, but there are only {count}"));
    }
}
