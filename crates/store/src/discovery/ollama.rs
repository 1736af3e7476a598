//! Ollama's store. `manifests/HOST/NAMESPACE/NAME/TAG` lists a model's layers, each of which is a
//! file `blobs/sha256-HASH`. Newer releases write `manifests-v2/`, where a name may stand for a
//! list of manifests, one for each of Ollama's engines.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use cleanse_base::text_file::{self, read_json};
use itertools::Itertools;
use serde::Deserialize;

use super::{Found, Tool, files_in, folder_from};

const WEIGHTS: &str = "application/vnd.ollama.image.model";
const ADAPTER: &str = "application/vnd.ollama.image.adapter";
const TEMPLATE: &str = "application/vnd.ollama.image.template";
/// Ollama's service keeps its models in one of these on Linux, depending on who packaged it.
const SERVICE_FOLDERS: [&str; 4] = [
    "/usr/share/ollama/.ollama/models",
    "/var/lib/ollama/.ollama/models",
    "/var/lib/ollama/models",
    "/var/lib/ollama",
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    config: Link,
    layers: Vec<Link>,
    manifests: Vec<Link>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Link {
    media_type: String,
    digest: String,
    runner: String,
}

#[derive(Default, Deserialize)]
struct Config {
    file_type: Option<String>,
    model_family: Option<String>,
    /// This names code in Ollama that takes the place of a chat template.
    renderer: Option<String>,
}

pub(super) fn folders() -> Vec<PathBuf> {
    let users = dirs::home_dir().map(|home| home.join(".ollama/models"));
    let usual = users.into_iter().chain(SERVICE_FOLDERS.map(PathBuf::from)).collect();
    folder_from("OLLAMA_MODELS").map_or(usual, |folder| vec![folder])
}

/// Of several models with one name, the one to take comes first.
pub(super) fn models_in(store: &Path) -> Vec<Found> {
    let names = ["manifests-v2", "manifests"].map(|folder| files_in(&store.join(folder), 4..=4));
    let models = |(place, path): (String, PathBuf)| {
        let mut manifest: Manifest = read_json(&path).unwrap_or_default();
        let listed = std::mem::take(&mut manifest.manifests).into_iter();
        let listed = listed.sorted_by_key(|link| link.runner != "llamacpp");
        let listed = listed.filter_map(|link| read_json(&link.blob(store)).ok());
        listed.chain([manifest]).filter_map(move |manifest| model(store, &place, &manifest))
    };
    names.into_iter().flatten().flat_map(models).collect()
}

fn model(store: &Path, place: &str, manifest: &Manifest) -> Option<Found> {
    let layer =
        |kind| Some(manifest.layers.iter().find(|link| link.media_type == kind)?.blob(store));
    let (model, tag) = place.rsplit_once('/')?;
    let own_hosts = ["registry.ollama.ai/", "ollama.com/"];
    let model = own_hosts.iter().find_map(|host| model.strip_prefix(host)).unwrap_or(model);
    // The colon before a host's port is escaped in the newer layout.
    let model = model.trim_start_matches("library/").replace("%3A", ":");
    let config: Config = read_json(&manifest.config.blob(store)).unwrap_or_default();
    let template = layer(TEMPLATE).and_then(|blob| text_file::read(&blob, ByteSize::mib(1)).ok());
    // A base model's template only passes the prompt on.
    let has_turns =
        |text: String| [".Messages", ".System", ".Response"].iter().any(|x| text.contains(x));
    Some(Found {
        tool: Tool::Ollama,
        name: format!("{}{model}:{tag}", Tool::Ollama.prefix()),
        path: layer(WEIGHTS)?,
        has_adapter: layer(ADAPTER).is_some(),
        repo: model.strip_prefix(Tool::HubCache.prefix()).map(str::to_owned),
        quant: config.file_type,
        family: config.model_family,
        is_for_chat: template.is_some_and(has_turns)
            || config.renderer.is_some_and(|name| !name.is_empty()),
    })
}

impl Link {
    fn blob(&self, store: &Path) -> PathBuf {
        store.join("blobs").join(self.digest.replace(':', "-"))
    }
}
