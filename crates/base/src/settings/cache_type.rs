//! The types in which llama.cpp can keep its KV cache.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::unknown_name;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CacheType {
    F32,
    #[default]
    F16,
    Bf16,
    Q8_0,
    Q5_1,
    Q5_0,
    Q4_1,
    Q4_0,
    #[serde(rename = "iq4_nl")]
    Iq4Nl,
}

/// Those of the keys and of the values. A file names them only where they are not the usual ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct CacheTypes {
    #[serde(default, skip_serializing_if = "CacheType::is_usual")]
    pub cache_type_k: CacheType,
    #[serde(default, skip_serializing_if = "CacheType::is_usual")]
    pub cache_type_v: CacheType,
}

impl CacheType {
    pub const ALL: [Self; 9] = [
        Self::F32,
        Self::F16,
        Self::Bf16,
        Self::Q8_0,
        Self::Q5_1,
        Self::Q5_0,
        Self::Q4_1,
        Self::Q4_0,
        Self::Iq4Nl,
    ];

    /// Letter case is ignored.
    pub fn named(name: &str) -> anyhow::Result<Self> {
        let names = Self::ALL.map(|kind| kind.to_string());
        let found = names.iter().position(|known| known.eq_ignore_ascii_case(name));
        let unknown = || unknown_name("cache type", name, names.iter().map(String::as_str));
        found.map(|at| Self::ALL[at]).ok_or_else(unknown)
    }

    pub fn is_usual(&self) -> bool {
        *self == Self::default()
    }

    pub fn bits(self) -> f64 {
        match self {
            Self::F32 => 32.0,
            Self::F16 | Self::Bf16 => 16.0,
            Self::Q8_0 => 8.5,
            Self::Q5_1 => 6.0,
            Self::Q5_0 => 5.5,
            Self::Q4_1 => 5.0,
            Self::Q4_0 | Self::Iq4Nl => 4.5,
        }
    }
}

impl CacheTypes {
    pub fn both(kind: CacheType) -> Self {
        Self { cache_type_k: kind, cache_type_v: kind }
    }

    pub fn is_usual(self) -> bool {
        self == Self::default()
    }

    pub fn is_quantized(self) -> bool {
        self.cache_type_k.bits().min(self.cache_type_v.bits()) < 16.0
    }

    /// Those of one number of a key and one of a value.
    pub fn bits(self) -> f64 {
        self.cache_type_k.bits() + self.cache_type_v.bits()
    }

    /// Gives "Q4_0 with KV q8_0", or the name alone.
    pub fn after(self, name: &str) -> String {
        if self.is_usual() { name.to_owned() } else { format!("{name} with KV {self}") }
    }
}

impl fmt::Display for CacheType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for CacheTypes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cache_type_k: keys, cache_type_v: values } = self;
        if keys == values { keys.fmt(f) } else { write!(f, "{keys}/{values}") }
    }
}
