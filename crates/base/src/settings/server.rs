//! The settings of chats, of `cleanse serve`, and of another server that writes the answers.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::error::ErrorKind::Usage;
use crate::error::{check_range, ensure_or};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Chats {
    pub samples: usize,
    pub max_tokens: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    pub host: String,
    pub port: u16,
    pub api_key_file: Option<PathBuf>,
    pub allow_no_key: bool,
    pub allow_hosts: Vec<String>,
    pub allow_origins: Vec<String>,
    pub parallel: usize,
    pub queue: usize,
    pub client_timeout: u64,
    pub temperature: f64,
    pub context_files: Vec<PathBuf>,
    pub allow_request_sources: bool,
    pub min_probability: Option<f64>,
    pub annotate: bool,
    pub until_settled: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UpstreamSettings {
    pub url: Option<String>,
    pub model: Option<String>,
    pub key_file: Option<PathBuf>,
    pub timeout: u64,
    pub parallel: usize,
    pub samples_chats: bool,
}

impl UpstreamSettings {
    pub(super) fn check(&self) -> Result<()> {
        check_range(Usage, "--upstream-timeout", self.timeout, 1..=86_400)?;
        check_range(Usage, "upstream.parallel", self.parallel, 1..=256)
    }
}

impl Chats {
    pub(super) fn check(&self) -> Result<()> {
        let is_allowed = matches!(self.samples, 0 | 2..=32);
        ensure_or!(Usage, is_allowed, "chat.samples must be 0, or from 2 to 32");
        check_range(Usage, "chat.max_tokens", self.max_tokens, 1..=1 << 20)
    }
}

impl Server {
    pub(super) fn check(&self) -> Result<()> {
        check_range(Usage, "--parallel", self.parallel, 1..=64)?;
        check_range(Usage, "--queue", self.queue, 0..=256)?;
        check_range(Usage, "server.client_timeout", self.client_timeout, 1..=3600)?;
        check_range(Usage, "server.temperature", self.temperature, 0.0..=2.0)?;
        check_range(Usage, "server.min_probability", self.min_probability.unwrap_or(0.0), 0.0..=1.0)
    }
}
