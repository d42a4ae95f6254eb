use regex::Regex;

/// Compiles a pattern that is written in the source. It panics on a wrong pattern, so never pass it a user's text.
pub fn regex(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is fixed")
}
