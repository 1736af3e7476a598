//! `cleanse completions` and `cleanse man`

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Outcome, messages, out_file, print};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(cleanse completions bash)
  cleanse completions fish > ~/.config/fish/completions/cleanse.fish")]
pub struct Completions {
    /// Write the script for this shell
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
    /// Replace files of those names even if they are not as cleanse wrote them
    #[arg(long, requires = "out")]
    force: bool,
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
            print(rendered(&clap_mangen::Man::new(Cli::command()))?.trim_end())?;
            return Ok(Outcome::Done);
        };
        let mut all = Cli::command().disable_help_subcommand(true);
        all.build();
        let pages = pages(&all);
        for page in &pages {
            out_file::check(&folder.join(page.get_filename()), self.force)?;
        }
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        for page in &pages {
            out_file::write(&folder.join(page.get_filename()), &rendered(page)?, self.force)?;
        }
        messages::note(&format!("The pages are in {}", folder.display()));
        Ok(Outcome::Done)
    }
}

fn pages(command: &clap::Command) -> Vec<clap_mangen::Man> {
    let shown = command.get_subcommands().filter(|command| !command.is_hide_set());
    shown.flat_map(pages).chain([clap_mangen::Man::new(command.clone())]).collect()
}

fn rendered(page: &clap_mangen::Man) -> Result<String> {
    let mut text = Vec::new();
    page.render(&mut text)?;
    Ok(String::from_utf8(text)?)
}
