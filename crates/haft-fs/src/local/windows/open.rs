//! Opens real paths. Windows cannot be told to refuse links on the way, so each handle is asked where it is.

use std::ffi::{OsStr, OsString};
use std::fs::{File, OpenOptions};
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Component, Path, PathBuf, Prefix};

use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_ATTRIBUTE_DIRECTORY, FILE_ATTRIBUTE_READONLY, FILE_ATTRIBUTE_REPARSE_POINT,
    FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_READ_ATTRIBUTES, FILE_SHARE_READ,
    FILE_SHARE_WRITE, FILE_TRAVERSE, FileBasicInfo, GetFileInformationByHandle, GetFileInformationByHandleEx,
    GetFinalPathNameByHandleW,
};

use super::{check_win32, kind_of};
use crate::spelling::case_folded;
use crate::{EntryKind, Metadata};

/// A file that is replaced just after it was opened is no longer at its path, though no link is to blame.
const ATTEMPTS: usize = 5;

/// The form in which a path has no limit on its length, and in which `nul` and `name.` are names like any other.
pub(crate) fn verbatim(path: &Path) -> io::Result<PathBuf> {
    let invalid = |why: &str| io::Error::new(io::ErrorKind::InvalidFilename, why);
    let mut parts = path.components();
    let mut verbatim: PathBuf = match (parts.next(), parts.next()) {
        (Some(Component::Prefix(prefix)), Some(Component::RootDir)) => match prefix.kind() {
            Prefix::Disk(letter) | Prefix::VerbatimDisk(letter) => format!(r"\\?\{}:\", char::from(letter)).into(),
            Prefix::UNC(server, share) | Prefix::VerbatimUNC(server, share) => {
                format!(r"\\?\UNC\{}\{}\", server.display(), share.display()).into()
            }
            _ => return Err(invalid("it names a device")),
        },
        _ => return Err(invalid("a colon belongs only after a drive letter and before a slash")),
    };
    for part in parts {
        if part.as_os_str().as_encoded_bytes().contains(&b':') {
            return Err(invalid("on Windows, a colon names a hidden stream of a file"));
        }
        // Pushing onto this form also takes `..` away, by its spelling alone, as Windows does.
        verbatim.push(part);
    }
    Ok(verbatim)
}

pub(crate) fn open_real(real: &Path, options: &OpenOptions) -> io::Result<File> {
    let path = verbatim(real)?;
    for _ in 1..ATTEMPTS {
        let file = options.open(&path)?;
        if ensure_at(&file, &path).is_ok() {
            return Ok(file);
        }
    }
    options.open(&path).and_then(|file| ensure_at(&file, &path).map(|()| file))
}

/// Fails unless `file` really is at `path`, which must be verbatim. It is elsewhere if a link was followed.
pub(crate) fn ensure_at(file: &File, path: &Path) -> io::Result<()> {
    let found = final_path(file)?;
    if found == path || case_folded(&found) == case_folded(path) {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::PermissionDenied, "a part of the path has become a link"))
}

fn final_path(file: &File) -> io::Result<PathBuf> {
    let mut name = vec![0; 512];
    loop {
        // SAFETY: the handle is open, and the buffer has the length that is given.
        match unsafe { GetFinalPathNameByHandleW(file.as_raw_handle(), name.as_mut_ptr(), name.len() as u32, 0) } {
            0 => return Err(io::Error::last_os_error()),
            length if (length as usize) < name.len() => return Ok(OsString::from_wide(&name[..length as usize]).into()),
            needed => name.resize(needed as usize + 1, 0),
        }
    }
}

/// While the handle is open, neither the folder nor one above it can be renamed or removed.
pub(crate) fn pin_folder(real: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.access_mode(FILE_TRAVERSE | FILE_READ_ATTRIBUTES).share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE);
    let folder = open_real(real, options.custom_flags(FILE_FLAG_BACKUP_SEMANTICS))?;
    if folder.metadata()?.is_dir() { Ok(folder) } else { Err(io::ErrorKind::NotADirectory.into()) }
}

/// A name in a folder that is held open. Renaming or replacing a part of the path cannot redirect work on it.
pub(crate) struct PinnedPath {
    _folder: File,
    /// The verbatim path.
    pub path: PathBuf,
}

impl PinnedPath {
    pub fn of(real: &Path) -> io::Result<Self> {
        Ok(Self { path: verbatim(real)?, _folder: pin_folder(real.parent().unwrap_or(real))? })
    }

    pub fn sibling(&self, name: &OsStr) -> PathBuf {
        self.path.with_file_name(name)
    }
}

/// The metadata of what is at the path. For a link, that of the link itself.
pub(crate) fn metadata_at(real: &Path) -> io::Result<Metadata> {
    let flags = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;
    metadata_of(&open_real(real, OpenOptions::new().access_mode(FILE_READ_ATTRIBUTES).custom_flags(flags))?)
}

pub(crate) fn metadata_of(file: &File) -> io::Result<Metadata> {
    let (mut information, mut times) = (BY_HANDLE_FILE_INFORMATION::default(), FILE_BASIC_INFO::default());
    // SAFETY: the handle is open, and each structure is the one that its call fills.
    unsafe {
        check_win32(GetFileInformationByHandle(file.as_raw_handle(), &mut information))?;
        let size = size_of_val(&times) as u32;
        check_win32(GetFileInformationByHandleEx(file.as_raw_handle(), FileBasicInfo, (&raw mut times).cast(), size))?;
    }
    let has = |attribute| information.dwFileAttributes & attribute != 0;
    let kind = match has(FILE_ATTRIBUTE_REPARSE_POINT) {
        true => kind_of(file.metadata()?.file_type()),
        false if has(FILE_ATTRIBUTE_DIRECTORY) => EntryKind::Folder,
        false => EntryKind::File,
    };
    let join = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    Ok(Metadata {
        kind,
        size: join(information.nFileSizeHigh, information.nFileSizeLow),
        modified: nanoseconds_since_1970(times.LastWriteTime),
        // FAT keeps no such time.
        changed: nanoseconds_since_1970(if times.ChangeTime > 0 { times.ChangeTime } else { times.LastWriteTime }),
        mode: if has(FILE_ATTRIBUTE_READONLY) { 0o444 } else { 0o644 },
        hard_links: information.nNumberOfLinks.into(),
        identity: (
            information.dwVolumeSerialNumber.into(),
            join(information.nFileIndexHigh, information.nFileIndexLow),
        ),
    })
}

/// Windows counts steps of 100 ns from 1601.
fn nanoseconds_since_1970(steps: i64) -> i128 {
    (i128::from(steps) - 116_444_736_000_000_000) * 100
}
