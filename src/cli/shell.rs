//! `cleanse completions` and `cleanse man`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Outcome, messages, print};
use crate::{atomic_file, text_file};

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
    /// Replace files of those names even if they are not pages of cleanse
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
        for path in pages.iter().map(|page| folder.join(page.get_filename())) {
            ensure!(
                self.force || !path.exists() || is_a_page(&path),
                "{} is no page that cleanse wrote, so it is left alone\n  \
                 give --out another folder, or add --force to replace it",
                path.display()
            );
        }
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        for page in &pages {
            atomic_file::write(&folder.join(page.get_filename()), rendered(page)?)?;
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

/// A generated page defines its apostrophe in two lines, and then gives its title.
fn is_a_page(path: &Path) -> bool {
    let titled =
        |text: &str| text.lines().nth(2).is_some_and(|line| line.starts_with(".TH cleanse"));
    text_file::read(path, ByteSize::mib(1)).is_ok_and(|text| text.is_empty() || titled(&text))
}
