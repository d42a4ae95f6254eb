//! Messages on a byte stream: headers, an empty line, and as many bytes of JSON as `Content-Length` says.

use std::io::{self, BufRead, Read};

use serde_json::Value;

use haft_base::quoted;
use haft_base::text::parse_leniently;

/// Programs and their wrappers print a greeting at times, so this much may come before a message.
const MAX_HEADER_BYTES: u64 = 65_536;

pub fn encode(message: &Value) -> Vec<u8> {
    let json = message.to_string();
    format!("Content-Length: {}\r\n\r\n{json}", json.len()).into_bytes()
}

/// `None` at the end of the stream.
pub fn read(stream: &mut impl BufRead, max_bytes: usize) -> io::Result<Option<Value>> {
    let Some(length) = read_length(stream)? else { return Ok(None) };
    if length > max_bytes as u64 {
        return Err(broken(format!("{length} bytes are over the limit")));
    }
    let mut body = Vec::new();
    if (stream.take(length).read_to_end(&mut body)? as u64) < length {
        return Err(broken("it was cut off".into()));
    }
    // serde_json bounds the depth.
    parse_leniently(&String::from_utf8_lossy(&body)).map(Some).map_err(|error| broken(error.to_string()))
}

fn read_length(stream: &mut impl BufRead) -> io::Result<Option<u64>> {
    let mut headers = stream.take(MAX_HEADER_BYTES);
    let mut length = None;
    loop {
        let mut line = Vec::new();
        if headers.read_until(b'\n', &mut line)? == 0 {
            return if headers.limit() == 0 { Err(broken("its headers never end".into())) } else { Ok(None) };
        }
        let line = String::from_utf8_lossy(&line).trim().to_ascii_lowercase();
        match line.rsplit_once("content-length:").map(|(_, value)| value.trim()) {
            Some(value) => length = Some(value.parse().map_err(|_| broken(format!("{} is no length", quoted(value))))?),
            None if line.is_empty() && length.is_some() => return Ok(length),
            None => {}
        }
    }
}

fn broken(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("sent a broken message: {why}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn messages_are_read_in_any_pieces_and_past_a_greeting() {
        let message = json!({ "text": "é😀\r\n\r\nContent-Length: 1" });
        let lone = b"content-length:11\nContent-Type: x\n\n\"\\\\\\ud83d!\"";
        let stream = [b"Hello\n\nready> ", &encode(&message)[..], lone].concat();
        for piece in 1..20 {
            let mut stream = io::BufReader::with_capacity(piece, &stream[..]);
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
