//! Running heads, feet and page numbers.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::runs::{Page, Run};

/// They stand within this share of the page's top or bottom, and a bare number within the second.
const MARGINS: [f64; 2] = [0.12, 0.2];

static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[0-9]{1,5}").expect("it is valid"));
static PAGE_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^(?:page [0-9]+(?: of [0-9]+)?|[-–] ?[0-9]+ ?[-–]|1|1/1)$")
        .expect("it is valid")
});

/// Takes out what stands at one height on many pages, alike or with a number that counts along.
pub fn remove(pages: &mut [Page]) {
    let of_page = |(number, page): (i64, &Page)| {
        page.runs.iter().flat_map(|run| forms(run, page.height, number)).unique().collect_vec()
    };
    let counts = (0..).zip(&*pages).flat_map(of_page).counts();
    let least = (pages.len() / 3).max(2);
    for (number, Page { height, runs }) in (0..).zip(pages) {
        let lines = runs.iter().counts_by(|run| run.baseline as i64);
        let is_furniture = |run: &Run| {
            let forms = forms(run, *height, number);
            let is_number = !forms.is_empty()
                && lines[&(run.baseline as i64)] == 1
                && PAGE_NUMBER.is_match(&run.text);
            is_number || forms.iter().any(|form| counts[form] >= least)
        };
        // A table's row may repeat one cell by chance, so a line goes whole or stays whole.
        let kept =
            runs.iter().filter(|run| !is_furniture(run)).counts_by(|run| run.baseline as i64);
        runs.retain(|run| kept.contains_key(&(run.baseline as i64)));
    }
}

fn forms(run: &Run, height: f64, page: i64) -> Vec<(i64, String)> {
    let margin = MARGINS[usize::from(run.text.bytes().all(|byte| byte.is_ascii_digit()))];
    if (margin * height..(1.0 - margin) * height).contains(&run.baseline) {
        return Vec::new();
    }
    let counting = NUMBER.find_iter(&run.text).filter_map(|found| {
        Some(format!(
            "{}\0{}\0{}",
            &run.text[..found.start()],
            found.as_str().parse::<i64>().ok()? - page,
            &run.text[found.end()..]
        ))
    });
    counting
        .take(8)
        .chain([run.text.clone()])
        .map(|text| (run.baseline.round() as i64, text))
        .collect()
}
