//! `cleanse config`

use anyhow::Result;
use cleanse_base::settings::{Language, user_file};
use cleanse_reports::render::terminal::harmless;
use cleanse_store::ModelReference;

use super::flags::ModelFlags;
use super::{Outcome, print};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse config
  cleanse config -m smollm2-360m -k 20 > mine.toml")]
pub struct Args {
    /// Include the registry and the prompts that are not in use
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    model: ModelFlags,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let mut settings = self.model.settings()?;
        if !self.all {
            let model = ModelReference::parse(&settings.model, &settings.models).base;
            settings.prompts.retain(|name, _| *name == settings.prompt);
            settings.models.retain(|name, _| *name == model);
            let nli = [Language::English, Language::Other]
                .map(|language| settings.nli_for(language).to_owned());
            settings.nli_models.retain(|name, _| nli.contains(name));
        }
        if let Some(path) = user_file() {
            let state = if path.exists() { "were read from" } else { "can go in" };
            print(format!("# Your own settings {state} {}\n", harmless(&path.to_string_lossy())))?;
        }
        print(toml::to_string(&settings)?.trim_end())?;
        Ok(Outcome::Done)
    }
}
