//! Guesses what a path that does not exist was meant to be. Only names that the policy shows are considered.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use haft_base::text::plain_form;
use haft_fs::FileSystem;
use haft_policy::paths::PathPolicy;

const MAX_SUGGESTIONS: usize = 3;
/// The Jaro-Winkler similarity from which a name is suggested.
const MIN_SIMILARITY: f64 = 0.85;
/// The least similarity of a name that is one typing mistake away.
const ONE_TYPO_SIMILARITY: f64 = 0.95;

/// The one existing path that looks the same as the missing path `real`.
///
/// The two may differ in the kind of space, quote or dash, in their Unicode form, or in bytes that are not UTF-8. Parts
/// at the end that have no look-alike are kept as they are.
pub(super) fn unique_look_alike(fs: &dyn FileSystem, policy: &PathPolicy, real: &Path) -> Option<PathBuf> {
    let (mut path, missing_names) = split_at_missing(fs, real);
    for name in missing_names {
        match look_alike_names(fs, policy, &path, name).as_slice() {
            [look_alike] => path.push(look_alike),
            _ => path.push(name),
        }
    }
    (path != real).then_some(path)
}

/// The entries of `folder` that look the same as `name`. It is empty if `name` itself exists.
fn look_alike_names(fs: &dyn FileSystem, policy: &PathPolicy, folder: &Path, name: &OsStr) -> Vec<OsString> {
    let typed = name.to_string_lossy();
    let can_have_look_alikes = !typed.is_ascii() || typed.contains([' ', '\'', '"', '-']);
    if !can_have_look_alikes || fs.metadata(&folder.join(name)).is_ok() {
        return Vec::new();
    }
    let plain = plain_form(&typed);
    let mut names = visible_names(fs, policy, folder);
    names.retain(|name| *name == *plain || (!name.is_ascii() && plain_form(&name.to_string_lossy()) == plain));
    names
}

/// Existing paths whose names are similar to that of the missing path `real`, the most similar first.
pub(super) fn similar_paths(fs: &dyn FileSystem, policy: &PathPolicy, real: &Path) -> Vec<PathBuf> {
    let (folder, missing_names) = split_at_missing(fs, real);
    let Some((missing_name, rest)) = missing_names.split_first() else { return Vec::new() };
    let comparable = |name: &OsStr| plain_form(&name.to_string_lossy()).to_lowercase();
    let wanted = comparable(missing_name);

    let mut candidates = Vec::new();
    for name in visible_names(fs, policy, &folder) {
        let score = similarity(&wanted, &comparable(&name));
        if score >= MIN_SIMILARITY {
            candidates.push((score, name));
        }
    }
    candidates
        .sort_by(|(score, name), (other_score, other)| other_score.total_cmp(score).then_with(|| name.cmp(other)));

    let mut suggestions = Vec::new();
    for (_, name) in candidates.into_iter().take(MAX_SUGGESTIONS) {
        let corrected = folder.join(name);
        let mut with_rest = corrected.clone();
        with_rest.extend(rest);
        let has_rest = policy.can_read(&with_rest) && fs.metadata(&with_rest).is_ok();
        suggestions.push(if has_rest { with_rest } else { corrected });
    }
    suggestions
}

fn similarity(wanted: &str, candidate: &str) -> f64 {
    let score = strsim::jaro_winkler(wanted, candidate);
    let is_one_typo = wanted.len() > 2 && strsim::osa_distance(wanted, candidate) == 1;
    if is_one_typo { score.max(ONE_TYPO_SIMILARITY) } else { score }
}

/// Splits a path into its longest start that exists, and the names after that.
fn split_at_missing<'a>(fs: &dyn FileSystem, real: &'a Path) -> (PathBuf, Vec<&'a OsStr>) {
    let existing = real.ancestors().find(|part| fs.metadata(part).is_ok()).unwrap_or(real);
    (existing.to_owned(), real.iter().skip(existing.iter().count()).collect())
}

fn visible_names(fs: &dyn FileSystem, policy: &PathPolicy, folder: &Path) -> Vec<OsString> {
    if !policy.can_explore(folder) {
        return Vec::new();
    }
    let mut entries = match fs.open_folder(folder).and_then(|folder| folder.entries()) {
        Ok(entries) => entries,
        Err(error) => {
            tracing::debug!(folder = %folder.display(), kind = %error.kind(), "cannot list a folder to look for similar names");
            return Vec::new();
        }
    };
    entries.retain(|entry| policy.shows(&folder.join(&entry.name), entry.kind));
    entries.into_iter().map(|entry| entry.name).collect()
}
