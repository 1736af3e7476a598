//! Finding the answers that the rows of a user's file are about. What a row says of one answer's
//! text never passes to another text.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use cleanse_base::safe_text::{harmless_lines, in_cell};
use cleanse_method::grade::Remark;
use itertools::Itertools;

use super::{Case, Run};

/// A spreadsheet keeps 15 digits, so a longer number no longer tells which id it was.
const LARGEST_EXACT: f64 = 1e15;

/// How the rows of one file fall on the cases of one run.
pub struct Placement<'a, T> {
    /// Each case has the rows that are about its answer.
    pub by_case: Vec<Vec<&'a Remark<T>>>,
    /// A case is here with the first row that has its id but is about another answer.
    misfits: HashMap<usize, &'a Remark<T>>,
    unknown_ids: usize,
}

/// Gives a placement for each run. `what` names the rows in messages, such as "labels".
///
/// A row that does not name its answer is about that of the run which it names, or else of the
/// first run that has its id.
pub fn place<'a, T>(
    remarks: &'a [Remark<T>],
    runs: &[Run],
    what: &str,
) -> Result<Vec<Placement<'a, T>>> {
    let indexes = runs.iter().map(Ids::of).collect_vec();
    let mut placements = runs.iter().map(Placement::empty).collect_vec();
    for remark in remarks {
        let found: Vec<_> = indexes.iter().map(|ids| ids.find(remark)).try_collect()?;
        let holders =
            runs.iter().zip(&found).filter_map(|(run, at)| Some((run, &run.cases[(*at)?])));
        let owner = holders.min_by_key(|(run, _)| !remark.names_run(&run.label));
        let is_owners = |case: &Case| {
            owner.is_some_and(|(_, its)| its.question == case.question && its.answer == case.answer)
        };
        for ((run, placement), at) in runs.iter().zip(&mut placements).zip(found) {
            let Some(at) = at else {
                placement.unknown_ids += 1;
                continue;
            };
            let case = &run.cases[at];
            if fits(remark, case) && (remark.answer.is_some() || is_owners(case)) {
                placement.by_case[at].push(remark);
            } else {
                placement.misfits.entry(at).or_insert(remark);
            }
        }
    }
    ensure!(
        placements.iter().any(|placement| placement.unknown_ids < remarks.len()),
        "no id in the {what} is in {}\n  `cleanse report --questions --format csv` lists its ids",
        runs.iter().flat_map(|run| &run.files).join(", ")
    );
    // A listing of several runs has a row for each, and they may have given the same answer.
    for (run, placement) in runs.iter().zip(&mut placements) {
        for remarks in &mut placement.by_case {
            if remarks.iter().any(|remark| remark.names_run(&run.label)) {
                remarks.retain(|remark| remark.names_run(&run.label));
            }
        }
    }
    Ok(placements)
}

fn fits<T>(remark: &Remark<T>, case: &Case) -> bool {
    remark.fits(&case.question, case.answer.as_deref().unwrap_or_default())
}

impl<T> Placement<'_, T> {
    fn empty(run: &Run) -> Self {
        Self { by_case: vec![Vec::new(); run.cases.len()], misfits: HashMap::new(), unknown_ids: 0 }
    }

    pub fn warnings(&self, what: &str) -> Vec<String> {
        let unknown = self.unknown_ids;
        let unknown =
            (unknown > 0).then(|| format!("{what} whose id is not in the run: {unknown}"));
        let misfits = self.misfits.iter().filter(|(at, _)| self.by_case[**at].is_empty());
        let example = misfits.clone().min_by_key(|(at, _)| **at).map(|(_, remark)| {
            let cause = match (&remark.answer, &remark.question) {
                (None, None) => "with no answer column, a row is about the first run's answer",
                _ => "its question or answer differs from the log's",
            };
            format!(
                "{what} left out because they are about another answer: {} (see {}; {cause})",
                misfits.count(),
                remark.place
            )
        });
        unknown.into_iter().chain(example).collect()
    }
}

/// A run's cases under each way in which their ids come back from a spreadsheet.
struct Ids<'a> {
    cases: &'a [Case],
    by_text: HashMap<String, usize>,
    by_number: HashMap<u64, Vec<usize>>,
}

impl<'a> Ids<'a> {
    fn of(run: &'a Run) -> Self {
        let ids = run.cases.iter().map(|case| case.id.as_str()).zip(0..);
        // Where two ids share a spelling, the later one wins: that in which a listing writes it.
        let spellings: [fn(&str) -> String; 3] = [harmless_lines, str::to_owned, in_cell];
        let spelled = spellings.iter().cartesian_product(ids.clone());
        Self {
            cases: &run.cases,
            by_text: spelled.map(|(spell, (id, at))| (spell(id), at)).collect(),
            by_number: ids
                .filter_map(|(id, at)| Some((number(id)?.to_bits(), at)))
                .into_group_map(),
        }
    }

    fn find<T>(&self, remark: &Remark<T>) -> Result<Option<usize>> {
        if let Some(&at) = self.by_text.get(&remark.id) {
            return Ok(Some(at));
        }
        // 1.1 and 1.10 are often two ids, so only the answer can show that one became the other.
        let value = number(&remark.id).filter(|x| x.fract() == 0.0 || remark.answer.is_some());
        let mut equal =
            value.and_then(|x| self.by_number.get(&x.to_bits())).cloned().unwrap_or_default();
        if equal.len() > 1 {
            equal.retain(|&at| fits(remark, &self.cases[at]));
        }
        ensure!(
            equal.len() <= 1,
            "{}: the id {} may be {}\n  write the id as the log has it",
            remark.place,
            remark.id,
            equal.iter().map(|&at| &self.cases[at].id).join(" or ")
        );
        Ok(equal.pop())
    }
}

fn number(id: &str) -> Option<f64> {
    id.parse().ok().filter(|value: &f64| value.abs() < LARGEST_EXACT)
}
