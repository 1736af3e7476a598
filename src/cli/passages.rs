//! The flags that give `ask` its passages, and `check` its sources.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cleanse_base::error::ensure_or;
use cleanse_base::text_file;
use cleanse_method::question::MAX_TEXT;

#[derive(clap::Args)]
pub struct PassageFlags {
    /// A passage or source; repeat it for several
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    context: Vec<String>,
    /// Read one from a file; these follow any --context
    #[arg(long, value_name = "FILE")]
    pub context_file: Vec<PathBuf>,
}

impl PassageFlags {
    /// Line ends stay as they are where offsets will refer to the files.
    pub fn read(&self, verbatim: bool) -> Result<Vec<String>> {
        for text in &self.context {
            ensure_or!(
                Usage,
                !Path::new(text).is_file(),
                "--context takes the text itself, and {text} is a file\n  to read it, give --context-file {text}"
            );
        }
        let read = |path: &PathBuf| {
            let text = text_file::read_source(path, MAX_TEXT)?;
            Ok(if verbatim { text } else { text_file::with_unix_line_ends(text) })
        };
        self.context.iter().cloned().map(Ok).chain(self.context_file.iter().map(read)).collect()
    }

    pub fn names(&self) -> Vec<String> {
        let given = (1..=self.context.len()).map(|number| format!("source {number}"));
        given.chain(self.context_file.iter().map(|path| path.display().to_string())).collect()
    }
}
