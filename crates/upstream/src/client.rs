//! Requests to the upstream. Dropping a response closes its connection, which cancels the request.

use std::error::Error;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use cleanse_base::error::ensure_or;
use cleanse_base::settings::UpstreamSettings;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http_body_util::{BodyExt, Limited};
use itertools::Itertools;
use reqwest::header::{CONTENT_TYPE, HeaderMap, VIA};
use reqwest::{Body, Client, StatusCode, redirect};
use sse_stream::SseStream;

use crate::Frame;
use crate::address::{self, Address};

const MOST_IN_RESPONSE: ByteSize = ByteSize::mib(64);
const TO_CONNECT: Duration = Duration::from_secs(10);
/// Many servers close an idle connection after five seconds.
const IDLE: Duration = Duration::from_secs(4);
/// A shorter key is a stand-in such as "none", which honest messages may hold.
const SHORTEST_SECRET: usize = 8;

/// This process, in the `Via` header of its requests.
static HOP: LazyLock<String> =
    LazyLock::new(|| format!("1.1 cleanse-{:016x}", RandomState::new().hash_one(())));

pub struct Upstream {
    http: Client,
    address: Address,
    key: Option<String>,
    patience: Duration,
}

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub is_stream: bool,
    upstream: Arc<Upstream>,
    frames: BoxStream<'static, Result<Frame, Box<dyn Error + Send + Sync>>>,
}

/// The message names the upstream.
#[derive(Debug)]
pub struct Fault {
    pub mishap: Mishap,
    message: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mishap {
    Down,
    Slow,
    Broken,
}

impl Upstream {
    /// Gives `None` if the settings name none.
    pub fn of(settings: &UpstreamSettings) -> Result<Option<Arc<Self>>> {
        let Some(url) = &settings.url else { return Ok(None) };
        let (address, key) = (Address::read(url)?, address::key(settings)?);
        // A program that links the library may have chosen its own.
        #[expect(
            deprecated,
            reason = "aws-lc adds post-quantum key exchange, and much to a first build"
        )]
        rustls::crypto::ring::default_provider().install_default().ok();
        let mut http = Client::builder()
            .user_agent(concat!("cleanse/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(TO_CONNECT)
            // llama-server drops a connection after a stream, unannounced. Only a TLS handshake is worth that risk.
            .pool_max_idle_per_host(if address.name().starts_with("https:") {
                usize::MAX
            } else {
                0
            })
            .pool_idle_timeout(IDLE);
        if address.is_loopback() {
            // No proxy could reach it, and the system's certificates are slow to load.
            http = http.no_proxy();
            if address.name().starts_with("http:") {
                http = http.tls_certs_only([]);
            }
        }
        let http = http.build().context("cannot make a client for the upstream")?;
        Ok(Some(Arc::new(Self {
            http,
            address,
            key,
            patience: Duration::from_secs(settings.timeout),
        })))
    }

    pub fn name(&self) -> String {
        self.address.name()
    }

    pub fn ensure_is_not(&self, own: SocketAddr) -> Result<()> {
        ensure_or!(
            Usage,
            !self.address.reaches(own),
            "the upstream {} is this server's own address\n  give cleanse another --port, such as {}",
            self.name(),
            own.port().wrapping_add(1)
        );
        Ok(())
    }

    /// Whether a request with these headers has been here before, by way of a proxy or another server.
    pub fn has_sent(headers: &HeaderMap) -> bool {
        headers.get_all(VIA).iter().any(|hops| hops.to_str().is_ok_and(|hops| hops.contains(&*HOP)))
    }

    /// With no body, it is a GET. Of the `client`'s headers, only `Via` goes on.
    pub async fn send(
        self: &Arc<Self>,
        path: &str,
        body: Option<String>,
        client: &HeaderMap,
    ) -> Result<Response, Fault> {
        let url = self.address.of(path);
        let mut request = match body {
            Some(body) => self.http.post(url).header(CONTENT_TYPE, "application/json").body(body),
            None => self.http.get(url),
        };
        let hops = client.get_all(VIA).iter().filter_map(|hops| hops.to_str().ok());
        request = request.header(VIA, hops.chain([HOP.as_str()]).join(", "));
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let response = self.in_time(request.send()).await?.map_err(|error| {
            let (is_down, cause) = (error.is_connect(), root_of(&error.without_url()));
            if is_down {
                self.fault(
                    Mishap::Down,
                    &format!("cannot be reached: {cause}\n  start it, or correct --upstream"),
                )
            } else {
                self.broke_off(&cause)
            }
        })?;
        let (status, headers) = (response.status(), response.headers().clone());
        let is_stream = headers
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let body = Limited::new(Body::from(response), MOST_IN_RESPONSE.as_u64() as usize);
        let frames = if is_stream && status.is_success() {
            let events = SseStream::new(body.map_err(std::io::Error::other)).err_into();
            events
                .try_filter_map(async |event| {
                    Ok(event.data.map(|data| Frame::read(event.event, data)))
                })
                .boxed()
        } else {
            let whole = body.collect();
            stream::once(async {
                Ok(Frame::read(None, String::from_utf8_lossy(&whole.await?.to_bytes()).into()))
            })
            .boxed()
        };
        Ok(Response { status, headers, is_stream, upstream: Arc::clone(self), frames })
    }

    /// `what` follows the upstream's name.
    pub fn fault(&self, mishap: Mishap, what: &str) -> Fault {
        Fault {
            mishap,
            message: format!("the upstream {} {}", self.name(), self.without_key(what)),
        }
    }

    pub fn broke_off(&self, cause: &str) -> Fault {
        self.fault(Mishap::Broken, &format!("broke off: {cause}"))
    }

    /// An upstream's error may repeat the key that it has refused.
    pub fn without_key(&self, text: &str) -> String {
        let secret = self.key.as_ref().filter(|key| key.len() >= SHORTEST_SECRET);
        secret.map_or_else(|| text.to_owned(), |key| text.replace(key, "[key]"))
    }

    async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, Fault> {
        tokio::time::timeout(self.patience, work).await.map_err(|_| {
            let seconds = self.patience.as_secs();
            self.fault(
                Mishap::Slow,
                &format!(
                    "sent nothing for {seconds} s\n  raise --upstream-timeout if it needs longer"
                ),
            )
        })
    }
}

impl Response {
    /// A body that is no stream is one frame.
    pub async fn next(&mut self) -> Result<Option<Frame>, Fault> {
        let next = self.upstream.in_time(self.frames.try_next()).await?;
        next.map_err(|error| self.upstream.broke_off(&root_of(&*error)))
    }

    /// Hears the body's last bytes, if they come at once, so that its connection can serve again.
    pub fn finish(mut self) {
        tokio::spawn(tokio::time::timeout(Duration::from_secs(1), async move {
            self.frames.next().await.is_none()
        }));
    }
}

fn root_of(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&cause| cause.source()).last().unwrap_or(error).to_string()
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<Fault> for anyhow::Error {
    fn from(fault: Fault) -> Self {
        cleanse_base::error::ErrorKind::Io.error(fault.message)
    }
}
