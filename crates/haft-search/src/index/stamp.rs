//! Tells from a file's metadata whether its content may have changed.

use haft_fs::Metadata;

/// A summary of a file's metadata. While it stays the same, the content is taken to be the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileStamp {
    pub size: u64,
    /// Nanoseconds since 1970.
    pub modified: i64,
    /// A hash of the inode, the mode and the change time. Unlike `modified`, a program cannot set the change time back.
    digest: u64,
}

impl FileStamp {
    /// `None` for a file that every search must open: one with several hard links, through which it can change with no
    /// event, or one whose time does not fit in 64 bits.
    pub fn of(metadata: &Metadata) -> Option<Self> {
        if metadata.hard_links != 1 {
            return None;
        }
        let Metadata { identity: (device, inode), changed, mode, size, .. } = *metadata;
        let parts = [device, inode, changed as u64, mode.into()].map(u64::to_ne_bytes);
        let digest = xxhash_rust::xxh3::xxh3_64(parts.as_flattened());
        Some(Self { size, modified: metadata.modified.try_into().ok()?, digest })
    }
}
