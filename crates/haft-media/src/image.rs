//! Makes an image fit to send: valid, upright, opaque, within 1080p, and of a type that every provider takes.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::codecs::png::{CompressionType, FilterType as PngFilter, PngEncoder};
use image::metadata::Orientation;
use image::{DynamicImage, ImageFormat, RgbImage};
use schemars::JsonSchema;
use serde::Deserialize;

use super::jpeg::{self, Jpeg};
use super::pixels::{DecodeError, Pixels, Source};
use super::{DocumentParser, Media};
use haft_base::{Cancel, Error, ErrorCode, Limits, Result, byte_size, max_job_memory, reserve_memory};

const LONG_SIDE: u32 = 1920;
const SHORT_SIDE: u32 = 1080;
/// What tiles share, so that a line of text is whole in one of them.
const TILE_OVERLAP: u32 = 60;
/// The most that is sent: 5 MB of base64.
const MAX_SENT_BYTES: usize = 3_750_000;
/// Past this, a lossless encoding is not worth what it costs on every later request.
const MAX_LOSSLESS_BYTES: usize = 1_000_000;
/// What the resizer's filter weights take, for each pixel along an edge.
const WEIGHT_BYTES: u64 = 48;

type Size = (u32, u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// All of it, however small that makes a long image.
    Whole,
    /// Counted from 1. Most images are one tile.
    Tile(u32),
}

/// The type of an image that has to be encoded anew.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Encoding {
    #[default]
    Auto,
    Jpeg,
}

/// What preparing an image needs of its call.
pub struct Preparer<'a> {
    pub parser: &'a DocumentParser,
    pub limits: &'a Limits,
    pub cancel: &'a Cancel,
    pub encoding: Encoding,
}

pub struct Prepared {
    pub media: Media,
    /// The media type and the upright size of the image as it was.
    pub original: (&'static str, Size),
    pub sent: Size,
    pub tiles: u32,
}

pub fn format_of(bytes: &[u8]) -> Option<ImageFormat> {
    use ImageFormat::*;
    let has_bmp_header = matches!(bytes.get(14..18), Some([12 | 40 | 52 | 56 | 64 | 108 | 124, 0, 0, 0]));
    image::guess_format(bytes)
        .ok()
        .filter(|format| matches!(format, Png | Jpeg | WebP | Gif | Tiff) || (*format == Bmp && has_bmp_header))
}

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

impl Preparer<'_> {
    /// `name` is for errors.
    pub fn prepare(&self, bytes: &[u8], name: &str, part: Part) -> Result<Prepared> {
        ensure_within_limit(name, bytes.len() as u64, self.limits)?;
        let prepared = self.convert(bytes, name, part);
        // To a decoder, an abort looks like a broken file.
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
            ),
            DecodeError::TooLarge => too_large(format!("{name} needs too much memory to decode")),
            DecodeError::Other(error) => error,
        })
    }

    fn convert(&self, bytes: &[u8], name: &str, part: Part) -> std::result::Result<Prepared, DecodeError> {
        let Self { parser, limits, cancel, encoding } = *self;
        let format = format_of(bytes).ok_or_else(|| DecodeError::Corrupt("its type is unknown".into()))?;
        let source = Source::open(bytes, format, cancel)?;
        let orientation = source.orientation;
        let size = turned(source.size, orientation);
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
        let is_as_wanted =
            layout.scaled == size && layout.tiles == 1 && orientation == Orientation::NoTransforms && was_opaque;
        if is_as_wanted && is_sendable(bytes, format) {
            return Ok(Prepared { media: Media::new(original.0, bytes), original, sent: size, tiles: 1 });
        }
        let image = resized(image, turned(layout.scaled, orientation)).map_err(DecodeError::Corrupt)?;
        let mut image = DynamicImage::from(image);
        image.apply_orientation(orientation);
        let image = layout.cut(image, tile).into_rgb8();
        let encoding = if format == ImageFormat::Jpeg { Encoding::Jpeg } else { encoding };
        let media = encode(&image, encoding).map_err(DecodeError::Corrupt)?;
        Ok(Prepared { media, original, sent: image.dimensions(), tiles: layout.tiles })
    }
}

fn too_large(cause: String) -> Error {
    Error::new(ErrorCode::TooLarge, cause, "Make a smaller copy, through `bash`, and read that")
}

fn turned((width, height): Size, orientation: Orientation) -> Size {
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
    scaled: Size,
    tiles: u32,
}

impl Layout {
    fn of((width, height): Size, part: Part) -> Self {
        let (long, short) = (f64::from(width.max(height)), f64::from(width.min(height)));
        let across = (f64::from(SHORT_SIDE) / short).min(1.0);
        let whole = across.min(f64::from(LONG_SIDE) / long);
        // A screenshot of a long page would shrink to a stripe.
        let scale = if part != Part::Whole && long > short * 3.0 && whole < across * 0.6 { across } else { whole };
        let side = |length: u32| ((f64::from(length) * scale).round() as u32).max(1);
        let scaled = (side(width), side(height));
        Self {
            scale,
            scaled,
            tiles: 1 + scaled.0.max(scaled.1).saturating_sub(LONG_SIDE).div_ceil(LONG_SIDE - TILE_OVERLAP),
        }
    }

    /// The most memory that is in use while the pixels are scaled, turned and encoded.
    fn peak_bytes(&self, source: &Source<'_>) -> u64 {
        let decoded = source.result_bytes(self.scale);
        let scaled = u64::from(self.scaled.0) * u64::from(self.scaled.1) * 3;
        if self.scale >= 1.0 {
            return decoded.saturating_mul(2);
        }
        // The resizer shrinks one direction first.
        let half_scaled = (decoded as f64 * scaled as f64).sqrt() as u64;
        let weights = (u64::from(source.size.0) + u64::from(source.size.1)) * WEIGHT_BYTES;
        decoded.saturating_add(half_scaled).saturating_add(scaled + weights)
    }

    fn cut(&self, image: DynamicImage, tile: u32) -> DynamicImage {
        let (start, (width, height)) = ((tile - 1) * (LONG_SIDE - TILE_OVERLAP), self.scaled);
        match self.tiles {
            1 => image,
            _ if height > width => image.crop_imm(0, start, width, LONG_SIDE),
            _ => image.crop_imm(start, 0, LONG_SIDE, height),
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
    // The typed call spares the build the code for every other kind of pixel.
    Resizer::new().resize_typed(&source, &mut target, &options).map_err(|error| error.to_string())?;
    Ok(smaller)
}

/// Whether bytes that have decoded can go as they are. Providers are stricter than decoders, and refuse animations.
fn is_sendable(bytes: &[u8], format: ImageFormat) -> bool {
    bytes.len() <= MAX_SENT_BYTES
        && match format {
            ImageFormat::Jpeg => Jpeg::is_ordinary(bytes),
            ImageFormat::Png => {
                bytes.ends_with(b"IEND\xAE\x42\x60\x82") && memchr::memmem::find(bytes, b"\0\0\0\x08acTL").is_none()
            }
            ImageFormat::WebP => is_plain_webp(bytes),
            _ => false,
        }
}

/// One still picture, in chunks whose sizes add up. A lossy frame must also be marked as one to show.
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
