//! What a reader sees of a web page's own content.

use anyhow::Result;
use htmd::HtmlToMarkdown;
use htmd::element_handler::{Element, HandlerResult, Handlers};
use htmd::node::Node;
use itertools::Itertools;

use crate::markdown;

const UNSEEN: &str = "head script style noscript template svg iframe object img video audio nav footer button select textarea dialog del s";
const HOLDERS: &str =
    "div span p section aside header article form ul ol li table a h1 h2 h3 h4 h5 h6";
const FURNITURE: [&str; 6] =
    ["navigation", "banner", "contentinfo", "search", "dialog", "alertdialog"];
/// A cell that claims more columns is cut to these.
const WIDEST_SPAN: usize = 32;

pub fn read(page: &str) -> Result<String> {
    let converter = HtmlToMarkdown::builder()
        .skip_tags(UNSEEN.split(' ').collect())
        .add_handler(HOLDERS.split(' ').collect(), shown);
    Ok(converter.build().convert(page)?.replace('\u{AD}', ""))
}

fn shown(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let value = |name| element.node.attr(name).map(|value| value.to_lowercase().replace(' ', ""));
    let is_hidden = value("hidden").is_some()
        || value("aria-hidden").is_some_and(|is| is == "true")
        || value("style").is_some_and(|style| style.contains("display:none"));
    if is_hidden || value("role").is_some_and(|role| FURNITURE.contains(&&*role)) {
        return None;
    }
    let inside = || handlers.walk_children(element.node, element.context);
    match element.tag {
        "a" => Some(inside()),
        // A page's header holds its title among the menus.
        "header"
            if element.node.parent().is_some_and(|parent| parent.tag_name() == Some("body")) =>
        {
            Some(
                format!(
                    "\n\n{}\n\n",
                    inside().content.lines().filter(|line| line.starts_with('#')).join("\n\n")
                )
                .into(),
            )
        }
        "table" => Some(table(handlers, element).into()),
        _ => handlers.fallback(element),
    }
}

/// A cell that spans rows or columns stands in each of them.
fn table(handlers: &dyn Handlers, element: &Element) -> String {
    let (mut text, mut rows, mut spanning) =
        (String::from("\n\n"), Vec::new(), Vec::<(usize, String)>::new());
    let content =
        |node: &Node<'_>| handlers.walk_children(node, element.context).content.trim().to_owned();
    for part in element.node.children().iter() {
        if part.tag_name() == Some("caption") {
            text += &format!("{}:\n\n", content(&part).trim_end_matches(':'));
        }
        for row in part
            .children()
            .iter()
            .filter(|row| row.tag_name() == Some("tr") && row.attr("hidden").is_none())
        {
            let mut at = 0;
            for cell in
                row.children().iter().filter(|cell| matches!(cell.tag_name(), Some("td" | "th")))
            {
                let span = |name| {
                    cell.attr(name).and_then(|count| count.parse().ok()).unwrap_or(1_usize).max(1)
                };
                let said = content(&cell);
                for _ in 0..span("colspan").min(WIDEST_SPAN) {
                    at += spanning.iter().skip(at).take_while(|(left, _)| *left > 0).count();
                    spanning.resize(spanning.len().max(at + 1), Default::default());
                    spanning[at] = (span("rowspan"), said.clone());
                }
            }
            rows.push(
                spanning
                    .iter()
                    .map(|(left, said)| if *left > 0 { said.clone() } else { String::new() })
                    .collect_vec(),
            );
            spanning.iter_mut().for_each(|(left, _)| *left = left.saturating_sub(1));
        }
    }
    // A table that holds headings or tables only lays the page out.
    let is_layout =
        rows.iter().flatten().any(|cell| cell.lines().any(|line| line.starts_with(['#', '|'])));
    text + &if is_layout {
        rows.iter().flatten().dedup().join("\n\n") + "\n\n"
    } else {
        markdown::table(&rows)
    }
}
