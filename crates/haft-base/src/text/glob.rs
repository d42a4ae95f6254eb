//! Globs over paths.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::fold_case;

/// Globs nest by recursion, so their length bounds the stack that they need.
const MAX_LENGTH: usize = 4096;

/// A glob over relative paths. Brackets and braces also match themselves, since routes like `app/[id]` are real names.
#[derive(Clone, Debug)]
pub struct PathGlob {
    source: String,
    /// The pattern as a glob, and also with its brackets, or its brackets and braces, taken literally.
    interpretations: GlobSet,
    /// The interpretations of the case-folded pattern, if case is ignored.
    folded: Option<GlobSet>,
}

impl PathGlob {
    /// Compiles `pattern`, or says why it is not a valid glob.
    pub fn new(pattern: &str) -> Result<Self, String> {
        if pattern.len() > MAX_LENGTH {
            return Err(format!("it is longer than {MAX_LENGTH} bytes"));
        }
        let parse = |pattern: &str| GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build();
        let mut interpretations = GlobSetBuilder::new();
        match parse(pattern) {
            Ok(glob) => {
                interpretations.add(glob);
            }
            // `[post-id]` is no valid class, but is a fine name.
            Err(error) if matches!(error.kind(), globset::ErrorKind::InvalidRange(..)) => {}
            Err(error) => return Err(error.kind().to_string()),
        }
        if pattern.contains(['[', ']'])
            && let Ok(glob) = parse(&escape(pattern, &['[', ']']))
        {
            interpretations.add(glob);
        }
        if pattern.contains(['{', '}'])
            && let Ok(glob) = parse(&escape(pattern, &['[', ']', '{', '}']))
        {
            interpretations.add(glob);
        }
        let interpretations = interpretations.build().map_err(|error| error.kind().to_string())?;
        Ok(Self { source: pattern.to_owned(), interpretations, folded: None })
    }

    /// Like [`Self::new`], for a glob that also matches in any other case and Unicode form.
    pub fn ignoring_case(pattern: &str) -> Result<Self, String> {
        let mut glob = Self::new(pattern)?;
        match Self::new(&fold_case(pattern)) {
            Ok(folded) => glob.folded = Some(folded.interpretations),
            Err(why) => tracing::debug!(why, "a glob is not valid once its case is folded, and matches only as typed"),
        }
        Ok(glob)
    }

    /// Splits a pattern into its leading plain parts and the rest, which is empty if it has no wildcard.
    pub fn split(pattern: &str) -> (PathBuf, &str) {
        let Some(wildcard) = pattern.find(['*', '?', '[', '{', '\\']) else { return (pattern.into(), "") };
        let rest = pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1);
        (pattern[..rest].into(), &pattern[rest..])
    }

    /// The pattern as it was given.
    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// Whether the glob matches the whole of `relative`.
    pub fn is_match(&self, relative: &Path) -> bool {
        self.interpretations.is_match(relative)
            || self.folded.as_ref().is_some_and(|folded| folded.is_match(fold_case(&relative.to_string_lossy())))
    }
}

/// `pattern` with each of the `literals` in a class of its own, so that it matches only itself.
fn escape(pattern: &str, literals: &[char]) -> String {
    let mut escaped = String::with_capacity(pattern.len());
    for character in pattern.chars() {
        if literals.contains(&character) {
            escaped.extend(['[', character, ']']);
        } else {
            escaped.push(character);
        }
    }
    escaped
}
