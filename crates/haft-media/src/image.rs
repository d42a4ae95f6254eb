//! Prepares an image for a model: valid, upright, opaque, within 1080p, and of a type that every provider accepts.

#[cfg(test)]
mod tests;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::codecs::png::{CompressionType, FilterType as PngFilter, PngEncoder};
use image::metadata::Orientation;
use image::{DynamicImage, ImageFormat, RgbImage};
use schemars::JsonSchema;
use serde::Deserialize;
use tracing::debug;

use super::jpeg::{self, Jpeg};
use super::pixels::{DecodeError, EncodedImage, Pixels};
use super::{DocumentParser, Media};
use haft_base::{Cancel, Error, ErrorCode, Limits, Result, byte_size, max_job_memory, reserve_memory};

const MAX_LONG_SIDE: u32 = 1920;
const MAX_SHORT_SIDE: u32 = 1080;
/// How many pixels two neighbouring tiles share, so that a line of text is whole in one of them.
const TILE_OVERLAP: u32 = 60;
/// The largest file that is sent. It makes 5 MB of base64.
const MAX_SENT_BYTES: usize = 3_750_000;
/// A larger PNG is sent as JPEG instead, because the image is sent again with every later request.
const MAX_LOSSLESS_BYTES: usize = 1_000_000;
/// What the resizer's filter weights take, for each pixel along an edge.
const WEIGHT_BYTES: u64 = 48;

/// Width and height, in pixels.
type Size = (u32, u32);

/// Which part of an image to prepare. A very long image is cut into tiles, so that it stays legible.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// The whole image, even if a long one becomes too small to read.
    Whole,
    /// One tile, counted from 1. Most images have only one.
    Tile(u32),
}

/// The type of an image that has to be encoded anew.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub enum Encoding {
    // PNG if that is small and the original is no JPEG, and otherwise JPEG.
    #[default]
    Auto,
    Jpeg,
}

/// Prepares images for one call.
pub struct ImagePreparer<'a> {
    /// Decodes TIFF and WebP.
    pub parser: &'a DocumentParser,
    /// Bounds an image's bytes and pixels.
    pub limits: &'a Limits,
    /// Stops the decoding.
    pub cancel: &'a Cancel,
    /// The type to use if an image cannot be sent as it is.
    pub encoding: Encoding,
}

/// An image that is ready to send.
pub struct PreparedImage {
    /// The image, or the requested tile of it.
    pub media: Media,
    /// The media type and the upright size of the original.
    pub original: (&'static str, Size),
    /// The size of `media`.
    pub sent: Size,
    /// How many tiles the whole image has.
    pub tiles: u32,
}

/// The image format that `bytes` start with, if it is one that can be decoded here.
pub fn format_of(bytes: &[u8]) -> Option<ImageFormat> {
    use ImageFormat::*;
    // BMP's signature is only "BM", so the size of its header is checked too.
    let has_bmp_header = matches!(bytes.get(14..18), Some([12 | 40 | 52 | 56 | 64 | 108 | 124, 0, 0, 0]));
    image::guess_format(bytes)
        .ok()
        .filter(|format| matches!(format, Png | Jpeg | WebP | Gif | Tiff) || (*format == Bmp && has_bmp_header))
}

/// Refuses an image of more than `limits.max_image_bytes`. Call it before loading the file. `name` is used in the
/// error.
pub fn ensure_within_limit(name: &str, size: u64, limits: &Limits) -> Result<()> {
    if size <= limits.max_image_bytes as u64 {
        return Ok(());
    }
    let cause = format!(
        "{name} is an image of {}, over the limit of {}",
        byte_size(size),
        byte_size(limits.max_image_bytes as u64)
    );
    Err(too_large(cause))
}

impl ImagePreparer<'_> {
    /// Decodes the image, and scales, turns and encodes it if it cannot be sent as it is. It may block while it waits
    /// for memory. `name` is used in errors.
    pub fn prepare(&self, bytes: &[u8], name: &str, part: Part) -> Result<PreparedImage> {
        ensure_within_limit(name, bytes.len() as u64, self.limits)?;
        let prepared = self.convert(bytes, name, part);
        // A decoder reports an abort as a broken file, so the abort is checked first.
        self.cancel.check()?;
        prepared.map_err(|error| match error {
            DecodeError::Corrupt(why) => Error::new(
                ErrorCode::Corrupt,
                format!("{name} is a broken image: {}", why.trim_end_matches(['.', '\n'])),
                "Make or fetch it again",
            ),
            DecodeError::Unsupported(why) => Error::new(
                ErrorCode::Unsupported,
                format!("{name} cannot be decoded: {why}"),
                "Convert it to PNG, through `bash`",
            )
            .with_reason("unsupported-image"),
            DecodeError::TooLarge => too_large(format!("{name} needs too much memory to decode")),
            DecodeError::Other(error) => error,
        })
    }

    fn convert(&self, bytes: &[u8], name: &str, part: Part) -> std::result::Result<PreparedImage, DecodeError> {
        let Self { parser, limits, cancel, encoding } = *self;
        let format = format_of(bytes).ok_or_else(|| DecodeError::Corrupt("its type is unknown".into()))?;
        let source = EncodedImage::open(bytes, format, cancel)?;
        let orientation = source.orientation;
        let size = oriented_size(source.size, orientation);
        if source.pixel_count() > limits.max_image_pixels {
            let cause =
                format!("{name} is {}×{}, over the limit of {} pixels", size.0, size.1, limits.max_image_pixels);
            return Err(DecodeError::Other(too_large(cause)));
        }
        if source.pixel_count() == 0 {
            return Err(DecodeError::Corrupt("it has no pixels".into()));
        }
        let layout = Layout::of(size, part);
        let tile = if let Part::Tile(tile) = part { tile } else { 1 };
        if !(1..=layout.tiles).contains(&tile) {
            let next = format!("Give `pages` from 1 to {}", layout.tiles);
            return Err(DecodeError::Other(Error::invalid_input(format!("{name} has no tile {tile}"), next)));
        }

        let needed = source.peak_bytes(layout.scale).max(layout.peak_bytes(&source));
        if needed > max_job_memory() as u64 {
            return Err(DecodeError::TooLarge);
        }
        let _memory = reserve_memory(needed as usize, cancel).map_err(DecodeError::Other)?;
        let Pixels { image, was_opaque } = source.decode(layout.scale, parser, cancel)?;
        cancel.check().map_err(DecodeError::Other)?;
        let original = (format.to_mime_type(), size);
        let needs_no_change =
            layout.scaled_size == size && layout.tiles == 1 && orientation == Orientation::NoTransforms && was_opaque;
        if needs_no_change && is_sendable(bytes, format) {
            return Ok(PreparedImage { media: Media::new(original.0, bytes), original, sent: size, tiles: 1 });
        }
        let image = resized(image, oriented_size(layout.scaled_size, orientation)).map_err(DecodeError::Corrupt)?;
        let mut image = DynamicImage::from(image);
        image.apply_orientation(orientation);
        let image = layout.crop_to_tile(image, tile).into_rgb8();
        let encoding = if format == ImageFormat::Jpeg { Encoding::Jpeg } else { encoding };
        let media = encode(&image, encoding).map_err(DecodeError::Corrupt)?;
        debug!(from = original.0, to = %media.media_type, ?size, sent = ?image.dimensions(), "encoded an image anew");
        Ok(PreparedImage { media, original, sent: image.dimensions(), tiles: layout.tiles })
    }
}

fn too_large(cause: String) -> Error {
    Error::new(ErrorCode::TooLarge, cause, "Make a smaller copy, through `bash`, and read that")
}

/// The size after `orientation` is applied. Applying it twice gives the first size again.
fn oriented_size((width, height): Size, orientation: Orientation) -> Size {
    use Orientation::*;
    if matches!(orientation, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH) {
        (height, width)
    } else {
        (width, height)
    }
}

/// How an upright image is scaled and cut.
struct Layout {
    scale: f64,
    scaled_size: Size,
    tiles: u32,
}

impl Layout {
    fn of((width, height): Size, part: Part) -> Self {
        let long = f64::from(width.max(height));
        let short = f64::from(width.min(height));
        let scale_for_short_side = (f64::from(MAX_SHORT_SIDE) / short).min(1.0);
        let scale_for_both_sides = scale_for_short_side.min(f64::from(MAX_LONG_SIDE) / long);
        // A screenshot of a long page would shrink to a stripe, so it is cut into tiles instead.
        let is_tiled = part != Part::Whole && long > short * 3.0 && scale_for_both_sides < scale_for_short_side * 0.6;
        let scale = if is_tiled { scale_for_short_side } else { scale_for_both_sides };
        let side = |length: u32| ((f64::from(length) * scale).round() as u32).max(1);
        let scaled_size = (side(width), side(height));
        Self {
            scale,
            scaled_size,
            tiles: 1 + scaled_size
                .0
                .max(scaled_size.1)
                .saturating_sub(MAX_LONG_SIDE)
                .div_ceil(MAX_LONG_SIDE - TILE_OVERLAP),
        }
    }

    /// The most memory that is in use while the pixels are scaled, turned and encoded.
    fn peak_bytes(&self, source: &EncodedImage<'_>) -> u64 {
        let decoded = source.result_bytes(self.scale);
        let scaled = u64::from(self.scaled_size.0) * u64::from(self.scaled_size.1) * 3;
        if self.scale >= 1.0 {
            return decoded.saturating_mul(2);
        }
        // The resizer shrinks one direction first.
        let half_scaled = (decoded as f64 * scaled as f64).sqrt() as u64;
        let weights = (u64::from(source.size.0) + u64::from(source.size.1)) * WEIGHT_BYTES;
        decoded.saturating_add(half_scaled).saturating_add(scaled + weights)
    }

    fn crop_to_tile(&self, image: DynamicImage, tile: u32) -> DynamicImage {
        let start = (tile - 1) * (MAX_LONG_SIDE - TILE_OVERLAP);
        let (width, height) = self.scaled_size;
        match self.tiles {
            1 => image,
            _ if height > width => image.crop_imm(0, start, width, MAX_LONG_SIDE),
            _ => image.crop_imm(start, 0, MAX_LONG_SIDE, height),
        }
    }
}

fn resized(image: RgbImage, (width, height): Size) -> std::result::Result<RgbImage, String> {
    if image.dimensions() == (width, height) {
        return Ok(image);
    }
    let mut smaller = RgbImage::new(width, height);
    let source =
        TypedImageRef::<U8x3>::from_buffer(image.width(), image.height(), &image).map_err(|error| error.to_string())?;
    let mut target = TypedImage::<U8x3>::from_buffer(width, height, &mut smaller).map_err(|error| error.to_string())?;
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom));
    // The typed call keeps the code for every other pixel type out of the binary.
    Resizer::new().resize_typed(&source, &mut target, &options).map_err(|error| error.to_string())?;
    Ok(smaller)
}

/// Whether a file that has decoded can be sent unchanged. Providers are stricter than decoders, and refuse animations.
fn is_sendable(bytes: &[u8], format: ImageFormat) -> bool {
    if bytes.len() > MAX_SENT_BYTES {
        return false;
    }
    match format {
        ImageFormat::Jpeg => Jpeg::is_widely_supported(bytes),
        ImageFormat::Png => {
            let is_complete = bytes.ends_with(b"IEND\xAE\x42\x60\x82");
            // Only an animated PNG has an `acTL` chunk.
            is_complete && memchr::memmem::find(bytes, b"\0\0\0\x08acTL").is_none()
        }
        ImageFormat::WebP => is_plain_webp(bytes),
        _ => false,
    }
}

/// Whether the WebP is one still picture, in chunks whose sizes add up. A lossy frame must be a visible key frame.
fn is_plain_webp(bytes: &[u8]) -> bool {
    let size_at = |at: usize| {
        bytes.get(at..at + 4).and_then(|size| size.try_into().ok()).map(|size| u32::from_le_bytes(size) as usize)
    };
    let mut at = 12;
    while let Some(size) = size_at(at + 4) {
        match (&bytes[at..at + 4], bytes.get(at + 8)) {
            (b"VP8X", Some(flags)) if flags & 0b1100_0011 != 0 || size != 10 => return false,
            (b"VP8 ", Some(tag)) if tag & 0b1_1001 != 0b1_0000 => return false,
            _ => at += 8 + size.next_multiple_of(2),
        }
    }
    at == bytes.len() && size_at(4) == Some(at - 8)
}

/// Drawings and screenshots stay lossless where that is small, since JPEG blurs their text.
fn encode(image: &RgbImage, encoding: Encoding) -> std::result::Result<Media, String> {
    if encoding == Encoding::Auto {
        let mut bytes = Vec::new();
        let encoder = PngEncoder::new_with_quality(&mut bytes, CompressionType::Fast, PngFilter::Adaptive);
        image.write_with_encoder(encoder).map_err(|error| error.to_string())?;
        if bytes.len() <= MAX_LOSSLESS_BYTES {
            return Ok(Media::new("image/png", &bytes));
        }
    }
    Ok(Media::new("image/jpeg", &jpeg::encode(image)?))
}
