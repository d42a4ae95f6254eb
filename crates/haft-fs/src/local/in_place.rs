//! Rewrites a file that cannot be renamed over: a bind mount, one whose owner a new file could not have, or, on
//! Windows, one that another program holds open.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::staged::ensure_unchanged;
use super::system::{create_private, open_to_overwrite, sync};
use crate::{Committed, Content, Metadata, OpenFile, SpareName, Staged};

pub struct InPlace {
    path: PathBuf,
    expected: Metadata,
    before: Arc<Vec<u8>>,
    after: Arc<Vec<u8>>,
    spare_name: SpareName,
    /// The backup, while it may be removed.
    backup: Option<PathBuf>,
}

impl InPlace {
    /// `None` where writing in place would be wrong: it would also change the file's other hard links.
    pub fn new(
        path: &Path,
        before: &Content,
        expected: &Metadata,
        after: &Content,
        spare_name: Option<&SpareName>,
    ) -> Option<Self> {
        let (Content::File { bytes: before, .. }, Content::File { bytes: after, .. }) = (before, after) else {
            return None;
        };
        (expected.hard_links == 1).then(|| Self {
            path: path.to_owned(),
            expected: expected.clone(),
            before: before.clone(),
            after: after.clone(),
            spare_name: spare_name.cloned().unwrap_or_else(SpareName::random),
            backup: None,
        })
    }

    fn back_up(&self) -> io::Result<PathBuf> {
        let path = self.spare_name.backup();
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
        self.backup = Some(self.back_up()?);
        if let Err(error) = overwrite(&file, &self.after) {
            self.roll_back()?;
            return Err(error);
        }
        Ok(Committed::InPlace)
    }

    fn roll_back(&mut self) -> io::Result<()> {
        let Some(backup) = self.backup.take() else { return Ok(()) };
        open_to_overwrite(&self.path)
            .and_then(|file| overwrite(&file, &self.before))
            .map_err(|error| io::Error::other(format!("{error}; the old content is in {}", backup.display())))?;
        self.backup = Some(backup);
        Ok(())
    }
}

impl Drop for InPlace {
    fn drop(&mut self) {
        if let Some(backup) = &self.backup {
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
