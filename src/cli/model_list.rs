//! `cleanse models list`

use anyhow::Result;
use cleanse_base::json_text;
use cleanse_base::settings::{EMBEDDER, Entry, Settings};
use cleanse_llama::ggml;
use cleanse_reports::render::terminal::{columns, prose};
use cleanse_store::discovery::{self, Found};
use cleanse_store::machine::size;
use cleanse_store::{ModelReference, Shelf, Store, WantedNli, size_of_folder};
use itertools::Itertools;
use serde::Serialize;

use super::{Outcome, print};

#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    kind: &'a str,
    /// This is `registry`, or the tool that keeps it.
    source: &'a str,
    about: &'a str,
    repo: &'a str,
    revision: Option<&'a str>,
    untested: bool,
    /// These quantizations are on disk. An entailment model counts as `F32`.
    present: Vec<String>,
    bytes: u64,
    /// Where the model is, or would be put.
    path: String,
    /// This says why another tool's file cannot be loaded, and what to do.
    problem: Option<String>,
}

pub fn list(store: &Store<'_>, settings: &Settings, as_json: bool) -> Result<Outcome> {
    let (mut language, mut entailment, mut readers) = (Vec::new(), Vec::new(), Vec::new());
    for (name, entry) in &settings.models {
        let wanted = store.language_model(name)?;
        let (shelf, path) = (&wanted.shelf, wanted.path());
        language.push(Listed::new(name, "language", entry, shelf, &path, wanted.present()));
    }
    for (name, entry) in &settings.nli_models {
        entailment.push(Listed::small(name, "entailment", entry, &store.entailment_model(name)?));
    }
    for (name, entry) in &settings.readers {
        readers.push(Listed::small(name, "reader", entry, &store.reader(name)?));
    }
    let embedders = vec![Listed::small(
        EMBEDDER,
        "embedder",
        &settings.embedders[EMBEDDER],
        &store.embedder()?,
    )];
    let found = discovery::all();
    let others = found.iter().map(Listed::found).collect_vec();
    if as_json {
        for model in
            language.iter().chain(&entailment).chain(&readers).chain(&embedders).chain(&others)
        {
            print(json_text::line(model)?)?;
        }
        return Ok(Outcome::Done);
    }
    let default_model = ModelReference::parse(&settings.model, &settings.models).base;
    for (title, models, chosen) in [
        ("Language models (--model)", language, &default_model),
        ("Entailment models (--nli)", entailment, &settings.first_nli().to_owned()),
        ("Readers of passages", readers, &settings.reader().unwrap_or_default().to_owned()),
        ("Embedders", embedders, &EMBEDDER.to_owned()),
    ] {
        let rows = models.iter().map(|model| model.row(chosen == model.name));
        print(format!("{title}\n{}\n", columns(rows, |_| false)))?;
    }
    if !others.is_empty() {
        let row = |model: &Listed<'_>| {
            let (name, source) = (model.name.to_owned(), model.source.to_owned());
            let state = if model.problem.is_some() { "cannot be loaded" } else { "" };
            vec![name, source, model.present.concat(), size(model.bytes).to_string(), state.into()]
        };
        let rows = columns(others.iter().map(row), |column| column == 3);
        print(format!("From other tools (--model)\n{rows}\n"))?;
        for problem in others.iter().filter_map(|model| model.problem.as_ref()) {
            print(format!("{}\n", prose(&problem.replace("\n  ", "; "))))?;
        }
    }
    print(prose(&format!("* is the default. Downloads go to {}", store.home().display())))?;
    Ok(Outcome::Done)
}

impl<'a> Listed<'a> {
    fn new(
        name: &'a str,
        kind: &'a str,
        entry: &'a Entry,
        shelf: &Shelf,
        path: &std::path::Path,
        present: Vec<String>,
    ) -> Self {
        Self {
            name,
            kind,
            source: "registry",
            about: &entry.about,
            repo: &entry.repo,
            revision: entry.revision.as_deref(),
            untested: entry.untested,
            present,
            bytes: size_of_folder(shelf.folder()),
            path: path.display().to_string(),
            problem: None,
        }
    }

    fn small(name: &'a str, kind: &'a str, entry: &'a Entry, wanted: &WantedNli<'_>) -> Self {
        let present = wanted.path().exists().then(|| "F32".to_owned()).into_iter().collect();
        Self::new(name, kind, entry, &wanted.shelf, &wanted.path(), present)
    }

    fn found(found: &'a Found) -> Self {
        Self {
            name: &found.name,
            kind: "language",
            source: found.tool.title(),
            about: "",
            repo: found.repo.as_deref().unwrap_or_default(),
            revision: None,
            untested: false,
            present: found.quant().into_iter().collect(),
            bytes: ggml::file_bytes(&found.path),
            path: found.path.display().to_string(),
            problem: found.problem(),
        }
    }

    fn row(&self, is_default: bool) -> Vec<String> {
        let state = match (&self.present[..], self.bytes) {
            ([], 0) if self.untested => "untested".to_owned(),
            ([], 0) => String::new(),
            ([], bytes) => format!("unfinished, {}", size(bytes)),
            (present, bytes) => format!("{}, {}", present.join(" "), size(bytes)),
        };
        let mark = if is_default { " *" } else { "" };
        vec![format!("{}{mark}", self.name), self.about.to_owned(), state]
    }
}
