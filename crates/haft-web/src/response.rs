//! A downloaded response, and the decision whether its body is HTML, other text, or binary.

use std::borrow::Cow;

use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use url::Url;

use haft_base::Reservation;
use haft_base::text::{Format, Markup, clip, decode_download, encoding_from_content_type, is_utf16};

/// The longest that a registered media type can be.
const MAX_TYPE_BYTES: usize = 255;
/// How much of the body's start decides between text and binary.
const SAMPLE_BYTES: usize = 8_192;

/// An HTTP response with its whole body.
pub struct Response {
    /// The URL after redirects, without credentials.
    pub url: Url,
    /// Each URL that the request was redirected to, without credentials.
    pub redirects: Vec<Url>,
    /// The status of the last response.
    pub status: StatusCode,
    /// The headers of the last response.
    pub headers: HeaderMap,
    /// The body, decompressed.
    pub bytes: Vec<u8>,
    /// Reserves memory for the body, and for the text that is made from it.
    pub(crate) _memory: Reservation,
}

/// What a response's body holds.
pub enum Body<'a> {
    /// An HTML page, decoded.
    Html(Cow<'a, str>),
    /// Any other text, decoded.
    Text(Cow<'a, str>),
    /// Not text. Holds the media type that the bytes show, or else the one that the server gave.
    Binary(String),
}

impl Response {
    /// The whole `Content-Type` header. Empty if there is none.
    pub fn content_type(&self) -> Cow<'_, str> {
        self.headers.get(CONTENT_TYPE).map(|value| String::from_utf8_lossy(value.as_bytes())).unwrap_or_default()
    }

    /// The content type without its parameters. Empty if there is none.
    pub fn media_type(&self) -> String {
        let content_type = self.content_type();
        let essence = content_type.trim_start().split([';', ',', ' ', '\t']).next().unwrap_or_default();
        clip(essence, MAX_TYPE_BYTES).to_ascii_lowercase()
    }

    /// Classifies and decodes the body. Servers often give the wrong type, so the bytes decide between text and binary.
    pub fn body(&self) -> Body<'_> {
        let media_type = self.media_type();
        let label = encoding_from_content_type(&self.content_type());
        let is_html = matches!(&*media_type, "text/html" | "application/xhtml+xml");
        let sample = &self.bytes[..self.bytes.len().min(SAMPLE_BYTES)];
        // A stray NUL does not make a page binary.
        let is_text = Format::detect_from_start(sample).is_some()
            || (is_html && starts_like_html(&String::from_utf8_lossy(sample)))
            || label.is_some_and(is_utf16);
        if !is_text {
            let declared = if media_type.is_empty() { "unknown type" } else { &media_type };
            let detected = infer::get(sample).map(|kind| kind.mime_type());
            return Body::Binary(detected.unwrap_or(declared).to_owned());
        }
        let is_unlabelled = matches!(&*media_type, "" | "application/octet-stream");
        let text = decode_download(&self.bytes, label, if is_html { Markup::Html } else { Markup::Unknown });
        if is_html || (is_unlabelled && starts_like_html(&text)) { Body::Html(text) } else { Body::Text(text) }
    }
}

fn starts_like_html(text: &str) -> bool {
    let start = clip(text.trim_start(), 1_024).to_ascii_lowercase();
    start.starts_with('<') && ["<!doctype html", "<html", "<head", "<body"].iter().any(|tag| start.contains(tag))
}
