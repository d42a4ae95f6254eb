use std::io::Cursor;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::{Rgb, Rgba, RgbaImage};

use super::*;

const RED: Rgb<u8> = Rgb([255, 0, 0]);
const BLUE: Rgb<u8> = Rgb([0, 0, 255]);

/// Red, with a blue top left quarter.
fn picture(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| if x < width / 2 && y < height / 2 { BLUE } else { RED })
}

fn file(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// Only TIFF and WebP need the parser's program, and no test here uses them.
fn prepare_within(limits: &Limits, bytes: &[u8], part: Part) -> Result<PreparedImage> {
    let parser = DocumentParser::beside(Path::new("unused"));
    ImagePreparer { parser: &parser, limits, cancel: &Cancel::default(), encoding: Encoding::Auto }
        .prepare(bytes, "a.png", part)
}

fn prepare(bytes: &[u8], part: Part) -> Result<PreparedImage> {
    prepare_within(&Limits::default(), bytes, part)
}

fn sent_bytes(prepared: &PreparedImage) -> Vec<u8> {
    BASE64_STANDARD.decode(&prepared.media.data).unwrap()
}

fn sent_pixels(prepared: &PreparedImage) -> RgbImage {
    image::load_from_memory(&sent_bytes(prepared)).unwrap().into_rgb8()
}

/// The pixel with each channel rounded to 0 or 255, since JPEG is lossy.
fn colour_at(image: &RgbImage, x: u32, y: u32) -> Rgb<u8> {
    Rgb(image.get_pixel(x, y).0.map(|channel| if channel < 128 { 0 } else { 255 }))
}

fn refusal(result: Result<PreparedImage>) -> (ErrorCode, String) {
    let error = result.err().expect("the image is refused");
    (error.code, error.cause)
}

#[test]
fn an_image_is_scaled_to_fit_1080p_and_never_enlarged() {
    let cases = [
        ((1, 1), (1, 1)),
        ((1920, 1080), (1920, 1080)),
        ((1080, 1920), (1080, 1920)),
        ((8000, 6000), (1440, 1080)),
        ((2001, 3001), (1080, 1620)),
        ((3840, 1600), (1920, 800)),
    ];
    for (size, scaled) in cases {
        let layout = Layout::of(size, Part::Tile(1));
        assert_eq!((layout.scaled_size, layout.tiles), (scaled, 1), "{size:?}");
    }
}

#[test]
fn a_very_long_image_is_tiled_unless_it_is_wanted_whole() {
    let layout = |size, part| {
        let layout = Layout::of(size, part);
        (layout.scaled_size, layout.tiles)
    };
    assert_eq!(layout((1200, 20_000), Part::Tile(1)), ((1080, 18_000), 10));
    assert_eq!(layout((20_000, 1200), Part::Tile(1)), ((18_000, 1080), 10));
    assert_eq!(layout((1200, 20_000), Part::Whole), ((115, 1920), 1));
    assert_eq!(layout((1, 20_000), Part::Whole), ((1, 1920), 1));
}

#[test]
fn tiles_overlap_and_the_last_is_shorter() {
    let rows = RgbImage::from_fn(2, 4000, |_, y| Rgb([(y / 256) as u8, y as u8, 0]));
    let bytes = file(rows.clone(), ImageFormat::Png);
    for (tile, top, height) in [(1, 0, 1920), (2, 1860, 1920), (3, 3720, 280)] {
        let prepared = prepare(&bytes, Part::Tile(tile)).unwrap();
        assert_eq!(prepared.tiles, 3);
        assert!(sent_pixels(&prepared) == image::imageops::crop_imm(&rows, 0, top, 2, height).to_image(), "{tile}");
    }
    assert_eq!(refusal(prepare(&bytes, Part::Tile(4))), (ErrorCode::InvalidInput, "a.png has no tile 4".into()));
}

#[test]
fn a_small_png_or_jpeg_is_sent_unchanged() {
    for format in [ImageFormat::Png, ImageFormat::Jpeg] {
        let bytes = file(picture(64, 48), format);
        let prepared = prepare(&bytes, Part::Tile(1)).unwrap();
        assert_eq!(prepared.original, (format.to_mime_type(), (64, 48)));
        assert_eq!(prepared.media.media_type, format.to_mime_type());
        assert_eq!(sent_bytes(&prepared), bytes);
    }
}

#[test]
fn a_gif_or_a_bitmap_becomes_a_png_of_the_same_pixels() {
    for format in [ImageFormat::Gif, ImageFormat::Bmp] {
        let prepared = prepare(&file(picture(8, 6), format), Part::Tile(1)).unwrap();
        assert_eq!(prepared.media.media_type, "image/png");
        assert_eq!(sent_pixels(&prepared), picture(8, 6));
    }
}

#[test]
fn transparency_is_blended_onto_white() {
    let image = RgbaImage::from_fn(3, 1, |x, _| Rgba([0, 0, 255, [0, 128, 255][x as usize]]));
    let prepared = prepare(&file(image, ImageFormat::Png), Part::Tile(1)).unwrap();
    assert_eq!(sent_pixels(&prepared).into_raw(), [255, 255, 255, 127, 127, 255, 0, 0, 255]);
}

#[test]
fn a_wide_jpeg_is_scaled_and_stays_a_jpeg() {
    let prepared = prepare(&file(picture(3840, 160), ImageFormat::Jpeg), Part::Whole).unwrap();
    assert_eq!((prepared.media.media_type.as_str(), prepared.sent), ("image/jpeg", (1920, 80)));
    let pixels = sent_pixels(&prepared);
    assert_eq!([colour_at(&pixels, 10, 10), colour_at(&pixels, 1900, 70)], [BLUE, RED]);
}

#[test]
fn the_halves_of_a_jpeg_join_at_any_height() {
    for height in [16, 17, 32, 33, 100] {
        let bytes = jpeg::encode(&picture(70, height)).unwrap();
        assert!(Jpeg::is_widely_supported(&bytes), "{height}");
        let pixels = image::load_from_memory(&bytes).unwrap().into_rgb8();
        assert_eq!(pixels.dimensions(), (70, height));
        assert_eq!([colour_at(&pixels, 0, 0), colour_at(&pixels, 0, height - 1)], [BLUE, RED], "{height}");
    }
}

#[test]
fn a_file_that_is_cut_off_is_refused() {
    for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::Bmp] {
        let bytes = file(picture(64, 48), format);
        assert_eq!(refusal(prepare(&bytes[..bytes.len() / 2], Part::Whole)).0, ErrorCode::Corrupt, "{format:?}");
    }
}

#[test]
fn the_limit_on_pixels_is_exact() {
    let limits = Limits { max_image_pixels: 48, ..Limits::default() };
    assert!(prepare_within(&limits, &file(picture(8, 6), ImageFormat::Png), Part::Whole).is_ok());
    assert_eq!(
        refusal(prepare_within(&limits, &file(picture(7, 7), ImageFormat::Png), Part::Whole)),
        (ErrorCode::TooLarge, "a.png is 7×7, over the limit of 48 pixels".into())
    );
}

#[test]
fn a_kind_of_image_that_no_decoder_knows_has_its_own_reason() {
    const COMPRESSION_OFFSET: usize = 30;
    const EMBEDDED_JPEG: u8 = 4;
    let mut bitmap = file(picture(8, 6), ImageFormat::Bmp);
    bitmap[COMPRESSION_OFFSET] = EMBEDDED_JPEG;
    let error = prepare(&bitmap, Part::Whole).err().unwrap();
    assert_eq!((error.code, error.reason.as_deref()), (ErrorCode::Unsupported, Some("unsupported-image")));
}
