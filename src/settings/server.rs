//! The settings of chats, and of `cleanse serve`.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::error::require;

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

impl Chats {
    pub(super) fn check(&self) -> Result<()> {
        require!(matches!(self.samples, 0 | 2..=32), "chat.samples must be 0, or from 2 to 32");
        require!(
            (1..=1 << 20).contains(&self.max_tokens),
            "chat.max_tokens must be from 1 to 1048576"
        );
        Ok(())
    }
}

impl Server {
    pub(super) fn check(&self) -> Result<()> {
        require!((1..=64).contains(&self.parallel), "--parallel must be from 1 to 64");
        require!(self.queue <= 256, "--queue must be from 0 to 256");
        require!(
            (1..=3600).contains(&self.client_timeout),
            "server.client_timeout must be from 1 to 3600"
        );
        require!((0.0..=2.0).contains(&self.temperature), "server.temperature must be from 0 to 2");
        require!(
            self.min_probability.is_none_or(|least| (0.0..=1.0).contains(&least)),
            "server.min_probability must be from 0 to 1"
        );
        Ok(())
    }
}
