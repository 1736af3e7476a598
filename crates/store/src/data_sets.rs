//! The name of a data set becomes a file, which is fetched from the hub once.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cleanse_base::digest;
use cleanse_base::error::{ErrorKind, ensure_or, is_near};
use cleanse_base::settings::{DataSetEntry, Entry};
use itertools::Itertools;

use super::Store;
use super::hub::Hub;
use super::machine::{check_disk, size};
use super::shelf::Shelf;
use super::source::revision;

impl Store<'_> {
    /// A file that exists wins over a data set of the same name, but a folder does not.
    pub fn data_file(&self, given: &Path) -> Result<PathBuf> {
        let registry = &self.settings.data_sets;
        let name = given.to_string_lossy().to_lowercase();
        if let Some((name, entry)) = registry.iter().find(|(known, _)| known.to_lowercase() == name)
            && (given.is_dir() || !given.exists())
        {
            return self.data_set(name, entry);
        }
        if given.exists() || name.contains(['/', '\\']) {
            return Ok(given.to_owned());
        }
        let advice = match registry.keys().find(|known| is_near(known, &name)) {
            Some(near) => format!("did you mean {near}?"),
            None => format!("name a file, or one of {}", registry.keys().join(", ")),
        };
        let given = given.display();
        Err(ErrorKind::Io.error(format!("there is no file or data set {given}\n  {advice}")))
    }

    fn data_set(&self, name: &str, entry: &DataSetEntry) -> Result<PathBuf> {
        let DataSetEntry { repo, file, .. } = entry;
        let file_name = Path::new(file).file_name().unwrap_or_default();
        ensure_or!(
            Usage,
            !repo.is_empty() && !file_name.is_empty(),
            "the data set {name} lacks `repo` or `file`\n  add both to its table in your settings"
        );
        let source =
            Entry { repo: repo.clone(), revision: entry.revision.clone(), ..Entry::default() };
        // The folder is named for the source, so that a changed entry never meets the old file.
        let shelf =
            Shelf::at(self.home.join("data").join(digest::short([repo, revision(&source), file])));
        let target = shelf.folder().join(file_name);
        if target.exists() {
            return Ok(target);
        }
        self.may_download(name)?;
        let locked = shelf.lock()?;
        // Another process may have fetched it while this one waited.
        if !target.exists() {
            let hub = Hub::of_data_set(&source);
            let lack = format!("{repo} has no file {file}\n  check `file` of the data set {name}");
            let remote = hub.list()?.into_iter().find(|listed| listed.name == *file);
            let remote = remote.ok_or_else(|| ErrorKind::Io.error(lack))?;
            let folder = locked.downloads()?;
            check_disk(name, &folder, remote.bytes)?;
            let untested = if entry.untested { "; this entry is untested" } else { "" };
            tracing::info!("Downloading {name} ({}) from {repo}{untested}", size(remote.bytes));
            hub.download(&remote, &folder)?;
            std::fs::rename(crate::fetching::place_in(&remote, &folder)?, &target)?;
        }
        locked.tidy().map(|()| target)
    }
}
