//! Turns a response into what a model can read: Markdown, text, a PDF's text or an image.

use std::sync::Arc;

use parking_lot::Mutex;
use tracing::debug;
use url::Url;

use super::html::{self, Extent};
use super::{Body, Response};
use haft_base::{Cancel, ErrorCode, Limits, Result};
use haft_media::{ContentKind, DocumentParser, pdf};

/// A downloaded response, converted for reading.
pub struct Page {
    /// The URL after redirects, without credentials.
    pub url: Url,
    /// The status of the last response.
    pub status: reqwest::StatusCode,
    /// The whole `Content-Type` header. Empty if there is none.
    pub content_type: String,
    /// The content type in lower case, without its parameters.
    pub media_type: String,
    /// The `<title>`, if HTML was converted and has one.
    pub title: Option<String>,
    /// Each URL that the request was redirected to, without credentials.
    pub redirects: Vec<Url>,
    /// Whether the content is Markdown that was made from HTML.
    pub is_converted: bool,
    /// Whether the page is an empty shell that its scripts would fill.
    pub needs_scripts: bool,
    /// The body.
    pub content: PageContent,
}

/// The body of a [`Page`].
pub enum PageContent {
    /// Markdown, or any other text, decoded.
    Text(String),
    /// A PDF.
    Pdf(Pdf),
    /// An image, as it was downloaded.
    Image(Vec<u8>),
    /// Anything else. The bytes are not kept.
    Binary {
        /// The media type, or "unknown type".
        kind: String,
        /// In bytes.
        size: usize,
    },
}

/// A downloaded PDF. Its text is extracted only as far as it is read.
pub struct Pdf {
    bytes: Vec<u8>,
    /// The lock is never held while the parser runs, because a call that waits for a lock cannot be aborted.
    extracted: Mutex<Arc<PdfText>>,
}

/// The text of a PDF's first pages.
#[derive(Clone, Default)]
pub struct PdfText {
    /// The pages in order, each below a heading with its number.
    pub text: String,
    pages_read: u32,
    page_count: Option<u32>,
}

impl Page {
    /// Decodes the body. HTML becomes Markdown if `extent` is given, and otherwise stays as it is.
    pub fn new(response: Response, extent: Option<Extent>, cancel: &Cancel) -> Result<Self> {
        let content_type = response.content_type().into_owned();
        let media_type = response.media_type();
        let mut is_converted = false;
        let mut needs_scripts = false;
        let (title, content) = match (response.body(), extent) {
            (Body::Html(text), Some(extent)) => {
                let converted = html::to_markdown(&text, &response.url, extent, cancel)?;
                is_converted = true;
                needs_scripts = converted.needs_scripts;
                (converted.title, PageContent::Text(converted.markdown))
            }
            (Body::Html(text) | Body::Text(text), _) => (None, PageContent::Text(text.into_owned())),
            (Body::Binary(kind), _) => (None, PageContent::from_binary(kind, response.bytes)),
        };
        let Response { url, status, redirects, .. } = response;
        Ok(Self { url, status, content_type, media_type, title, redirects, is_converted, needs_scripts, content })
    }

    /// About how much memory the page holds.
    pub(crate) fn size_in_bytes(&self) -> usize {
        match &self.content {
            PageContent::Text(text) => text.len(),
            PageContent::Pdf(pdf) => pdf.bytes.len(),
            PageContent::Image(bytes) => bytes.len(),
            PageContent::Binary { .. } => 0,
        }
    }
}

impl PageContent {
    fn from_binary(kind: String, bytes: Vec<u8>) -> Self {
        match ContentKind::of(&bytes, None) {
            ContentKind::Pdf => Self::Pdf(Pdf { bytes, extracted: Mutex::default() }),
            ContentKind::Image => Self::Image(bytes),
            _ => Self::Binary { kind, size: bytes.len() },
        }
    }
}

impl Pdf {
    /// Extracts pages until the text is longer than `length` bytes, or the PDF ends. `name` is used in errors.
    pub fn text(
        &self,
        length: usize,
        name: &str,
        parser: &DocumentParser,
        limits: &Limits,
        cancel: &Cancel,
    ) -> Result<Arc<PdfText>> {
        let mut extracted = self.extracted.lock().clone();
        let mut extractor = pdf::Extractor::new(parser, &self.bytes, name, limits, cancel)?;
        while !extracted.is_whole() && extracted.text.len() <= length {
            let number = extracted.pages_read + 1;
            let extract = match (extractor.extract(number..=u32::MAX), extracted.page_count) {
                // `web_fetch` has no `pages` to skip a page with, so a page that is too large must not end the text.
                (Err(error), Some(page_count)) if error.code == ErrorCode::TooLarge => {
                    debug!(page = number, "skipping a page of a PDF that is too large to read");
                    pdf::ExtractedPages {
                        page_count,
                        pages: vec![pdf::Page { number, lines: Vec::new(), is_incomplete: true }],
                    }
                }
                (extract, _) => extract?,
            };
            Arc::make_mut(&mut extracted).append(&extract);
        }
        let mut kept = self.extracted.lock();
        if extracted.pages_read > kept.pages_read {
            *kept = extracted.clone();
        }
        Ok(extracted)
    }
}

impl PdfText {
    /// Whether the text reaches the PDF's last page.
    pub fn is_whole(&self) -> bool {
        self.page_count.is_some_and(|count| self.pages_read >= count)
    }

    fn append(&mut self, extract: &pdf::ExtractedPages) {
        self.page_count = Some(extract.page_count);
        for page in &extract.pages {
            let gap = if page.number > 1 { "\n\n" } else { "" };
            self.text.extend([gap, &pdf::heading(page, extract.page_count, "no text; it may be a scan")]);
            self.text.extend(page.lines.iter().flat_map(|line| ["\n", line]));
            self.pages_read = page.number;
        }
    }
}
