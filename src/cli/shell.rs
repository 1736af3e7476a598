//! `cleanse completions` and `cleanse man`

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Outcome, messages, print};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(cleanse completions bash)
  cleanse completions fish > ~/.config/fish/completions/cleanse.fish")]
pub struct Completions {
    /// The shell that is to read them
    shell: Shell,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse man | man -l -
  cleanse man --out ~/.local/share/man/man1")]
pub struct Man {
    /// Write a page for each command into this folder
    #[arg(short, long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// clap_complete would offer the hidden commands too.
fn interface() -> clap::Command {
    let all = Cli::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    clap::Command::new("cleanse")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments().cloned())
        .subcommands(shown)
}

impl Completions {
    pub fn run(self) -> Result<Outcome> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut interface(), "cleanse", &mut script);
        print(String::from_utf8(script)?.trim_end())?;
        Ok(Outcome::Done)
    }
}

impl Man {
    pub fn run(self) -> Result<Outcome> {
        let Some(folder) = self.out else {
            let mut page = Vec::new();
            clap_mangen::Man::new(Cli::command()).render(&mut page)?;
            print(String::from_utf8(page)?.trim_end())?;
            return Ok(Outcome::Done);
        };
        std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        messages::note(&format!("The pages are in {}", folder.display()));
        Ok(Outcome::Done)
    }
}
