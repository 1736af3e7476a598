//! From the records of a user's own file to questions.

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::Value;

use super::choices::{AnswerForm, Choices};
use super::columns::{Column, Columns};
use super::fields::{Record, key, text_in};
use super::{Options, Raw, history, passages, references};

/// Test sets whose answers are withheld give this for the right choice.
const NO_CHOICE: &str = "-1";

/// The columns, and what only a look at the whole file can tell about their cells.
pub struct Layout<'a> {
    columns: Columns<'a>,
    separator: Option<&'a str>,
    /// For each column of references in CSV or TSV, whether it holds only floats.
    holds_floats: Option<Vec<bool>>,
    answer_form: Option<AnswerForm>,
    pub warning: Option<String>,
}

impl<'a> Layout<'a> {
    pub fn of(records: &[&'a Record], is_untyped: bool, options: &'a Options) -> Result<Self> {
        let layout = Self::with(records, is_untyped, options, true)?;
        // A column "options" in which no answer is found holds something other than choices.
        let is_guessed = options.choices.is_empty() && options.answer_form.is_none();
        if is_guessed && layout.has_stray_choices(records) {
            return Self::with(records, is_untyped, options, false);
        }
        Ok(layout)
    }

    fn with(
        records: &[&'a Record],
        is_untyped: bool,
        options: &'a Options,
        seeks_choices: bool,
    ) -> Result<Self> {
        let columns = Columns::find(records, options, seeks_choices)?;
        let is_float =
            |cell: &Value| cell.as_str().map(str::trim).is_some_and(references::is_float);
        let holds_floats = |column: &Column<'_>| column.cells(records).all(is_float);
        let mut layout = Self {
            holds_floats: is_untyped.then(|| columns.references.iter().map(holds_floats).collect()),
            separator: options.separator.as_deref().filter(|text| !text.is_empty()),
            answer_form: options.answer_form,
            warning: None,
            columns,
        };
        if layout.answer_form.is_none() && !layout.columns.choices.is_empty() {
            layout.infer_answer_form(records);
        }
        Ok(layout)
    }

    fn has_stray_choices(&self, records: &[&Record]) -> bool {
        let is_among_choices = |record: &&Record| {
            let answers = self.answers(record).ok().filter(|answers| !answers.is_empty())?;
            let right =
                self.choices(record).and_then(|choices| self.right_choices(&choices, &answers));
            Some(right.is_ok())
        };
        let mut findings = records.iter().filter_map(is_among_choices).peekable();
        !self.columns.choices.is_empty() && findings.peek().is_some() && !findings.contains(&true)
    }

    pub fn describe(&self) -> String {
        let answer_form = self.answer_form.filter(|_| !self.columns.choices.is_empty());
        self.columns.describe(answer_form.map(AnswerForm::in_words))
    }

    pub fn read(&self, record: &Record) -> Result<Raw> {
        let columns = &self.columns;
        let text = |column: Option<&Column<'_>>| match column {
            Some(column) => text_in(column.name(), column.of(record)?),
            None => Ok(None),
        };
        let question = text(Some(&columns.question))?.unwrap_or_default();
        let (choices, answers) = (self.choices(record)?, self.answers(record)?);
        let references = if choices.is_empty() {
            references::meant_by(answers, &question)
        } else {
            choices.references(&self.right_choices(&choices, &answers)?)
        };
        let passages = columns.passages.iter().map(|column| passages::in_cell(column.of(record)?));
        let history = columns.history.iter().map(|column| history::in_cell(column.of(record)?));
        let marks_no_answer =
            |column: &Column<'_>| column.of(record).is_ok_and(references::marks_no_answer);
        Ok(Raw {
            id: text(columns.id.as_ref())?,
            question: if question.trim().is_empty() { question } else { choices.below(&question) },
            passages: passages.flatten_ok().try_collect()?,
            history: history.flatten_ok().try_collect()?,
            references,
            is_unanswerable: columns.references.iter().any(marks_no_answer)
                || text(columns.is_impossible.as_ref())?.is_some_and(|flag| key(&flag) == "true"),
        })
    }

    /// The references as the file gives them.
    fn answers(&self, record: &Record) -> Result<Vec<String>> {
        let mut answers = Vec::new();
        for (index, column) in self.columns.references.iter().enumerate() {
            let cell = column.of(record)?;
            let whole_number = (self.holds_floats.as_ref().zip(cell.as_str()))
                .and_then(|(floats, cell)| references::whole_number(cell.trim(), floats[index]));
            match whole_number {
                Some(number) => answers.push(number.to_owned()),
                None => answers.extend(references::in_cell(cell, self.separator)?),
            }
        }
        answers.retain(|answer| !answer.trim().is_empty());
        Ok(answers)
    }

    fn choices(&self, record: &Record) -> Result<Choices> {
        match &self.columns.choices[..] {
            [] => Ok(Choices::default()),
            [list] => Choices::in_cell(list.of(record)?, self.separator),
            columns => {
                let cells: Vec<&Value> =
                    columns.iter().map(|column| column.of(record)).try_collect()?;
                Choices::of(cells.into_iter().map(|cell| (None, cell)))
            }
        }
    }

    fn right_choices(&self, choices: &Choices, answers: &[String]) -> Result<Vec<usize>> {
        let form = self.answer_form.unwrap_or(AnswerForm::Letter);
        // A sheet that people typed may give letters in some rows and texts in others.
        let forms = match form {
            AnswerForm::Letter => vec![form, AnswerForm::Text],
            AnswerForm::Text => vec![form, AnswerForm::Letter],
            _ => vec![form],
        };
        let mut right = Vec::new();
        for answer in answers {
            let found = forms.iter().find_map(|&form| choices.find(answer, form));
            ensure!(
                found.is_some() || answer.trim() == NO_CHOICE,
                "the answer {answer:?} is none of the choices, with answers read as {}\n  \
                 correct it, or use --answer-form or --ignore-column",
                form.in_words()
            );
            right.extend(found);
        }
        Ok(right)
    }

    /// One form holds for the whole file, since a single answer such as 2 can fit several.
    fn infer_answer_form(&mut self, records: &[&Record]) {
        let mut forms = AnswerForm::ALL.to_vec();
        let cells = self.columns.references.iter().flat_map(|column| column.cells(records));
        if cells.into_iter().all(Value::is_number) {
            // Where a file can tell numbers from text, a number is first of all an index.
            forms.sort_by_key(|form| *form == AnswerForm::Text);
        }
        let mut readings = forms.iter().map(|&form| (form, Vec::new())).collect_vec();
        for record in records {
            // A row that cannot be read gets its error later, with its place.
            let (Ok(choices), Ok(answers)) = (self.choices(record), self.answers(record)) else {
                continue;
            };
            let given = |answer: &&String| !choices.is_empty() && answer.trim() != NO_CHOICE;
            for (form, found) in &mut readings {
                found
                    .extend(answers.iter().filter(given).map(|answer| choices.find(answer, *form)));
            }
        }
        let misses = |found: &[Option<usize>]| found.iter().filter(|index| index.is_none()).count();
        let best = readings.into_iter().min_set_by_key(|(_, found)| misses(found));
        let Some(((form, found), rivals)) = best.split_first() else { return };
        self.answer_form = Some(*form);
        self.warning = rivals.iter().find(|(_, other)| other != found).map(|(rival, _)| {
            format!(
                "the answers were read as {}, but they could be {}\n  say which with --answer-form {} or {}",
                form.in_words(), rival.in_words(), form.name(), rival.name()
            )
        });
    }
}
