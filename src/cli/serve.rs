//! `cleanse serve`

use std::path::PathBuf;

use anyhow::Result;

use super::Outcome;
use super::flags::{ModelFlags, fraction};
use crate::detector::loading::settle_language;
use crate::server;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cleanse serve                   then give a client the base URL http://127.0.0.1:8080/v1
  cleanse serve --upstream http://127.0.0.1:11434/v1    in front of Ollama, or any such server
  cleanse serve --annotate         for a chat program that shows only text
  cleanse serve --host 0.0.0.0 --api-key-file keys.txt --min-probability 0.8")]
pub struct Args {
    /// The address to listen on [default: 127.0.0.1]
    #[arg(long, value_name = "ADDRESS")]
    host: Option<String>,
    /// 0 takes any free port [default: 8080]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Ask clients for one of the keys in this file, one a line
    #[arg(long, value_name = "FILE")]
    api_key_file: Option<PathBuf>,
    /// Listen on an address that is not loopback, though there is no key
    #[arg(long)]
    allow_no_key: bool,
    /// A name by which clients may call the server, or *; repeat it for several
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Another site whose pages may call the server, or *; repeat it for several
    #[arg(long, value_name = "URL")]
    allow_origin: Vec<String>,
    /// How many requests to work on together [default: 4]
    #[arg(long, value_name = "N")]
    parallel: Option<u16>,
    /// How many more may wait [default: 32]
    #[arg(long, value_name = "N")]
    queue: Option<u16>,
    /// Check every reply against these files and folders
    #[arg(long, value_name = "PATH", num_args = 1..)]
    context_file: Vec<PathBuf>,
    /// Let a request's own sources take the place of those
    #[arg(long)]
    allow_request_sources: bool,
    /// Withhold a reply whose probability is lower; a request can only raise it
    #[arg(long, value_name = "P", value_parser = fraction)]
    min_probability: Option<f64>,
    /// Add a line with the probability to each reply
    #[arg(long)]
    annotate: bool,
    /// Add the vectors to each assessment, as `ask --vectors` does
    #[arg(long)]
    vectors: bool,
    #[command(flatten)]
    model: ModelFlags,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let mut layers = self.model.layers();
        let path = |path: &PathBuf| toml::Value::from(path.to_string_lossy().as_ref());
        let count = |count: Option<u16>| count.map(|count| u32::from(count).into());
        let list = |all: Vec<toml::Value>| (!all.is_empty()).then(|| all.into());
        // Whoever names a number of samples gets that many.
        if layers.get("sampling", "samples").is_some() {
            layers.set("server.until_settled", false);
        }
        for (key, value) in [
            ("server.host", self.host.map(Into::into)),
            ("server.port", count(self.port)),
            ("server.api_key_file", self.api_key_file.as_ref().map(path)),
            ("server.allow_no_key", self.allow_no_key.then(|| true.into())),
            ("server.allow_hosts", list(self.allow_host.into_iter().map(Into::into).collect())),
            ("server.allow_origins", list(self.allow_origin.into_iter().map(Into::into).collect())),
            ("server.parallel", count(self.parallel)),
            ("server.queue", count(self.queue)),
            ("server.context_files", list(self.context_file.iter().map(path).collect())),
            ("server.allow_request_sources", self.allow_request_sources.then(|| true.into())),
            ("server.min_probability", self.min_probability.map(Into::into)),
            ("server.annotate", self.annotate.then(|| true.into())),
            ("server.until_settled", layers.get("sampling", "until_settled")),
            ("upstream.samples_chats", layers.get("sampling", "samples").map(|_| true.into())),
            ("chat.samples", layers.get("sampling", "samples")),
            ("chat.max_tokens", layers.get("sampling", "max_tokens")),
        ] {
            value.into_iter().for_each(|value: toml::Value| layers.set(key, value));
        }
        // Only a chat can do without samples.
        if layers.get("chat", "samples") == Some(0.into()) {
            ["sampling", "long"].into_iter().for_each(|table| layers.unset(table, "samples"));
        }
        let mut settings = layers.load()?;
        settings.sampling.until_settled = settings.server.until_settled;
        settle_language(&mut settings, None, &[])?;
        server::run(settings, self.vectors)?;
        Ok(Outcome::Done)
    }
}
