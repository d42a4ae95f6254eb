//! Notes under keys: `<key>.md`, all in one folder.

use super::StateFile;
use haft_base::text::Document;
use haft_base::{Error, ErrorCode, Result, quoted};
use haft_edit::Target;
use haft_fs::spelling::why_name_is_invalid;
use haft_fs::{EntryKind, is_missing};

const EXTENSION: &str = ".md";
/// File systems take 255 bytes in a name.
const MAX_KEY_BYTES: usize = 255 - EXTENSION.len();

/// The folder that holds an agent's notes.
pub struct MemoryFolder<'a> {
    /// Reads and changes one note's file.
    pub state_file: StateFile<'a>,
    /// The folder, which is created with the first note.
    pub folder: Target,
}

impl MemoryFolder<'_> {
    /// The file for `key`. Fails with `invalid-input` if the key cannot be one plain file name.
    pub fn file(&self, key: &str) -> Result<Target> {
        let is_path = key.contains(['/', '\\']) || key == "." || key == "..";
        if is_path || key.trim().is_empty() || key.len() > MAX_KEY_BYTES || key.contains(char::is_control) {
            let next = format!("Use a name of up to {MAX_KEY_BYTES} bytes on one line, with no slash");
            return Err(
                Error::invalid_input(format!("{} cannot be a `key`", quoted(key)), next).with_reason("invalid-key")
            );
        }
        let name = format!("{key}{EXTENSION}");
        if let Some(why) = why_name_is_invalid(&name).filter(|_| self.state_file.fs.is_local_disk()) {
            return Err(Error::invalid_input(format!("{} cannot be a `key`: {why}", quoted(key)), "Use another name")
                .with_reason("invalid-key"));
        }
        Ok(Target { real: self.folder.real.join(&name), shown: format!("{}/{name}", self.folder.shown) })
    }

    /// All the keys, sorted. Other files in the folder are ignored.
    pub fn keys(&self) -> Result<Vec<String>> {
        let entries = match self.state_file.fs.open_folder(&self.folder.real).and_then(|folder| folder.entries()) {
            Err(error) if is_missing(&error) => Vec::new(),
            entries => entries.map_err(|error| Error::io(&error, &self.folder.shown))?,
        };
        let names =
            entries.iter().filter(|entry| entry.kind == EntryKind::File).filter_map(|entry| entry.name.to_str());
        let keys = names.filter_map(|name| name.strip_suffix(EXTENSION)).filter(|key| self.file(key).is_ok());
        let mut keys: Vec<_> = keys.map(str::to_owned).collect();
        keys.sort();
        Ok(keys)
    }

    /// The note under `key`. Fails with `not-found` if there is none.
    pub fn read(&self, key: &str) -> Result<String> {
        let file = self.file(key)?;
        let bytes = self.state_file.read(&file)?.ok_or_else(|| self.not_found(key))?;
        // What was written here comes back exactly. Anything else was saved by an editor.
        String::from_utf8(bytes).or_else(|other| {
            Document::decode(other.as_bytes()).map(|document| document.text().to_owned()).ok_or_else(|| {
                Error::new(ErrorCode::Binary, format!("{} is not text", file.shown), "Delete it, or write over it")
            })
        })
    }

    /// Stores `content` under `key`, and returns whether the key is new.
    pub fn write(&self, key: &str, content: &str) -> Result<bool> {
        self.state_file.change(&self.file(key)?, |before| Ok((Some(content.into()), before.is_none())))
    }

    /// Deletes the note under `key`. Fails with `not-found` if there is none.
    pub fn delete(&self, key: &str) -> Result<()> {
        self.state_file.change(&self.file(key)?, |before| match before {
            Some(_) => Ok((None, ())),
            None => Err(self.not_found(key)),
        })
    }

    fn not_found(&self, key: &str) -> Error {
        Error::new(ErrorCode::NotFound, format!("The memory {} was not found", quoted(key)), "List the keys")
            .with_reason("no-such-memory")
    }
}
