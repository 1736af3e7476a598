//! Ollama's store: `manifests/HOST/NAMESPACE/NAME/TAG` lists layers, each a file `blobs/sha256-HASH`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Found, Tool, files_in, folder_from};
use crate::text_file::read_json;

const WEIGHTS: &str = "application/vnd.ollama.image.model";
/// Where Ollama's service keeps them on Linux.
const SERVICE_FOLDER: &str = "/usr/share/ollama/.ollama/models";

#[derive(Deserialize)]
struct Manifest {
    config: Layer,
    layers: Vec<Layer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layer {
    media_type: String,
    digest: String,
}

#[derive(Deserialize)]
struct Config {
    file_type: String,
}

pub(super) fn folders() -> Vec<PathBuf> {
    let own = dirs::home_dir().map(|home| home.join(".ollama/models"));
    let usual = own.into_iter().chain([SERVICE_FOLDER.into()]).collect();
    folder_from("OLLAMA_MODELS").map_or(usual, |folder| vec![folder])
}

pub(super) fn models_in(store: &Path) -> Vec<Found> {
    let blob = |layer: &Layer| store.join("blobs").join(layer.digest.replace(':', "-"));
    let model = |(place, path): (String, PathBuf)| {
        let manifest: Manifest = read_json(&path).ok()?;
        let (model, tag) = place.rsplit_once('/')?;
        let model = model.trim_start_matches("registry.ollama.ai/").trim_start_matches("library/");
        Some(Found {
            tool: Tool::Ollama,
            name: format!("{}{model}:{tag}", Tool::Ollama.prefix()),
            path: blob(manifest.layers.iter().find(|layer| layer.media_type == WEIGHTS)?),
            repo: model.strip_prefix("hf.co/").map(str::to_owned),
            quant: read_json(&blob(&manifest.config)).ok().map(|config: Config| config.file_type),
        })
    };
    files_in(&store.join("manifests"), 4..=4).into_iter().filter_map(model).collect()
}
