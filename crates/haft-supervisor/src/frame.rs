//! Messages on a byte stream: four bytes of length, then the message in postcard's encoding.

use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const HEADER_BYTES: usize = size_of::<u32>();
const MAX_BODY_BYTES: usize = 64 << 20;

/// Appends the frame of `message` to `bytes`.
pub fn append(bytes: &mut Vec<u8>, message: &impl Serialize) {
    let start = bytes.len();
    bytes.extend([0; HEADER_BYTES]);
    postcard::to_io(message, &mut *bytes).expect("a vector takes every message");
    let length = u32::try_from(bytes.len() - start - HEADER_BYTES).unwrap_or(u32::MAX);
    bytes[start..start + HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
}

/// Returns the frame of `message`.
pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    append(&mut bytes, message);
    bytes
}

/// The first message in `bytes` and the length of its frame, or `None` while the frame is incomplete.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> io::Result<Option<(T, usize)>> {
    let Some((header, rest)) = bytes.split_first_chunk() else { return Ok(None) };
    let Some(body) = rest.get(..body_length(*header)?) else { return Ok(None) };
    Ok(Some((postcard::from_bytes(body).map_err(io::Error::other)?, HEADER_BYTES + body.len())))
}

/// Writes `message` as one frame.
pub fn write(mut writer: impl Write, message: &impl Serialize) -> io::Result<()> {
    writer.write_all(&encode(message))
}

/// Reads one message, and no byte past it.
pub fn read<T: DeserializeOwned>(reader: impl Read) -> io::Result<T> {
    read_into(reader, &mut Vec::new())
}

/// Like [`read`], for a message that borrows from `body`.
pub fn read_into<'a, T: Deserialize<'a>>(mut reader: impl Read, body: &'a mut Vec<u8>) -> io::Result<T> {
    let mut header = [0; HEADER_BYTES];
    reader.read_exact(&mut header)?;
    body.resize(body_length(header)?, 0);
    reader.read_exact(body)?;
    postcard::from_bytes(body).map_err(io::Error::other)
}

fn body_length(header: [u8; HEADER_BYTES]) -> io::Result<usize> {
    let length = u32::from_le_bytes(header) as usize;
    if length > MAX_BODY_BYTES { Err(io::Error::other("a message is too long")) } else { Ok(length) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Stream, WorkerEvent};

    #[test]
    fn a_message_is_decoded_only_once_it_is_whole() {
        let report = WorkerEvent::Output(Stream::Stderr, b"text");
        let mut bytes = encode(&report);
        let length = bytes.len();
        for cut in 0..length {
            assert_eq!(decode::<WorkerEvent>(&bytes[..cut]).unwrap(), None);
        }
        append(&mut bytes, &WorkerEvent::Done);
        assert_eq!(decode(&bytes).unwrap(), Some((report, length)));
    }

    #[test]
    fn an_absurd_length_is_refused_before_anything_is_allocated() {
        let error = read::<String>(&[0xff; 8][..]).unwrap_err();
        assert_eq!(error.to_string(), "a message is too long");
    }
}
