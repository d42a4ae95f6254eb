//! A request, the checks on its URL and headers, and what a redirect changes in it.

use std::collections::BTreeMap;

use hyper::body::Bytes;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use url::Url;

use haft_base::text::excerpt_around;
use haft_base::{Error, Result, quoted};

const MAX_URL_BYTES: usize = 16_384;
const MAX_SHOWN_URL_LENGTH: usize = 200;
const MAX_HEADERS: usize = 200;
/// The only headers that follow a redirect to another origin. Any other may be a credential, whatever its name.
const SAFE_ACROSS_ORIGINS: [HeaderName; 5] =
    [header::ACCEPT, header::ACCEPT_LANGUAGE, header::CONTENT_TYPE, header::RANGE, header::USER_AGENT];

/// An HTTP request.
pub struct Request {
    /// The method.
    pub method: Method,
    /// An http or https URL, from [`parse_url`].
    pub url: Url,
    /// The headers, from [`header_map`]. `User-Agent` is added if it is missing.
    pub headers: HeaderMap,
    /// The body. It is sent again after a redirect that keeps the method.
    pub body: Option<Bytes>,
}

impl Request {
    /// Turns this into the request that a redirect asks for, as a browser would.
    pub(super) fn redirect(&mut self, status: StatusCode, location: &str) -> Result<()> {
        let mut url = require_http_url(self.url.join(location), location)?;
        let becomes_get = match status {
            StatusCode::SEE_OTHER => self.method != Method::HEAD,
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method == Method::POST,
            _ => false,
        };
        if becomes_get {
            self.method = Method::GET;
            self.body = None;
            self.headers.remove(header::CONTENT_TYPE);
        }
        if url.origin() != self.url.origin() {
            let safe = self.headers.iter().filter(|(name, _)| SAFE_ACROSS_ORIGINS.contains(name));
            self.headers = safe.map(|(name, value)| (name.clone(), value.clone())).collect();
        } else if url.username().is_empty() {
            set_credentials(&mut url, self.url.username(), self.url.password());
        }
        self.url = url;
        Ok(())
    }
}

/// Parses a URL that a model gave. Only http and https are accepted.
pub fn parse_url(typed: &str) -> Result<Url> {
    require_http_url(Url::parse(typed), typed)
}

fn require_http_url(parsed: std::result::Result<Url, url::ParseError>, typed: &str) -> Result<Url> {
    let problem = match parsed {
        Ok(url) if !matches!(url.scheme(), "http" | "https") => "is not an http or https URL".to_owned(),
        Ok(url) if url.as_str().len() > MAX_URL_BYTES => format!("is over {MAX_URL_BYTES} bytes"),
        Ok(url) => return Ok(url),
        Err(error) => format!("is not a URL ({error})"),
    };
    Err(Error::invalid_input(
        format!("{} {problem}", quoted(typed)),
        "Give a whole URL that starts with https:// or http://",
    ))
}

/// The URL as a result's text shows it: shortened, and without its user name and password.
pub fn shown_url(url: &Url) -> String {
    excerpt_around(without_credentials(url).as_str(), 0, MAX_SHOWN_URL_LENGTH).into_owned()
}

pub(crate) fn without_credentials(url: &Url) -> Url {
    let mut url = url.clone();
    set_credentials(&mut url, "", None);
    url
}

fn set_credentials(url: &mut Url, username: &str, password: Option<&str>) {
    // These fail only for a URL with no host, which cannot hold credentials.
    let _ = url.set_username(username);
    let _ = url.set_password(password);
}

/// Checks and converts headers. The error is a sentence about the first header that cannot be sent.
pub fn header_map(headers: &BTreeMap<String, String>) -> std::result::Result<HeaderMap, String> {
    if headers.len() > MAX_HEADERS {
        return Err(format!("There are over {MAX_HEADERS} headers"));
    }
    let mut map = HeaderMap::new();
    for (typed, value) in headers {
        let name = HeaderName::try_from(typed).map_err(|_| format!("{} is not a header name", quoted(typed)))?;
        let value = HeaderValue::from_bytes(value.trim_matches([' ', '\t']).as_bytes())
            .map_err(|_| format!("The header {name} holds a line break or another control character"))?;
        match name {
            // A server that holds several sites must be asked for the one that the policy allowed.
            header::HOST => return Err("The header host follows from the URL, and cannot be set".into()),
            // The client computes these from the body.
            header::CONTENT_LENGTH | header::TRANSFER_ENCODING => {}
            _ => {
                map.append(name, value);
            }
        }
    }
    Ok(map)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&str, &str)]) -> std::result::Result<HeaderMap, String> {
        header_map(&pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect())
    }

    /// A POST with credentials and a body, after a redirect.
    fn redirected(status: StatusCode, location: &str) -> Request {
        let mut request = Request {
            method: Method::POST,
            url: parse_url("http://ann:secret@localhost/a").unwrap(),
            headers: headers(&[("accept", "*/*"), ("content-type", "text/plain"), ("x-team", "red")]).unwrap(),
            body: Some(Bytes::from_static(b"body")),
        };
        request.redirect(status, location).unwrap();
        request
    }

    #[test]
    fn a_redirect_within_the_origin_keeps_the_credentials() {
        let request = redirected(StatusCode::SEE_OTHER, "http://localhost/b");
        assert_eq!(request.url.as_str(), "http://ann:secret@localhost/b");
        assert_eq!(request.headers, headers(&[("accept", "*/*"), ("x-team", "red")]).unwrap());
        assert_eq!((request.method, request.body), (Method::GET, None));
    }

    #[test]
    fn a_redirect_to_another_origin_drops_all_that_may_be_a_credential() {
        let request = redirected(StatusCode::TEMPORARY_REDIRECT, "http://localhost:81/b");
        assert_eq!(request.url.as_str(), "http://localhost:81/b");
        assert_eq!(request.headers, headers(&[("accept", "*/*"), ("content-type", "text/plain")]).unwrap());
        assert_eq!((request.method, request.body), (Method::POST, Some(Bytes::from_static(b"body"))));
    }

    #[test]
    fn a_shown_url_has_no_credentials() {
        assert_eq!(shown_url(&parse_url("http://ann:secret@localhost/a?b").unwrap()), "http://localhost/a?b");
    }
}
