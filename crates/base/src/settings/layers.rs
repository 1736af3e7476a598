//! Merging the built-in settings, the user's files and flags.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use toml::{Table, Value};

use super::{CalibrationChoice, Settings};
use crate::error::ErrorKind;
use crate::text_file;

const BUILT_IN: &str = include_str!("../../../../models.toml");
/// An upstream gives no log-probabilities, so only hotter samples of a phrase show its doubt.
const UPSTREAM_TEMP: f64 = 1.0;

/// Where the user's own `models.toml` is looked for.
pub fn user_file() -> Option<PathBuf> {
    Some(dirs::config_dir()?.join("cleanse").join("models.toml"))
}

/// What goes on top of the built-in settings and the user's `models.toml`.
#[derive(Debug, Clone, Default)]
pub struct Layers {
    pub config: Option<PathBuf>,
    pub skips_user_file: bool,
    overrides: Table,
}

impl Layers {
    /// Overrides one key, such as `sampling.temp`.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        let nest = |inner, part: &str| Value::Table(Table::from_iter([(part.to_owned(), inner)]));
        if let Value::Table(table) = key.rsplit('.').fold(value.into(), nest) {
            merge(&mut self.overrides, table);
        }
    }

    /// What a key of a table has been overridden with.
    pub fn get(&self, table: &str, key: &str) -> Option<Value> {
        self.overrides.get(table)?.get(key).cloned()
    }

    pub fn unset(&mut self, table: &str, key: &str) {
        self.overrides.get_mut(table).and_then(Value::as_table_mut).map(|keys| keys.remove(key));
    }

    pub fn load(&self) -> Result<Settings> {
        let (mut merged, mut given) = (BUILT_IN.parse::<Table>()?, Table::new());
        let users = user_file().filter(|path| !self.skips_user_file && path.exists());
        for path in users.iter().chain(&self.config) {
            merge(&mut given, read(path)?);
        }
        merge(&mut given, self.overrides.clone());
        let has_temp = given.get("sampling").is_some_and(|keys| keys.get("temp").is_some());
        merge(&mut merged, given);
        let mut settings: Settings =
            merged.try_into().map_err(|error| ErrorKind::Usage.error(format!("{error}")))?;
        if settings.upstream.url.is_some() && !has_temp {
            settings.sentence_temp =
                Some(std::mem::replace(&mut settings.sampling.temp, UPSTREAM_TEMP));
        }
        settings.check()?;
        Ok(settings)
    }
}

fn read(path: &Path) -> Result<Table> {
    let text = text_file::read(path, ByteSize::mib(1))?;
    // Read as settings first, while an error can still be traced to its line.
    if let Err(error) = toml::from_str::<Settings>(&text) {
        let (file, line) = (path.display(), text_file::line_of(&text, error.span()));
        return Err(ErrorKind::Usage.error(format!("{file}, line {line}: {}", error.message())));
    }
    let mut table: Table = text.parse()?;
    let path = std::path::absolute(path)?;
    anchor_paths(&mut table, path.parent().context("the settings file is in no folder")?);
    Ok(table)
}

/// Makes relative paths start at the file's folder, so that it means the same from anywhere.
fn anchor_paths(table: &mut Table, folder: &Path) {
    let anchor = |text: &mut String| *text = folder.join(&text).to_string_lossy().into_owned();
    let anchor_models = |table: &mut Table, keys: &[&str]| {
        for &key in keys {
            if let Some(Value::String(name)) = table.get_mut(key)
                && (name.starts_with('.') || folder.join(&name).exists())
            {
                anchor(name);
            }
        }
    };
    anchor_models(table, &["model", "nli", "reader"]);
    for name in ["languages", "long"] {
        if let Some(Value::Table(inner)) = table.get_mut(name) {
            anchor_models(inner, &["english_nli", "other_nli", "sources_nli"]);
        }
    }
    if let Some(Value::String(path)) = table.get_mut("calibration")
        && matches!(CalibrationChoice::named(path), CalibrationChoice::File(_))
    {
        anchor(path);
    }
    let paths = [
        ("engine", "onnxruntime"),
        ("server", "api_key_file"),
        ("server", "context_files"),
        ("upstream", "key_file"),
    ];
    for (name, key) in paths {
        let values = match table.get_mut(name).and_then(|inner| inner.get_mut(key)) {
            Some(Value::Array(values)) => values.iter_mut().collect(),
            value => Vec::from_iter(value),
        };
        for value in values {
            if let Value::String(path) = value {
                anchor(path);
            }
        }
    }
}

fn merge(base: &mut Table, later: Table) {
    for (key, value) in later {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(value)) => merge(inner, value),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

impl Settings {
    pub fn built_in() -> Self {
        toml::from_str(BUILT_IN).expect("the built-in settings are valid")
    }
}
