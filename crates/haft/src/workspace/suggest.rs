//! What a path that does not exist may have meant. Only names that the policy shows are considered.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Policy;
use haft_base::text::plain_form;
use haft_fs::FileSystem;

const MAX_SUGGESTIONS: usize = 3;
/// The Jaro-Winkler likeness from which a name counts as near.
const NEAR: f64 = 0.85;

/// The one existing path that differs from the missing `real` only in what cannot be seen or typed: the kind of space,
/// quote or dash, the Unicode form, or bytes that are not UTF-8. A missing tail is kept.
pub fn only_look_alike(fs: &dyn FileSystem, policy: &Policy, real: &Path) -> Option<PathBuf> {
    let has_twins = |name: &str| !name.is_ascii() || name.contains([' ', '\'', '"', '-']);
    let (mut fitted, missing) = split_at_missing(fs, real);
    for name in missing {
        let typed = name.to_string_lossy();
        let mut twins = Vec::new();
        if has_twins(&typed) && fs.metadata(&fitted.join(name)).is_err() {
            let plain = plain_form(&typed);
            twins = visible_names(fs, policy, &fitted);
            twins.retain(|name| !name.is_ascii() && plain_form(&name.to_string_lossy()) == plain || *name == *plain);
        }
        fitted.push(if let [twin] = &twins[..] { twin } else { name });
    }
    (fitted != real).then_some(fitted)
}

/// Existing paths near the missing `real`, nearest first.
pub fn near_names(fs: &dyn FileSystem, policy: &Policy, real: &Path) -> Vec<PathBuf> {
    let (folder, missing) = split_at_missing(fs, real);
    let Some((name, rest)) = missing.split_first() else { return Vec::new() };
    let comparable = |name: &std::ffi::OsStr| plain_form(&name.to_string_lossy()).to_lowercase();
    let wanted = comparable(name);
    let rate = |name: OsString| {
        let candidate = comparable(&name);
        let is_one_slip = wanted.len() > 2 && strsim::osa_distance(&wanted, &candidate) == 1;
        (strsim::jaro_winkler(&wanted, &candidate).max(if is_one_slip { 0.95 } else { 0.0 }), name)
    };
    let mut near: Vec<_> =
        visible_names(fs, policy, &folder).into_iter().map(rate).filter(|(score, _)| *score >= NEAR).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    let complete = |(_, name): (f64, OsString)| {
        let part = folder.join(name);
        let whole = rest.iter().fold(part.clone(), |path, name| path.join(name));
        if policy.can_read(&whole) && fs.metadata(&whole).is_ok() { whole } else { part }
    };
    near.into_iter().take(MAX_SUGGESTIONS).map(complete).collect()
}

fn split_at_missing<'a>(fs: &dyn FileSystem, real: &'a Path) -> (PathBuf, Vec<&'a std::ffi::OsStr>) {
    let existing = real.ancestors().find(|part| fs.metadata(part).is_ok()).unwrap_or(real);
    (existing.to_owned(), real.iter().skip(existing.iter().count()).collect())
}

fn visible_names(fs: &dyn FileSystem, policy: &Policy, folder: &Path) -> Vec<OsString> {
    if !policy.can_explore(folder) {
        return Vec::new();
    }
    let entries = fs.open_folder(folder).and_then(|folder| folder.entries()).unwrap_or_default().into_iter();
    entries.filter(|entry| policy.shows(&folder.join(&entry.name), entry.kind)).map(|entry| entry.name).collect()
}
