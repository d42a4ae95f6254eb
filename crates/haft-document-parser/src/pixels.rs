//! Decodes a TIFF or a WebP.

use std::io::Cursor;

use haft_document_parser::Failure;
use image::codecs::tiff::TiffDecoder;
use image::codecs::webp::WebPDecoder;
use image::{DynamicImage, ImageDecoder, ImageError, ImageResult, Limits};

/// Returns RGB samples, or RGBA if the image has alpha, with one byte for each channel.
pub fn decode(bytes: &[u8]) -> Result<Vec<u8>, Failure> {
    let input = Cursor::new(bytes);
    let samples = if bytes.starts_with(b"RIFF") {
        WebPDecoder::new(input).and_then(samples_of)
    } else {
        TiffDecoder::new(input).and_then(samples_of)
    };
    samples.map_err(|error| match error {
        ImageError::Unsupported(why) => Failure::Unsupported(why.to_string()),
        ImageError::Limits(_) => Failure::TooLarge,
        other => Failure::Corrupt(other.to_string()),
    })
}

fn samples_of(mut decoder: impl ImageDecoder) -> ImageResult<Vec<u8>> {
    // The process's allocator already limits the memory.
    decoder.set_limits(Limits::no_limits())?;
    let image = DynamicImage::from_decoder(decoder)?;
    Ok(if image.color().has_alpha() { image.into_rgba8().into_raw() } else { image.into_rgb8().into_raw() })
}
