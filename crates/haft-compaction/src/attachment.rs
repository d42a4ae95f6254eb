//! What an image or a file costs a model, which has little to do with the length of its base64.

use std::cell::OnceCell;
use std::io::Cursor;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::ImageReader;
use serde::Deserialize;

use super::message::BYTES_PER_TOKEN;

/// Providers scale an image down until it costs about this much.
const LARGE_IMAGE_TOKENS: usize = 1_600;
const SMALL_IMAGE_TOKENS: usize = 85;
const PIXELS_PER_TOKEN: usize = 750;
/// A rough figure for PDFs and sound.
const DOCUMENT_BYTES_PER_TOKEN: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attachment {
    pub media_type: String,
    pub filename: Option<String>,
    /// Unknown for a URL or a provider's id.
    bytes: Option<usize>,
    /// The first bytes of an image, in base64.
    start: Option<String>,
    #[serde(skip)]
    tokens: OnceCell<usize>,
}

impl Attachment {
    pub fn tokens(&self) -> usize {
        *self.tokens.get_or_init(|| match (self.media_type.split('/').next(), self.bytes) {
            (Some("image"), _) => self.pixels().map_or(LARGE_IMAGE_TOKENS, |pixels| {
                (pixels / PIXELS_PER_TOKEN).clamp(SMALL_IMAGE_TOKENS, LARGE_IMAGE_TOKENS)
            }),
            (Some("text"), Some(bytes)) => bytes.div_ceil(BYTES_PER_TOKEN),
            (_, bytes) => (bytes.unwrap_or(0) / DOCUMENT_BYTES_PER_TOKEN).max(LARGE_IMAGE_TOKENS),
        })
    }

    fn pixels(&self) -> Option<usize> {
        let start = BASE64_STANDARD.decode(self.start.as_ref()?).ok()?;
        let (width, height) =
            ImageReader::new(Cursor::new(start)).with_guessed_format().ok()?.into_dimensions().ok()?;
        (width as usize).checked_mul(height as usize)
    }

    pub fn placeholder(&self) -> String {
        let name = self.filename.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        let noun = if self.media_type.starts_with("image") { "image" } else { "file" };
        format!("[{noun}{name} ({}) left out]", self.media_type)
    }
}
