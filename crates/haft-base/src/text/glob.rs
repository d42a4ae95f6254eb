use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::fold_case;

/// Globs nest by recursion, so their length bounds the stack that they need.
const MAX_LENGTH: usize = 4096;

/// A glob over relative paths. Brackets and braces also match themselves, since routes like `app/[id]` are real names.
#[derive(Clone, Debug)]
pub struct PathGlob {
    source: String,
    readings: GlobSet,
    /// The same for folded paths, where case is ignored.
    folded: Option<GlobSet>,
}

impl PathGlob {
    /// Fails with the reason why the pattern is no glob.
    pub fn new(pattern: &str) -> Result<Self, String> {
        if pattern.len() > MAX_LENGTH {
            return Err(format!("it is longer than {MAX_LENGTH} bytes"));
        }
        let parse = |pattern: &str| GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build();
        let mut readings = GlobSetBuilder::new();
        match parse(pattern) {
            Ok(glob) => drop(readings.add(glob)),
            // `[post-id]` is no valid class, but is a fine name.
            Err(error) if matches!(error.kind(), globset::ErrorKind::InvalidRange(..)) => {}
            Err(error) => return Err(error.kind().to_string()),
        }
        for literal in [&['[', ']'][..], &['[', ']', '{', '}']] {
            if pattern.contains(&literal[literal.len() - 2..]) {
                let escape = |c: char| if literal.contains(&c) { format!("[{c}]") } else { c.into() };
                if let Ok(glob) = parse(&pattern.chars().map(escape).collect::<String>()) {
                    readings.add(glob);
                }
            }
        }
        let readings = readings.build().map_err(|error| error.kind().to_string())?;
        Ok(Self { source: pattern.to_owned(), readings, folded: None })
    }

    pub fn ignoring_case(pattern: &str) -> Result<Self, String> {
        Ok(Self { folded: Self::new(&fold_case(pattern)).ok().map(|glob| glob.readings), ..Self::new(pattern)? })
    }

    /// Splits a pattern into its leading plain parts and the rest, which is empty if it has no wildcard.
    pub fn split(pattern: &str) -> (PathBuf, &str) {
        let Some(wildcard) = pattern.find(['*', '?', '[', '{', '\\']) else { return (pattern.into(), "") };
        let rest = pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1);
        (pattern[..rest].into(), &pattern[rest..])
    }

    pub fn as_str(&self) -> &str {
        &self.source
    }

    pub fn is_match(&self, relative: &Path) -> bool {
        self.readings.is_match(relative)
            || self.folded.as_ref().is_some_and(|folded| folded.is_match(fold_case(&relative.to_string_lossy())))
    }
}
