//! The table by which a person chooses a file, and that of divergence.

use itertools::Itertools;

use super::{MISSING, Section, decimals, labelled, percent, size, with_interval};
use crate::analysis::study::{Divergence, File, Material, Shortlist, in_digits};

/// A title, a file's figure, and how that is written.
type Column = (&'static str, fn(&File) -> Option<f64>, fn(Option<f64>) -> String);

/// The second is left out if no file has a divergence.
pub fn shortlist(list: &Shortlist) -> Vec<Section> {
    let measured = list.files.iter().filter_map(|file| Some((&file.label, file.divergence?)));
    [files(list)].into_iter().chain(divergence(list, measured.collect())).collect()
}

/// A column that is empty for every file is left out.
pub fn files(list: &Shortlist) -> Section {
    let is_timed = list.files.iter().any(|file| file.tokens_per_second.is_some());
    let speed: Column = if is_timed {
        ("Tokens/s", |file| file.tokens_per_second, decimals::<1>)
    } else {
        ("s/question", |file| file.seconds_per_question, decimals::<2>)
    };
    let mut columns: Vec<Column> = vec![
        speed,
        ("Divergence", File::kl, nats),
        ("Same top %", |file| Some(file.divergence?.same_top), percent),
        ("Right %", |file| file.accuracy.value, percent),
        ("Undetected %", |file| file.undetected_errors.value, percent),
    ];
    columns.retain(|(_, figure, _)| list.files.iter().any(|file| figure(file).is_some()));
    let row = |(at, file): (usize, &File)| {
        let mark = if list.recommendation.index == Some(at) { " <" } else { "" };
        let cells = columns.iter().map(|(_, figure, number)| number(figure(file)));
        [format!("{}{mark}", file.label), size(file.file_bytes)].into_iter().chain(cells).collect()
    };
    let files = list.files.iter().enumerate();
    let by_size = files.sorted_by_key(|&(at, file)| (at > 0, std::cmp::Reverse(file.file_bytes)));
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
    let title = format!("Files beside {}", list.files[0].model);
    let header = ["Model", "Size"].into_iter().chain(columns.iter().map(|(title, ..)| *title));
    Section::new("files", &title, header, by_size.map(row)).noting(measured).noting(graded)
}

/// Each row is a label and its figures. Gives `None` if there are none.
pub fn divergence(list: &Shortlist, rows: Vec<(&String, Divergence)>) -> Option<Section> {
    let first = rows.first()?.1;
    let row = |(label, found): (&String, Divergence)| {
        let figures = found.estimates().into_iter().zip([nats, nats, percent, decimals::<3>]);
        labelled(label, figures.map(|(estimate, number)| with_interval(Some(estimate), number)))
    };
    let name = if first.on == Material::Text { "divergence-text" } else { "divergence-answers" };
    let title = format!("Divergence on {}", material(list, &first));
    let header = ["Model", "Mean KL", "99th percentile", "Same top (%)", "Perplexity ratio"];
    let note =
        format!("KL is in nats, from {}. In brackets are 95% intervals.", list.files[0].label);
    let section = Section::new("divergence", &title, header, rows.into_iter().map(row));
    Some(Section { name: name.to_owned(), ..section.noting([note]) })
}

fn nats(kl: Option<f64>) -> String {
    kl.map_or(MISSING.to_owned(), in_digits)
}

fn material(list: &Shortlist, found: &Divergence) -> String {
    let name = list.text.as_deref().filter(|_| found.on == Material::Text);
    format!("{} tokens of {}", found.tokens, name.unwrap_or("the reference's answers"))
}
