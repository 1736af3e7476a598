//! The table by which a person chooses a file, and that of divergence.

use bytesize::ByteSize;
use itertools::Itertools;

use super::{MISSING, Section, hundredths, percent, texts};
use crate::analysis::study::{Divergence, File, Material, Shortlist, in_digits};

type Cell = fn(&File) -> Option<String>;

/// The second is left out if no file has a divergence.
pub fn shortlist(list: &Shortlist) -> Vec<Section> {
    let measured = list.files.iter().filter_map(|file| Some((&file.label, file.divergence?)));
    [files(list)].into_iter().chain(divergence(list, measured.collect())).collect()
}

/// A column that is empty for every file is left out.
pub fn files(list: &Shortlist) -> Section {
    let is_timed = list.files.iter().any(|file| file.tokens_per_second.is_some());
    let speed: (&str, Cell) = match is_timed {
        true => ("Tokens/s", |own| own.tokens_per_second.map(|speed| format!("{speed:.1}"))),
        false => ("s/question", |own| own.seconds_per_question.map(|time| hundredths(Some(time)))),
    };
    let figures: [(&str, Cell); 5] = [
        speed,
        ("Divergence", |own| own.divergence.map(|found| in_digits(found.kl_mean))),
        ("Same top %", |own| own.divergence.map(|found| percent(Some(found.same_top)))),
        ("Right %", |own| own.accuracy.value.map(|share| percent(Some(share)))),
        ("Undetected %", |own| own.undetected_errors.value.map(|share| percent(Some(share)))),
    ];
    let size: (&str, Cell) = ("Size", |own| {
        own.file_bytes.map(|bytes| format!("{:.2}", ByteSize(bytes).display().si()))
    });
    let has = |(_, cell): &(&str, Cell)| list.files.iter().any(|file| cell(file).is_some());
    let columns = [size].into_iter().chain(figures.into_iter().filter(has)).collect_vec();
    let row = |(at, file): (usize, &File)| {
        let mark = if list.recommendation.index == Some(at) { " <" } else { "" };
        let cells = columns.iter().map(|(_, cell)| cell(file).unwrap_or(MISSING.to_owned()));
        [format!("{}{mark}", file.label)].into_iter().chain(cells).collect()
    };
    let by_size = list
        .files
        .iter()
        .enumerate()
        .sorted_by_key(|&(at, file)| (at > 0, std::cmp::Reverse(file.file_bytes)));
    let measured = list.files.iter().find_map(|file| file.divergence).map(|found| {
        format!(
            "Divergence is the mean KL from {} on {}, and same top the share of them where both favour one token.",
            list.files[0].label,
            material(list, &found)
        )
    });
    let graded = (list.graded > 0).then(|| {
        format!(
            "Undetected answers are wrong, yet pass --min-score {}; {} were graded.",
            list.criteria.min_score, list.graded
        )
    });
    Section {
        title: format!("Files beside {}", list.files[0].model),
        header: texts(["Model"].into_iter().chain(columns.iter().map(|(name, _)| *name))),
        rows: by_size.map(row).collect(),
        numeric: 1..1 + columns.len(),
        notes: measured.into_iter().chain(graded).collect(),
        ..Section::of("files")
    }
}

/// Each row is a label and its figures. Gives `None` if there are none.
pub fn divergence(list: &Shortlist, rows: Vec<(&String, Divergence)>) -> Option<Section> {
    let first = rows.first()?.1;
    let cell = |value: f64, interval: Option<[f64; 2]>, number: fn(f64) -> String| match interval {
        Some([low, high]) => format!("{} [{}, {}]", number(value), number(low), number(high)),
        None => number(value),
    };
    let row = |(label, own): (&String, Divergence)| {
        vec![
            label.clone(),
            cell(own.kl_mean, own.kl_mean_interval, in_digits),
            cell(own.kl_p99, own.kl_p99_interval, in_digits),
            cell(own.same_top, own.same_top_interval, |share| percent(Some(share))),
            cell(own.perplexity_ratio, own.perplexity_ratio_interval, |ratio| {
                format!("{ratio:.3}")
            }),
        ]
    };
    let name = if first.on == Material::Text { "divergence-text" } else { "divergence-answers" };
    Some(Section {
        name: name.to_owned(),
        title: format!("Divergence on {}", material(list, &first)),
        header: texts(["Model", "Mean KL", "99th percentile", "Same top (%)", "Perplexity ratio"]),
        rows: rows.into_iter().map(row).collect(),
        numeric: 1..5,
        notes: vec![format!(
            "KL is in nats, from {}. In brackets are 95% intervals.",
            list.files[0].label
        )],
        ..Section::of("divergence")
    })
}

fn material(list: &Shortlist, found: &Divergence) -> String {
    let name = list.text.as_deref().filter(|_| found.on == Material::Text);
    format!("{} tokens of {}", found.tokens, name.unwrap_or("the reference's answers"))
}
