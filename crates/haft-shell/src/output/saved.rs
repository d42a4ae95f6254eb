use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use haft_base::text::clip;

/// The oldest files go once all of them together would fill this many at their cap.
const FULL_FILES_KEPT: u64 = 10;
const MAX_FILES: usize = 1_000;

/// The folder of saved outputs. Commands can read it but not write it, so they cannot plant a link there.
pub struct Archive {
    folder: PathBuf,
    made: AtomicU64,
    /// The oldest first, each with its size.
    files: Mutex<VecDeque<(PathBuf, Arc<AtomicU64>)>>,
}

impl Archive {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, made: AtomicU64::new(0), files: Mutex::default() }
    }

    /// It saves nothing.
    pub fn nowhere() -> Self {
        Self::new(PathBuf::new())
    }

    /// A path in the folder that has never been given before.
    pub fn fresh_path(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.made.fetch_add(1, Ordering::Relaxed) + 1))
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
            let _ = fs::remove_file(oldest);
        }
        let path = self.fresh_path("log");
        let file = File::create_new(&path)?;
        files.push_back((path.clone(), size));
        Ok((path, file))
    }
}

pub struct SavedFile {
    pub path: PathBuf,
    pub bytes: u64,
    /// False once the cap, or a full disk, has stopped it.
    pub is_complete: bool,
}

/// One command's whole output. It stays in memory while it is short, so most commands make no file.
pub struct Saved {
    archive: Arc<Archive>,
    held: String,
    max_held: usize,
    file: Option<(PathBuf, File)>,
    size: Arc<AtomicU64>,
    max_bytes: u64,
    is_complete: bool,
}

impl Saved {
    pub fn new(archive: Arc<Archive>, max_held: usize, max_bytes: u64) -> Self {
        Self { archive, held: String::new(), max_held, file: None, size: Arc::default(), max_bytes, is_complete: true }
    }

    pub fn push(&mut self, text: &str) {
        if !self.is_complete {
            return;
        }
        let room = self.max_bytes - self.size.load(Ordering::Relaxed) - self.held.len() as u64;
        let fitting = clip(text, usize::try_from(room).unwrap_or(usize::MAX));
        self.held.push_str(fitting);
        self.is_complete = fitting.len() == text.len();
        if self.held.len() > self.max_held {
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
            self.file = self.archive.create(self.size.clone(), self.max_bytes).ok();
        }
        match self.file.as_mut().map(|(_, file)| file.write_all(self.held.as_bytes())) {
            Some(Ok(())) => _ = self.size.fetch_add(self.held.len() as u64, Ordering::Relaxed),
            _ => self.is_complete = false,
        }
        self.held.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_files_make_room_for_new_ones() {
        let folder = tempfile::tempdir().unwrap();
        let archive = Arc::new(Archive::new(folder.path().into()));
        let save = |_| {
            let mut saved = Saved::new(archive.clone(), 10, 100);
            saved.push(&"x".repeat(500));
            saved.file().unwrap().path
        };
        let paths: Vec<_> = (0..30).map(save).collect();
        let kept: Vec<_> = paths.iter().filter(|path| path.exists()).collect();
        assert_eq!(kept, paths[19..].iter().collect::<Vec<_>>());
    }
}
