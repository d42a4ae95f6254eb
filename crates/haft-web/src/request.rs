use std::collections::BTreeMap;

use hyper::body::Bytes;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use url::Url;

use haft_base::text::window;
use haft_base::{Error, Result, quoted};

const MAX_URL_BYTES: usize = 16_384;
const MAX_HEADERS: usize = 200;
/// Any other header may be a credential, whatever its name.
const SAFE_ACROSS_ORIGINS: [HeaderName; 5] =
    [header::ACCEPT, header::ACCEPT_LANGUAGE, header::CONTENT_TYPE, header::RANGE, header::USER_AGENT];

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
}

impl Request {
    /// Turns this into the request that a redirect asks for, as a browser would.
    pub(super) fn redirect(&mut self, status: StatusCode, location: &str) -> Result<()> {
        let mut url = checked(self.url.join(location), location)?;
        let becomes_get = match status {
            StatusCode::SEE_OTHER => self.method != Method::HEAD,
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => self.method == Method::POST,
            _ => false,
        };
        if becomes_get {
            (self.method, self.body) = (Method::GET, None);
            self.headers.remove(header::CONTENT_TYPE);
        }
        if url.origin() != self.url.origin() {
            let safe = self.headers.iter().filter(|(name, _)| SAFE_ACROSS_ORIGINS.contains(name));
            self.headers = safe.map(|(name, value)| (name.clone(), value.clone())).collect();
        } else if url.username().is_empty() {
            let _ = (url.set_username(self.url.username()), url.set_password(self.url.password()));
        }
        self.url = url;
        Ok(())
    }
}

pub fn parse_url(typed: &str) -> Result<Url> {
    checked(Url::parse(typed), typed)
}

fn checked(parsed: std::result::Result<Url, url::ParseError>, typed: &str) -> Result<Url> {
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

/// A URL for a result's text: short, and without its password.
pub fn shown_url(url: &Url) -> String {
    let mut url = url.clone();
    let _ = (url.set_username(""), url.set_password(None));
    window(url.as_str(), 0, 200).into_owned()
}

/// Fails with a sentence about the first header that cannot be sent.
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
            // These describe the body, and are worked out from it.
            header::CONTENT_LENGTH | header::TRANSFER_ENCODING => {}
            _ => drop(map.append(name, value)),
        }
    }
    Ok(map)
}
