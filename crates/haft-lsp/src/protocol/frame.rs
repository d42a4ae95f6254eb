//! Messages on a byte stream: headers, an empty line, and as many bytes of JSON as `Content-Length` says.

use std::io::{self, BufRead, Read};

use haft_base::quoted;
use haft_base::text::parse_json_lossy;
use serde::Serialize;
use serde_json::Value;

/// Some servers and their wrapper scripts print a greeting. This much may come before the body of a message.
const MAX_HEADER_BYTES: u64 = 65_536;

pub(super) fn encode(message: &impl Serialize) -> Vec<u8> {
    let json = serde_json::to_string(message).expect("a message has only strings as keys");
    format!("Content-Length: {}\r\n\r\n{json}", json.len()).into_bytes()
}

/// Reads the next message. `None` at the end of the stream.
pub(super) fn read(stream: &mut impl BufRead, max_bytes: usize) -> io::Result<Option<Value>> {
    let Some(length) = read_content_length(stream)? else { return Ok(None) };
    if length > max_bytes as u64 {
        return Err(broken_message(&format!("{length} bytes are over the limit")));
    }
    let mut body = Vec::new();
    stream.take(length).read_to_end(&mut body)?;
    if (body.len() as u64) < length {
        return Err(broken_message("it was cut off"));
    }
    // serde_json bounds the depth.
    match parse_json_lossy(&String::from_utf8_lossy(&body)) {
        Ok(message) => Ok(Some(message)),
        Err(error) => Err(broken_message(&error.to_string())),
    }
}

/// Reads up to the empty line after the headers, and skips any text that is not a `Content-Length` header.
fn read_content_length(stream: &mut impl BufRead) -> io::Result<Option<u64>> {
    let mut headers = stream.take(MAX_HEADER_BYTES);
    let mut length = None;
    loop {
        let mut line = Vec::new();
        if headers.read_until(b'\n', &mut line)? == 0 {
            if headers.limit() == 0 {
                return Err(broken_message("its headers never end"));
            }
            return Ok(None);
        }
        let line = String::from_utf8_lossy(&line).trim().to_ascii_lowercase();
        // A greeting with no newline stands before the header, on the same line.
        if let Some((_, value)) = line.rsplit_once("content-length:") {
            let value = value.trim();
            length = Some(value.parse().map_err(|_| broken_message(&format!("{} is no length", quoted(value))))?);
        } else if line.is_empty() && length.is_some() {
            return Ok(length);
        }
    }
}

/// The error's text is the rest of a sentence about the server.
fn broken_message(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("sent a broken message: {why}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn messages_are_read_in_any_pieces_and_past_a_greeting() {
        let message = json!({ "text": "é😀\r\n\r\nContent-Length: 1" });
        let lone_surrogate = b"content-length:11\nContent-Type: x\n\n\"\\\\\\ud83d!\"";
        let stream = [b"Hello\n\nready> ", &encode(&message)[..], lone_surrogate].concat();
        for piece_size in 1..20 {
            let mut stream = io::BufReader::with_capacity(piece_size, &stream[..]);
            let messages: Vec<_> = std::iter::from_fn(|| read(&mut stream, 100).unwrap()).collect();
            assert_eq!(messages, [message.clone(), json!("\\\u{FFFD}!")]);
        }
    }

    #[test]
    fn a_message_that_is_cut_anywhere_is_never_taken_for_whole() {
        let whole = encode(&json!(12345));
        for cut in 0..whole.len() {
            assert!(!matches!(read(&mut &whole[..cut], 100), Ok(Some(_))), "{cut}");
        }
    }
}
