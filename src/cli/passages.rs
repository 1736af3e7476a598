//! The flags that give `ask` its passages, and `check` its sources.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use cleanse_base::error::ensure_or;
use cleanse_method::question::check_length;
use cleanse_method::sources::library::{Document, Library};

const FLAG: &str = "context-file";

#[derive(clap::Args)]
pub struct PassageFlags {
    /// A passage or source; repeat it for several
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    context: Vec<String>,
    #[command(flatten)]
    files: Paths,
}

/// The paths after each `--context-file`, which clap's derive would run together.
struct Paths(Vec<Vec<PathBuf>>);

impl PassageFlags {
    /// A command's own argument may follow a path of the flag's, which has then taken it too.
    pub fn give_back(&mut self, is_argument: impl Fn(&Path) -> bool) -> Option<PathBuf> {
        let mut several = self.files.0.iter_mut().rev().filter(|paths| paths.len() > 1);
        several.find_map(|paths| paths.pop_if(|last| is_argument(last)))
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.files.0.concat()
    }

    /// A folder's documents do not include those `left_out`.
    pub fn read(&self, left_out: &[&Path]) -> Result<Option<Library>> {
        for text in &self.context {
            ensure_or!(
                Usage,
                !Path::new(text).is_file(),
                "--context takes the text itself, and {text} is a file\n  to read it, give --context-file {text}"
            );
        }
        check_length("context", &self.context)?;
        let files = cleanse_documents::read(
            &self.paths(),
            left_out,
            cleanse_store::index_folder().as_deref(),
        )?;
        let documents: Vec<_> = self
            .context
            .iter()
            .map(|text| Document::new(text.clone(), Vec::new()))
            .chain(files)
            .collect();
        Ok((!documents.is_empty()).then(|| Library::new(documents)))
    }
}

impl Args for Paths {
    fn augment_args(command: Command) -> Command {
        let flag = Arg::new(FLAG)
            .long(FLAG)
            .value_name("PATH")
            .num_args(1..)
            .action(ArgAction::Append)
            .value_parser(value_parser!(PathBuf));
        command.arg(flag.help("Read files and folders: PDF, docx, HTML, spreadsheets and text; these follow any --context"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Paths {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(
            matches
                .get_occurrences(FLAG)
                .into_iter()
                .flatten()
                .map(|paths| paths.cloned().collect())
                .collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|read| *self = read)
    }
}
