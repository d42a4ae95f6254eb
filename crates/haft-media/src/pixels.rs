//! Decodes an image of any supported type into opaque RGB pixels. The memory is known in advance, and an abort stops
//! the work.
//!
//! The decoders for TIFF and WebP can promise neither, because a frame inside the file may be far larger than its
//! header says. Only their headers are read here, and the document parser decodes the rest.

use std::io::{self, BufRead, Cursor, Read, Seek, SeekFrom};
use std::time::{Duration, Instant};

use haft_document_parser::{Failure, Job, PixelsReply};
use haft_supervisor::frame;
use image::codecs::bmp::BmpDecoder;
use image::codecs::gif::GifDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::tiff::TiffDecoder;
use image::codecs::webp::WebPDecoder;
use image::metadata::Orientation;
use image::{ColorType, DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageResult, RgbImage};
use tracing::debug;

use super::document_parser::{DocumentParser, ParserOutcome};
use super::jpeg::Jpeg;
use haft_base::{Cancel, Error};

/// What a decoder's tables and a header's colour profile may take, besides what grows with the image.
const OVERHEAD_BYTES: u64 = 2 << 20;
/// The same in the document parser, with the program's own needs.
const PARSER_OVERHEAD_BYTES: u64 = 16 << 20;
const PARSER_TIMEOUT: Duration = Duration::from_secs(60);
/// The abort signal is checked after this much input, which may inflate a thousandfold.
const ABORT_CHECK_BYTES: usize = 8192;

/// Why an image could not be decoded. The caller adds the image's name.
pub enum DecodeError {
    /// Holds the reason.
    Corrupt(String),
    Unsupported(String),
    TooLarge,
    /// An error that is already worded for the model.
    Other(Error),
}

impl From<ImageError> for DecodeError {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::Unsupported(why) => Self::Unsupported(why.to_string()),
            ImageError::Limits(_) => Self::TooLarge,
            other => Self::Corrupt(other.to_string()),
        }
    }
}

pub struct Pixels {
    /// Transparent pixels are blended onto white.
    pub image: RgbImage,
    pub was_opaque: bool,
}

/// An image whose header has been read.
pub struct EncodedImage<'a> {
    pub size: (u32, u32),
    pub orientation: Orientation,
    color: ColorType,
    bytes: &'a [u8],
    decoder: Decoder<'a>,
}

enum Decoder<'a> {
    Jpeg(Box<Jpeg<'a>>),
    Png(Box<dyn ImageDecoder + 'a>),
    /// GIF and BMP.
    Other(Box<dyn ImageDecoder + 'a>),
    /// TIFF and WebP, which the document parser decodes.
    ChildProcess,
}

impl<'a> EncodedImage<'a> {
    pub fn open(bytes: &'a [u8], format: ImageFormat, cancel: &'a Cancel) -> Result<Self, DecodeError> {
        let input = AbortableReader { input: Cursor::new(bytes), cancel };
        Ok(match format {
            ImageFormat::Jpeg => {
                let jpeg = Jpeg::open(bytes, cancel).map_err(DecodeError::Corrupt)?;
                let orientation = jpeg.exif().and_then(Orientation::from_exif_chunk);
                let orientation = orientation.unwrap_or(Orientation::NoTransforms);
                let size = jpeg.dimensions();
                Self { size, orientation, color: ColorType::Rgb8, bytes, decoder: Decoder::Jpeg(Box::new(jpeg)) }
            }
            ImageFormat::Png => {
                let allowed = allocation_limit(OVERHEAD_BYTES + bytes.len() as u64 * 2);
                Self::from_header(bytes, PngDecoder::with_limits(input, allowed)?, |png| Decoder::Png(Box::new(png)))
            }
            ImageFormat::Gif => Self::from_header(bytes, GifDecoder::new(input)?, |gif| Decoder::Other(Box::new(gif))),
            ImageFormat::Bmp => Self::from_header(bytes, BmpDecoder::new(input)?, |bmp| Decoder::Other(Box::new(bmp))),
            ImageFormat::Tiff => Self::from_header(bytes, TiffDecoder::new(input)?, |_| Decoder::ChildProcess),
            _ => Self::from_header(bytes, WebPDecoder::new(input)?, |_| Decoder::ChildProcess),
        })
    }

    fn from_header<D: ImageDecoder>(bytes: &'a [u8], mut header: D, decoder: impl FnOnce(D) -> Decoder<'a>) -> Self {
        let orientation = header.orientation().unwrap_or_else(|error| {
            debug!(%error, "cannot read an image's orientation; taking it as upright");
            Orientation::NoTransforms
        });
        Self { size: header.dimensions(), orientation, color: header.color_type(), bytes, decoder: decoder(header) }
    }

    pub fn pixel_count(&self) -> u64 {
        u64::from(self.size.0) * u64::from(self.size.1)
    }

    /// The size in bytes of the image that [`Self::decode`] returns.
    pub fn result_bytes(&self, scale: f64) -> u64 {
        match &self.decoder {
            Decoder::Jpeg(jpeg) => jpeg.result_bytes(scale),
            _ => self.pixel_count().saturating_mul(3),
        }
    }

    /// The most memory that [`Self::decode`] takes.
    pub fn peak_bytes(&self, scale: f64) -> u64 {
        let stored = u64::from(self.color.bytes_per_pixel());
        let converted = if matches!(self.color, ColorType::Rgb8 | ColorType::Rgba8) { 0 } else { 4 };
        let per_pixel = |bytes: u64| self.pixel_count().saturating_mul(bytes);
        match &self.decoder {
            Decoder::Jpeg(jpeg) => jpeg.result_bytes(scale) + jpeg.buffer_bytes(),
            Decoder::Png(_) => per_pixel(stored + converted),
            // A GIF's frame is decoded beside the picture.
            Decoder::Other(_) => per_pixel(stored * 2),
            // These decode into buffers of their own, and the result is in both processes for a moment.
            Decoder::ChildProcess => {
                per_pixel(stored * 2 + 4).saturating_add(PARSER_OVERHEAD_BYTES + self.bytes.len() as u64 * 2)
            }
        }
    }

    /// The pixels, at no less than `scale` of their size.
    pub fn decode(self, scale: f64, parser: &DocumentParser, cancel: &Cancel) -> Result<Pixels, DecodeError> {
        let Self { size, color, bytes, .. } = self;
        let peak = self.peak_bytes(scale);
        let pixel_count = self.pixel_count();
        let samples = match self.decoder {
            Decoder::Jpeg(jpeg) => {
                return Ok(Pixels { image: jpeg.decode(scale).map_err(DecodeError::Corrupt)?, was_opaque: true });
            }
            Decoder::Png(decoder) | Decoder::Other(decoder) => samples_of(decoder)?,
            Decoder::ChildProcess => {
                let length = pixel_count * if color.has_alpha() { 4 } else { 3 };
                samples_from_parser(bytes, length as usize, peak as usize, parser, cancel)?
            }
        };
        let (samples, was_opaque) = if color.has_alpha() { blend_onto_white(samples) } else { (samples, true) };
        let image = RgbImage::from_raw(size.0, size.1, samples);
        Ok(Pixels { image: image.ok_or_else(|| DecodeError::Corrupt("its pixels do not fill it".into()))?, was_opaque })
    }
}

fn allocation_limit(bytes: u64) -> image::Limits {
    let mut limits = image::Limits::no_limits();
    limits.max_alloc = Some(bytes);
    limits
}

/// Decodes to RGB, or to RGBA if the image has alpha, with one byte for each channel.
fn samples_of(mut decoder: Box<dyn ImageDecoder + '_>) -> ImageResult<Vec<u8>> {
    decoder.set_limits(allocation_limit(decoder.total_bytes() + OVERHEAD_BYTES))?;
    let image = DynamicImage::from_decoder(decoder)?;
    Ok(if image.color().has_alpha() { image.into_rgba8().into_raw() } else { image.into_rgb8().into_raw() })
}

fn samples_from_parser(
    bytes: &[u8],
    length: usize,
    max_memory: usize,
    parser: &DocumentParser,
    cancel: &Cancel,
) -> Result<Vec<u8>, DecodeError> {
    let receive = |output: &mut dyn Read| {
        if let Err(failure) = frame::read::<PixelsReply>(&mut *output)? {
            return Ok(Err(failure));
        }
        let mut samples = vec![0; length];
        output.read_exact(&mut samples)?;
        Ok(Ok(samples))
    };
    let deadline = Instant::now() + PARSER_TIMEOUT;
    match parser.run(Job::Pixels, bytes, max_memory, deadline, cancel, receive).map_err(DecodeError::Other)? {
        ParserOutcome::Replied(Ok(samples)) => Ok(samples),
        ParserOutcome::Replied(Err(Failure::Corrupt(why))) => Err(DecodeError::Corrupt(why)),
        ParserOutcome::Replied(Err(Failure::Unsupported(why))) => Err(DecodeError::Unsupported(why)),
        ParserOutcome::Replied(Err(Failure::TooLarge)) | ParserOutcome::OutOfMemory | ParserOutcome::TimedOut => {
            Err(DecodeError::TooLarge)
        }
    }
}

/// Turns RGBA into RGB in the same memory. Also tells whether every pixel was opaque.
fn blend_onto_white(mut samples: Vec<u8>) -> (Vec<u8>, bool) {
    let blend = |value: u8, alpha: u8| 255 - ((u16::from(255 - value) * u16::from(alpha) + 127) / 255) as u8;
    let pixel_count = samples.len() / 4;
    let mut was_opaque = true;
    for index in 0..pixel_count {
        let alpha = samples[index * 4 + 3];
        if alpha == 255 {
            samples.copy_within(index * 4..index * 4 + 3, index * 3);
            continue;
        }
        was_opaque = false;
        for channel in 0..3 {
            samples[index * 3 + channel] = blend(samples[index * 4 + channel], alpha);
        }
    }
    samples.truncate(pixel_count * 3);
    samples.shrink_to_fit();
    (samples, was_opaque)
}

/// A decoder's input, which fails once the call is aborted.
struct AbortableReader<'a> {
    input: Cursor<&'a [u8]>,
    cancel: &'a Cancel,
}

impl Read for AbortableReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Some decoders read a byte at a time, and checking the abort signal takes a lock.
        if self.input.position() as usize % ABORT_CHECK_BYTES + buffer.len() >= ABORT_CHECK_BYTES {
            self.cancel.check().map_err(io::Error::other)?;
        }
        self.input.read(buffer)
    }
}

impl BufRead for AbortableReader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.cancel.check().map_err(io::Error::other)?;
        let rest = self.input.fill_buf()?;
        Ok(&rest[..rest.len().min(ABORT_CHECK_BYTES)])
    }

    fn consume(&mut self, count: usize) {
        self.input.consume(count);
    }
}

impl Seek for AbortableReader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.input.seek(to)
    }
}
