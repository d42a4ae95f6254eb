//! What metadata says of a file's content.

use haft_fs::Metadata;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub size: u64,
    /// Nanoseconds since 1970.
    pub modified: i64,
    /// Of the inode and the time of its last change, which unlike `modified` cannot be put back.
    digest: u64,
}

impl Stamp {
    /// `None` for a file that has to be looked at every time: one with other names, through which it can change with
    /// no event, or with a date that does not fit.
    pub fn of(metadata: &Metadata) -> Option<Self> {
        let Metadata { identity: (device, inode), changed, mode, size, .. } = *metadata;
        let parts = [device, inode, changed as u64, mode.into()].map(u64::to_ne_bytes);
        let digest = xxhash_rust::xxh3::xxh3_64(parts.as_flattened());
        (metadata.hard_links == 1).then_some(Self { size, modified: metadata.modified.try_into().ok()?, digest })
    }
}
