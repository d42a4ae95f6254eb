use std::borrow::Cow;

use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use url::Url;

use haft_base::Reservation;
use haft_base::text::{Format, Markup, clip, decode_labelled, is_utf16, labelled};

/// The longest that a registered media type can be.
const MAX_TYPE_BYTES: usize = 255;

pub struct Response {
    /// After redirects, and without credentials.
    pub url: Url,
    /// Each URL that the request was redirected to, without credentials.
    pub redirects: Vec<Url>,
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Decompressed.
    pub bytes: Vec<u8>,
    /// For the bytes, and the text that they become.
    pub _memory: Reservation,
}

pub enum Body<'a> {
    Html(Cow<'a, str>),
    Text(Cow<'a, str>),
    /// With the type that its bytes show, or else the one that the server gave.
    Binary(String),
}

impl Response {
    pub fn content_type(&self) -> Cow<'_, str> {
        self.headers.get(CONTENT_TYPE).map(|value| String::from_utf8_lossy(value.as_bytes())).unwrap_or_default()
    }

    /// The content type without its parameters. Empty if there is none.
    pub fn media_type(&self) -> String {
        let content_type = self.content_type();
        let essence = content_type.trim_start().split([';', ',', ' ', '\t']).next().unwrap_or_default();
        clip(essence, MAX_TYPE_BYTES).to_ascii_lowercase()
    }

    /// Servers mislabel often, so the bytes decide between text and binary.
    pub fn body(&self) -> Body<'_> {
        let (media_type, label) = (self.media_type(), labelled(&self.content_type()));
        let is_html = matches!(&*media_type, "text/html" | "application/xhtml+xml");
        let sample = &self.bytes[..self.bytes.len().min(8_192)];
        // A stray NUL does not make a page binary.
        let is_text = Format::detect_from_start(sample).is_some()
            || (is_html && starts_like_html(&String::from_utf8_lossy(sample)))
            || label.is_some_and(is_utf16);
        if !is_text {
            let known = infer::get(sample).map(|kind| kind.mime_type());
            return Body::Binary(
                known.or(Some(&*media_type).filter(|name| !name.is_empty())).unwrap_or("unknown type").into(),
            );
        }
        let is_unlabelled = matches!(&*media_type, "" | "application/octet-stream");
        let text = decode_labelled(&self.bytes, label, if is_html { Markup::Html } else { Markup::Unknown });
        if is_html || (is_unlabelled && starts_like_html(&text)) { Body::Html(text) } else { Body::Text(text) }
    }
}

fn starts_like_html(text: &str) -> bool {
    let start = clip(text.trim_start(), 1_024).to_ascii_lowercase();
    start.starts_with('<') && ["<!doctype html", "<html", "<head", "<body"].iter().any(|tag| start.contains(tag))
}
