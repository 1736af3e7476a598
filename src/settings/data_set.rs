//! A data set in the registry.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DataSetEntry {
    pub about: String,
    pub repo: String,
    pub revision: Option<String>,
    /// This is the path of the data file in the repository.
    pub file: String,
    pub untested: bool,
}
