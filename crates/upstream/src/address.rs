//! Where the upstream is, and the key to it.

use std::net::{IpAddr, SocketAddr, UdpSocket};

use anyhow::Result;
use bytesize::ByteSize;
use cleanse_base::error::{ErrorKind, ensure_or};
use cleanse_base::settings::UpstreamSettings;
use cleanse_base::text_file;
use itertools::Itertools;
use reqwest::Url;

pub const KEY_VARIABLE: &str = "CLEANSE_UPSTREAM_KEY";

pub struct Address(Url);

impl Address {
    /// No message repeats the text, which may hold a password.
    pub fn read(text: &str) -> Result<Self> {
        let url =
            Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = url.ok_or_else(|| {
            ErrorKind::Usage.error(
                "--upstream is no http or https URL\n  write it as http://127.0.0.1:11434/v1",
            )
        })?;
        ensure_or!(
            Usage,
            url.username().is_empty() && url.password().is_none(),
            "--upstream holds a user or a password\n  put the key in --upstream-key-file, or in {KEY_VARIABLE}"
        );
        let base =
            url.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
        url.set_path(if base.is_empty() { "/v1" } else { &base });
        Ok(Self(url))
    }

    pub fn of(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}{path}", self.0.path()));
        url
    }

    /// It lacks the query, in which some services take a key.
    pub fn name(&self) -> String {
        format!("{}{}", self.0.origin().ascii_serialization(), self.0.path())
    }

    pub fn is_loopback(&self) -> bool {
        let host = self.0.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }

    /// Whether it leads to a server that listens here.
    pub fn reaches(&self, own: SocketAddr) -> bool {
        let is_own = |found: &SocketAddr| {
            // Only an address of this machine can be bound.
            let is_here = || UdpSocket::bind((found.ip(), 0)).is_ok();
            found.ip() == own.ip()
                || found.ip().is_unspecified()
                || own.ip().is_unspecified() && is_here()
        };
        self.0.port_or_known_default() == Some(own.port())
            && self.0.socket_addrs(|| None).unwrap_or_default().iter().any(is_own)
    }
}

/// The file wins over the variable.
pub fn key(settings: &UpstreamSettings) -> Result<Option<String>> {
    let (text, place) = match &settings.key_file {
        Some(path) => (text_file::read(path, ByteSize::kib(64))?, path.display().to_string()),
        None => match std::env::var(KEY_VARIABLE) {
            Ok(text) if !text.trim().is_empty() => (text, KEY_VARIABLE.to_owned()),
            _ => return Ok(None),
        },
    };
    let lines =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let key =
        lines.exactly_one().ok().filter(|key| key.bytes().all(|byte| byte.is_ascii_graphic()));
    let advice = "it must have the key alone, in ASCII letters, digits and signs";
    let key = key.ok_or_else(|| {
        ErrorKind::Usage.error(format!("{place} does not hold one key\n  {advice}"))
    })?;
    Ok(Some(key.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_taken_as_people_write_it_and_its_query_is_sent_but_never_shown() {
        for given in
            ["http://a:1", "http://a:1/", "http://a:1/v1/", " http://a:1/v1/chat/completions"]
        {
            assert_eq!(
                Address::read(given).unwrap().of("/models").as_str(),
                "http://a:1/v1/models"
            );
        }
        let address = Address::read("https://a/api/v2?key=secret").unwrap();
        assert_eq!(address.of("/models").as_str(), "https://a/api/v2/models?key=secret");
        assert_eq!(address.name(), "https://a/api/v2");
        for bad in ["localhost:11434", "ftp://a", "http://me:secret@a"] {
            assert!(!Address::read(bad).err().unwrap().to_string().contains("secret"));
        }
    }
}
