//! Which files a search covers, and how the model's `glob` is split into globs.

use haft_base::{Error, Result};
use haft_search::Report;

const MAX_GLOBS: usize = 100;

/// The files that a search covers, as the model gave them. An empty string is the same as `None`.
#[derive(Default)]
pub(crate) struct FileSelection<'a> {
    /// The file or folder to search. Default: the working folder.
    pub path: Option<&'a str>,
    pub glob: Option<&'a str>,
    /// One of ripgrep's file types, such as `rust`.
    pub file_type: Option<&'a str>,
    pub includes_ignored: bool,
    /// The names of folders that are not entered.
    pub skipped_folders: &'a [String],
    pub skips_hidden: bool,
    /// Without this, every path that the search gives is a real one.
    pub follows_links: bool,
    /// Whether a comma or a space in `glob` always ends one glob and starts another.
    pub is_glob_list: bool,
    /// Whether a `glob` that matches only folders stands for the files inside them.
    pub enters_matching_folders: bool,
}

impl FileSelection<'_> {
    /// The globs to try first.
    pub(super) fn globs(&self) -> Result<Vec<&str>> {
        let Some(glob) = self.glob.filter(|glob| !glob.is_empty()) else { return Ok(Vec::new()) };
        let parts = split_globs(glob);
        // Read as one glob, `!*.md,!*.txt` would exclude nothing, and the model would not notice.
        let has_later_exclusion = parts.iter().skip(1).any(|part| part.starts_with('!'));
        if !self.is_glob_list && !has_later_exclusion {
            return Ok(vec![glob]);
        }
        if parts.len() > MAX_GLOBS {
            return Err(Error::invalid_input(format!("There are over {MAX_GLOBS} globs"), "Give fewer"));
        }
        Ok(parts)
    }

    /// The globs to try after the first ones matched no file. It is empty if there is nothing else to try.
    ///
    /// The model may have meant a list of globs, or the files inside the folders that its glob matches.
    pub(super) fn fallback_globs(&self, report: &Report) -> Vec<String> {
        let matched_folders = !report.omissions.matching_folders.is_empty();
        let parts = match self.globs() {
            Ok(globs) if matched_folders => globs,
            _ => split_globs(self.glob.unwrap_or_default()),
        };
        if parts.len() > MAX_GLOBS {
            return Vec::new();
        }
        let is_list = parts.len() > 1;
        let mut fallback = Vec::new();
        for part in parts {
            if is_list {
                fallback.push(part.to_owned());
            }
            let may_be_folder = self.enters_matching_folders && !part.starts_with('!') && !part.ends_with('/');
            if may_be_folder && (matched_folders || (is_list && !part.contains('*'))) {
                let any_depth = if part.contains('/') { "" } else { "**/" };
                fallback.push(format!("{any_depth}{part}/**"));
            }
        }
        if self.globs().is_ok_and(|tried| tried == fallback) {
            return Vec::new();
        }
        fallback
    }
}

/// Splits a list of globs, but not inside braces or brackets. It gives at most one more than [`MAX_GLOBS`].
fn split_globs(list: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let is_separator = |character: char| {
        match character {
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (matches!(character, ',' | '|' | ';') || character.is_whitespace())
    };
    list.split(is_separator).filter(|glob| !glob.is_empty()).take(MAX_GLOBS + 1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_not_split_inside_braces_or_brackets() {
        assert_eq!(split_globs("*.{ts, js}, [a,b].rs|c;d"), ["*.{ts, js}", "[a,b].rs", "c", "d"]);
    }

    #[test]
    fn a_glob_stays_whole_unless_a_later_part_excludes() {
        let selection = |glob| FileSelection { glob: Some(glob), ..FileSelection::default() };
        assert_eq!(selection("my notes.md").globs().unwrap(), ["my notes.md"]);
        assert_eq!(selection("!*.md,!*.txt").globs().unwrap(), ["!*.md", "!*.txt"]);
    }
}
