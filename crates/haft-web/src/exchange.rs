//! Sends one request, follows its redirects, and downloads the body.

use std::error::Error as _;
use std::io;
use std::iter::successors;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{self, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use tokio_util::task::AbortOnDropHandle;
use tracing::debug;
use url::Url;

use super::request::without_credentials;
use super::url_policy::refused;
use super::{ConnectionSettings, PageCache, Request, Response, UrlPolicy, shown_url};
use haft_base::{Cancel, Error, ErrorCode, Limits, Reservation, Result, byte_size, reserve_memory, runtime};
use haft_policy::network::Refusal;

const USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("Haft/", env!("CARGO_PKG_VERSION")));
/// A body is held as bytes, as text, and in a result.
const BODY_COPIES: usize = 3;

/// A workspace's HTTP client, which applies the workspace's network policy to every request and redirect.
pub struct WebClient {
    /// Decides which URLs may be requested.
    pub url_policy: UrlPolicy,
    /// The pages that the model may go on reading.
    pub page_cache: PageCache,
    settings: ConnectionSettings,
    /// The pooled clients that this workspace has used. Holding them keeps their idle connections open.
    clients: Mutex<Vec<Arc<Client>>>,
}

impl WebClient {
    /// Creates the client. Nothing is started until the first request.
    pub fn new(access: UrlPolicy, settings: ConnectionSettings) -> Self {
        Self { url_policy: access, page_cache: PageCache::default(), settings, clients: Mutex::default() }
    }

    /// Releases the idle connections and the cached pages.
    pub fn close(&self) {
        self.clients.lock().clear();
        self.page_cache.clear();
    }

    /// Sends `request` and returns the whole response, whatever its status.
    ///
    /// It blocks, so it must not run on the async runtime. `timeout_ms` covers all redirects and the download.
    pub fn send(&self, request: Request, timeout_ms: u64, limits: &Limits, cancel: &Cancel) -> Result<Response> {
        let next = if request.method.is_safe() {
            "Try again later, or use another source"
        } else {
            "The server may have acted on the request: check before repeating it"
        };
        let cause = format!("The request to {} timed out after {timeout_ms} ms", shown_url(&request.url));
        let aborted = || Error::new(ErrorCode::Aborted, "The call was aborted", next);
        let mut response = runtime().block_on(async {
            tokio::select! {
                response = self.follow_redirects(request, limits) => response,
                () = tokio::time::sleep(Duration::from_millis(timeout_ms)) => {
                    Err(Error::new(ErrorCode::Timeout, cause, next))
                }
                () = cancel.cancelled() => Err(aborted()),
            }
        })?;
        response._memory = reserve_memory(response.bytes.len() * BODY_COPIES, cancel).map_err(|_| aborted())?;
        Ok(response)
    }

    async fn follow_redirects(&self, mut request: Request, limits: &Limits) -> Result<Response> {
        request.headers.entry(header::USER_AGENT).or_insert(USER_AGENT);
        let mut client = self.client(&request.url)?;
        let mut redirects = Vec::new();
        for _ in 0..=limits.max_redirects {
            let Request { method, url, headers, body } = &request;
            let mut builder = client.request(method.clone(), url.clone()).headers(headers.clone());
            match body {
                Some(body) => builder = builder.body(body.clone()),
                // Some servers refuse these methods without a length.
                None if matches!(*method, Method::POST | Method::PUT | Method::PATCH) => {
                    builder = builder.header(header::CONTENT_LENGTH, 0);
                }
                None => {}
            }
            // The reservation is made outside the task, because it must belong to the call's thread.
            let memory = Reservation::for_download();
            // The download runs on the runtime, like its connection, so a chunk need not wake the call's thread.
            let download = send_once(builder, url.clone(), limits.max_download_bytes, memory);
            let task = AbortOnDropHandle::new(tokio::spawn(download));
            let (status, location) = match task.await.expect("the task ends early only by a panic")? {
                Hop::Final(response) => return Ok(Response { redirects, ..*response }),
                Hop::Redirect { status, location } => (status, location),
            };
            let source = shown_url(url);
            client = request
                .redirect(status, &location)
                .and_then(|()| self.client(&request.url))
                .map_err(|error| error.within(format!("{source} redirects")))?;
            debug!(status = status.as_u16(), host = request.url.host_str(), "following a redirect");
            redirects.push(without_credentials(&request.url));
        }
        let cause = format!("After {} redirects, {} leads on", limits.max_redirects, shown_url(&request.url));
        Err(Error::new(ErrorCode::Io, cause, "It is a loop, or needs a login: use another source")
            .with_reason("too-many-redirects"))
    }

    /// Checks `url` against the policy, and returns a client that may connect to it.
    fn client(&self, url: &Url) -> Result<Arc<Client>> {
        let client = self.settings.client(url, self.url_policy.rules_for(url)?)?;
        let mut held = self.clients.lock();
        if !held.iter().any(|known| Arc::ptr_eq(known, &client)) {
            held.push(client.clone());
        }
        Ok(client)
    }
}

/// The answer to a single request.
enum Hop {
    Final(Box<Response>),
    Redirect { status: StatusCode, location: String },
}

async fn send_once(request: RequestBuilder, url: Url, max_bytes: usize, memory: Reservation) -> Result<Hop> {
    let response = request.send().await.map_err(|error| request_error(&error, &url))?;
    let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
    if is_redirect && let Some(location) = response.headers().get(header::LOCATION) {
        let location = String::from_utf8_lossy(location.as_bytes()).into_owned();
        return Ok(Hop::Redirect { status: response.status(), location });
    }
    Ok(Hop::Final(Box::new(download_body(response, &url, max_bytes, memory).await?)))
}

/// Downloads the body. `max_bytes` counts bytes after decompression.
async fn download_body(
    mut response: reqwest::Response,
    url: &Url,
    max_bytes: usize,
    mut memory: Reservation,
) -> Result<Response> {
    let too_large = || {
        let cause = format!("The body of {} is over the limit of {}", shown_url(url), byte_size(max_bytes as u64));
        Error::new(ErrorCode::TooLarge, cause, "Ask for less, or download it with a command")
    };
    let announced = response.content_length().unwrap_or_default();
    if announced > max_bytes as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(announced as usize);
    while let Some(chunk) = response.chunk().await.map_err(|error| request_error(&error, url))? {
        if bytes.len() + chunk.len() > max_bytes {
            return Err(too_large());
        }
        // Reserve only for what has arrived, so that a slow server holds little of the memory budget. The reservation
        // doubles, as the buffer does.
        memory.grow_to_async((bytes.len() + chunk.len()).next_power_of_two().min(max_bytes)).await;
        bytes.extend_from_slice(&chunk);
    }
    let headers = std::mem::take(response.headers_mut());
    Ok(Response {
        url: response.url().clone(),
        status: response.status(),
        headers,
        bytes,
        redirects: Vec::new(),
        _memory: memory,
    })
}

/// Words a failed request for the model, with its innermost cause.
fn request_error(error: &reqwest::Error, url: &Url) -> Error {
    let causes = || successors(error.source(), |cause| (*cause).source());
    if let Some(refusal) = causes().find_map(|cause| cause.downcast_ref::<Refusal>()) {
        return refused(refusal);
    }
    let innermost = causes().last().map_or_else(|| "it failed".to_owned(), ToString::to_string);
    let url = shown_url(url);
    if !error.is_connect() {
        let cause = format!("No whole answer came from {url}: {innermost}");
        return Error::new(ErrorCode::Io, cause, "Try again, unless the request may have changed something");
    }
    let cause = format!("Cannot connect to {url}: {innermost}");
    if innermost.contains("certificate") {
        let next = "Tell the user, who can trust an issuer through NODE_EXTRA_CA_CERTS";
        return Error::new(ErrorCode::Io, cause, next).with_reason("untrusted-certificate");
    }
    let failure = Error::new(ErrorCode::Io, cause, "Check `url`, and that the server is running");
    let mut io_errors = causes().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if io_errors.any(|error| error.kind() == io::ErrorKind::ConnectionRefused) {
        return failure.with_reason("connection-refused");
    }
    failure
}

#[cfg(test)]
mod tests {
    use hyper_util::client::proxy::matcher::Matcher;
    use reqwest::header::HeaderMap;
    use tokio::net::TcpSocket;

    use super::*;
    use crate::parse_url;
    use haft_policy::network::{Network, NetworkRules};

    #[test]
    #[cfg_attr(target_os = "macos", ignore = "macOS leaves a bound port that does not listen unanswered")]
    fn a_refused_connection_has_its_own_reason() {
        // The test holds the port, and does not listen on it.
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let origin = format!("http://{}", socket.local_addr().unwrap());
        let allowed_urls = Some([format!("{origin}/**").parse().unwrap()].into_iter().collect());
        let client = WebClient::new(
            UrlPolicy { network: Network::Filtered(NetworkRules { allowed_urls, ..NetworkRules::default() }) },
            ConnectionSettings { proxies: Matcher::builder().build(), extra_certificates: None },
        );
        let url = parse_url(&origin).unwrap();
        let request = Request { method: Method::GET, url, headers: HeaderMap::new(), body: None };

        let error = client.send(request, 60_000, &Limits::default(), &Cancel::default()).err().unwrap();
        assert_eq!((error.code, error.reason.as_deref()), (ErrorCode::Io, Some("connection-refused")));
    }
}
