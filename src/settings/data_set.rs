//! A data set in the registry.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DataSetEntry {
    pub about: String,
    pub repo: String,
    pub untested: bool,
}
