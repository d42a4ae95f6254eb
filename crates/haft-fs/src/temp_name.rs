//! The names of the temporary files that a change keeps beside the files that it changes.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use xxhash_rust::xxh3::xxh3_64;

const PREFIX: &str = ".haft-";
const SWAP_SUFFIX: &str = "-swap";

/// The common start of the names of one file's temporary files.
#[derive(Clone)]
pub struct TempName {
    stem: String,
}

impl TempName {
    /// A name that nothing else has, and that nobody looks for after a kill.
    pub fn random() -> Self {
        Self { stem: format!("{PREFIX}{:016x}", fastrand::u64(..)) }
    }

    /// The name for one file of a change to several. Recovery works out the same name from the change's record.
    pub fn numbered(change_id: u64, index: usize) -> Self {
        Self { stem: format!("{PREFIX}{change_id:016x}-{index}") }
    }

    /// The name for the instant in which a single file is swapped. The next change of that file uses the same name, and
    /// so removes what a kill has left.
    pub fn for_swap(file_name: &OsStr) -> Self {
        Self { stem: format!("{PREFIX}{:016x}{SWAP_SUFFIX}", xxh3_64(file_name.as_encoded_bytes())) }
    }

    /// Whether [`Self::for_swap`] made this name. Such a file is locked for as long as it is in use.
    pub fn is_swap_file(name: &OsStr) -> bool {
        let stem = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.strip_suffix(".tmp"));
        stem.and_then(|stem| stem.strip_suffix(SWAP_SUFFIX)).is_some_and(|hash| u64::from_str_radix(hash, 16).is_ok())
    }

    /// Holds the new content before the swap, and the old content after it.
    pub fn file(&self) -> OsString {
        format!("{}.tmp", self.stem).into()
    }

    /// A hard link that keeps the old content during the swap, where two names cannot be exchanged in one step.
    pub fn link(&self) -> OsString {
        format!("{}-old.tmp", self.stem).into()
    }

    /// The old content of a file that is written in place. It is in the system's temporary folder, since the file's
    /// own folder may take no new file.
    pub fn backup(&self) -> PathBuf {
        std::env::temp_dir().join(format!("{}.backup", self.stem))
    }
}
