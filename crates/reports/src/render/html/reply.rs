//! The page of a checked reply, beside its sources. It needs no script.

use std::ops::Range;

use anyhow::Result;
use cleanse_method::assessment::Assessment;
use cleanse_method::long::sentence::Sentence;
use cleanse_method::sources::library::{Document, Library};
use itertools::Itertools;
use minijinja::context;
use minijinja::value::Serde;

use super::judged::{anchor, judged};
use super::render;
use crate::render::reply::{conclusion, cut, source_name};

/// Of more bytes than this, the page shows only so many on each side of a cited place.
const WHOLE: usize = 200_000;
const AROUND: usize = 600;

pub fn page(assessment: &Assessment, library: Option<&Library>) -> Result<String> {
    let documents = library.map(Library::documents).unwrap_or_default();
    let is_whole = documents.iter().map(|document| document.text().len()).sum::<usize>() <= WHOLE;
    let places = assessment.sentences().iter().filter_map(Sentence::source).sorted().collect_vec();
    let source = |(index, document): (usize, &Document)| {
        let here = places.iter().filter(|place| place.index() == index);
        // Places that overlap are one mark, with an anchor for each.
        let marks =
            here.map(|&place| (place.span(), vec![anchor(place)])).coalesce(|a, b| {
                match b.0.start < a.0.end {
                    true => Ok((
                        Range { end: a.0.end.max(b.0.end), ..a.0 },
                        a.1.into_iter().chain(b.1).dedup().collect(),
                    )),
                    false => Err((a, b)),
                }
            });
        let mut stretches = cut(document.text(), marks);
        let last = stretches.len() - 1;
        for (at, (text, _)) in stretches
            .iter_mut()
            .enumerate()
            .filter(|(_, (text, mark))| !is_whole && mark.is_none() && text.len() > 2 * AROUND)
        {
            let start = text[..text.floor_char_boundary(AROUND)]
                .rsplit_once(char::is_whitespace)
                .filter(|_| at > 0);
            let end = text[text.floor_char_boundary(text.len() - AROUND)..]
                .split_once(char::is_whitespace)
                .filter(|_| at < last);
            *text =
                format!("{}\n\n[…]\n\n{}", start.unwrap_or_default().0, end.unwrap_or_default().1)
                    .trim_matches('\n')
                    .to_owned();
        }
        (is_whole || last > 0).then(|| (source_name(document.name(), index), stretches))
    };
    let values = context! {
        question => assessment.question(),
        conclusion => conclusion(assessment).join("; "),
        reply => judged(assessment, "note", library.is_some())?,
        sources => Serde(documents.iter().enumerate().filter_map(source).collect_vec()),
        left_out => (!is_whole).then_some(documents.len()),
    };
    render("reply.html", values)
}
