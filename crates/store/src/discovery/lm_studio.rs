//! LM Studio's folder: `PUBLISHER/REPO/FILE`, as on the hub.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use cleanse_base::text_file::{self, read_json};
use itertools::Itertools;
use serde::Deserialize;

use super::{Found, Tool, files_in, models_of_repo};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    downloads_folder: PathBuf,
}

/// LM Studio reads no variable. A pointer file moves its home, and its settings move the models.
pub(super) fn folders() -> Vec<PathBuf> {
    let Some(user) = dirs::home_dir() else { return Vec::new() };
    let pointed = text_file::read(&user.join(".lmstudio-home-pointer"), ByteSize::kib(16));
    let older = Some(user.join(".cache/lm-studio")).filter(|folder| folder.exists());
    let home = pointed.ok().map(|path| path.trim().into()).or(older);
    let home: PathBuf = home.unwrap_or_else(|| user.join(".lmstudio"));
    let places = [Some(home.clone()), dirs::config_dir().map(|folder| folder.join("LM Studio"))];
    let settings: Option<Settings> =
        places.iter().flatten().find_map(|place| read_json(&place.join("settings.json")).ok());
    vec![settings.map_or(home.join("models"), |settings| settings.downloads_folder)]
}

pub(super) fn models_in(folder: &Path) -> Vec<Found> {
    let files = files_in(folder, 3..=5);
    let repos = files.iter().map(|(name, _)| name.split('/').take(2).join("/")).dedup();
    repos.flat_map(|repo| models_of_repo(Tool::LmStudio, &repo, &folder.join(&repo))).collect()
}
