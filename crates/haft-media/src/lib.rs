//! Files that are not plain text: images, PDFs and notebooks. All of it works on bytes, wherever they came from.

mod document_parser;
pub mod image;
mod jpeg;
pub mod notebook;
pub mod pdf;
mod pixels;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::document_parser::DocumentParser;
use haft_base::text::Format;

/// An image or a file for the model.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Media {
    pub media_type: String,
    /// In base64.
    pub data: String,
}

impl Media {
    pub fn new(media_type: &str, bytes: &[u8]) -> Self {
        Self { media_type: media_type.to_owned(), data: BASE64_STANDARD.encode(bytes) }
    }
}

/// Whether images and files are sent as such, or only described.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MediaMode {
    #[default]
    Native,
    Describe,
}

/// What some bytes are, whatever their name says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sniffed {
    Image,
    Pdf,
    Text(Format),
    /// With its media type, if that is known.
    Binary(Option<&'static str>),
}

impl Sniffed {
    /// `format` is what [`Format`] made of the bytes, which may be only a file's start.
    pub fn of(bytes: &[u8], format: Option<Format>) -> Self {
        match format {
            Some(format) => Self::Text(format),
            None if image::format_of(bytes).is_some() => Self::Image,
            // Readers allow a little junk before the header.
            None if memchr::memmem::find(&bytes[..bytes.len().min(1024)], b"%PDF-").is_some()
                && !infer::archive::is_zip(bytes)
                && !infer::archive::is_tar(bytes) =>
            {
                Self::Pdf
            }
            None => Self::Binary(infer::get(bytes).map(|kind| kind.mime_type())),
        }
    }
}
