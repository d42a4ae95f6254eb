//! Patterns that make git ignore what a command may not read.

use std::collections::BTreeSet;
use std::path::Path;

use crate::sandbox::Plan;
use haft_fs::beneath;

/// The text of an excludes file. Later patterns win, so the user's own still hold in what is readable.
pub(crate) fn patterns(plan: &Plan, work_tree: &Path, user_patterns: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    if !plan.can_read(work_tree) {
        let readable = plan.grants.iter().filter(|grant| grant.reads());
        let readable: BTreeSet<_> = readable.filter_map(|grant| beneath(grant.path(), work_tree)).collect();
        let ancestors: BTreeSet<_> = readable.iter().flat_map(|path| path.ancestors()).collect();
        for path in ancestors {
            // Each folder on the way to a readable path is kept, and all else in that folder is ignored.
            if !path.as_os_str().is_empty() {
                push_line(&mut text, "!", path, "");
            }
            if !path.ancestors().any(|above| readable.contains(above)) {
                push_line(&mut text, "", path, "/*");
            }
        }
    }
    text.extend(user_patterns.strip_prefix("\u{feff}".as_bytes()).unwrap_or(user_patterns).iter().chain(b"\n"));
    for path in plan.hidden.iter().filter_map(|real| beneath(&real.path, work_tree)) {
        push_line(&mut text, "", path, "");
    }
    text
}

fn push_line(text: &mut Vec<u8>, before: &str, path: &Path, after: &str) {
    text.extend(before.bytes().chain(literal(path)).chain(after.bytes()).chain([b'\n']));
}

/// A pattern for just that path, with a slash before each name.
pub(crate) fn literal(path: &Path) -> Vec<u8> {
    let mut pattern = Vec::new();
    for name in path.iter().filter(|&name| name != "/") {
        pattern.push(b'/');
        for &byte in name.as_encoded_bytes() {
            match byte {
                b'\n' | b'\r' => pattern.push(b'?'),
                b'*' | b'?' | b'[' | b'\\' | b' ' => pattern.extend([b'\\', byte]),
                _ => pattern.push(byte),
            }
        }
    }
    pattern
}
