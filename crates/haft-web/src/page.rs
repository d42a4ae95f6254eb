use std::sync::Arc;

use parking_lot::Mutex;
use url::Url;

use super::html::{self, Extent};
use super::{Body, Response};
use haft_base::{Cancel, ErrorCode, Limits, Result};
use haft_media::{DocumentParser, Sniffed, pdf};

/// A response, made ready for reading.
pub struct Page {
    pub url: Url,
    pub status: reqwest::StatusCode,
    pub content_type: String,
    pub media_type: String,
    pub title: Option<String>,
    pub redirects: Vec<Url>,
    /// Whether the content is Markdown that was made from HTML.
    pub is_converted: bool,
    pub needs_scripts: bool,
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
    bytes: Vec<u8>,
    /// Never locked while the parser runs, so that no call waits for another that it cannot abort.
    extracted: Mutex<Arc<Extracted>>,
}

#[derive(Clone, Default)]
pub struct Extracted {
    pub text: String,
    pages: u32,
    page_count: Option<u32>,
}

impl Page {
    /// With no `extent`, HTML stays as it is.
    pub fn new(response: Response, extent: Option<Extent>, cancel: &Cancel) -> Result<Self> {
        let (content_type, media_type) = (response.content_type().into_owned(), response.media_type());
        let (mut is_converted, mut needs_scripts) = (false, false);
        let (title, content) = match (response.body(), extent) {
            (Body::Html(text), Some(extent)) => {
                let converted = html::to_markdown(&text, &response.url, extent, cancel)?;
                is_converted = true;
                needs_scripts = converted.needs_scripts;
                (converted.title, Content::Text(converted.markdown))
            }
            (Body::Html(text) | Body::Text(text), _) => (None, Content::Text(text.into_owned())),
            (Body::Binary(kind), _) => (None, Content::of_binary(kind, response.bytes)),
        };
        let Response { url, status, redirects, .. } = response;
        Ok(Self { url, status, content_type, media_type, title, redirects, is_converted, needs_scripts, content })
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
            Sniffed::Pdf => Self::Pdf(Pdf { bytes, extracted: Mutex::default() }),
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
        parser: &DocumentParser,
        limits: &Limits,
        cancel: &Cancel,
    ) -> Result<Arc<Extracted>> {
        let mut extracted = self.extracted.lock().clone();
        let mut extractor = pdf::Extractor::new(parser, &self.bytes, name, limits, cancel)?;
        while !extracted.is_whole() && extracted.text.len() <= length {
            let number = extracted.pages + 1;
            let extract = match (extractor.extract(number..=u32::MAX), extracted.page_count) {
                // A reader of the web cannot ask for the pages behind this one.
                (Err(error), Some(page_count)) if error.code == ErrorCode::TooLarge => pdf::Extract {
                    page_count,
                    pages: vec![pdf::Page { number, lines: Vec::new(), is_incomplete: true }],
                },
                (extract, _) => extract?,
            };
            Arc::make_mut(&mut extracted).append(&extract);
        }
        let mut kept = self.extracted.lock();
        if extracted.pages > kept.pages {
            *kept = extracted.clone();
        }
        Ok(extracted)
    }
}

impl Extracted {
    pub fn is_whole(&self) -> bool {
        self.page_count.is_some_and(|count| self.pages >= count)
    }

    fn append(&mut self, extract: &pdf::Extract) {
        self.page_count = Some(extract.page_count);
        for page in &extract.pages {
            let gap = if page.number > 1 { "\n\n" } else { "" };
            self.text.extend([gap, &pdf::heading(page, extract.page_count, "no text; it may be a scan")]);
            self.text.extend(page.lines.iter().flat_map(|line| ["\n", line]));
            self.pages = page.number;
        }
    }
}
