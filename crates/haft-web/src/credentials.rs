//! Guesses which of the program's headers hold a secret. A header counts as a secret unless it is clearly harmless.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

/// Headers that describe a request, and say nothing of who sends it.
const DESCRIPTIVE_HEADERS: [&str; 13] = [
    "accept",
    "accept-charset",
    "accept-encoding",
    "accept-language",
    "cache-control",
    "connection",
    "content-language",
    "content-type",
    "origin",
    "pragma",
    "range",
    "user-agent",
    "x-requested-with",
];
/// Parts of a name or a value that mark a credential.
const SECRET_WORDS: [&str; 18] = [
    "access", "auth", "basic", "bearer", "cert", "cookie", "cred", "csrf", "hmac", "jwt", "key", "login", "pass",
    "pwd", "secret", "session", "sign", "token",
];
const MAX_PLAIN_VALUE_BYTES: usize = 24;
const MAX_WORD_BYTES: usize = 12;
const MAX_NUMBER_BYTES: usize = 4;
/// A key is often written as several short groups of letters or digits. A date has eight digits.
const MAX_WORDS: usize = 3;
const MAX_DIGITS: usize = 8;

/// The name of the first header that may be a credential.
pub fn first_credential(headers: &HeaderMap) -> Option<&HeaderName> {
    headers.iter().find(|(name, value)| may_be_credential(name, value)).map(|(name, _)| name)
}

fn may_be_credential(name: &HeaderName, value: &HeaderValue) -> bool {
    if DESCRIPTIVE_HEADERS.contains(&name.as_str()) {
        return false;
    }
    let value = String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase();
    let has_secret_word = SECRET_WORDS.iter().any(|word| name.as_str().contains(word) || value.contains(word));
    has_secret_word || !looks_harmless(&value)
}

/// Whether the value is only a few words, a date or a version, such as `red team`, `2022-11-28` or `v2.1`.
fn looks_harmless(value: &str) -> bool {
    let is_word = |part: &str| part.len() <= MAX_WORD_BYTES && part.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_number = |part: &str| part.len() <= MAX_NUMBER_BYTES && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts = || value.split([' ', '-', '.', '/', ',']).filter(|part| !part.is_empty());
    value.len() <= MAX_PLAIN_VALUE_BYTES
        && value.bytes().filter(u8::is_ascii_digit).count() <= MAX_DIGITS
        && parts().filter(|part| is_word(part)).count() <= MAX_WORDS
        && parts().all(|part| is_word(part) || is_number(part.trim_start_matches('v')))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_credential(name: &'static str, value: &'static str) -> bool {
        let headers = HeaderMap::from_iter([(HeaderName::from_static(name), HeaderValue::from_static(value))]);
        first_credential(&headers).is_some()
    }

    #[test]
    fn words_dates_versions_and_descriptive_headers_are_not_credentials() {
        for (name, value) in [("x-team", "red team"), ("x-date", "2022-11-28"), ("x-api", "v2.1"), ("accept", "a1b2")] {
            assert!(!is_credential(name, value), "{name}: {value}");
        }
    }

    #[test]
    fn a_telling_name_or_a_random_value_is_a_credential() {
        for (name, value) in [("x-api-key", "red"), ("x-a", "Bearer x"), ("x-a", "a1b2c3"), ("x-a", "ab-cd-ef-gh")] {
            assert!(is_credential(name, value), "{name}: {value}");
        }
    }
}
