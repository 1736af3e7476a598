//! A judged reply as HTML, for every page: its Markdown, with each sentence's note right after it.
//! It needs no script, and the reply's own tags, links and images stay text.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use cleanse_method::assessment::{Assessment, Code, JudgedAgainst};
use cleanse_method::long::sentence::{Place, Sentence};
use itertools::Itertools;
use minijinja::context;
use minijinja::value::Serde;
use pulldown_cmark::{Alignment, Event, Options, Parser, Tag, TagEnd};

use super::render;
use crate::render::reply::{citation, conclusion, finding, text_of};

pub const STYLE: &str = concat!(include_str!("theme.css"), include_str!("judged.css"));
pub const KEY: &str = include_str!("key.html");

/// Text with the sentence that it is in and whether its words are doubtful, or else layout.
type Part<'a> = (Event<'a>, Option<(usize, bool)>);

/// No other reply of the page may have this `id`. With `has_sources`, the page shows them, and notes link there.
pub fn judged(assessment: &Assessment, id: &str, has_sources: bool) -> Result<String> {
    let (sentences, against) = (assessment.sentences(), assessment.judged_against());
    let mut parts = parts(text_of(assessment), sentences);
    let mut ends: HashMap<_, _> =
        parts.iter().enumerate().filter_map(|(at, (_, place))| Some(((*place)?.0, at))).collect();
    // Markdown hides some text, and nothing that is doubtful may go unseen.
    for (number, sentence) in
        sentences.iter().enumerate().filter(|(_, sentence)| sentence.is_marked())
    {
        ends.entry(number).or_insert_with(|| {
            parts.push((Event::Text(sentence.text().into()), Some((number, false))));
            parts.len() - 1
        });
    }
    let mut events = Vec::new();
    for (at, (event, place)) in parts.into_iter().enumerate() {
        let Some((number, is_stressed)) = place else {
            events.push(event);
            continue;
        };
        let (sentence, id) = (&sentences[number], format!("{id}-{number}"));
        let class = [(sentence.is_marked(), "doubtful"), (is_stressed, "stressed")]
            .iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, class)| class)
            .join(" ");
        events.extend([
            Event::Html(format!("<label for=\"{id}\" class=\"{class}\">").into()),
            event,
            Event::Html("</label>".into()),
        ]);
        if ends[&number] == at {
            let values = context! {
                id,
                is_doubtful => sentence.is_doubtful(),
                is_marked => sentence.is_marked(),
                is_open => sentence.is_doubtful() && against == Some(JudgedAgainst::Sources),
                text => sentence.text(),
                finding => finding(sentence),
                citation => Serde(citation(sentence)),
                anchor => sentence.source().filter(|_| has_sources).map(anchor),
                dissent => Serde(&sentence.dissent),
            };
            events.push(Event::Html(render("note.html", values)?.into()));
        }
    }
    let mut reply = String::new();
    pulldown_cmark::html::push_html(&mut reply, events.into_iter());
    let warnings =
        assessment.warnings().iter().filter(|warning| warning.code != Code::ApproximateProbability);
    let values = context! {
        reply,
        conclusion => (!sentences.is_empty()).then(|| conclusion(assessment).join("; ")),
        against => Serde(against),
        warnings => Serde(warnings.map(|warning| warning.message()).chain(assessment.error.as_deref()).collect_vec()),
        samples => Serde(assessment.samples().iter().map(|sample| sample.text()).filter(|text| !text.is_empty()).collect_vec()),
    };
    render("judged.html", values)
}

/// The same for another's page, such as a notebook. Its styles reach nothing else there.
pub fn fragment(assessment: &Assessment, id: &str) -> Result<String> {
    let style = STYLE.replace(":root", "&").replace("body {", "& {");
    Ok(format!(
        "<div class=\"cleanse\"><style>.cleanse {{ {style} padding: .5rem 1rem }}</style>{}</div>",
        judged(assessment, id, false)?
    ))
}

pub(super) fn anchor(place: Place) -> String {
    format!("source-{}-{}", place.index(), place.span().start)
}

fn parts<'a>(text: &'a str, sentences: &[Sentence]) -> Vec<Part<'a>> {
    let bytes = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect_vec();
    let in_bytes =
        |span: Range<usize>| [span.start, span.end].map(|at| bytes[at.min(bytes.len() - 1)]);
    let noted = sentences
        .iter()
        .enumerate()
        .filter(|(_, sentence)| sentence.is_claim() || sentence.is_marked());
    let noted = noted.map(|(number, sentence)| (number, in_bytes(sentence.span()))).collect_vec();
    let stressed = sentences.iter().flat_map(Sentence::doubtful_words).map(in_bytes).collect_vec();
    let cuts = noted
        .iter()
        .map(|(_, span)| span)
        .chain(&stressed)
        .flatten()
        .copied()
        .sorted()
        .dedup()
        .collect_vec();
    let place = |from: usize, to: usize| {
        let meets = |&[start, end]: &[usize; 2]| start < to && from < end;
        let (number, _) = noted
            .get(noted.partition_point(|(_, [_, end])| *end <= from))
            .filter(|(_, span)| meets(span))?;
        Some((*number, stressed.iter().any(meets)))
    };
    let (mut parts, mut addresses) = (Vec::new(), Vec::new());
    for (event, Range { start, end }) in
        Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
            .into_offset_iter()
    {
        match event {
            Event::Text(said) | Event::Html(said) | Event::InlineHtml(said)
                if *said == text[start..end] =>
            {
                let inside = cuts.iter().copied().filter(|&cut| start < cut && cut < end);
                let pieces = [start].into_iter().chain(inside).chain([end]).tuple_windows();
                parts.extend(
                    pieces.map(|(from, to)| (Event::Text(text[from..to].into()), place(from, to))),
                );
            }
            Event::Text(said) | Event::Html(said) | Event::InlineHtml(said) => {
                parts.push((Event::Text(said), place(start, end)))
            }
            Event::Code(_) => parts.push((event, place(start, end))),
            Event::SoftBreak => parts.push((Event::HardBreak, None)),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                addresses.push((!text[start..].starts_with('<')).then(|| format!(" ({dest_url})")));
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                parts.extend(
                    addresses
                        .pop()
                        .flatten()
                        .map(|address| (Event::Text(address.into()), place(start, end))),
                );
            }
            Event::Start(Tag::HtmlBlock) => parts.push((Event::Start(Tag::Paragraph), None)),
            Event::End(TagEnd::HtmlBlock) => parts.push((Event::End(TagEnd::Paragraph), None)),
            // The server's page allows no style in a tag.
            Event::Start(Tag::Table(columns)) => {
                parts.push((Event::Start(Tag::Table(vec![Alignment::None; columns.len()])), None))
            }
            layout => parts.push((layout, None)),
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(text: &str, doubtful: &str, words: &str) -> String {
        let at = |part: &str| text[..text.find(part).unwrap()].chars().count();
        let span = |part: &str| [at(part), at(part) + part.chars().count()];
        let sentence = json!({"text": doubtful, "start": span(doubtful)[0], "end": span(doubtful)[1], "doubtful": true, "spans": [span(words)], "reason": "<why>"});
        let assessment = Assessment::unjudged(&Default::default(), text, "");
        judged(
            &assessment.rated_as(&[serde_json::from_value(sentence).unwrap()], None, None),
            "r",
            false,
        )
        .unwrap()
    }

    #[test]
    fn a_mark_follows_its_sentence_through_markdown() {
        let html = shown("# Été\n\n- You have **60** days. Bye.", "You have **60** days.", "60");
        let label = |class, text| format!("<label for=\"r-0\" class=\"{class}\">{text}</label>");
        let marked = [
            label("doubtful", "You have "),
            "<strong>".into(),
            label("doubtful stressed", "60"),
            "</strong>".into(),
            label("doubtful", " days."),
        ]
        .concat();
        assert!(
            html.contains("<h1>Été</h1>") && html.contains(&format!("<li>{marked}<input")),
            "{html}"
        );
        assert!(html.find("&lt;why&gt;").unwrap() < html.find(" Bye.").unwrap());
    }

    #[test]
    fn tags_links_and_images_stay_text_and_hidden_doubts_show() {
        let text = "<script>a</script>\n\nSee [it](javascript:b) <b onclick=c> ![d](http://e/f.png)\n\n```\"><i>\ng\n```\n\n[h]: hidden";
        let html = shown(text, "[h]: hidden", "hidden");
        assert!(
            ["<script", "<a ", "<b ", "<img", "<i>"].iter().all(|tag| !html.contains(tag)),
            "{html}"
        );
        assert!(
            ["it (javascript:b)", "d (http://e/f.png)", "[h]: hidden"]
                .iter()
                .all(|seen| html.contains(seen)),
            "{html}"
        );
    }
}
