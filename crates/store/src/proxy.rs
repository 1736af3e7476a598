//! The proxy for an address, chosen as curl does. ureq alone would take `ALL_PROXY` first, use
//! `HTTP_PROXY` for https too, and pass over a value that it cannot read.

use std::net::IpAddr;

use anyhow::Result;
use cleanse_base::error::ErrorKind;
use ureq::Proxy;
use ureq::http::Uri;

use super::variable;

pub fn for_url(url: &str) -> Result<Option<Proxy>> {
    let uri: Uri = url.parse()?;
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        return Ok(None);
    }
    let named = |start: &str| {
        let name = format!("{start}_proxy");
        variable(&name).or_else(|| variable(&name.to_uppercase())).map(|value| (name, value))
    };
    let Some((name, value)) = uri.scheme_str().and_then(named).or_else(|| named("all")) else {
        return Ok(None);
    };
    // The value may hold a password, so it is not shown.
    let given = Proxy::new(&value).map_err(|_| {
        ErrorKind::Io.error(format!(
            "{} names no proxy that cleanse can use\n  write it as http://HOST:PORT or socks5://HOST:PORT",
            name.to_uppercase()
        ))
    })?;
    let mut proxy = Proxy::builder(given.protocol()).host(given.host()).port(given.port());
    if let Some(user) = given.username() {
        proxy = proxy.username(user).password(given.password().unwrap_or_default());
    }
    let exceptions = named("no").map(|(_, list)| list).unwrap_or_default();
    let exceptions = exceptions.split(',').map(str::trim).filter(|host| !host.is_empty());
    let proxy = exceptions.fold(proxy, |proxy, host| proxy.no_proxy(host));
    Ok(Some(proxy.build()?))
}
