//! The socket, its connections and the signals that end them.

use std::future::Future;
use std::net::{SocketAddr, ToSocketAddrs};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use axum::Router;
use cleanse_base::error::ErrorKind;
use cleanse_base::settings::Server;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutStream;

/// Further connections wait in the system's backlog.
const MOST_CONNECTIONS: usize = 512;
const MOST_IN_HEADERS: usize = 64 << 10;

pub fn address(Server { host, port, .. }: &Server) -> Result<SocketAddr> {
    let found = (host.trim_matches(['[', ']']), *port).to_socket_addrs().into_iter().flatten();
    let advice = "give --host an address of this machine, such as 127.0.0.1 or 0.0.0.0";
    let unknown = || ErrorKind::Usage.error(format!("there is no host {host:?}\n  {advice}"));
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(unknown)
}

pub async fn bind(address: SocketAddr) -> Result<TcpListener> {
    let explain =
        |error| anyhow!("cannot listen on {address}: {error}\n  choose another --port or --host");
    TcpListener::bind(address).await.map_err(explain)
}

/// Accepts connections until `until` ends, and then lets those that are open finish their requests.
pub async fn serve(
    socket: TcpListener,
    router: Router,
    timeout: Duration,
    until: impl Future<Output = Result<()>>,
) -> Result<()> {
    let (open, places) = (GracefulShutdown::new(), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(timeout).max_buf_size(MOST_IN_HEADERS);
    let mut until = pin!(until);
    loop {
        let next = async { (Arc::clone(&places).acquire_owned().await, socket.accept().await) };
        let (place, accepted) = tokio::select! {
            next = next => next,
            ended = &mut until => break ended?,
        };
        let Ok((stream, _)) = accepted else {
            // The process may be out of files until another connection ends.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        stream.set_nodelay(true).ok();
        let mut stream = TimeoutStream::new(stream);
        stream.set_write_timeout(Some(timeout));
        let service = TowerToHyperService::new(router.clone());
        let connection = open.watch(http.serve_connection(TokioIo::new(Box::pin(stream)), service));
        // A broken connection concerns only its own client.
        tokio::spawn(async move { drop((connection.await, place)) });
    }
    drop(socket);
    tokio::select! {
        () = open.shutdown() => Ok(()),
        () = stop_signal()? => bail!("stopped before every request had its reply"),
    }
}

/// The signals are caught from this call on.
#[cfg(unix)]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let catch = |kind| signal(kind).context("cannot catch signals");
    let (mut terminate, mut interrupt) =
        (catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c().context("cannot catch Ctrl-C")?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
