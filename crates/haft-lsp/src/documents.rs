//! The files that a server has open. It reads these from us, and all others from the disk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde_json::json;

use super::connection::Connection;
use super::{Source, uri_of};

pub struct Document {
    pub source: Arc<Source>,
    language: String,
    pub version: i64,
    pub sent_at: Instant,
    /// The [`Documents::era`] in which it was last sent.
    era: u64,
    /// When the model last asked about it or changed it. `None` if it was opened only to be checked.
    used_at: Option<Instant>,
}

impl Document {
    pub fn was_used(&self) -> bool {
        self.used_at.is_some()
    }
}

#[derive(Default)]
pub struct Documents {
    open: HashMap<PathBuf, Document>,
    /// Counts changes to any file, since each may change the diagnostics of every other.
    era: u64,
    /// Shared by all files, so that one that is opened again never repeats a version.
    last_version: i64,
}

impl Documents {
    pub fn get(&self, path: &Path) -> Option<&Document> {
        self.open.get(path)
    }

    /// The one that was used last comes first.
    pub fn recent(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> = self.open.keys().cloned().collect();
        paths.sort_by_key(|path| std::cmp::Reverse(self.open[path].used_at));
        paths
    }

    pub fn note_use(&mut self, path: &Path) {
        if let Some(document) = self.open.get_mut(path) {
            document.used_at = Some(Instant::now());
        }
    }

    pub fn note_change(&mut self) {
        self.era += 1;
    }

    pub fn open(&mut self, connection: &Connection, path: &Path, language: &str, source: Arc<Source>) {
        if self.open.contains_key(path) {
            return self.update(connection, path, source);
        }
        self.last_version += 1;
        let version = self.last_version;
        connection.inbox().published.insert(path.into(), None);
        let document =
            json!({ "uri": uri_of(path), "languageId": language, "version": version, "text": source.text() });
        connection.notify("textDocument/didOpen", json!({ "textDocument": document }));
        self.open.insert(
            path.into(),
            Document {
                source,
                language: language.into(),
                version,
                sent_at: Instant::now(),
                era: self.era,
                used_at: None,
            },
        );
    }

    pub fn update(&mut self, connection: &Connection, path: &Path, source: Arc<Source>) {
        if self.open.get(path).is_some_and(|document| document.source != source) {
            self.note_change();
            self.send_again(connection, path, source);
        }
    }

    /// Sends the file again if anything has changed since it was last sent, which makes a server publish anew.
    pub fn ask_for_diagnostics(&mut self, connection: &Connection, path: &Path) {
        if let Some(document) = self.open.get(path).filter(|document| document.era != self.era) {
            self.send_again(connection, path, document.source.clone());
        }
    }

    fn send_again(&mut self, connection: &Connection, path: &Path, source: Arc<Source>) {
        let Some(document) = self.open.get_mut(path) else { return };
        // typescript-language-server counts fewer lines than its tsserver here, and would replace only those.
        if document.source.has_odd_breaks() {
            let language = std::mem::take(&mut document.language);
            let used_at = document.used_at;
            self.close(connection, path);
            self.open(connection, path, &language, source);
            self.open.entry(path.into()).and_modify(|document| document.used_at = used_at);
            return;
        }
        self.last_version += 1;
        document.source = source;
        (document.version, document.sent_at, document.era) = (self.last_version, Instant::now(), self.era);
        let change = json!({
            "textDocument": { "uri": uri_of(path), "version": document.version },
            "contentChanges": [{ "text": document.source.text() }],
            // Without these, clangd says nothing about the same text.
            "forceRebuild": true,
            "wantDiagnostics": true,
        });
        connection.notify("textDocument/didChange", change);
    }

    pub fn close(&mut self, connection: &Connection, path: &Path) {
        if self.open.remove(path).is_some() {
            connection.inbox().published.remove(path);
            connection.notify("textDocument/didClose", json!({ "textDocument": { "uri": uri_of(path) } }));
        }
    }
}
