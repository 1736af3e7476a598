//! The module `cleanse_llm._native`. Lines of JSON go in and assessments come out, as in `--jsonl`.

mod keywords;
mod waiting;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Once};

use cleanse::session::{self, Route, Session, Source};
use cleanse::{Assessment, Gates};
use cleanse_base::error::{ErrorKind, check_range};
use cleanse_method::sources::library::Library;
use cleanse_reports::render::{assessment, html, reply};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use waiting::{raised, wait_for};

/// Threads take turns at it.
#[pyclass(frozen)]
struct Engine(Arc<Mutex<Session>>);

#[pyclass(frozen)]
struct Documents(Library);

#[derive(FromPyObject)]
enum Given {
    Text(String),
    Path(PathBuf),
}

#[pymethods]
impl Engine {
    #[new]
    fn new(settings: &Bound<'_, PyDict>, may_write: bool) -> PyResult<Self> {
        static PREPARED: Once = Once::new();
        PREPARED.call_once(|| cleanse::prepare(false, waiting::give_up));
        let session = Session::new(keywords::builder(settings)?, may_write).map_err(raised)?;
        Ok(Self(Arc::new(Mutex::new(session))))
    }

    fn load(&self, python: Python<'_>) -> PyResult<()> {
        let session = Arc::clone(&self.0);
        wait_for(python, move |turn| turn.at(&session)?.load_writer())
    }

    fn assess(
        &self,
        python: Python<'_>,
        route: &str,
        line: String,
        documents: Option<&Documents>,
        least: Option<f64>,
        allow_refusals: bool,
    ) -> PyResult<String> {
        let route = match route {
            "check" => Route::Check,
            "long" => Route::AskLong,
            _ => Route::Ask,
        };
        check_range(ErrorKind::BadInput, "min_probability", least.unwrap_or(0.0), 0.0..=1.0)
            .map_err(raised)?;
        let gates = least.into_iter().fold(Gates::default(), Gates::min_probability);
        let gates = if allow_refusals { gates.allow_refusals() } else { gates };
        let (session, library) =
            (Arc::clone(&self.0), documents.map(|documents| documents.0.clone()));
        wait_for(python, move |turn| {
            let mut found =
                turn.at(&session)?.assess(route, &line, library.as_ref(), || turn.is_wanted())?;
            gates.apply(&mut found);
            Ok(serde_json::to_string(&found)?)
        })
    }
}

#[pymethods]
impl Documents {
    #[new]
    fn new(python: Python<'_>, sources: Vec<Given>) -> PyResult<Self> {
        let source = |given| match given {
            Given::Text(text) => Source::Text(text),
            Given::Path(path) => Source::Path(path),
        };
        wait_for(python, move |_| session::library(sources.into_iter().map(source).collect()))
            .map(Self)
    }
}

fn parsed(json: &str) -> PyResult<Assessment> {
    serde_json::from_str(json).map_err(|error| raised(error.into()))
}

/// What the command line would print.
#[pyfunction]
fn as_text(json: &str) -> PyResult<String> {
    let found = parsed(json)?;
    let text =
        if found.is_long() { reply::summary(&found, false) } else { assessment::summary(&found) };
    Ok(console::strip_ansi_codes(&text).into_owned())
}

#[pyfunction]
fn as_html(json: &str, id: &str) -> PyResult<String> {
    let mut found = parsed(json)?;
    if let Some(answer) = found.answer().filter(|_| !found.is_long()).cloned() {
        found.as_one_sentence(answer.text());
    }
    html::judged::fragment(&found, id).map_err(raised)
}

#[pyfunction]
fn failed(message: &str) -> PyResult<String> {
    let record = Assessment::failed(&Default::default(), &anyhow::anyhow!("{message}"));
    serde_json::to_string(&record).map_err(|error| raised(error.into()))
}

#[pyfunction]
fn use_runtime(library: PathBuf) {
    cleanse_store::INSTALLED_RUNTIME.get_or_init(|| library);
}

#[pyfunction]
fn main(python: Python<'_>, arguments: Vec<OsString>) -> u8 {
    python.detach(|| cleanse::run_cli(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Documents, Engine, as_html, as_text, failed, main, use_runtime};
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
