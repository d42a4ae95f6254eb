use url::Url;

use super::html::{self, Extent};
use super::{Body, Response};
use crate::base::Result;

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
    Binary { kind: String, bytes: Vec<u8> },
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
            (Body::Binary(kind), _) => (None, Content::Binary { kind, bytes: response.bytes }),
        };
        Ok(Self { url: response.url, status: response.status, content_type, media_type, title, content })
    }

    pub fn bytes(&self) -> usize {
        match &self.content {
            Content::Text(text) => text.len(),
            Content::Binary { bytes, .. } => bytes.len(),
        }
    }
}
