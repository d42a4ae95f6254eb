//! Reads files that are not plain text: images, PDFs and Jupyter notebooks.
//!
//! Everything here works on bytes, and opens no file. [`ContentKind`] tells what some bytes are. [`image`] turns an
//! image into [`Media`] that every model provider accepts, [`pdf`] extracts text, and [`notebook`] shows and edits
//! cells. PDFs, TIFFs and WebPs are decoded in a child process, which [`DocumentParser`] starts.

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
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub struct Media {
    // Such as `image/png`.
    pub media_type: String,
    /// In base64.
    pub data: String,
}

impl Media {
    /// Encodes `bytes` as base64.
    pub fn new(media_type: &str, bytes: &[u8]) -> Self {
        Self { media_type: media_type.to_owned(), data: BASE64_STANDARD.encode(bytes) }
    }
}

/// Whether images and files are sent as such, or only described.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub enum MediaMode {
    #[default]
    Native,
    Describe,
}

/// What a file holds, judged by its bytes and not by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContentKind {
    /// An image of a type that [`image`] can decode.
    Image,
    /// A PDF.
    Pdf,
    /// Text, in this encoding.
    Text(Format),
    /// Anything else, with its media type if that is known.
    Binary(Option<&'static str>),
}

impl ContentKind {
    /// Classifies `bytes`, which may be only a file's start. `format` is their text encoding, or `None` if they are not
    /// text.
    pub fn of(bytes: &[u8], format: Option<Format>) -> Self {
        if let Some(format) = format {
            return Self::Text(format);
        }
        if image::format_of(bytes).is_some() {
            return Self::Image;
        }
        if is_pdf(bytes) {
            return Self::Pdf;
        }
        Self::Binary(infer::get(bytes).map(|kind| kind.mime_type()))
    }
}

/// PDF readers allow a little junk before the header. An archive whose first file is a PDF looks the same.
fn is_pdf(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(1024)];
    memchr::memmem::find(start, b"%PDF-").is_some() && !infer::archive::is_zip(bytes) && !infer::archive::is_tar(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn binary_content_is_told_by_its_first_bytes() {
        let cases: [(&[u8], ContentKind); 10] = [
            (b"\x89PNG\r\n\x1a\n", ContentKind::Image),
            (b"\xFF\xD8\xFF\xE0", ContentKind::Image),
            (b"GIF89a", ContentKind::Image),
            (b"RIFF\0\0\0\0WEBPVP8 ", ContentKind::Image),
            (b"BM\0\0\0\0\0\0\0\0\0\0\0\0\x28\0\0\0", ContentKind::Image),
            (b"%PDF-1.7\n", ContentKind::Pdf),
            (b"\0junk\n%PDF-1.7\n", ContentKind::Pdf),
            (b"\x1F\x8B\x08\0", ContentKind::Binary(Some("application/gzip"))),
            (b"\0\x07\x07\x07", ContentKind::Binary(None)),
            (b"", ContentKind::Binary(None)),
        ];
        for (bytes, kind) in cases {
            assert_eq!(ContentKind::of(bytes, None), kind, "{}", bytes.escape_ascii());
        }
    }

    #[test]
    fn an_archive_that_starts_with_a_pdf_is_not_one() {
        let zip = b"PK\x03\x04\0\0\0\0a.pdf%PDF-1.7\n";
        assert_eq!(ContentKind::of(zip, None), ContentKind::Binary(Some("application/zip")));
    }

    #[test]
    fn two_letters_do_not_make_a_bitmap() {
        assert_eq!(image::format_of(b"BMW makes cars and motorcycles"), None);
    }

    #[test]
    fn text_that_quotes_a_signature_is_text() {
        assert_eq!(ContentKind::of(b"%PDF-1.7 starts a PDF", Some(Format::PLAIN)), ContentKind::Text(Format::PLAIN));
    }
}
