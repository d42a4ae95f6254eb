//! Rewrites a file that cannot be renamed over: a bind mount, one whose owner a new file could not have, or, on
//! Windows, one that another program holds open.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::log_failed_cleanup;
use super::staged::ensure_unchanged;
use super::system::{create_private, open_to_overwrite, sync};
use crate::{CommitMethod, Content, Metadata, OpenFile, StagedChange, TempName};

pub(crate) struct InPlace {
    path: PathBuf,
    expected: Metadata,
    before: Arc<Vec<u8>>,
    after: Arc<Vec<u8>>,
    temp_name: TempName,
    /// The backup, which is removed on drop. It is `None` after a failed rollback, so that the user keeps it.
    backup: Option<PathBuf>,
}

impl InPlace {
    /// `None` where writing in place would be wrong: it would also change the file's other hard links.
    pub fn new(
        path: &Path,
        before: &Content,
        expected: &Metadata,
        after: &Content,
        temp_name: Option<&TempName>,
    ) -> Option<Self> {
        let (Content::File { bytes: before, .. }, Content::File { bytes: after, .. }) = (before, after) else {
            return None;
        };
        if expected.hard_links != 1 {
            return None;
        }
        Some(Self {
            path: path.to_owned(),
            expected: expected.clone(),
            before: before.clone(),
            after: after.clone(),
            temp_name: temp_name.cloned().unwrap_or_else(TempName::random),
            backup: None,
        })
    }

    fn back_up(&self) -> io::Result<PathBuf> {
        let path = self.temp_name.backup();
        let mut backup = create_private(&path)?;
        if let Err(error) = backup.write_all(&self.before).and_then(|()| sync(&backup)) {
            log_failed_cleanup(path.as_os_str(), fs::remove_file(&path));
            return Err(error);
        }
        Ok(path)
    }
}

impl StagedChange for InPlace {
    fn commit(&mut self) -> io::Result<CommitMethod> {
        let file = open_to_overwrite(&self.path)?;
        ensure_unchanged(OpenFile::metadata(&file), &self.expected)?;
        self.backup = Some(self.back_up()?);
        if let Err(error) = overwrite(&file, &self.after) {
            self.roll_back()?;
            return Err(error);
        }
        Ok(CommitMethod::InPlace)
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
            log_failed_cleanup(backup.as_os_str(), fs::remove_file(backup));
        }
    }
}

/// Truncates the file last, so that it keeps its blocks and the old content fits again on a full disk.
fn overwrite(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.rewind()?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    sync(file)
}
