//! Character encodings, on top of `encoding_rs`, which writes no UTF-16 and knows no UTF-32.

use std::borrow::Cow;

use encoding_rs::{EncoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endian {
    Little,
    Big,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charset {
    Utf8,
    Utf16(Endian),
    Utf32(Endian),
    /// An ASCII-compatible encoding, such as Windows-1252, Shift-JIS or GBK.
    Legacy(&'static Encoding),
}

impl Charset {
    pub fn name(self) -> &'static str {
        match self {
            Self::Utf32(Endian::Little) => "UTF-32LE",
            Self::Utf32(Endian::Big) => "UTF-32BE",
            _ => self.standard().map_or("", Encoding::name),
        }
    }

    fn standard(self) -> Option<&'static Encoding> {
        match self {
            Self::Utf8 => Some(UTF_8),
            Self::Utf16(Endian::Little) => Some(UTF_16LE),
            Self::Utf16(Endian::Big) => Some(UTF_16BE),
            Self::Utf32(_) => None,
            Self::Legacy(encoding) => Some(encoding),
        }
    }

    /// Bytes that mean nothing become U+FFFD.
    pub fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        match self.standard() {
            Some(encoding) => encoding.decode_without_bom_handling(bytes).0,
            None => bytes.chunks(4).map(|unit| self.utf32_char(unit)).collect(),
        }
    }

    fn utf32_char(self, unit: &[u8]) -> char {
        let read = if self == Self::Utf32(Endian::Big) { u32::from_be_bytes } else { u32::from_le_bytes };
        unit.try_into().ok().and_then(|unit| char::from_u32(read(unit))).unwrap_or(char::REPLACEMENT_CHARACTER)
    }

    /// Fails with the first character that the encoding cannot hold.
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

    /// The bytes of one ASCII character, or of the BOM in a Unicode encoding.
    pub fn unit(self, character: char) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode(character.encode_utf8(&mut [0; 4]), &mut bytes).expect("every charset holds ASCII");
        bytes
    }

    pub fn decoder(self) -> Decoder {
        Decoder { charset: self, standard: self.standard().map(Encoding::new_decoder_without_bom_handling) }
    }

    /// Turns ascending offsets in `decoded` into offsets in the `bytes` that it was decoded from.
    pub fn byte_offsets(self, bytes: &[u8], decoded: &str, offsets: &[usize]) -> Vec<usize> {
        let mut decoder = self.decoder();
        let mut piece = String::new();
        // `settled` is the last point at which the decoder held no part of a character.
        let (mut read, mut produced, mut settled) = (0, 0, 0);
        let step = self.unit('\n').len();
        let locate = |&target: &usize| {
            while produced < target && read < bytes.len() {
                // No byte decodes to more than three, so a leap of this size stops short of the target.
                let leap = ((target - produced) / 3).saturating_sub(8) / step * step;
                let end = bytes.len().min(read + leap.max(step));
                piece.clear();
                decoder.feed(&bytes[read..end], &mut piece);
                (read, produced) = (end, produced + piece.len());
                if piece.is_empty() {
                    continue;
                }
                settled = read;
                // Only the next character shows that a sequence was broken, and it may have begun a new one.
                if leap <= step && piece.ends_with(char::REPLACEMENT_CHARACTER) {
                    settled -= self.unfinished_tail(&bytes[..read], step);
                }
            }
            match decoded.get(target..produced) {
                _ if target == decoded.len() => bytes.len(),
                Some(overshoot) => settled.saturating_sub(overshoot.chars().count() * step),
                None => settled,
            }
        };
        offsets.iter().map(locate).collect()
    }

    /// The length of a last unit that starts a character without finishing it.
    fn unfinished_tail(self, bytes: &[u8], step: usize) -> usize {
        let last = &bytes[bytes.len().saturating_sub(step)..];
        let starts_one = match (self, last) {
            (Self::Utf8, [0xC2..=0xF4]) => true,
            (Self::Utf16(Endian::Little), [_, high]) | (Self::Utf16(Endian::Big), [high, _]) => high >> 2 == 0xD8 >> 2,
            _ => false,
        };
        if starts_one { step } else { 0 }
    }
}

/// Decodes a stream in pieces. Pieces of UTF-32 must be whole units.
pub struct Decoder {
    charset: Charset,
    standard: Option<encoding_rs::Decoder>,
}

impl Decoder {
    /// An empty piece ends the stream.
    pub fn feed(&mut self, bytes: &[u8], out: &mut String) {
        let Some(decoder) = &mut self.standard else { return out.push_str(&self.charset.decode(bytes)) };
        out.reserve(decoder.max_utf8_buffer_length(bytes.len()).expect("a piece is far smaller than memory"));
        let _ = decoder.decode_to_string(bytes, out, bytes.is_empty());
    }
}
