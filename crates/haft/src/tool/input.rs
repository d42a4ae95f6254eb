//! A call's input before it is parsed, and the limits on its size.

use std::ops::Deref;

use serde_json::Value;

use haft_base::{Error, ErrorCode, Limits, Result, byte_size};

/// A parsed value takes about a hundred bytes, and two bytes of JSON can hold one.
const MAX_INPUT_VALUES: usize = 200_000;

/// Text as JavaScript holds it.
pub type Utf16Text = Box<dyn Deref<Target = [u16]> + Send>;

/// A call's input as it arrives. It is parsed on a pool thread, so that a large input does not hold up the caller.
pub struct RawInput {
    /// The input as JSON text. It has an empty string for each of the `long_fields`.
    pub json: String,
    /// Top-level fields whose text JavaScript passes as it is, because escaping it would take too long.
    pub long_fields: Vec<(String, Utf16Text)>,
}

impl From<String> for RawInput {
    fn from(json: String) -> Self {
        Self { json, long_fields: Vec::new() }
    }
}

impl From<&Value> for RawInput {
    fn from(input: &Value) -> Self {
        input.to_string().into()
    }
}

impl RawInput {
    /// Fails if the input is over `maxInputBytes`. A UTF-16 unit of a long field counts as one byte.
    pub fn ensure_size(&self, limits: &Limits) -> Result<()> {
        let size = self.json.len() + self.long_fields.iter().map(|(_, text)| text.len()).sum::<usize>();
        if size > limits.max_input_bytes {
            let cause = format!("The input is over {}", byte_size(limits.max_input_bytes as u64));
            return Err(Error::new(ErrorCode::TooLarge, cause, "Send less at a time"));
        }
        Ok(())
    }

    /// Parses the JSON, and puts the long fields in their places.
    pub fn parse(&self) -> Result<Value> {
        ensure_few_values(&self.json)?;
        // The text comes from `JSON.stringify`, so only these two things can be wrong with it.
        let mut input: Value = serde_json::from_str(&self.json).map_err(|error| {
            if error.to_string().contains("recursion") {
                Error::invalid_input("The input is nested too deeply", "Send a flatter value")
            } else {
                lone_surrogate()
            }
        })?;
        for (field, text) in &self.long_fields {
            let value = input.get_mut(field).ok_or_else(lone_surrogate)?;
            *value = to_utf8(text)?.into();
        }
        Ok(input)
    }
}

fn to_utf8(text: &[u16]) -> Result<String> {
    if encoding_rs::mem::utf16_valid_up_to(text) != text.len() {
        return Err(lone_surrogate());
    }
    let mut bytes = vec![0; text.len() * 3];
    let length = encoding_rs::mem::convert_utf16_to_utf8(text, &mut bytes);
    bytes.truncate(length);
    String::from_utf8(bytes).map_err(|_| lone_surrogate())
}

fn lone_surrogate() -> Error {
    Error::invalid_input("The input holds half of a surrogate pair, which is no character", "Send whole characters")
}

/// Refuses JSON text that would take far more memory once it is parsed.
pub(super) fn ensure_few_values(json: &str) -> Result<()> {
    if json.len() > MAX_INPUT_VALUES && count_values(json) > MAX_INPUT_VALUES {
        let cause = format!("The input holds more than {MAX_INPUT_VALUES} values");
        return Err(Error::new(ErrorCode::TooLarge, cause, "Send less at a time"));
    }
    Ok(())
}

/// Counts the commas and opening brackets outside strings. Each stands before one value.
fn count_values(json: &str) -> usize {
    let mut count = 0;
    let mut is_in_string = false;
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => {
                // Skip the escaped character, which may be a quote.
                bytes.next();
            }
            b'"' => is_in_string = !is_in_string,
            b',' | b'[' | b'{' if !is_in_string => count += 1,
            _ => {}
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with_long_content(content: Vec<u16>) -> RawInput {
        RawInput { json: r#"{"content":""}"#.into(), long_fields: vec![("content".into(), Box::new(content))] }
    }

    #[test]
    fn a_long_field_is_put_in_its_place_unless_it_holds_half_a_character() {
        assert_eq!(with_long_content("é🧀".encode_utf16().collect()).parse(), Ok(json!({ "content": "é🧀" })));
        assert_eq!(with_long_content(vec![0xd83e]).parse(), Err(lone_surrogate()));
    }

    #[test]
    fn punctuation_in_strings_is_not_counted_as_values() {
        assert_eq!(count_values(r#"{"a":"[,\",{","b":[1,2]}"#), 4);
    }
}
