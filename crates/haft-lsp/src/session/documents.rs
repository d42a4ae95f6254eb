//! The files that a server has open. It gets their text from the client, and reads all other files from the disk.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use crate::SourceText;
use crate::protocol::connection::Connection;
use crate::protocol::notifications;

pub(super) struct OpenDocument {
    /// The text that was last sent.
    pub source: Arc<SourceText>,
    language: String,
    pub version: i32,
    pub sent_at: Instant,
    /// The value of [`OpenDocuments::project_revision`] when the text was last sent.
    project_revision: u64,
    /// When the model last asked about the file or changed it. `None` if it was opened only for a check.
    used_at: Option<Instant>,
}

impl OpenDocument {
    pub fn was_used(&self) -> bool {
        self.used_at.is_some()
    }
}

#[derive(Default)]
pub(super) struct OpenDocuments {
    by_path: HashMap<PathBuf, OpenDocument>,
    /// Counts the changes to any file, because each may change the diagnostics of every other file.
    project_revision: u64,
    /// One counter for all files, so that a file that is opened again never repeats a version.
    last_version: i32,
}

impl OpenDocuments {
    pub fn get(&self, path: &Path) -> Option<&OpenDocument> {
        self.by_path.get(path)
    }

    /// The paths of all open files. The one that was used last comes first.
    pub fn by_last_use(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> = self.by_path.keys().cloned().collect();
        paths.sort_by_key(|path| Reverse(self.by_path[path].used_at));
        paths
    }

    pub fn note_use(&mut self, path: &Path) {
        if let Some(document) = self.by_path.get_mut(path) {
            document.used_at = Some(Instant::now());
        }
    }

    pub fn note_project_change(&mut self) {
        self.project_revision += 1;
    }

    /// Opens the file, or updates it if it is open already.
    pub fn open(&mut self, connection: &Connection, path: &Path, language: &str, source: Arc<SourceText>) {
        if self.by_path.contains_key(path) {
            self.update(connection, path, source);
            return;
        }
        self.last_version = self.last_version.wrapping_add(1);
        connection.inbox().expect_diagnostics(path);
        connection.notify(&notifications::did_open(path, language, self.last_version, source.text()));
        let document = OpenDocument {
            source,
            language: language.into(),
            version: self.last_version,
            sent_at: Instant::now(),
            project_revision: self.project_revision,
            used_at: None,
        };
        self.by_path.insert(path.into(), document);
    }

    /// Sends the text of an open file if it differs from what the server has.
    pub fn update(&mut self, connection: &Connection, path: &Path, source: Arc<SourceText>) {
        if self.by_path.get(path).is_some_and(|document| document.source != source) {
            self.note_project_change();
            self.resend(connection, path, source);
        }
    }

    /// Sends the same text again if any file has changed since it was last sent. That makes a server publish anew.
    pub fn resend_if_project_changed(&mut self, connection: &Connection, path: &Path) {
        if let Some(document) = self.by_path.get(path)
            && document.project_revision != self.project_revision
        {
            self.resend(connection, path, document.source.clone());
        }
    }

    fn resend(&mut self, connection: &Connection, path: &Path, source: Arc<SourceText>) {
        let Some(document) = self.by_path.get_mut(path) else { return };
        // In such a file typescript-language-server counts fewer lines than its tsserver, and a change would replace
        // only those lines. So the file is closed and opened again.
        if document.source.has_stray_line_breaks() {
            let language = std::mem::take(&mut document.language);
            let used_at = document.used_at;
            self.close(connection, path);
            self.open(connection, path, &language, source);
            if let Some(reopened) = self.by_path.get_mut(path) {
                reopened.used_at = used_at;
            }
            return;
        }
        self.last_version = self.last_version.wrapping_add(1);
        document.source = source;
        document.version = self.last_version;
        document.sent_at = Instant::now();
        document.project_revision = self.project_revision;
        connection.notify(&notifications::did_change(path, document.version, document.source.text()));
    }

    pub fn close(&mut self, connection: &Connection, path: &Path) {
        if self.by_path.remove(path).is_some() {
            connection.inbox().forget_diagnostics(path);
            connection.notify(&notifications::did_close(path));
        }
    }
}
