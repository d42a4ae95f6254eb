//! Decodes and encodes JPEG. It has its own code path, because photos are large and a JPEG can be decoded directly at a
//! fraction of its size.

use std::ops::Range;

use image::RgbImage;
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};
use tracing::warn;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use haft_base::Cancel;

const QUALITY: u8 = 80;
/// The side, in pixels, of the unit that is encoded at a time.
const BLOCK_SIDE: usize = 16;
const START_OF_FRAME: u8 = 0xC0;
const START_OF_SCAN: u8 = 0xDA;

/// A JPEG whose headers have been read.
pub struct Jpeg<'a> {
    decoder: JpegDecoder<ZCursor<&'a [u8]>>,
}

impl<'a> Jpeg<'a> {
    /// Reads the headers. Fails with the reason.
    pub fn open(bytes: &'a [u8], cancel: &Cancel) -> Result<Self, String> {
        if !is_complete(bytes) {
            return Err("it is cut off".into());
        }
        let options =
            DecoderOptions::default().set_strict_mode(false).set_max_width(usize::MAX).set_max_height(usize::MAX);
        let mut decoder =
            JpegDecoder::new_with_options(ZCursor::new(bytes), options.jpeg_set_out_colorspace(ColorSpace::RGB));
        let cancel = cancel.clone();
        decoder.set_cancel(move || cancel.is_cancelled());
        decoder.decode_headers().map_err(|error| error.to_string())?;
        Ok(Self { decoder })
    }

    pub fn dimensions(&self) -> (u32, u32) {
        self.decoder.dimensions().map_or((0, 0), |(width, height)| (width as u32, height as u32))
    }

    pub fn exif(&self) -> Option<&[u8]> {
        self.decoder.exif().map(Vec::as_slice)
    }

    /// Whether every model provider accepts the file: it is not CMYK, and it decodes in strict mode.
    pub fn is_widely_supported(bytes: &[u8]) -> bool {
        let mut decoder =
            JpegDecoder::new_with_options(ZCursor::new(bytes), DecoderOptions::default().set_strict_mode(true));
        decoder.decode().is_ok() && matches!(decoder.input_colorspace(), Some(ColorSpace::YCbCr | ColorSpace::Luma))
    }

    /// The size in bytes of the image that [`Self::decode`] returns.
    pub fn result_bytes(&self, scale: f64) -> u64 {
        let scaled = self.fraction(scale).and_then(|fraction| self.decoder.scaled_dimensions(fraction));
        let (width, height) = scaled.or(self.decoder.dimensions()).unwrap_or_default();
        width as u64 * height as u64 * 3
    }

    /// The memory that decoding needs besides its result. A progressive JPEG keeps two bytes for every sample, at full
    /// size.
    pub fn buffer_bytes(&self) -> u64 {
        if self.decoder.buffers_all_coefficients() == Some(false) {
            return 0;
        }
        let (width, height) = self.dimensions();
        let components = self.decoder.input_colorspace().map_or(4, |space| space.num_components());
        u64::from(width) * u64::from(height) * components as u64 * 2
    }

    /// The smallest fraction that the decoder supports and that is at least `scale`. `None` means full size.
    fn fraction(&self, scale: f64) -> Option<JpegScale> {
        let fractions = [JpegScale::Eighth, JpegScale::Quarter, JpegScale::ThreeEighths, JpegScale::Half];
        let fraction =
            fractions.into_iter().find(|fraction| fraction.numerator() as f64 / fraction.denominator() as f64 >= scale);
        fraction.filter(|fraction| self.decoder.scaled_dimensions(*fraction).is_some())
    }

    /// The pixels, at no less than `scale` of their size.
    pub fn decode(mut self, scale: f64) -> Result<RgbImage, String> {
        let fraction = self.fraction(scale);
        self.decoder.set_options(self.decoder.options().jpeg_set_scale(fraction));
        let pixels = self.decoder.decode().map_err(|error| error.to_string())?;
        let (width, height) = self.decoder.output_dimensions().unwrap_or_default();
        RgbImage::from_raw(width as u32, height as u32, pixels).ok_or_else(|| "its pixels do not fill it".into())
    }
}

/// Encodes the top and bottom halves on two threads, and joins them with a restart marker, at which a JPEG decoder
/// resets its state.
pub fn encode(image: &RgbImage) -> Result<Vec<u8>, String> {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let top_rows = height.div_ceil(2).next_multiple_of(BLOCK_SIDE);
    if top_rows >= height {
        return encode_rows(image, width);
    }
    let (top, bottom) = image.split_at(top_rows * width * 3);
    let (top, bottom) = std::thread::scope(|scope| {
        let helper = std::thread::Builder::new().spawn_scoped(scope, || encode_rows(bottom, width));
        let top = encode_rows(top, width);
        match helper {
            Ok(helper) => (top, helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
            Err(error) => {
                warn!(%error, "cannot start a thread; encoding both halves of a JPEG on this one");
                (top, encode_rows(bottom, width))
            }
        }
    });
    Ok(join_halves(top?, &bottom?, height, top_rows / BLOCK_SIDE * width.div_ceil(BLOCK_SIDE)))
}

/// Joins two JPEGs of the same width into one of `height` rows. `top` holds `top_blocks` blocks.
fn join_halves(mut top: Vec<u8>, bottom: &[u8], height: usize, top_blocks: usize) -> Vec<u8> {
    const RESTART: [u8; 2] = [0xFF, 0xD0];
    const END_MARKER_BYTES: usize = 2;
    // Both halves have headers of the same length, so these ranges hold for either.
    let frame = segment(&top, START_OF_FRAME);
    let scan = segment(&top, START_OF_SCAN);
    let height_field = frame.start + 5..frame.start + 7;
    top[height_field].copy_from_slice(&(height as u16).to_be_bytes());

    let [high, low] = (top_blocks as u16).to_be_bytes();
    let restart_interval = [0xFF, 0xDD, 0, 4, high, low];
    let headers = &top[..scan.start];
    let top_scan = &top[scan.start..top.len() - END_MARKER_BYTES];
    [headers, &restart_interval, top_scan, &RESTART, &bottom[scan.end..]].concat()
}

fn encode_rows(pixels: &[u8], width: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, QUALITY);
    encoder.set_sampling_factor(SamplingFactor::R_4_2_0);
    let height = pixels.len() / 3 / width;
    encoder.encode(pixels, width as u16, height as u16, ColorType::Rgb).map_err(|error| error.to_string())?;
    Ok(bytes)
}

/// Finds a segment among the headers of a JPEG that this module encoded. It panics on any other.
fn segment(jpeg: &[u8], marker: u8) -> Range<usize> {
    let at = |start: usize| start..start + 2 + usize::from(u16::from_be_bytes([jpeg[start + 2], jpeg[start + 3]]));
    let mut segment = at(2);
    while jpeg[segment.start + 1] != marker {
        segment = at(segment.end);
    }
    segment
}

/// Whether the file reaches its end-of-image marker. Decoders silently fill the rest of a cut-off file with grey. The
/// segments are followed one by one, so that the end of an embedded thumbnail does not count.
fn is_complete(bytes: &[u8]) -> bool {
    let mut at = 2;
    while let Some(offset) = bytes.get(at..).and_then(|rest| memchr::memchr(0xFF, rest)) {
        at += offset + 1;
        match bytes[at..] {
            [0xD9, ..] => return true,
            // An escaped byte, padding, and the markers that have no length.
            [0x00 | 0x01 | 0xFF | 0xD0..=0xD8, ..] => {}
            [_, high, low, ..] => at += 1 + usize::from(u16::from_be_bytes([high, low])),
            _ => break,
        }
    }
    false
}
