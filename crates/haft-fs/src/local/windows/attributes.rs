//! Carries a file's owner, access list, attributes, time of creation and hidden streams over to its replacement.

use std::ffi::OsString;
use std::fs::{self, File, FileTimes};
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::fs::{FileTimesExt, MetadataExt};
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetFileSecurityW, OWNER_SECURITY_INFORMATION, SetFileSecurityW,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_ATTRIBUTE_ENCRYPTED, FILE_ATTRIBUTE_HIDDEN, FILE_ATTRIBUTE_NOT_CONTENT_INDEXED, FILE_ATTRIBUTE_SYSTEM,
    FindClose, FindFirstStreamW, FindNextStreamW, FindStreamInfoStandard, WIN32_FIND_STREAM_DATA,
};

use super::{check_win32, to_wide};

/// The attributes to create the replacement with.
pub(crate) fn for_replacement(original: &Path) -> io::Result<u32> {
    const KEPT: u32 =
        FILE_ATTRIBUTE_ENCRYPTED | FILE_ATTRIBUTE_HIDDEN | FILE_ATTRIBUTE_NOT_CONTENT_INDEXED | FILE_ATTRIBUTE_SYSTEM;
    Ok(fs::symlink_metadata(original)?.file_attributes() & KEPT)
}

/// Gives `replacement`, which is open at `path`, all that the original has besides its content.
pub(crate) fn copy_from_original(replacement: &File, path: &Path, original: &Path) -> io::Result<()> {
    for part in [OWNER_SECURITY_INFORMATION, DACL_SECURITY_INFORMATION] {
        // A volume without security descriptors, such as FAT, has nothing to copy.
        let Ok(current) = security_descriptor(path, part) else { continue };
        let mut wanted = security_descriptor(original, part)?;
        if current != wanted {
            // SAFETY: the name ends in a NUL, and the descriptor is one that the system has just given.
            check_win32(unsafe { SetFileSecurityW(to_wide(path).as_ptr(), part, wanted.as_mut_ptr().cast()) })?;
        }
    }
    for stream in alternate_streams(original) {
        let [from, to] = [original, path].map(|file| OsString::from_iter([file.as_os_str(), &stream]));
        io::copy(&mut File::open(from)?, &mut File::create(to)?)?;
    }
    replacement.set_times(FileTimes::new().set_created(fs::symlink_metadata(original)?.created()?))
}

/// One part of a file's security descriptor. The buffer holds `u32`s, because a descriptor must be aligned.
fn security_descriptor(path: &Path, part: u32) -> io::Result<Vec<u32>> {
    let (name, mut bytes) = (to_wide(path), 0);
    // SAFETY: the name ends in a NUL. The first call only measures, and the second has a buffer of that size.
    unsafe {
        GetFileSecurityW(name.as_ptr(), part, null_mut(), 0, &mut bytes);
        let mut descriptor = vec![0; (bytes as usize).div_ceil(size_of::<u32>())];
        check_win32(GetFileSecurityW(name.as_ptr(), part, descriptor.as_mut_ptr().cast(), bytes, &mut bytes))?;
        Ok(descriptor)
    }
}

/// Names such as `:Zone.Identifier:$DATA`, which marks a download.
fn alternate_streams(path: &Path) -> Vec<OsString> {
    let (mut found, mut names) = (WIN32_FIND_STREAM_DATA::default(), Vec::new());
    // SAFETY: the name ends in a NUL, `found` is the structure of this level, and the search is closed once.
    unsafe {
        let search = FindFirstStreamW(to_wide(path).as_ptr(), FindStreamInfoStandard, (&raw mut found).cast(), 0);
        if search == INVALID_HANDLE_VALUE {
            return names;
        }
        loop {
            names.extend(found.cStreamName.split(|&unit| unit == 0).next().map(OsString::from_wide));
            if FindNextStreamW(search, (&raw mut found).cast()) == 0 {
                break;
            }
        }
        FindClose(search);
    }
    names.retain(|name| name != "::$DATA");
    names
}
