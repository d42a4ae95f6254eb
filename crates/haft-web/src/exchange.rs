//! One request, through its redirects, to the end of its body.

use std::error::Error as _;
use std::iter::successors;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{self, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::access::refused;
use super::{Access, Cache, Request, Response, Route, shown_url};
use haft_base::{Cancel, Error, ErrorCode, Limits, Reservation, Result, byte_size, reserve_memory, runtime};
use haft_policy::network::Refusal;

const USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("Haft/", env!("CARGO_PKG_VERSION")));
/// A body is held as bytes, as text, and in a result.
const BODY_COPIES: usize = 3;

/// A workspace's way to the web.
pub struct Web {
    pub access: Access,
    pub pages: Cache,
    route: Route,
    /// Keeps the pooled clients that it has used, and so their connections.
    clients: Mutex<Vec<Arc<Client>>>,
}

impl Web {
    pub fn new(access: Access, route: Route) -> Self {
        Self { access, pages: Cache::default(), route, clients: Mutex::default() }
    }

    pub fn close(&self) {
        self.clients.lock().clear();
        self.pages.clear();
    }

    /// Blocks. `timeout` is in milliseconds, for all of the exchange.
    pub fn send(&self, request: Request, timeout: u64, limits: &Limits, cancel: &Cancel) -> Result<Response> {
        let next = match request.method.is_safe() {
            true => "Try again later, or use another source",
            false => "The server may have acted on the request: check before repeating it",
        };
        let cause = format!("The request to {} timed out after {timeout} ms", shown_url(&request.url));
        let aborted = || Error::new(ErrorCode::Aborted, "The call was aborted", next);
        let mut response = runtime().block_on(async {
            tokio::select! {
                response = self.follow(request, limits) => response,
                () = tokio::time::sleep(Duration::from_millis(timeout)) => Err(Error::new(ErrorCode::Timeout, cause, next)),
                () = cancel.cancelled() => Err(aborted()),
            }
        })?;
        response._memory = reserve_memory(response.bytes.len() * BODY_COPIES, cancel).map_err(|_| aborted())?;
        Ok(response)
    }

    async fn follow(&self, mut request: Request, limits: &Limits) -> Result<Response> {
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
            // Made here, so that it belongs to the call's thread.
            let memory = Reservation::for_download();
            // Beside its connection's task, a piece of the body need not wake another thread.
            let hop =
                AbortOnDropHandle::new(tokio::spawn(hop(builder, url.clone(), limits.max_download_bytes, memory)));
            let (status, location) = match hop.await.expect("the task ends early only by a panic")? {
                Hop::Arrived(response) => return Ok(Response { redirects, ..*response }),
                Hop::Moved(status, location) => (status, location),
            };
            let source = shown_url(url);
            let moved = request.redirect(status, &location);
            client = moved
                .and_then(|()| self.client(&request.url))
                .map_err(|error| error.within(format!("{source} redirects")))?;
            let mut visited = request.url.clone();
            let _ = (visited.set_username(""), visited.set_password(None));
            redirects.push(visited);
        }
        let cause = format!("After {} redirects, {} leads on", limits.max_redirects, shown_url(&request.url));
        Err(Error::new(ErrorCode::Io, cause, "It is a loop, or needs a login: use another source"))
    }

    fn client(&self, url: &Url) -> Result<Arc<Client>> {
        let client = self.route.client(url, self.access.rules_for(url)?)?;
        let mut kept = self.clients.lock();
        if !kept.iter().any(|known| Arc::ptr_eq(known, &client)) {
            kept.push(client.clone());
        }
        Ok(client)
    }
}

enum Hop {
    Arrived(Box<Response>),
    Moved(StatusCode, String),
}

async fn hop(request: RequestBuilder, url: Url, limit: usize, memory: Reservation) -> Result<Hop> {
    let response = request.send().await.map_err(|error| failure(&error, &url))?;
    let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
    Ok(match response.headers().get(header::LOCATION).filter(|_| is_redirect) {
        Some(location) => Hop::Moved(response.status(), String::from_utf8_lossy(location.as_bytes()).into()),
        None => Hop::Arrived(Box::new(receive(response, &url, limit, memory).await?)),
    })
}

/// The limit counts bytes after decompression.
async fn receive(
    mut response: reqwest::Response,
    url: &Url,
    limit: usize,
    mut memory: Reservation,
) -> Result<Response> {
    let too_large = || {
        let cause = format!("The body of {} is over the limit of {}", shown_url(url), byte_size(limit as u64));
        Error::new(ErrorCode::TooLarge, cause, "Ask for less, or download it with a command")
    };
    let announced = response.content_length().unwrap_or_default();
    if announced > limit as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(announced as usize);
    while let Some(chunk) = response.chunk().await.map_err(|error| failure(&error, url))? {
        if bytes.len() + chunk.len() > limit {
            return Err(too_large());
        }
        // Only what has arrived counts, so that a slow server holds little of the budget. It doubles as the buffer does.
        memory.grow_to_async((bytes.len() + chunk.len()).next_power_of_two().min(limit)).await;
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

fn failure(error: &reqwest::Error, url: &Url) -> Error {
    let causes = || successors(error.source(), |cause| (*cause).source());
    if let Some(refusal) = causes().find_map(|cause| cause.downcast_ref::<Refusal>()) {
        return refused(refusal);
    }
    let reason = causes().last().map_or_else(|| "it failed".to_owned(), ToString::to_string);
    let next = match error.is_connect() {
        true if reason.contains("certificate") => "Tell the user, who can trust an issuer through NODE_EXTRA_CA_CERTS",
        true => "Check `url`, and that the server is running",
        false => "Try again, unless the request may have changed something",
    };
    let what = if error.is_connect() { "Cannot connect to" } else { "No whole answer came from" };
    Error::new(ErrorCode::Io, format!("{what} {}: {reason}", shown_url(url)), next)
}
