//! What the proxy makes of a request before it connects anywhere. Commands write these requests, so none is trusted.

use haft_policy::network::{Host, Refusal};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, Request, Uri};

/// Why the proxy did not pass a request on.
pub(super) enum ProxyError {
    /// The network rules forbid it.
    Refused(Refusal),
    BadRequest(&'static str),
    Unreachable(String),
}

impl<E: std::error::Error> From<E> for ProxyError {
    fn from(error: E) -> Self {
        Self::Unreachable(error.to_string())
    }
}

/// Where a request is to go. It comes from the request line alone, never from the `Host` header.
pub(super) struct Destination {
    pub host: Host,
    pub port: u16,
    /// Whether the request is a `CONNECT`.
    pub is_tunnel: bool,
    /// The scheme, host and port, by which the host's own proxy is chosen.
    pub origin: Uri,
    /// The host as it was written, with the port if one was written.
    authority: String,
}

impl Destination {
    pub fn of<Body>(request: &Request<Body>) -> Result<Self, ProxyError> {
        let is_tunnel = request.method() == Method::CONNECT;
        let uri = request.uri();
        let name = match uri.host() {
            Some(name) if is_tunnel || uri.scheme_str() == Some("http") => name,
            _ => return Err(ProxyError::BadRequest("this proxy takes CONNECT and absolute http URLs")),
        };
        let host: Host = name.parse().map_err(ProxyError::BadRequest)?;
        let port = uri.port_u16().unwrap_or(if is_tunnel { 443 } else { 80 });
        let authority = uri.port().map_or(name.to_owned(), |port| format!("{name}:{port}"));
        let origin = format!("{}://{authority}", if is_tunnel { "https" } else { "http" }).parse()?;
        Ok(Self { host, port, is_tunnel, origin, authority })
    }

    /// Makes a request's headers fit to be passed on.
    pub fn rewrite_headers(&self, headers: &mut HeaderMap) -> Result<(), ProxyError> {
        remove_hop_headers(headers);
        // A server that holds several sites must be asked for the one that was checked.
        headers.insert(header::HOST, HeaderValue::from_str(&self.authority)?);
        Ok(())
    }
}

/// Cuts the request's URL down to its path and query, which is what a server that is no proxy expects.
pub(super) fn strip_origin<Body>(request: &mut Request<Body>) -> Result<(), ProxyError> {
    *request.uri_mut() = request.uri().path_and_query().map_or("/", |path| path.as_str()).parse()?;
    Ok(())
}

/// Removes the headers that concern only one connection.
pub(super) fn remove_hop_headers(headers: &mut HeaderMap) {
    for name in ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "upgrade"] {
        headers.remove(name);
    }
}
