//! Files that hold the whole output of commands.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tracing::debug;

use haft_base::text::clip;

/// The oldest files are removed once all files together are larger than this many full ones.
const FULL_FILES_KEPT: u64 = 10;
const MAX_FILES: usize = 1_000;

/// The folder of saved outputs. Commands can read it but not write it, so they cannot plant a link there.
pub(crate) struct OutputFolder {
    folder: PathBuf,
    paths_given: AtomicU64,
    /// The oldest first, each with its size.
    files: Mutex<VecDeque<(PathBuf, Arc<AtomicU64>)>>,
}

impl OutputFolder {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, paths_given: AtomicU64::new(0), files: Mutex::default() }
    }

    /// A folder in which nothing can be saved.
    pub fn disabled() -> Self {
        Self::new(PathBuf::new())
    }

    /// A path in the folder that has never been given before.
    pub fn fresh_path(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.paths_given.fetch_add(1, Ordering::Relaxed) + 1))
    }

    fn create(&self, size: Arc<AtomicU64>, max_bytes: u64) -> io::Result<(PathBuf, File)> {
        if self.folder.as_os_str().is_empty() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let mut files = self.files.lock();
        let mut total: u64 = files.iter().map(|(_, size)| size.load(Ordering::Relaxed)).sum();
        while total > max_bytes.saturating_mul(FULL_FILES_KEPT) || files.len() >= MAX_FILES {
            let Some((oldest, size)) = files.pop_front() else { break };
            total = total.saturating_sub(size.load(Ordering::Relaxed));
            if let Err(error) = fs::remove_file(&oldest) {
                debug!(file = ?oldest, %error, "could not remove old saved output");
            }
        }
        let path = self.fresh_path("log");
        let file = File::create_new(&path)?;
        files.push_back((path.clone(), size));
        Ok((path, file))
    }
}

/// The file with a command's output.
pub struct SavedFile {
    /// Where it is.
    pub path: PathBuf,
    /// Its size.
    pub bytes: u64,
    /// False once the cap, or a full disk, has stopped it.
    pub is_complete: bool,
}

/// One command's whole output. It stays in memory while it is short, so most commands make no file.
pub(super) struct OutputLog {
    output_folder: Arc<OutputFolder>,
    buffer: String,
    max_buffered: usize,
    file: Option<(PathBuf, File)>,
    size: Arc<AtomicU64>,
    max_bytes: u64,
    is_complete: bool,
}

impl OutputLog {
    pub fn new(output_folder: Arc<OutputFolder>, max_buffered: usize, max_bytes: u64) -> Self {
        Self {
            output_folder,
            buffer: String::new(),
            max_buffered,
            file: None,
            size: Arc::default(),
            max_bytes,
            is_complete: true,
        }
    }

    pub fn push(&mut self, text: &str) {
        if !self.is_complete {
            return;
        }
        let room = self.max_bytes - self.size.load(Ordering::Relaxed) - self.buffer.len() as u64;
        let fitting = clip(text, usize::try_from(room).unwrap_or(usize::MAX));
        self.buffer.push_str(fitting);
        self.is_complete = fitting.len() == text.len();
        if self.buffer.len() > self.max_buffered {
            self.flush();
        }
    }

    pub fn file(&mut self) -> Option<SavedFile> {
        self.flush();
        let path = self.file.as_ref().map(|(path, _)| path.clone()).filter(|path| path.exists())?;
        Some(SavedFile { path, bytes: self.size.load(Ordering::Relaxed), is_complete: self.is_complete })
    }

    fn flush(&mut self) {
        if self.file.is_none() {
            match self.output_folder.create(self.size.clone(), self.max_bytes) {
                Ok(created) => self.file = Some(created),
                Err(error) => debug!(%error, "could not create a file for a command's output"),
            }
        }
        match &mut self.file {
            Some((path, file)) => match file.write_all(self.buffer.as_bytes()) {
                Ok(()) => {
                    self.size.fetch_add(self.buffer.len() as u64, Ordering::Relaxed);
                }
                Err(error) => {
                    debug!(file = ?path, %error, "could not save a command's output");
                    self.is_complete = false;
                }
            },
            None => self.is_complete = false,
        }
        self.buffer.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_files_make_room_for_new_ones() {
        let folder = tempfile::tempdir().unwrap();
        let output_folder = Arc::new(OutputFolder::new(folder.path().into()));
        let save = |_| {
            let mut saved = OutputLog::new(output_folder.clone(), 10, 100);
            saved.push(&"x".repeat(500));
            saved.file().unwrap().path
        };
        let paths: Vec<_> = (0..30).map(save).collect();
        let kept: Vec<_> = paths.iter().filter(|path| path.exists()).collect();
        assert_eq!(kept, paths[19..].iter().collect::<Vec<_>>());
    }
}
