use regex::Regex;

/// For a pattern that is written in the source, and so cannot be wrong at run time.
pub fn regex(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is fixed")
}
