//! Who may call: keys, and the checks that keep other sites' pages out.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use anyhow::{Result, ensure};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use bytesize::ByteSize;
use cleanse_base::digest;
use cleanse_base::error::ensure_or;
use cleanse_base::settings::Server;
use cleanse_base::text_file;
use cleanse_method::traits::Client;
use itertools::Itertools;
use subtle::{Choice, ConstantTimeEq};

use super::failure::Failure;

const ANY: &str = "*";

#[derive(Clone)]
pub struct Guard {
    /// Hashes have one length, so comparing them shows nothing of a key's.
    key_hashes: Vec<[u8; 32]>,
    hosts: Vec<String>,
    origins: Vec<String>,
    is_on_loopback: bool,
}

impl Guard {
    pub fn new(settings: &Server, address: SocketAddr) -> Result<Self> {
        let key_hashes = settings.api_key_file.as_deref().map(read_keys).transpose()?;
        let is_on_loopback = address.ip().to_canonical().is_loopback();
        ensure_or!(
            Usage,
            is_on_loopback || key_hashes.is_some() || settings.allow_no_key,
            "anyone who can reach {} could use this server\n  \
             give --api-key-file, or --allow-no-key if the network is closed",
            address.ip()
        );
        let named = settings.allow_hosts.iter().chain([&settings.host]).map(String::as_str);
        let hosts = named.chain(["localhost"]).map(|host| name_in(host).unwrap_or(host.to_owned()));
        let origin = |allowed: &String| allowed.trim_end_matches('/').to_lowercase();
        let origins = settings.allow_origins.iter().map(origin).collect_vec();
        for origin in &origins {
            let site = origin.split_once("://").map(|(_, site)| site);
            ensure_or!(
                Usage,
                origin == ANY || site.and_then(name_in).is_some(),
                "{origin:?} is no origin\n  give --allow-origin as https://example.org"
            );
        }
        let key_hashes = key_hashes.unwrap_or_default();
        Ok(Self { key_hashes, hosts: hosts.collect(), origins, is_on_loopback })
    }

    /// Any site's page can send requests to loopback, under its own Origin or, by pointing its
    /// name there, under its own Host.
    pub fn check_site(&self, headers: &HeaderMap) -> Result<(), Failure> {
        let host = headers.get(HOST).map(|host| host.to_str().unwrap_or_default());
        if !host.is_none_or(|host| self.allows_host(host)) {
            let message =
                "this Host is not allowed; start the server with --allow-host and that name";
            return Err(Failure::new(StatusCode::FORBIDDEN, "host_not_allowed", message));
        }
        let is_allowed = |origin: &HeaderValue| {
            let site = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
            site.zip(host).is_some_and(|((_, site), host)| site.eq_ignore_ascii_case(host))
                || self.allows_origin(origin)
        };
        if !headers.get_all(ORIGIN).iter().all(is_allowed) {
            let message =
                "this Origin is not allowed; start the server with --allow-origin and that site";
            return Err(Failure::new(StatusCode::FORBIDDEN, "origin_not_allowed", message));
        }
        Ok(())
    }

    pub fn allows_origin(&self, origin: &HeaderValue) -> bool {
        self.origins.iter().any(|allowed| {
            allowed == ANY || allowed.as_bytes().eq_ignore_ascii_case(origin.as_bytes())
        })
    }

    /// Each key is a client, even on a server that asks for none.
    pub fn check_key(&self, headers: &HeaderMap) -> Result<Client, Failure> {
        let given =
            headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let key = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let hash = digest::of_parts([key.unwrap_or_default().1.trim()]);
        let is_known =
            self.key_hashes.iter().fold(Choice::from(0), |any, allowed| any | allowed.ct_eq(&hash));
        let message = "the key is missing or wrong; send it as `Authorization: Bearer KEY`";
        match self.key_hashes.is_empty() || is_known.into() {
            true => Ok(Client(hash)),
            false => Err(Failure::new(StatusCode::UNAUTHORIZED, "invalid_api_key", message)),
        }
    }

    /// Unlike a name, an address cannot be pointed elsewhere.
    fn allows_host(&self, host: &str) -> bool {
        let Some(name) = name_in(host) else { return false };
        let is_own = |address: IpAddr| !self.is_on_loopback || address.is_loopback();
        self.hosts.iter().any(|allowed| allowed == ANY || *allowed == name)
            || name.parse().is_ok_and(is_own)
    }
}

/// The name or the address in `HOST[:PORT]`.
fn name_in(host: &str) -> Option<String> {
    let authority: Authority = host.parse().ok().filter(|_| !host.contains('@'))?;
    Some(authority.host().trim_matches(['[', ']']).to_lowercase())
}

fn read_keys(path: &Path) -> Result<Vec<[u8; 32]>> {
    let (text, file) = (text_file::read(path, ByteSize::mib(1))?, path.display());
    let keys = (1..).zip(text.lines().map(str::trim));
    let keys = keys.filter(|(_, key)| !key.is_empty() && !key.starts_with('#')).collect_vec();
    ensure!(!keys.is_empty(), "{file} holds no key\n  write one on each line");
    for (line, key) in &keys {
        ensure!(
            key.bytes().all(|byte| byte.is_ascii_graphic()),
            "{file}, line {line}: a key can have only ASCII letters, digits and signs, and no space\n  \
             write one key on each line"
        );
    }
    Ok(keys.into_iter().map(|(_, key)| digest::of_parts([key])).collect())
}
