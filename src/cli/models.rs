//! `cleanse models`

use anyhow::{Result, ensure};
use cleanse_base::error::unknown_name;
use cleanse_base::settings::{EMBEDDER, Settings};
use cleanse_store::machine::size;
use cleanse_store::{ModelReference, Store, WantedNli};

use super::flags::SettingsFlags;
use super::model_list::list;
use super::{Outcome, messages, print};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse models list
  cleanse models pull smollm2-360m:Q4_0
  cleanse models remove smollm2-360m")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    settings: SettingsFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the registry, and the models of Ollama, LM Studio, llama.cpp and Hugging Face
    List {
        /// Print one JSON object for each model
        #[arg(long)]
        json: bool,
    },
    /// Download and convert a model now, not on first use
    Pull {
        /// Name a language model as for --model, or an entailment model or a reader from the registry
        name: String,
    },
    /// Print where a model is
    Path {
        /// Name the model as for pull
        name: String,
    },
    /// Delete NAME:QUANT, or everything kept for NAME, with its kept instructions
    Remove {
        /// Name the model as for pull; another tool's files are never deleted
        name: String,
    },
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let settings = self.settings.layers().load()?;
        let store = Store::new(None, &settings)?;
        let name = match &self.action {
            Action::List { json } => return list(&store, &settings, *json),
            Action::Pull { name } | Action::Path { name } | Action::Remove { name } => name,
        };
        match (&self.action, small_model(name, &store, &settings)?) {
            (Action::Pull { .. }, Some(small)) => {
                store.fetch_runtime()?;
                print(small.fetch()?.0.display())?;
            }
            (Action::Pull { .. }, None) => {
                let wanted = store.language_model(name)?;
                print(wanted.fetch()?.display())?;
                for caveat in wanted.caveats() {
                    messages::warning(&format!("{} ({})", caveat.message(), caveat.code()));
                }
            }
            (Action::Remove { .. }, small) => {
                let of_language_model = || store.language_model(name)?.remove();
                let freed = small.map_or_else(of_language_model, |small| small.remove())?;
                messages::note(&match freed {
                    0 => format!("Nothing of {name} was on this machine"),
                    _ => format!("Removed {name}, which frees {}", size(freed)),
                });
            }
            (_, small) => {
                let path = match small {
                    Some(small) => small.path(),
                    None => store.language_model(name)?.path(),
                };
                let advice = format!("run `cleanse models pull {name}`");
                ensure!(path.exists(), "{name} is not on this machine\n  {advice}");
                print(path.display())?;
            }
        }
        Ok(Outcome::Done)
    }
}

/// Gives `None` for a language model. Outside the registry, a name counts as an entailment model
/// once it has been used as one.
fn small_model<'a>(
    name: &str,
    store: &'a Store<'_>,
    settings: &Settings,
) -> Result<Option<WantedNli<'a>>> {
    if settings.readers.contains_key(name) {
        return store.reader(name).map(Some);
    }
    if name == EMBEDDER {
        return store.embedder().map(Some);
    }
    if let Ok(wanted) = store.entailment_model(name) {
        let is_one = settings.nli_models.contains_key(name) || wanted.path().exists();
        return Ok(is_one.then_some(wanted));
    }
    if !ModelReference::parse(name, &settings.models).is_unknown() {
        return Ok(None);
    }
    let names = settings
        .models
        .keys()
        .chain(settings.nli_models.keys())
        .chain(settings.readers.keys())
        .chain(settings.embedders.keys());
    Err(unknown_name("model", name, names.map(String::as_str)))
}
