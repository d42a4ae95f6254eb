use std::ops::Deref;

use serde_json::Value;

use haft_base::{Error, ErrorCode, Result};

/// A parsed value takes about a hundred bytes, and two bytes of JSON can hold one.
const MAX_INPUT_VALUES: usize = 200_000;

/// Text as JavaScript holds it.
pub type Utf16 = Box<dyn Deref<Target = [u16]> + Send>;

/// A call's input as it arrives, before any thread has looked at it.
pub struct RawInput {
    pub json: String,
    /// Fields whose text was too long to put into `json`.
    pub long: Vec<(String, Utf16)>,
}

impl From<String> for RawInput {
    fn from(json: String) -> Self {
        Self { json, long: Vec::new() }
    }
}

impl RawInput {
    /// In bytes, counting a character of a long field as one.
    pub fn size(&self) -> usize {
        self.json.len() + self.long.iter().map(|(_, text)| text.len()).sum::<usize>()
    }

    pub fn parse(&self) -> Result<Value> {
        let half = || {
            Error::invalid_input(
                "The input holds half of a surrogate pair, which is no character",
                "Send whole characters",
            )
        };
        ensure_few_values(&self.json)?;
        // The text comes from `JSON.stringify`, so only these two things can be wrong with it.
        let mut input: Value =
            serde_json::from_str(&self.json).map_err(|error| match error.to_string().contains("recursion") {
                true => Error::invalid_input("The input is nested too deeply", "Send a flatter value"),
                false => half(),
            })?;
        for (field, text) in &self.long {
            let slot = input
                .get_mut(field)
                .filter(|_| encoding_rs::mem::utf16_valid_up_to(text) == text.len())
                .ok_or_else(half)?;
            let mut bytes = vec![0; text.len() * 3];
            let length = encoding_rs::mem::convert_utf16_to_utf8(text, &mut bytes);
            bytes.truncate(length);
            *slot = String::from_utf8(bytes).map_err(|_| half())?.into();
        }
        Ok(input)
    }
}

/// Refuses JSON text that would take far more memory once it is parsed.
pub fn ensure_few_values(json: &str) -> Result<()> {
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
            b'\\' => _ = bytes.next(),
            b'"' => is_in_string = !is_in_string,
            b',' | b'[' | b'{' if !is_in_string => count += 1,
            _ => {}
        }
    }
    count
}
