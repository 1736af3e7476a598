//! The page of a checked reply, beside its sources. It needs no script.

use anyhow::Result;
use cleanse_method::long::sentence::{Place, Sentence};
use itertools::Itertools;
use minijinja::context;
use minijinja::value::Serde;
use serde::Serialize;

use super::render;
use crate::render::reply::{Checked, cut, finding, words_of};

#[derive(Serialize)]
struct Stretch<'a> {
    text: String,
    note: Option<Note<'a>>,
}

#[derive(Serialize)]
struct Note<'a> {
    number: usize,
    is_doubtful: bool,
    words: Vec<(String, bool)>,
    finding: String,
    anchor: Option<String>,
    quote: Option<String>,
    dissent: &'a [String],
}

#[derive(Serialize)]
struct Source {
    name: String,
    /// Each has its anchor, and whether a doubtful sentence points there.
    stretches: Vec<(String, Option<(String, bool)>)>,
}

fn anchor(place: Place) -> String {
    format!("source-{}-{}", place.index(), place.span().start)
}

pub fn page(checked: &Checked<'_>) -> Result<String> {
    let (assessment, mut numbers) = (checked.assessment, 1..);
    let stretch = |(text, sentence)| {
        let note = Option::filter(sentence, |sentence: &&Sentence| {
            sentence.is_claim() || sentence.is_marked()
        })
        .map(|sentence| Note {
            number: numbers.next().unwrap_or_default(),
            is_doubtful: sentence.is_marked(),
            words: words_of(sentence),
            finding: finding(sentence),
            anchor: sentence.source().map(anchor),
            quote: sentence.source().map(|place| checked.quote(place)),
            dissent: &sentence.dissent,
        });
        Stretch { text, note }
    };
    let reply = checked.stretches().into_iter().map(stretch).collect_vec();
    let places = assessment
        .sentences()
        .iter()
        .filter_map(|sentence| Some((sentence.source()?, !sentence.is_doubtful())));
    let places = places.sorted().collect_vec();
    let source = |(index, text): (usize, &String)| {
        let here = places.iter().filter(|(place, _)| place.index() == index);
        let spans = here.map(|&(place, is_sure)| (place.span(), (anchor(place), !is_sure)));
        Source { name: checked.source_name(index), stretches: cut(text, spans) }
    };
    let values = context! {
        question => assessment.question(),
        conclusion => checked.conclusion().join("; "),
        warnings => Serde(assessment.warnings()),
        reply => Serde(reply),
        sources => Serde(checked.sources.iter().enumerate().map(source).collect_vec()),
        samples => Serde(assessment.samples().iter().map(|sample| sample.text()).collect_vec()),
    };
    render("reply.html", values)
}
