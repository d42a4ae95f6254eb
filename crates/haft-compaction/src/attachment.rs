//! Estimates the tokens of an image or a file, which have little to do with the length of its base64.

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
pub(crate) struct Attachment {
    pub media_type: String,
    pub filename: Option<String>,
    /// The size of the data. `None` if the message holds only a URL or a provider's id.
    bytes: Option<usize>,
    /// The first bytes of an image, in base64.
    start: Option<String>,
    #[serde(skip)]
    tokens: OnceCell<usize>,
}

impl Attachment {
    pub(crate) fn tokens(&self) -> usize {
        *self.tokens.get_or_init(|| self.estimate_tokens())
    }

    fn estimate_tokens(&self) -> usize {
        match (self.media_type.split('/').next(), self.bytes) {
            (Some("image"), _) => match self.pixels() {
                Some(pixels) => (pixels / PIXELS_PER_TOKEN).clamp(SMALL_IMAGE_TOKENS, LARGE_IMAGE_TOKENS),
                None => {
                    tracing::debug!("an image of unknown size counts as a large one");
                    LARGE_IMAGE_TOKENS
                }
            },
            (Some("text"), Some(bytes)) => bytes.div_ceil(BYTES_PER_TOKEN),
            (_, bytes) => (bytes.unwrap_or(0) / DOCUMENT_BYTES_PER_TOKEN).max(LARGE_IMAGE_TOKENS),
        }
    }

    /// The image's number of pixels, if its first bytes tell it.
    fn pixels(&self) -> Option<usize> {
        let start = BASE64_STANDARD.decode(self.start.as_ref()?).ok()?;
        let reader = ImageReader::new(Cursor::new(start)).with_guessed_format().ok()?;
        let (width, height) = reader.into_dimensions().ok()?;
        (width as usize).checked_mul(height as usize)
    }

    /// The text that stands in for the attachment once it is dropped.
    pub(crate) fn placeholder(&self) -> String {
        let name = self.filename.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        let noun = if self.media_type.starts_with("image") { "image" } else { "file" };
        format!("[{noun}{name} ({}) left out]", self.media_type)
    }
}
