//! `cleanse models`

use anyhow::{Result, ensure};
use serde::Serialize;

use super::flags::SettingsFlags;
use super::messages::{self, Downloads};
use super::{Outcome, print};
use crate::error::unknown_name;
use crate::models::machine::size;
use crate::models::{Shelf, Store, size_of_folder};
use crate::render::terminal::columns;
use crate::settings::{Entry, Settings};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    settings: SettingsFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the registry, and what of it is on this machine
    List {
        /// Print one JSON object for each model
        #[arg(long)]
        json: bool,
    },
    /// Download and convert a model now, not on first use
    Pull {
        /// A language model as for --model, or an entailment model from the registry
        name: String,
    },
    /// Print where a model is
    Path { name: String },
    /// Delete NAME:QUANT, or everything kept for NAME
    Remove { name: String },
}

#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    kind: &'a str,
    about: &'a str,
    repo: &'a str,
    revision: Option<&'a str>,
    untested: bool,
    /// The quantizations on disk; for an entailment model, `F32`.
    present: Vec<String>,
    bytes: u64,
    /// Where it is or would be.
    path: String,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let (settings, downloads) = (self.settings.layers().load()?, Downloads::default());
        let store = Store::new(None, &settings, &downloads)?;
        let name = match &self.action {
            Action::List { json } => return list(&store, &settings, *json),
            Action::Pull { name } | Action::Path { name } | Action::Remove { name } => name,
        };
        let is_nli = is_entailment_model(name, &store, &settings)?;
        match (&self.action, is_nli) {
            (Action::Pull { .. }, true) => {
                store.fetch_runtime()?;
                print(store.entailment_model(name)?.fetch()?.0.display())?;
            }
            (Action::Pull { .. }, false) => print(store.language_model(name)?.fetch()?.display())?,
            (Action::Remove { .. }, _) => {
                let freed = match is_nli {
                    true => store.entailment_model(name)?.remove()?,
                    false => store.language_model(name)?.remove()?,
                };
                messages::note(&match freed {
                    0 => format!("Nothing of {name} was on this machine"),
                    _ => format!("Removed {name}, which frees {}", size(freed)),
                });
            }
            _ => {
                let path = match is_nli {
                    true => store.entailment_model(name)?.path(),
                    false => store.language_model(name)?.path(),
                };
                ensure!(
                    path.exists(),
                    "{name} is not on this machine\n  run `cleanse models pull {name}`"
                );
                print(path.display())?;
            }
        }
        Ok(Outcome::Done)
    }
}

/// Outside the registry, a name counts as an entailment model once it has been used as one.
fn is_entailment_model(name: &str, store: &Store<'_>, settings: &Settings) -> Result<bool> {
    if let Ok(wanted) = store.entailment_model(name) {
        return Ok(settings.nli_models.contains_key(name) || wanted.path().exists());
    }
    if name.contains([':', '/']) || store.language_model(name).is_ok() {
        return Ok(false);
    }
    let names = settings.models.keys().chain(settings.nli_models.keys());
    Err(unknown_name("model", name, names.map(String::as_str)))
}

fn list(store: &Store<'_>, settings: &Settings, as_json: bool) -> Result<Outcome> {
    let (mut language, mut entailment) = (Vec::new(), Vec::new());
    for (name, entry) in &settings.models {
        let wanted = store.language_model(name)?;
        language.push(Listed::new(
            name,
            "language",
            entry,
            &wanted.shelf,
            &wanted.path(),
            wanted.present(),
        ));
    }
    for (name, entry) in &settings.nli_models {
        let wanted = store.entailment_model(name)?;
        let present = wanted.path().exists().then(|| "F32".to_owned()).into_iter().collect();
        entailment.push(Listed::new(
            name,
            "entailment",
            entry,
            &wanted.shelf,
            &wanted.path(),
            present,
        ));
    }
    if as_json {
        for model in language.iter().chain(&entailment) {
            print(serde_json::to_string(model)?)?;
        }
        return Ok(Outcome::Done);
    }
    for (title, models, chosen) in [
        ("Language models (--model)", language, &settings.model),
        ("Entailment models (--nli)", entailment, &settings.nli),
    ] {
        let rows =
            models.iter().map(|model| model.row(chosen.split(':').next() == Some(model.name)));
        print(format!("{title}\n{}\n", columns(rows, |_| false)))?;
    }
    print(format!("* is the default. The files are in {}", store.home().display()))?;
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
            about: &entry.about,
            repo: &entry.repo,
            revision: entry.revision.as_deref(),
            untested: entry.untested,
            present,
            bytes: size_of_folder(shelf.folder()),
            path: path.display().to_string(),
        }
    }

    fn row(&self, is_default: bool) -> Vec<String> {
        let state = match (&self.present[..], self.bytes) {
            ([], 0) if self.untested => "untested".to_owned(),
            ([], 0) => String::new(),
            ([], bytes) => format!("unfinished, {}", size(bytes)),
            (present, bytes) => format!("{}, {}", present.join(" "), size(bytes)),
        };
        vec![
            format!("{}{}", self.name, if is_default { " *" } else { "" }),
            self.about.to_owned(),
            state,
        ]
    }
}
