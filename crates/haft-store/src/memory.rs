//! Notes under keys: `<key>.md`, all in one folder.

use super::Shelf;
use haft_base::text::Document;
use haft_base::{Error, ErrorCode, Result, quoted};
use haft_edit::Target;
use haft_fs::spelling::why_unusable;
use haft_fs::{Kind, is_missing};

const EXTENSION: &str = ".md";
/// File systems take 255 bytes in a name.
const MAX_KEY_BYTES: usize = 255 - EXTENSION.len();

pub struct Memory<'a> {
    pub shelf: Shelf<'a>,
    pub folder: Target,
}

impl Memory<'_> {
    pub fn file(&self, key: &str) -> Result<Target> {
        let is_path = key.contains(['/', '\\']) || key == "." || key == "..";
        if is_path || key.trim().is_empty() || key.len() > MAX_KEY_BYTES || key.contains(char::is_control) {
            let next = format!("Use a name of up to {MAX_KEY_BYTES} bytes on one line, with no slash");
            return Err(Error::invalid_input(format!("{} cannot be a `key`", quoted(key)), next));
        }
        let name = format!("{key}{EXTENSION}");
        if let Some(why) = why_unusable(&name).filter(|_| self.shelf.fs.is_this_machine()) {
            return Err(Error::invalid_input(format!("{} cannot be a `key`: {why}", quoted(key)), "Use another name"));
        }
        Ok(Target { real: self.folder.real.join(&name), shown: format!("{}/{name}", self.folder.shown) })
    }

    /// In order.
    pub fn keys(&self) -> Result<Vec<String>> {
        let entries = match self.shelf.fs.open_folder(&self.folder.real).and_then(|folder| folder.entries()) {
            Err(error) if is_missing(&error) => Vec::new(),
            entries => entries.map_err(|error| Error::io(&error, &self.folder.shown))?,
        };
        let names = entries.iter().filter(|entry| entry.kind == Kind::File).filter_map(|entry| entry.name.to_str());
        let keys = names.filter_map(|name| name.strip_suffix(EXTENSION)).filter(|key| self.file(key).is_ok());
        let mut keys: Vec<_> = keys.map(str::to_owned).collect();
        keys.sort();
        Ok(keys)
    }

    pub fn read(&self, key: &str) -> Result<String> {
        let file = self.file(key)?;
        let bytes = self.shelf.read(&file)?.ok_or_else(|| self.not_found(key))?;
        // What was written here comes back exactly. Anything else was saved by an editor.
        String::from_utf8(bytes).or_else(|other| {
            Document::decode(other.as_bytes()).map(|document| document.text().to_owned()).ok_or_else(|| {
                Error::new(ErrorCode::Binary, format!("{} is not text", file.shown), "Delete it, or write over it")
            })
        })
    }

    /// Whether the key is new.
    pub fn write(&self, key: &str, content: &str) -> Result<bool> {
        self.shelf.change(&self.file(key)?, |before| Ok((Some(content.into()), before.is_none())))
    }

    pub fn delete(&self, key: &str) -> Result<()> {
        self.shelf.change(&self.file(key)?, |before| before.map(|_| (None, ())).ok_or_else(|| self.not_found(key)))
    }

    fn not_found(&self, key: &str) -> Error {
        Error::new(ErrorCode::NotFound, format!("The memory {} was not found", quoted(key)), "List the keys")
    }
}
