//! Pages that need no network.

mod report;
mod study;

use anyhow::Result;
use minijinja::{Environment, Value};
use serde::Serialize;

pub use report::page as report;
pub use study::page as study;

/// A name that ends in `.html` turns escaping on.
const FILES: [(&str, &str); 8] = [
    ("page.html", include_str!("page.html")),
    ("parts.html", include_str!("parts.html")),
    ("report.html", include_str!("report.html")),
    ("study.html", include_str!("study.html")),
    ("page.css", include_str!("page.css")),
    ("list.js", include_str!("list.js")),
    ("questions.js", include_str!("questions.js")),
    ("changes.js", include_str!("changes.js")),
];

#[derive(Serialize)]
struct Figure {
    title: String,
    svg: String,
}

fn render(page: &str, values: Value) -> Result<String> {
    let mut environment = Environment::new();
    for (name, source) in FILES {
        environment.add_template(name, source)?;
    }
    Ok(environment.get_template(page)?.render(values)?)
}

/// With no "<" in it, no text can close the script element that holds it.
fn script_data(data: &impl Serialize) -> Result<Value> {
    Ok(Value::from_safe_string(serde_json::to_string(data)?.replace('<', "\\u003c")))
}
