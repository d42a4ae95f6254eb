//! JPEG, which gets a road of its own because photos are large and can be decoded straight to a fraction of their size.

use std::ops::Range;

use image::RgbImage;
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use haft_base::Cancel;

const QUALITY: u8 = 80;
/// The side, in pixels, of the unit that is encoded at a time.
const BLOCK: usize = 16;
const START_OF_FRAME: u8 = 0xC0;
const START_OF_SCAN: u8 = 0xDA;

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

    /// Whether every provider reads it: it is not CMYK, and decodes without a fault.
    pub fn is_ordinary(bytes: &[u8]) -> bool {
        let mut decoder =
            JpegDecoder::new_with_options(ZCursor::new(bytes), DecoderOptions::default().set_strict_mode(true));
        decoder.decode().is_ok() && matches!(decoder.input_colorspace(), Some(ColorSpace::YCbCr | ColorSpace::Luma))
    }

    /// The bytes of what [`Self::decode`] gives.
    pub fn result_bytes(&self, scale: f64) -> u64 {
        let scaled = self.fraction(scale).and_then(|fraction| self.decoder.scaled_dimensions(fraction));
        let (width, height) = scaled.or(self.decoder.dimensions()).unwrap_or_default();
        width as u64 * height as u64 * 3
    }

    /// What decoding takes besides. A progressive image keeps two bytes for every sample, at its full size.
    pub fn buffer_bytes(&self) -> u64 {
        if self.decoder.buffers_all_coefficients() == Some(false) {
            return 0;
        }
        let (width, height) = self.dimensions();
        let components = self.decoder.input_colorspace().map_or(4, |space| space.num_components());
        u64::from(width) * u64::from(height) * components as u64 * 2
    }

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

/// The two halves are encoded at once, and joined at a restart marker, after which a JPEG starts afresh anyway.
pub fn encode(image: &RgbImage) -> Result<Vec<u8>, String> {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let top_rows = height.div_ceil(2).next_multiple_of(BLOCK);
    if top_rows >= height {
        return encode_rows(image, width);
    }
    let (top, bottom) = image.split_at(top_rows * width * 3);
    let (top, bottom) = std::thread::scope(|scope| {
        let helper = std::thread::Builder::new().spawn_scoped(scope, || encode_rows(bottom, width));
        let top = encode_rows(top, width);
        match helper {
            Ok(helper) => (top, helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
            Err(_) => (top, encode_rows(bottom, width)),
        }
    });
    let (mut top, bottom) = (top?, bottom?);
    let (frame, scan) = (segment(&top, START_OF_FRAME), segment(&top, START_OF_SCAN));
    top[frame.start + 5..frame.start + 7].copy_from_slice(&(height as u16).to_be_bytes());
    let [high, low] = ((top_rows / BLOCK * width.div_ceil(BLOCK)) as u16).to_be_bytes();
    let (restart_interval, restart) = ([0xFF, 0xDD, 0, 4, high, low], [0xFF, 0xD0]);
    Ok([&top[..scan.start], &restart_interval, &top[scan.start..top.len() - 2], &restart, &bottom[scan.end..]].concat())
}

fn encode_rows(pixels: &[u8], width: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, QUALITY);
    encoder.set_sampling_factor(SamplingFactor::R_4_2_0);
    let height = pixels.len() / 3 / width;
    encoder.encode(pixels, width as u16, height as u16, ColorType::Rgb).map_err(|error| error.to_string())?;
    Ok(bytes)
}

/// The place of a segment among the headers that the encoder wrote.
fn segment(jpeg: &[u8], marker: u8) -> Range<usize> {
    let at = |start: usize| start..start + 2 + usize::from(u16::from_be_bytes([jpeg[start + 2], jpeg[start + 3]]));
    let mut segment = at(2);
    while jpeg[segment.start + 1] != marker {
        segment = at(segment.end);
    }
    segment
}

/// Decoders fill the missing part of a cut-off file with grey, and say nothing. This follows the segments, past any
/// thumbnail inside them, to the marker that ends the image.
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
