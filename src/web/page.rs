use std::fmt::Write;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use url::Url;

use super::html::{self, Extent};
use super::{Body, Response};
use crate::base::{Cancel, Limits, Result};
use crate::media::{Sniffed, pdf};

/// A response, made ready for reading.
pub struct Page {
    pub url: Url,
    pub status: reqwest::StatusCode,
    pub content_type: String,
    pub media_type: String,
    pub title: Option<String>,
    pub content: Content,
}

pub enum Content {
    Text(String),
    Pdf(Pdf),
    Image(Vec<u8>),
    Binary { kind: String, size: usize },
}

/// Its text is extracted only as far as it is read.
pub struct Pdf {
    bytes: Arc<Vec<u8>>,
    extracted: Mutex<Extracted>,
}

#[derive(Default)]
pub struct Extracted {
    pub text: String,
    pub is_whole: bool,
    pages: u32,
}

impl Page {
    /// With no `extent`, HTML stays as it is.
    pub fn new(response: Response, extent: Option<Extent>) -> Result<Self> {
        let (content_type, media_type) = (response.content_type().into_owned(), response.media_type());
        let (title, content) = match (response.body(), extent) {
            (Body::Html(text), Some(extent)) => {
                let converted = html::to_markdown(&text, &response.url, extent)?;
                (converted.title, Content::Text(converted.markdown))
            }
            (Body::Html(text) | Body::Text(text), _) => (None, Content::Text(text.into_owned())),
            (Body::Binary(kind), _) => (None, Content::of_binary(kind, response.bytes)),
        };
        Ok(Self { url: response.url, status: response.status, content_type, media_type, title, content })
    }

    pub fn bytes(&self) -> usize {
        match &self.content {
            Content::Text(text) => text.len(),
            Content::Pdf(pdf) => pdf.bytes.len(),
            Content::Image(bytes) => bytes.len(),
            Content::Binary { .. } => 0,
        }
    }
}

impl Content {
    fn of_binary(kind: String, bytes: Vec<u8>) -> Self {
        match Sniffed::of(&bytes, None) {
            Sniffed::Pdf => Self::Pdf(Pdf { bytes: Arc::new(bytes), extracted: Mutex::default() }),
            Sniffed::Image => Self::Image(bytes),
            _ => Self::Binary { kind, size: bytes.len() },
        }
    }
}

impl Pdf {
    /// More than `length` bytes of the text, if it has them. `name` is for errors.
    pub fn text(
        &self,
        length: usize,
        name: &str,
        limits: &Limits,
        cancel: &Cancel,
    ) -> Result<MutexGuard<'_, Extracted>> {
        let mut extracted = self.extracted.lock();
        while !extracted.is_whole && extracted.text.len() <= length {
            let pdf::Extract { page_count, pages } =
                pdf::extract(self.bytes.clone(), name, extracted.pages + 1..=u32::MAX, limits, cancel)?;
            for (number, lines) in pages {
                let gap = if number > 1 { "\n\n" } else { "" };
                let blank = if lines.is_empty() { ": no text; it may be a scan" } else { "" };
                let _ = write!(extracted.text, "{gap}[Page {number} of {page_count}{blank}]");
                lines.iter().for_each(|line| extracted.text.extend(["\n", line]));
                (extracted.pages, extracted.is_whole) = (number, number >= page_count);
            }
        }
        Ok(extracted)
    }
}
