//! A client for one repository on the Hugging Face hub, which resumes, retries and checks hashes.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use cleanse_base::digest;
use cleanse_base::error::{ErrorKind, ensure_or, explain_full_disk};
use cleanse_base::settings::{Entry, RemoteFile};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use ureq::config::RedirectAuthHeaders;
use ureq::http::{Response, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::discovery::hub_cache;
use super::source::revision;
use super::{DOWNLOADS, proxy, variable};

/// The client gives up after this many failures in a row with nothing gained between them.
const ATTEMPTS: u32 = 5;
/// The hub counts requests in windows of five minutes.
const MAX_PAUSE: Duration = Duration::from_secs(300);
const MAX_PAGES: usize = 100;
/// A revision is one step of a URL's path, even if it is `refs/pr/1`. A file's name keeps its folders.
const IN_STEP: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_PATH: &AsciiSet = &IN_STEP.remove(b'/');

pub struct Hub<'a> {
    agent: Agent,
    endpoint: String,
    entry: &'a Entry,
    is_data_set: bool,
    /// Once the hub has refused the token, requests go without it.
    is_token_refused: Cell<bool>,
}

enum Failure {
    /// Another attempt may succeed, after the pause that the server asks for.
    Passing(String, Option<Duration>),
    Final(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Final(error.into())
    }
}

fn passing(cause: impl ToString) -> Failure {
    Failure::Passing(cause.to_string(), None)
}

#[derive(Deserialize)]
struct Listed {
    path: String,
    #[serde(default)]
    size: u64,
    lfs: Option<Lfs>,
}

#[derive(Deserialize)]
struct Lfs {
    oid: String,
}

impl<'a> Hub<'a> {
    pub fn of(entry: &'a Entry) -> Self {
        let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|text| text.parse::<u16>().ok());
        let patience = Some(Duration::from_secs(seconds.unwrap_or(30).into()));
        // A program that links the library may have chosen its own.
        #[expect(
            deprecated,
            reason = "aws-lc adds post-quantum key exchange, and much to a first build"
        )]
        rustls::crypto::ring::default_provider().install_default().ok();
        let config = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .user_agent(concat!("cleanse/", env!("CARGO_PKG_VERSION")))
            // Ranges count the file's own bytes.
            .accept_encoding("identity")
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .http_status_as_error(false)
            .timeout_connect(patience)
            .timeout_per_read(patience)
            .build();
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let endpoint = endpoint.trim_end_matches('/').to_owned();
        let is_token_refused = Cell::new(false);
        Self { agent: config.into(), endpoint, entry, is_data_set: false, is_token_refused }
    }

    pub fn of_data_set(entry: &'a Entry) -> Self {
        Self { is_data_set: true, ..Self::of(entry) }
    }

    pub fn list(&self) -> Result<Vec<RemoteFile>> {
        let (endpoint, repo) = (&self.endpoint, &self.entry.repo);
        let revision = utf8_percent_encode(revision(self.entry), IN_STEP);
        let kind = if self.is_data_set { "datasets" } else { "models" };
        let mut url = format!("{endpoint}/api/{kind}/{repo}/tree/{revision}?recursive=true");
        let mut files = Vec::new();
        for _ in 0..MAX_PAGES {
            let read_page = || {
                let mut response = self.get(&url, 0)?;
                let body = response.body_mut().read_to_vec().map_err(passing)?;
                let page: Vec<Listed> = serde_json::from_slice(&body).map_err(|_| {
                    ErrorKind::Io
                        .error(format!("{endpoint} sent no listing of {repo}\n  check HF_ENDPOINT"))
                })?;
                Ok((page, next_page(&response)))
            };
            let (page, next) = self.persist(read_page, || 0)?;
            files.extend(page.into_iter().map(|Listed { path, size, lfs }| RemoteFile {
                name: path,
                bytes: size,
                sha256: lfs.map(|lfs| lfs.oid),
            }));
            // The token goes with every request, so a link to another host is not followed.
            match next.filter(|next| next.starts_with(&format!("{endpoint}/"))) {
                Some(next) => url = next,
                None => break,
            }
        }
        Ok(files)
    }

    /// The file gets its name in `folder` only once its size and hash are right.
    pub fn download(&self, file: &RemoteFile, folder: &Path) -> Result<()> {
        let (name, repo) = (&file.name, &self.entry.repo);
        let target = crate::fetching::place_in(file, folder)?;
        if target.exists() {
            return Ok(());
        }
        let partial = target.with_added_extension("part");
        let length = || partial.metadata().map_or(0, |facts| facts.len());
        // A second try starts afresh, in case the damage was done here or on the way.
        for _ in 0..2 {
            self.persist(|| self.append_rest(file, &partial), length).map_err(explain_full_disk)?;
            let found = digest::of_file(&partial)?;
            if length() == file.bytes && file.sha256.as_ref().is_none_or(|hash| *hash == found) {
                return Ok(fs::rename(&partial, &target)?);
            }
            fs::remove_file(&partial)?;
        }
        Err(ErrorKind::Io.error(format!(
            "{name} from {repo} arrived twice with the wrong hash, and was thrown away\n  \
             check HF_ENDPOINT and any proxy, or the sha256 in your settings"
        )))
    }

    fn append_rest(&self, file: &RemoteFile, partial: &Path) -> Result<(), Failure> {
        let mut out = File::options().create(true).append(true).open(partial)?;
        let mut done = out.metadata()?.len();
        if done >= file.bytes {
            return Ok(());
        }
        let (endpoint, repo) = (&self.endpoint, &self.entry.repo);
        let revision = utf8_percent_encode(revision(self.entry), IN_STEP);
        let name = utf8_percent_encode(&file.name, IN_PATH);
        let kind = if self.is_data_set { "datasets/" } else { "" };
        let url = format!("{endpoint}/{kind}{repo}/resolve/{revision}/{name}");
        let response = self.get(&url, done)?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            out.set_len(0)?;
            done = 0;
        } else if !header(&response, "content-range")
            .is_some_and(|range| range.starts_with(&format!("bytes {done}-")))
        {
            // A small file has no hash that would show the damage.
            out.set_len(0)?;
            return Err(passing(format!("another part of {} came than was asked for", file.name)));
        }
        let mut body = response.into_body().into_reader();
        let mut buffer = vec![0; 1 << 20];
        while done < file.bytes {
            let count = body.read(&mut buffer).map_err(passing)?;
            if count == 0 {
                return Err(passing(format!("{} ended early", file.name)));
            }
            out.write_all(&buffer[..count])?;
            done += count as u64;
            tracing::debug!(target: DOWNLOADS, file = %file.name, done, total = file.bytes);
        }
        Ok(out.sync_all()?)
    }

    fn get(&self, url: &str, from_byte: u64) -> Result<Response<Body>, Failure> {
        let mut request = self.agent.get(url).config().proxy(proxy::for_url(url)?).build();
        if from_byte > 0 {
            request = request.header("Range", format!("bytes={from_byte}-"));
        }
        let token = hub_cache::token().filter(|_| !self.is_token_refused.get());
        if let Some(token) = &token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let response = request.call().map_err(passing)?;
        let (status, repo) = (response.status(), &self.entry.repo);
        let code = header(&response, "x-error-code").unwrap_or_default();
        let advice = match status.as_u16() {
            200 | 206 => return Ok(response),
            408 | 429 | 500.. => {
                return Err(Failure::Passing(status.to_string(), pause(&response)));
            }
            402 => {
                "a limit on downloads has been reached, yours or the repository's; try again later, or set HF_TOKEN"
            }
            _ if code == "RevisionNotFound" => {
                "the repository has no such revision; check it in your settings"
            }
            _ if code == "EntryNotFound" => {
                "the repository has no such file; check `files` and `revision` in your settings"
            }
            // An expired token fails even a public repository, which needs none.
            401 if token.is_some() => {
                self.is_token_refused.set(true);
                tracing::info!(
                    "The hub refused your token, which may have expired; trying without it"
                );
                return self.get(url, from_byte);
            }
            401 if self.is_token_refused.get() => {
                "check the name; if it is private or gated, renew HF_TOKEN or run `hf auth login` again"
            }
            _ if code == "GatedRepo" => {
                "it is gated; accept its terms on its page, and set HF_TOKEN or run `hf auth login`"
            }
            401 | 403 => {
                "check the name; if it is private or gated, get access, and set HF_TOKEN or run `hf auth login`"
            }
            _ => "check the repository's name and revision",
        };
        Err(ErrorKind::Io.error(format!("the hub answered {status} for {repo}\n  {advice}")).into())
    }

    /// Repeats `attempt` while its failures are passing ones. `gained` measures how far it has got.
    fn persist<T>(
        &self,
        mut attempt: impl FnMut() -> Result<T, Failure>,
        gained: impl Fn() -> u64,
    ) -> Result<T> {
        let (mut failures, mut furthest) = (0, gained());
        loop {
            let (cause, pause) = match attempt() {
                Ok(result) => return Ok(result),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Passing(cause, pause)) => (cause, pause),
            };
            failures = if gained() > furthest { 1 } else { failures + 1 };
            furthest = furthest.max(gained());
            let (endpoint, repo) = (&self.endpoint, &self.entry.repo);
            ensure_or!(
                Io,
                failures < ATTEMPTS,
                "cannot download {repo} from {endpoint}: {cause}\n  \
                 check the connection; the same command resumes where it stopped"
            );
            let pause = pause.unwrap_or(Duration::from_millis(250 << failures)).min(MAX_PAUSE);
            let seconds = pause.as_secs();
            let when = if seconds == 0 { String::new() } else { format!(" in {seconds} s") };
            tracing::info!("Trying again{when} ({cause})");
            std::thread::sleep(pause);
        }
    }
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// The wait that a server asks for. The hub gives a 429's as `RateLimit: "api";r=0;t=55`. That
/// header comes with other statuses too, and then is no request to wait.
fn pause(response: &Response<Body>) -> Option<Duration> {
    let until_reset = || {
        let limits = header(response, "ratelimit")?.split([';', ',']);
        let seconds = limits.filter_map(|part| part.trim().strip_prefix("t=")?.parse().ok()).max();
        seconds.filter(|_| response.status() == StatusCode::TOO_MANY_REQUESTS)
    };
    let retry_after = header(response, "retry-after").and_then(|text| text.parse().ok());
    retry_after.or_else(until_reset).map(Duration::from_secs)
}

fn next_page(response: &Response<Body>) -> Option<String> {
    let link = header(response, "link")?.split(',').find(|link| link.contains("rel=\"next\""))?;
    Some(link.split_once('<')?.1.split_once('>')?.0.to_owned())
}
