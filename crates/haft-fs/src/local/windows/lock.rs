//! A lock on a path, shared by the processes of this machine. A lock on the file itself would need an open handle, and
//! on many volumes that forbids renaming over it.

use std::io;
use std::os::windows::io::{HandleOrNull, OwnedHandle};
use std::path::{Path, PathBuf};
use std::ptr::null;

use windows_sys::Win32::Foundation::{ERROR_ALREADY_EXISTS, GetLastError, SetLastError};
use windows_sys::Win32::System::Threading::CreateEventW;
use xxhash_rust::xxh3::xxh3_128;

use super::open::metadata_at;
use super::{open_to_read, to_wide};
use crate::spelling::case_folded;
use crate::{Metadata, OpenFile, ReadAt};

/// Whoever made the named object holds the lock. The object goes with its last handle, so a crash leaves no lock.
pub(crate) struct NamedLock {
    object: Option<OwnedHandle>,
}

impl NamedLock {
    pub fn new(real: &Path) -> io::Result<Self> {
        let name = to_wide(format!(r"Global\haft-{:032x}", xxh3_128(case_folded(real).as_os_str().as_encoded_bytes())));
        // SAFETY: the name ends in a NUL, and the call gives a new handle or null.
        let (object, code) = unsafe {
            SetLastError(0);
            (HandleOrNull::from_raw_handle(CreateEventW(null(), 0, 0, name.as_ptr())), GetLastError())
        };
        match code {
            ERROR_ALREADY_EXISTS => Err(io::ErrorKind::WouldBlock.into()),
            // Another user's lock looks the same as a system that allows no locks. In both cases another writer is
            // still caught by the check at commit.
            _ => Ok(Self { object: object.try_into().ok() }),
        }
    }
}

/// A locked file that is opened again for each read. The metadata is taken first, so the commit catches a change in
/// between.
pub(crate) struct LockedFile {
    real: PathBuf,
    metadata: Metadata,
    lock: NamedLock,
}

impl LockedFile {
    pub fn new(real: &Path) -> io::Result<Self> {
        let lock = NamedLock::new(real)?;
        Ok(Self { real: real.to_owned(), metadata: metadata_at(real)?, lock })
    }
}

impl ReadAt for LockedFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        open_to_read(&self.real)?.read_at(buffer, offset)
    }
}

impl OpenFile for LockedFile {
    fn metadata(&self) -> io::Result<Metadata> {
        Ok(self.metadata.clone())
    }

    fn is_locked(&self) -> bool {
        self.lock.object.is_some()
    }
}
