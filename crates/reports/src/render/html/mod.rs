//! Pages that need no network.

pub mod judged;
mod reply;
mod report;
mod study;

use std::sync::LazyLock;

use anyhow::Result;
use cleanse_base::json_text;
use minijinja::{Environment, Value, context};
use serde::Serialize;

use super::Document;
pub use reply::page as reply_page;

/// A name that ends in `.html` turns escaping on.
const FILES: [(&str, &str); 17] = [
    ("judged.html", include_str!("judged.html")),
    ("note.html", include_str!("note.html")),
    ("key.html", judged::KEY),
    ("judged.css", judged::STYLE),
    ("review.js", include_str!("review.js")),
    ("shortlist.html", include_str!("shortlist.html")),
    ("checks.html", include_str!("checks.html")),
    ("reply.html", include_str!("reply.html")),
    ("page.html", include_str!("page.html")),
    ("parts.html", include_str!("parts.html")),
    ("report.html", include_str!("report.html")),
    ("study.html", include_str!("study.html")),
    ("page.css", include_str!("page.css")),
    ("fit.js", include_str!("fit.js")),
    ("list.js", include_str!("list.js")),
    ("questions.js", include_str!("questions.js")),
    ("changes.js", include_str!("changes.js")),
];

pub fn page(document: &Document<'_>) -> Result<String> {
    match document {
        Document::Figures(figures) => report::page(figures),
        Document::Checks(checks) => report::of_checks(checks),
        Document::Comparison(comparison) => study::page(comparison),
        Document::Shortlist(list) => study::of_shortlist(list),
        _ => Err(document.has_no_form("html")),
    }
}

fn figure(title: &str, svg: String) -> Value {
    context! { title, svg }
}

fn render(page: &str, values: Value) -> Result<String> {
    static ENVIRONMENT: LazyLock<Environment<'_>> = LazyLock::new(|| {
        let mut environment = Environment::new();
        environment.set_loader(|wanted| {
            Ok(FILES
                .iter()
                .find(|(name, _)| *name == wanted)
                .map(|(_, source)| (*source).to_owned()))
        });
        environment
    });
    Ok(ENVIRONMENT.get_template(page)?.render(values)?)
}

/// With no "<" in it, no text can close the script element that holds it.
fn script_data(data: &impl Serialize) -> Result<Value> {
    Ok(Value::from_safe_string(json_text::line(data)?.replace('<', "\\u003c")))
}
