//! Makes an image fit to send: valid, upright, opaque, within 1080p, and of a type that every provider takes.

use std::io::Cursor;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::codecs::png::{CompressionType, FilterType as PngFilter, PngEncoder};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, RgbImage};
use parking_lot::Mutex;

use super::Media;
use super::jpeg::{self, Jpeg};
use crate::base::{Error, ErrorCode, Limits, Result, byte_size};

const LONG_SIDE: u32 = 1920;
const SHORT_SIDE: u32 = 1080;
/// What tiles share, so that a line of text is whole in one of them.
const TILE_OVERLAP: u32 = 60;
/// The most that is sent: 5 MB of base64.
const MAX_SENT_BYTES: usize = 3_750_000;
/// Past this, a lossless encoding is not worth what it costs on every later request.
const MAX_LOSSLESS_BYTES: usize = 1_000_000;
/// Larger images are decoded one at a time, so that a step that reads many does not hold them all in memory.
const LARGE_PIXELS: u64 = 25_000_000;

type Size = (u32, u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// All of it, however small that makes a long image.
    Whole,
    /// Counted from 1. Most images are one tile.
    Tile(u32),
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

/// `name` is for errors.
pub fn prepare(bytes: &[u8], name: &str, part: Part, limits: &Limits) -> Result<Prepared> {
    static LARGE: Mutex<()> = Mutex::new(());
    ensure_within_limit(name, bytes.len() as u64, limits)?;
    let corrupt = |why: String| {
        Error::new(
            ErrorCode::Corrupt,
            format!("{name} is a broken image: {}", why.trim_end_matches(['.', '\n'])),
            "Make or fetch it again",
        )
    };
    let format = format_of(bytes).ok_or_else(|| corrupt("its type is unknown".into()))?;
    let failed = |error: ImageError| match error {
        ImageError::Unsupported(why) => Error::new(
            ErrorCode::Unsupported,
            format!("{name} cannot be decoded: {why}"),
            "Convert it to PNG, through `bash`",
        ),
        ImageError::Limits(_) => too_large(format!("{name} needs too much memory to decode")),
        other => corrupt(other.to_string()),
    };
    let mut source = Source::open(bytes, format, limits).map_err(failed)?;

    let orientation = source.orientation();
    let size = turned(source.dimensions(), orientation);
    let pixels = u64::from(size.0) * u64::from(size.1);
    if pixels > limits.max_image_pixels {
        return Err(too_large(format!(
            "{name} is {}×{}, over the limit of {} pixels",
            size.0, size.1, limits.max_image_pixels
        )));
    }
    if pixels == 0 {
        return Err(corrupt("it has no pixels".into()));
    }
    let layout = Layout::of(size, part);
    let tile = if let Part::Tile(tile) = part { tile } else { 1 };
    if !(1..=layout.tiles).contains(&tile) {
        return Err(Error::invalid_input(
            format!("{name} has no tile {tile}"),
            format!("Give `pages` from 1 to {}", layout.tiles),
        ));
    }

    let _alone = (pixels > LARGE_PIXELS).then(|| LARGE.lock());
    let (image, was_opaque) = source.decode(layout.scale).map_err(failed)?;
    let original = (format.to_mime_type(), size);
    let is_as_wanted =
        layout.scaled == size && layout.tiles == 1 && orientation == Orientation::NoTransforms && was_opaque;
    if is_as_wanted && is_sendable(bytes, format) {
        return Ok(Prepared { media: Media::new(original.0, bytes), original, sent: size, tiles: 1 });
    }
    let mut image = DynamicImage::from(resized(image, turned(layout.scaled, orientation)).map_err(corrupt)?);
    image.apply_orientation(orientation);
    let image = layout.cut(image, tile).into_rgb8();
    Ok(Prepared {
        media: encode(&image, format).map_err(corrupt)?,
        original,
        sent: image.dimensions(),
        tiles: layout.tiles,
    })
}

fn too_large(cause: String) -> Error {
    Error::new(ErrorCode::TooLarge, cause, "Make a smaller copy, through `bash`, and read that")
}

enum Source<'a> {
    Jpeg(Box<Jpeg<'a>>),
    Other(Box<dyn ImageDecoder + 'a>),
}

impl<'a> Source<'a> {
    fn open(bytes: &'a [u8], format: ImageFormat, limits: &Limits) -> image::ImageResult<Self> {
        if format == ImageFormat::Jpeg {
            return Ok(Self::Jpeg(Box::new(Jpeg::open(bytes).map_err(broken)?)));
        }
        let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
        let mut allowed = image::Limits::no_limits();
        allowed.max_alloc = Some(limits.max_image_pixels.saturating_mul(8).max(1 << 26));
        reader.limits(allowed);
        Ok(Self::Other(Box::new(reader.into_decoder()?)))
    }

    fn dimensions(&self) -> Size {
        match self {
            Self::Jpeg(jpeg) => jpeg.dimensions(),
            Self::Other(decoder) => decoder.dimensions(),
        }
    }

    fn orientation(&mut self) -> Orientation {
        let orientation = match self {
            Self::Jpeg(jpeg) => jpeg.exif().and_then(Orientation::from_exif_chunk),
            Self::Other(decoder) => decoder.orientation().ok(),
        };
        orientation.unwrap_or(Orientation::NoTransforms)
    }

    /// The pixels on white, at no less than `scale` of their size, and whether they were all opaque.
    fn decode(self, scale: f64) -> image::ImageResult<(RgbImage, bool)> {
        let image = match self {
            Self::Jpeg(jpeg) => return Ok((jpeg.decode(scale).map_err(broken)?, true)),
            Self::Other(decoder) => DynamicImage::from_decoder(decoder)?,
        };
        if !image.color().has_alpha() {
            return Ok((image.into_rgb8(), true));
        }
        let image = image.into_rgba8();
        let on_white = |value: u8, alpha: u8| 255 - ((u16::from(255 - value) * u16::from(alpha) + 127) / 255) as u8;
        let flat =
            image.pixels().flat_map(|pixel| [0, 1, 2].map(|channel| on_white(pixel[channel], pixel[3]))).collect();
        let flat =
            RgbImage::from_raw(image.width(), image.height(), flat).expect("there are three bytes for each pixel");
        Ok((flat, image.pixels().all(|pixel| pixel[3] == 255)))
    }
}

fn broken(why: String) -> ImageError {
    std::io::Error::other(why).into()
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
fn encode(image: &RgbImage, source: ImageFormat) -> std::result::Result<Media, String> {
    if source != ImageFormat::Jpeg {
        let mut bytes = Vec::new();
        let encoder = PngEncoder::new_with_quality(&mut bytes, CompressionType::Fast, PngFilter::Adaptive);
        image.write_with_encoder(encoder).map_err(|error| error.to_string())?;
        if bytes.len() <= MAX_LOSSLESS_BYTES {
            return Ok(Media::new("image/png", &bytes));
        }
    }
    Ok(Media::new("image/jpeg", &jpeg::encode(image)?))
}
