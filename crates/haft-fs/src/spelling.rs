//! How paths are spelled, and where systems differ in that. Nothing here touches the disk.
//!
//! On Windows a real path reads `C:\folder\file` or `\\server\share\file`. Either slash is taken, and `/` is shown.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf, Prefix};

use haft_base::text::fold_case;

/// Whether this system's usual volumes take `A` and `a` for one name.
pub const NAMES_IGNORE_CASE: bool = cfg!(any(windows, target_os = "macos"));

/// `path` relative to `folder`, or `None` if it is outside. Both must be free of `.`, `..` and doubled slashes, because
/// their bytes are compared. On Windows the folder `/` holds every drive.
pub fn beneath<'a>(path: &'a Path, folder: &Path) -> Option<&'a Path> {
    let (whole, folder) = (path.as_os_str().as_encoded_bytes(), folder.as_os_str().as_encoded_bytes());
    let folder = folder.split_last().filter(|(last, _)| is_slash(**last)).map_or(folder, |(_, rest)| rest);
    let (start, rest) = whole.split_at_checked(folder.len())?;
    // The first byte is a drive's letter, which has either case.
    let is_same = |(at, (a, b)): (usize, (&u8, &u8))| {
        a == b || is_slash(*a) && is_slash(*b) || at == 0 && a.eq_ignore_ascii_case(b)
    };
    if start != folder && !(cfg!(windows) && start.iter().zip(folder).enumerate().all(is_same)) {
        return None;
    }
    match rest {
        [] => Some(Path::new("")),
        // SAFETY: the bytes are those of an `OsStr`, cut just after an ASCII character.
        [slash, rest @ ..] if is_slash(*slash) => Some(Path::new(unsafe { OsStr::from_encoded_bytes_unchecked(rest) })),
        _ if cfg!(windows) && folder.is_empty() && path.is_absolute() => Some(path),
        _ => None,
    }
}

#[inline]
fn is_slash(byte: u8) -> bool {
    byte == b'/' || cfg!(windows) && byte == b'\\'
}

/// A path or a glob as it was typed, with `/` between its parts.
pub fn with_slashes(typed: Cow<'_, str>) -> Cow<'_, str> {
    if !cfg!(windows) {
        return typed;
    }
    without_verbatim_prefix(&typed).replace('\\', "/").into()
}

/// A path as results give it.
pub fn shown(path: &Path) -> String {
    with_slashes(path.to_string_lossy()).into_owned()
}

/// The path without the `\\?\` that Windows puts before a resolved path.
pub fn strip_verbatim(path: PathBuf) -> PathBuf {
    match path.to_str() {
        Some(text) if cfg!(windows) => without_verbatim_prefix(text).into_owned().into(),
        _ => path,
    }
}

fn without_verbatim_prefix(path: &str) -> Cow<'_, str> {
    match path.strip_prefix(r"\\?\") {
        Some(rest) => rest.strip_prefix(r"UNC\").map_or(rest.into(), |share| format!(r"\\{share}").into()),
        None => path.into(),
    }
}

/// On Windows, turns `/c/folder` into `C:/folder`. Git's bash prints the first form, and models copy it.
pub fn with_drive(typed: Cow<'_, str>) -> Cow<'_, str> {
    match typed.as_bytes() {
        [b'/', letter, b'/', ..] if cfg!(windows) && letter.is_ascii_alphabetic() => {
            format!("{}:{}", char::from(letter.to_ascii_uppercase()), &typed[2..]).into()
        }
        _ => typed,
    }
}

/// The `\\server\share` that a path starts with. Merely looking at one makes Windows sign in to that server.
pub fn share_of(path: &Path) -> Option<PathBuf> {
    let Component::Prefix(prefix) = path.components().next()? else { return None };
    let (Prefix::UNC(server, share) | Prefix::VerbatimUNC(server, share)) = prefix.kind() else { return None };
    Some(case_folded(&Path::new(server).join(share)))
}

/// A form of the path that is equal for any two spellings which a case-insensitive volume may treat as one.
pub fn case_folded(path: &Path) -> PathBuf {
    fold_case(&path.to_string_lossy()).into()
}

/// The case-folded path, without macOS's `/System/Volumes/Data`. That folder is a second way to the user's files, but
/// it is not a link, so resolving does not remove it.
pub(crate) fn canonical_spelling(path: &Path) -> PathBuf {
    let path = case_folded(path);
    match path.strip_prefix("/system/volumes/data") {
        Ok(rest) if rest.file_name().is_some() => Path::new("/").join(rest),
        _ => path,
    }
}

/// Whether this system may take `name` for `lowercase`.
pub fn is_named(name: &OsStr, lowercase: &str) -> bool {
    name == lowercase || NAMES_IGNORE_CASE && case_folded(name.as_ref()).as_os_str() == lowercase
}

/// Why a new file cannot have this name on this system.
pub fn why_name_is_invalid(name: &str) -> Option<&'static str> {
    if cfg!(windows) { why_invalid_on_windows(name) } else { None }
}

fn why_invalid_on_windows(name: &str) -> Option<&'static str> {
    let stem = name.split('.').next().unwrap_or_default().trim_end_matches(' ').to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    let is_port = port.is_some_and(|digit| digit.chars().count() == 1 && "123456789¹²³".contains(digit));
    if is_port || ["AUX", "CON", "CONIN$", "CONOUT$", "NUL", "PRN"].contains(&&*stem) {
        Some("Windows keeps that name for a device")
    } else if name.contains(|c| c < ' ' || r#"<>:"|?*"#.contains(c)) {
        Some(r#"Windows allows none of <>:"|?* in a name"#)
    } else if name.ends_with(['.', ' ']) {
        Some("on Windows, a name cannot end in a dot or a space")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_beneath_whole_names_only() {
        let relative =
            |path: &'static str, folder: &str| beneath(path.as_ref(), folder.as_ref()).and_then(Path::to_str);
        assert_eq!(relative("/a/b/c", "/a"), Some("b/c"));
        assert_eq!(relative("/a/b", "/"), Some("a/b"));
        assert_eq!(relative("/a", "/a/"), Some(""));
        assert_eq!(relative("/ab", "/a"), None);
        assert_eq!(relative("/a", "/a/b"), None);
    }

    #[test]
    fn windows_refuses_devices_streams_and_names_that_it_would_trim() {
        for name in ["nul", "CON.md", "aux .tar.gz", "com1", "LPT².txt", "a:b", "what?", "end.", "end "] {
            assert!(why_invalid_on_windows(name).is_some(), "{name}");
        }
        for name in ["null", "console.md", "com10", "com", ".nul", "a.con", "[id].tsx", " start"] {
            assert_eq!(why_invalid_on_windows(name), None, "{name}");
        }
    }

    #[test]
    fn a_verbatim_prefix_leaves_the_drive_or_the_share() {
        assert_eq!(without_verbatim_prefix(r"\\?\C:\a"), r"C:\a");
        assert_eq!(without_verbatim_prefix(r"\\?\UNC\server\share\a"), r"\\server\share\a");
    }

    #[test]
    fn folding_hides_case_and_unicode_form() {
        assert_eq!(case_folded("/CAFE\u{301}/ſecret".as_ref()), case_folded("/café/Secret".as_ref()));
    }
}
