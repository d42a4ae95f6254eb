//! Rewrites a file that cannot be renamed over: a bind mount, one whose owner a new file could not have, or, on
//! Windows, one that another program holds open.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::spare_name;
use super::staged::ensure_unchanged;
use super::system::{create_private, open_to_overwrite, sync};
use crate::fs::{Committed, Content, Metadata, OpenFile, Staged};

pub struct InPlace {
    path: PathBuf,
    expected: Metadata,
    before: Arc<Vec<u8>>,
    after: Arc<Vec<u8>>,
    /// The open file and its backup, while the backup may be removed.
    written: Option<(File, PathBuf)>,
}

impl InPlace {
    /// `None` where writing in place would be wrong: it would also change the file's other hard links.
    pub fn new(path: &Path, before: &Content, expected: &Metadata, after: &Content) -> Option<Self> {
        let (Content::File { bytes: before, .. }, Content::File { bytes: after, .. }) = (before, after) else {
            return None;
        };
        (expected.hard_links == 1).then(|| Self {
            path: path.to_owned(),
            expected: expected.clone(),
            before: before.clone(),
            after: after.clone(),
            written: None,
        })
    }

    /// The backup goes to the system's temporary folder, since the file's own may take no new file.
    fn back_up(&self) -> io::Result<PathBuf> {
        let path = std::env::temp_dir().join(spare_name()).with_extension("backup");
        let mut backup = create_private(&path)?;
        backup.write_all(&self.before).and_then(|()| sync(&backup)).inspect_err(|_| {
            let _ = fs::remove_file(&path);
        })?;
        Ok(path)
    }
}

impl Staged for InPlace {
    fn commit(&mut self) -> io::Result<Committed> {
        let file = open_to_overwrite(&self.path)?;
        ensure_unchanged(OpenFile::metadata(&file), &self.expected)?;
        let backup = self.back_up()?;
        let (file, _) = self.written.insert((file, backup));
        if let Err(error) = overwrite(file, &self.after) {
            self.roll_back()?;
            return Err(error);
        }
        Ok(Committed::InPlace)
    }

    fn roll_back(&mut self) -> io::Result<()> {
        let Some((file, backup)) = self.written.take() else { return Ok(()) };
        overwrite(&file, &self.before)
            .map_err(|error| io::Error::other(format!("{error}; the old content is in {}", backup.display())))?;
        self.written = Some((file, backup));
        Ok(())
    }
}

impl Drop for InPlace {
    fn drop(&mut self) {
        if let Some((_, backup)) = &self.written {
            let _ = fs::remove_file(backup);
        }
    }
}

/// Cuts the file last, so that it keeps its blocks and the old content fits again on a full disk.
fn overwrite(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.rewind()?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    sync(file)
}
