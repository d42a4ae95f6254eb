//! Character encodings, on top of `encoding_rs`, which writes no UTF-16 and knows no UTF-32.

use std::borrow::Cow;

use encoding_rs::{EncoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// The byte order of UTF-16 or UTF-32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endian {
    /// The least significant byte comes first.
    Little,
    /// The most significant byte comes first.
    Big,
}

/// A character encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charset {
    /// UTF-8, which includes plain ASCII.
    Utf8,
    /// UTF-16 in the given byte order.
    Utf16(Endian),
    /// UTF-32 in the given byte order.
    Utf32(Endian),
    /// An ASCII-compatible encoding, such as Windows-1252, Shift-JIS or GBK.
    Legacy(&'static Encoding),
}

impl Charset {
    /// The standard name, such as `UTF-8` or `Shift_JIS`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Utf32(Endian::Little) => "UTF-32LE",
            Self::Utf32(Endian::Big) => "UTF-32BE",
            _ => self.whatwg_encoding().map_or("", Encoding::name),
        }
    }

    /// The same encoding in `encoding_rs`, which has all but UTF-32.
    fn whatwg_encoding(self) -> Option<&'static Encoding> {
        match self {
            Self::Utf8 => Some(UTF_8),
            Self::Utf16(Endian::Little) => Some(UTF_16LE),
            Self::Utf16(Endian::Big) => Some(UTF_16BE),
            Self::Utf32(_) => None,
            Self::Legacy(encoding) => Some(encoding),
        }
    }

    /// Decodes `bytes`, with U+FFFD for those that are not valid. A byte order mark is not removed.
    pub fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        match self.whatwg_encoding() {
            Some(encoding) => encoding.decode_without_bom_handling(bytes).0,
            None => bytes.chunks(4).map(|unit| self.utf32_char(unit)).collect(),
        }
    }

    fn utf32_char(self, unit: &[u8]) -> char {
        let Ok(unit) = <[u8; 4]>::try_from(unit) else { return char::REPLACEMENT_CHARACTER };
        let code = if self == Self::Utf32(Endian::Big) { u32::from_be_bytes(unit) } else { u32::from_le_bytes(unit) };
        char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
    }

    /// Appends the bytes of `text` to `out`. Fails with the first character that the encoding cannot hold.
    pub fn encode(self, text: &str, out: &mut Vec<u8>) -> Result<(), char> {
        match self {
            Self::Utf8 => out.extend_from_slice(text.as_bytes()),
            Self::Utf16(Endian::Little) => out.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
            Self::Utf16(Endian::Big) => out.extend(text.encode_utf16().flat_map(u16::to_be_bytes)),
            Self::Utf32(Endian::Little) => out.extend(text.chars().flat_map(|c| u32::from(c).to_le_bytes())),
            Self::Utf32(Endian::Big) => out.extend(text.chars().flat_map(|c| u32::from(c).to_be_bytes())),
            Self::Legacy(encoding) => {
                let mut encoder = encoding.new_encoder();
                let room = encoder.max_buffer_length_from_utf8_without_replacement(text.len());
                let mut bytes = Vec::with_capacity(room.expect("text is far smaller than memory"));
                let (result, _) = encoder.encode_from_utf8_to_vec_without_replacement(text, &mut bytes, true);
                if let EncoderResult::Unmappable(character) = result {
                    return Err(character);
                }
                // A few characters are written as a look-alike: Shift-JIS turns ¥ into a backslash.
                let read_back = self.decode(&bytes);
                if let Some((character, _)) = text.chars().zip(read_back.chars()).find(|(a, b)| a != b) {
                    return Err(character);
                }
                out.extend_from_slice(&bytes);
            }
        }
        Ok(())
    }

    /// The bytes of one ASCII character, or of the BOM in a Unicode encoding. It may panic for any other character.
    pub fn encode_char(self, character: char) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode(character.encode_utf8(&mut [0; 4]), &mut bytes).expect("every charset holds ASCII");
        bytes
    }

    pub(crate) fn decoder(self) -> Decoder {
        Decoder { charset: self, inner: self.whatwg_encoding().map(Encoding::new_decoder_without_bom_handling) }
    }

    /// Turns ascending offsets in `decoded` into offsets in the `bytes` that it was decoded from.
    pub(crate) fn byte_offsets(self, bytes: &[u8], decoded: &str, offsets: &[usize]) -> Vec<usize> {
        let mut decoder = self.decoder();
        let mut piece = String::new();
        // `last_boundary` is the last point at which the decoder held no part of a character.
        let (mut read, mut produced, mut last_boundary) = (0, 0, 0);
        let unit_bytes = self.encode_char('\n').len();
        let locate = |&target: &usize| {
            while produced < target && read < bytes.len() {
                // No byte decodes to more than three, so a jump of this size stops short of the target.
                let safe_jump = ((target - produced) / 3).saturating_sub(8) / unit_bytes * unit_bytes;
                let end = bytes.len().min(read + safe_jump.max(unit_bytes));
                piece.clear();
                decoder.feed(&bytes[read..end], &mut piece);
                read = end;
                produced += piece.len();
                if piece.is_empty() {
                    continue;
                }
                last_boundary = read;
                // The decoder reports a broken sequence only when it sees the next unit, and that unit may have begun a
                // new character.
                if safe_jump <= unit_bytes && piece.ends_with(char::REPLACEMENT_CHARACTER) {
                    last_boundary -= self.unfinished_tail(&bytes[..read], unit_bytes);
                }
            }
            match decoded.get(target..produced) {
                _ if target == decoded.len() => bytes.len(),
                Some(overshoot) => last_boundary.saturating_sub(overshoot.chars().count() * unit_bytes),
                None => last_boundary,
            }
        };
        offsets.iter().map(locate).collect()
    }

    /// The length of a last unit that starts a character without finishing it.
    fn unfinished_tail(self, bytes: &[u8], unit_bytes: usize) -> usize {
        let last = &bytes[bytes.len().saturating_sub(unit_bytes)..];
        let starts_character = match (self, last) {
            (Self::Utf8, [0xC2..=0xF4]) => true,
            (Self::Utf16(Endian::Little), [_, high]) | (Self::Utf16(Endian::Big), [high, _]) => high >> 2 == 0xD8 >> 2,
            _ => false,
        };
        if starts_character { unit_bytes } else { 0 }
    }
}

/// Decodes a stream in pieces. Pieces of UTF-32 must be whole units.
pub(crate) struct Decoder {
    charset: Charset,
    inner: Option<encoding_rs::Decoder>,
}

impl Decoder {
    /// Appends the text of `bytes` to `out`. An empty piece ends the stream.
    pub fn feed(&mut self, bytes: &[u8], out: &mut String) {
        let Some(decoder) = &mut self.inner else { return out.push_str(&self.charset.decode(bytes)) };
        out.reserve(decoder.max_utf8_buffer_length(bytes.len()).expect("a piece is far smaller than memory"));
        // With that much room, the decoder always takes the whole piece.
        let _ = decoder.decode_to_string(bytes, out, bytes.is_empty());
    }
}
